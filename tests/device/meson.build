mock_lib = static_library('mock', 'mock.c', dependencies: engine_dep, gnu_symbol_visibility: 'hidden')
mock_modules = []
foreach kind : ['metal', 'rocm', 'other']
  mock_modules += shared_module('steno-@0@-mock'.format(kind), link_whole: mock_lib, dependencies: engine_dep)
endforeach

rig_args = ['-DMOCK_FOLDER="@0@"'.format(meson.current_build_dir())]
rig_dep = declare_dependency(
  link_with: static_library('rig', 'rig.c', c_args: rig_args, dependencies: engine_dep),
  compile_args: rig_args,
  dependencies: [support_dep, engine_dep],
)

device_tests = {
  'capture': ['threads'],
  'compiler': [],
  'context': ['threads'],
  'mask': [],
  'placement': [],
  'scheduler': ['threads'],
  'seat': ['threads'],
}
foreach name, suites : device_tests
  test(
    'device-' + name,
    executable('test-' + name, name + '.c', dependencies: rig_dep),
    depends: mock_modules,
    env: test_env,
    suite: ['device'] + suites,
    timeout: 300,
  )
endforeach

test(
  'device-product',
  executable('test-product', 'product.c', dependencies: steno_dep),
  env: test_env,
  suite: ['device'],
  timeout: 300,
)

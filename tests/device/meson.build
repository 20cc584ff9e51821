mock_lib = static_library('mock', 'mock.c', dependencies: engine_dep, gnu_symbol_visibility: 'hidden')
mock_modules = []
foreach kind : ['metal', 'rocm', 'other']
  mock_modules += shared_module('steno-@0@-mock'.format(kind), link_whole: mock_lib, dependencies: engine_dep)
endforeach

rig_args = ['-DMOCK_FOLDER="@0@"'.format(meson.current_build_dir())]
rig_dep = declare_dependency(
  link_with: static_library(
    'rig',
    files('listener.c', 'rig.c'),
    c_args: rig_args,
    dependencies: [support_dep, engine_dep],
  ),
  compile_args: rig_args,
  dependencies: [support_dep, engine_dep],
)

# So that GLib's small blocks are counted too.
device_env = test_env
device_env.set('G_SLICE', 'always-malloc')
device_tests = {
  'capture': ['threads'],
  'compiler': [],
  'context': ['threads'],
  'mask': [],
  'padding': [],
  'placement': [],
  'scheduler': ['threads'],
  'seat': ['threads'],
  'streams': ['slow'],
  'supports': [],
}
foreach name, suites : device_tests
  test(
    'device-' + name,
    executable('test-' + name, name + '.c', dependencies: rig_dep),
    depends: mock_modules,
    env: device_env,
    suite: ['device'] + suites,
    timeout: 300,
  )
endforeach

test_auto = executable('test-auto', 'auto.c', dependencies: rig_dep)
foreach name, suites : {'toy': [], 'speech': ['slow']}
  test(
    'device-auto-' + name,
    test_auto,
    args: ['-p', '/' + name],
    depends: mock_modules,
    env: device_env,
    suite: ['device'] + suites,
    timeout: 300,
  )
endforeach

test_product = executable('test-product', 'product.c', dependencies: steno_dep)
test('device-product', test_product, env: test_env, suite: ['device'], timeout: 300)

test_gpus = executable('test-gpus', 'gpus.c', dependencies: rig_dep)
lavapipe = '/usr/share/vulkan/icd.d/lvp_icd.@0@.json'.format(host_machine.cpu_family())
gpu_env = get_variable('stand_in_env', test_env)
gpu_env.set('VK_ICD_FILENAMES', lavapipe)
gpu_tests = {}
if have_vulkan
  gpu_tests += {'vulkan': [vulkan_module]}
endif
if get_variable('have_stand_in', false)
  gpu_tests += {'cuda': stand_in_targets}
endif
if gpu_tests.keys().length() == 2
  gpu_tests += {'both': [vulkan_module, stand_in_targets]}
endif
foreach name, targets : gpu_tests
  test(
    'device-gpus-' + name,
    test_gpus,
    args: ['-p', '/' + name],
    depends: targets,
    env: gpu_env,
    suite: ['device', 'slow'],
    timeout: 600,
  )
  if name != 'both'
    test(
      'device-product-' + name,
      test_product,
      args: [name],
      depends: targets,
      env: gpu_env,
      suite: ['device', 'slow'],
      timeout: 300,
    )
  endif
endforeach

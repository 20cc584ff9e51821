subdir('stand-in')
if not have_cuda
  test('cuda', find_program('sh'), args: ['-c', 'echo "Built without CUDA"; exit 77'], suite: ['cuda'])
  subdir_done()
endif

cuda_rig = static_library('rig', 'rig.c', dependencies: [engine_dep, support_dep])
cuda_rig_dep = declare_dependency(link_with: cuda_rig, dependencies: [engine_dep, support_dep])
check_passes = executable('check-passes', 'check-passes.c', dependencies: cuda_rig_dep)

test(
  'cuda-build',
  executable('test-build', 'test-build.c', dependencies: [module_dep, cuda_headers_dep]),
  args: [cuda_kernels[1], cuda_module, cuda_root, cuda_targets],
  env: test_env,
  suite: ['cuda'],
)

test('cuda-broken-nvcc', find_program('test-broken-nvcc'), args: nvcc.full_path(), suite: ['cuda', 'slow'], timeout: 300)

if not have_stand_in
  test(
    'cuda-stand-in',
    find_program('sh'),
    args: ['-c', 'echo "The stand-in driver needs OpenBLAS and a C++ compiler"; exit 77'],
    suite: ['cuda'],
  )
  subdir_done()
endif

test_backend = executable(
  'test-backend',
  'test-backend.c',
  dependencies: [cuda_rig_dep, stand_in_dep],
)
test_hang = executable('test-hang', 'test-hang.c', dependencies: [cuda_rig_dep, stand_in_dep])
test_fusion = executable('test-fusion', 'test-fusion.c', dependencies: engine_dep)
test_known_answers = executable(
  'test-known-answers',
  'test-known-answers.c',
  dependencies: [engine_dep, stand_in_dep],
)
test_stream = executable(
  'test-stream',
  'test-stream.c',
  c_args: '-DCUBLAS_LIBRARY="libcublas.so.@0@"'.format(cublas_major),
  dependencies: [steno_dep, support_dep],
)
test_strictness = executable(
  'test-strictness',
  'test-strictness.c',
  cuda_kernels[0],
  include_directories: root_inc,
  link_with: stand_in_blas,
  dependencies: [gio_dep, cuda_headers_dep, stand_in_dep, cc.find_library('dl', required: false)],
)

# Both precisions run the same kernels, so each takes one of the two thread orders. A card too
# small for a pool's block gets allocations of the exact size, whose bounds ASan can then watch.
ops_args = ['--backend', 'cuda', '--precision']
foreach name, spec : {
  'ops-f16-forwards': [check_ops, ops_args + 'f16', 'arch=86,memory-mib=63', []],
  'ops-f32-backwards': [check_ops, ops_args + ['f32', '--brief'], 'reverse=1', []],
  'strictness': [test_strictness, [], '', []],
  'backend': [test_backend, [], ';', []],
  'hang': [test_hang, [], ';;;;;', ['threads']],
  'fusion': [test_fusion, [], '', []],
  'known-answers': [test_known_answers, [], 'arch=86', ['slow']],
  'threads': [check_passes, ['mini', '-p', '/answers/threads'], '', ['threads']],
  'bad-input': [test_stream, ['-p', '/mini'], '', []],
  'speech': [test_stream, ['-p', '/tiny'], '', ['slow']],
}
  cuda_test_env = stand_in_env
  cuda_test_env.set('STAND_IN_CUDA', spec[2])
  test(
    'cuda-' + name,
    spec[0],
    args: spec[1],
    env: cuda_test_env,
    depends: stand_in_targets,
    suite: ['cuda'] + spec[3],
    timeout: 900,
  )
endforeach

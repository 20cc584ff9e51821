executable('bench-kernels', ['bench-kernels.c', 'machine.c'], dependencies: engine_dep)

check_kernels = executable(
  'check-kernels',
  ['check-kernels.c', 'trials.c'],
  include_directories: root_inc,
  link_with: cpu_kernels_lib,
  dependencies: m_dep,
)
test('kernels', check_kernels, protocol: 'tap', env: test_env, suite: ['cpu'], timeout: 300)

foreach name : ['backend', 'rings', 'store', 'threads']
  test(
    'cpu-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: [engine_dep, support_dep]),
    env: test_env,
    suite: ['cpu', 'threads'],
    timeout: 300,
  )
endforeach

test(
  'cpu-packing',
  executable('test-packing', 'test-packing.c', dependencies: [engine_dep, support_dep]),
  env: test_env,
  suite: ['cpu'],
  timeout: 300,
)

# A level that the CPU lacks falls back to the next lower one.
env_program = find_program('env')
foreach level : ['c'] + cpu_level_args.keys()
  test(
    'ops-' + level,
    env_program,
    args: ['STENO_CPU_LEVEL=' + level, check_ops],
    env: test_env,
    suite: ['cpu'],
    timeout: 300,
  )
endforeach
test(
  'ops-without-blas',
  env_program,
  args: ['STENO_CPU_BLAS=0', check_ops, '--precision', 'f32'],
  env: test_env,
  suite: ['cpu'],
  timeout: 300,
)

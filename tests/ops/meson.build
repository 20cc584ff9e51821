# The reference is most of a run on the CPU, and is not what the sanitizers are there to watch.
ops_reference = static_library(
  'ops-reference',
  files('compare.c', 'reference.c', 'subject.c'),
  c_args: ['-O3', '-fno-sanitize=all'],
  dependencies: engine_dep,
)

# Each back end's folder registers this with its own arguments and environment.
check_ops = executable(
  'check-ops',
  files('cases.c', 'conformer-cases.c', 'main.c', 'rounding.c', 'trial.c'),
  link_with: ops_reference,
  dependencies: engine_dep,
)

test(
  'ops-contracts',
  executable('test-contracts', ['compare.c', 'test-contracts.c'], dependencies: engine_dep),
  env: test_env,
  suite: ['cpu'],
  timeout: 300,
)

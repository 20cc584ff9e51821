# Each back end's folder registers this with its own arguments and environment.
check_ops_sources = files(
  'cases.c',
  'compare.c',
  'conformer-cases.c',
  'main.c',
  'reference.c',
  'rounding.c',
  'subject.c',
  'trial.c',
)
check_ops = executable('check-ops', check_ops_sources, dependencies: engine_dep)

test(
  'ops-contracts',
  executable('test-contracts', ['compare.c', 'test-contracts.c'], dependencies: engine_dep),
  env: test_env,
  suite: ['cpu'],
  timeout: 300,
)

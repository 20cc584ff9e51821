test(
  'stream-rules',
  executable(
    'test-rules',
    'scripted-family.c',
    'test-rules.c',
    dependencies: rig_dep,
    include_directories: '../device',
    link_whole: fast_mel,
  ),
  depends: mock_modules,
  env: test_env,
  suite: ['engine'],
  timeout: 600,
)

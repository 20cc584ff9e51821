foreach name, suites : {'rules': ['engine'], 'chunks': ['engine', 'threads']}
  test(
    'stream-' + name,
    executable(
      'test-' + name,
      'scripted-family.c',
      'test-' + name + '.c',
      dependencies: rig_dep,
      include_directories: '../device',
      link_whole: fast_mel,
    ),
    depends: mock_modules,
    env: test_env,
    suite: suites,
    timeout: 600,
  )
endforeach

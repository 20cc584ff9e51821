transcribe = executable('transcribe', 'transcribe.c', dependencies: steno_dep)

foreach name : ['signal', 'stream', 'words']
  test(
    'engine-' + name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: [engine_dep, support_dep]),
    env: test_env,
    suite: ['engine'],
    timeout: 600,
  )
endforeach

transcribe = executable('transcribe', 'transcribe.c', dependencies: steno_dep)

foreach name, args : {
  'reference': files('reference-tiny.ini'),
  'signal': [],
  'speaker': [],
  'stream': [],
  'words': [],
}
  test(
    'engine-' + name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: [engine_dep, support_dep]),
    args: args,
    env: test_env,
    suite: ['engine'],
    timeout: 600,
  )
endforeach

replaced = []
foreach name : [
  'runner_decode',
  'runner_encode',
  'runner_load_padding',
  'runner_probe',
  'seat_fail_over',
  'window_update',
]
  replaced += '-Wl,--wrap=steno_' + name
endforeach
test(
  'engine-rules',
  executable(
    'test-rules',
    ['test-rules.c', 'stand-in.c'],
    dependencies: [engine_dep, support_dep],
    link_args: replaced,
  ),
  env: test_env,
  suite: ['engine'],
  timeout: 600,
)

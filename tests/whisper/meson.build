foreach name, args : {
  'reference': files('reference-tiny.ini'),
  'speech-check': [],
}
  test(
    'whisper-' + name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: [engine_dep, support_dep]),
    args: args,
    env: test_env,
    suite: ['whisper'],
    timeout: 600,
  )
endforeach

# Instrumented, the spectrogram would make this test twenty times slower. The other tests keep the
# engine's own copy under the sanitizers.
fast_mel = static_library(
  'fast-mel',
  meson.project_source_root() / 'engine/audio/mel.c',
  c_args: ['-O3', '-fno-sanitize=all'],
  dependencies: engine_dep.partial_dependency(compile_args: true, includes: true),
)
test(
  'whisper-rules',
  executable(
    'test-rules',
    ['test-rules.c', 'stand-in.c'],
    dependencies: [engine_dep, support_dep],
    link_whole: fast_mel,
  ),
  env: test_env,
  suite: ['whisper'],
  timeout: 600,
)

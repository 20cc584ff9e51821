test_models = executable(
  'test-models',
  'common.c',
  'fuzz-targets.c',
  'main.c',
  'mock-hub.c',
  'test-bad-input.c',
  'test-cache-file.c',
  'test-checkpoint.c',
  'test-fuzz.c',
  'test-hub-cache.c',
  'test-hub-protocol.c',
  'test-names.c',
  'test-parakeet.c',
  'test-stream.c',
  'test-tokenizer.c',
  dependencies: [engine_dep, support_dep],
  link_args: ['-Wl,--wrap=write', '-Wl,--wrap=symlink'],
)

extra_suites = {'cache-file': ['threads'], 'narrow-tiny': ['slow']}
foreach group : [
  'bad-input',
  'cache-file',
  'checkpoint',
  'fuzz',
  'hub-cache',
  'hub-cancel',
  'hub-protocol',
  'names',
  'narrow-tiny',
  'parakeet',
  'stream',
  'support',
  'tokenizer',
]
  test(
    'models-' + group,
    test_models,
    args: ['-p', '/' + group],
    env: test_env,
    timeout: 300,
    suite: ['models'] + extra_suites.get(group, []),
  )
endforeach

# Only tests/models/fuzz links this. Compiling it here keeps it checked.
static_library('steno-libfuzzer', 'libfuzzer.c', dependencies: support_dep)

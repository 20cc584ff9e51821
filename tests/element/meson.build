test(
  'element-logic',
  executable(
    'test-logic',
    'logic-composer.c',
    'logic-converter.c',
    'logic-options.c',
    'logic-replacer.c',
    'test-logic.c',
    dependencies: gst_logic_dep,
  ),
  env: test_env,
  suite: ['element'],
  timeout: 300,
)

test(
  'element-reload',
  executable(
    'test-reload',
    'test-reload.c',
    dependencies: [
      steno_dep.partial_dependency(compile_args: true, includes: true),
      gio_dep,
      cc.find_library('dl', required: false),
    ],
  ),
  args: libsteno,
  env: test_env,
  suite: ['element'],
)

test_element = executable(
  'test-element',
  'audio-pad.c',
  'controls.c',
  'download.c',
  'endurance.c',
  'faults.c',
  'interface.c',
  'live.c',
  'parakeet.c',
  'races.c',
  'rig-checks.c',
  'rig-words.c',
  'rig.c',
  'sharing.c',
  'speech.c',
  'test-element.c',
  'text.c',
  'time.c',
  dependencies: [
    dependency('gstreamer-check-1.0', version: gst_version),
    gst_audio_dep,
    json_dep,
    steno_dep,
    support_dep,
  ],
)

# A process a group, since some change the environment.
element_groups = {
  'audio-pad': ['threads'],
  'controls': ['threads'],
  'download': ['threads'],
  'endurance': ['threads'],
  'faults': [],
  'interface': [],
  'live': ['threads'],
  'microphone': ['slow'],
  'parakeet': [],
  'pitfalls': ['slow'],
  'races': ['threads'],
  'rejoin': ['slow'],
  'sharing': ['threads'],
  'text': [],
  'time': ['threads'],
  'variants': ['slow'],
}
foreach group, suites : element_groups
  test(
    'element-' + group,
    test_element,
    args: ['-p', '/' + group],
    depends: gststeno,
    env: test_env,
    suite: ['element'] + suites,
    timeout: 900,
  )
endforeach

# These load the plugin into gst-launch-1.0 and Python, which a sanitized build does not allow.
foreach case : [
  ['pipelines', 'Files'],
  ['pipelines', 'Live'],
  ['pipelines', 'Examples'],
  ['pipelines', 'Quickstart'],
  ['captions', 'Decoders'],
  ['captions', 'Recipes'],
  ['install', 'Install'],
]
  test(
    'pipelines-' + case[1].to_lower(),
    tool_python,
    args: [files('test_@0@.py'.format(case[0])), case[1]],
    env: tool_env,
    depends: [steno_command, gststeno, examples, transcribe],
    suite: ['tool', 'slow'],
    timeout: 600,
  )
endforeach

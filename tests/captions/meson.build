test(
  'captions',
  executable(
    'test-captions',
    'channel.c',
    'decoder-608.c',
    'decoder-708.c',
    'encoder.c',
    'receiver.c',
    'rig.c',
    'test-captions.c',
    'webvtt.c',
    dependencies: [dependency('gstreamer-check-1.0', version: gst_version), gst_logic_dep],
  ),
  depends: gststeno,
  env: test_env,
  suite: ['captions'],
  timeout: 300,
)

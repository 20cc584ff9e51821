engine_sources += files(
  'commit.c',
  'features.c',
  'gate.c',
  'level.c',
  'policy.c',
  'speaker.c',
  'stream.c',
  'text.c',
  'token.c',
  'transcript.c',
  'window.c',
)

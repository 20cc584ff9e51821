engine_sources += files(
  'missed.c',
  'stream.c',
)

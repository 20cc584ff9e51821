engine_sources += files(
  'stream.c',
)

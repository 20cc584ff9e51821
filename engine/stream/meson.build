engine_sources += files(
  'chunked.c',
  'joiner.c',
  'missed.c',
  'serial.c',
  'stream.c',
  'workers.c',
)

engine_sources += files(
  'fetch.c',
)

subdir('whisper')

engine_sources += files(
  'families.c',
  'fetch.c',
)

subdir('parakeet')
subdir('whisper')

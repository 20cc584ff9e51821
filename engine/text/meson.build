engine_sources += files(
  'token.c',
  'tokenizer-table.c',
  'tokenizer.c',
  'transcript.c',
)

engine_sources += files(
  'language-tag.c',
  'token.c',
  'tokenizer-table.c',
  'tokenizer.c',
  'transcript.c',
)

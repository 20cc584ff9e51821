engine_sources += files(
  'compiler.c',
  'graph.c',
)

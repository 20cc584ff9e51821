engine_sources += files(
  'compiler.c',
  'graph.c',
  'progress.c',
)
module_sources += files('op.c')

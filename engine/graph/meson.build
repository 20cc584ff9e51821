engine_sources += files(
  'compiler.c',
  'graph.c',
)
module_sources += files('op.c')

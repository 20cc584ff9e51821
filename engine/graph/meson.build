engine_sources += files('graph.c')

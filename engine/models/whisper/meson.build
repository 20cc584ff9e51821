engine_sources += files('mel.c', 'model.c', 'network.c', 'padding.c', 'runner.c', 'weights.c')

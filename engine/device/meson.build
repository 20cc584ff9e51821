module_sources += files('capture.c', 'options.c')

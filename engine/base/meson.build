module_sources += files('error.c')

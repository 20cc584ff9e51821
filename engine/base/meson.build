module_sources += files('cache-file.c', 'error.c', 'io.c')
engine_sources += files('context.c')
engine_deps += dependency('libxxhash', version: '>= 0.8')

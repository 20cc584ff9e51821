gst_logic_sources += files('converter.c', 'downmix.c')
gst_sources += files('backlog.c', 'input.c')

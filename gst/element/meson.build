gst_logic_sources += files('options.c')
gst_sources += files('context.c', 'faults.c', 'latency.c', 'settings.c', 'stats.c', 'transcriber.c')

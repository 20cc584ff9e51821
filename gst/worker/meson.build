gst_logic_sources += files('time-map.c')
gst_sources += files('loader.c', 'publisher.c', 'worker.c')

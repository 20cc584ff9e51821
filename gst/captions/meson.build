gst_sources += files('cc-encoder.c', 'vtt-sink.c')
gst_logic_sources += files('charset.c', 'codes.c', 'packer.c', 'scheduler.c', 'wrap.c')
gst_logic_sources += files('playlist.c', 'segmenter.c')
gst_logic_deps += dependency('gstreamer-base-1.0', version: gst_version)

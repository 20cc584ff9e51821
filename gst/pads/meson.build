gst_sources += files('audio-pad.c', 'src-task.c', 'text-pad.c')

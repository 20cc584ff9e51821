if get_option('tests').allowed()
  examples = [executable('library', 'examples/library.c', dependencies: steno_dep)]
  if get_option('gstreamer').allowed()
    examples += executable('embed', 'examples/embed.c', dependencies: gst_dep)
  endif
endif

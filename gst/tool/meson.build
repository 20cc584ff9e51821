# The way from bindir to libdir, so that an installed tree works under any prefix and can be moved.
bin_to_lib = get_option('libdir')
if not bin_to_lib.startswith('/')
  foreach _ : get_option('bindir').split('/')
    bin_to_lib = '..' / bin_to_lib
  endforeach
endif

subdir('serve')

steno_command = executable(
  'steno',
  'console.c',
  'decoder.c',
  'devices.c',
  'fetch.c',
  'main.c',
  'settings.c',
  'transcribe/job.c',
  'transcribe/microphone.c',
  'transcribe/output.c',
  'transcribe/transcribe.c',
  'transcription.c',
  serve_sources,
  c_args: '-DSTENO_BIN_TO_LIB="@0@"'.format(bin_to_lib),
  include_directories: root_inc,
  dependencies: [
    steno_dep,
    json_dep,
    m_dep,
    dependency('gstreamer-app-1.0'),
    gst_audio_dep,
    serve_deps,
  ],
  install: true,
  install_rpath: '$ORIGIN' / bin_to_lib,
)

# The way from bindir to libdir, so that an installed tree works under any prefix and can be moved.
bin_to_lib = get_option('libdir')
if not bin_to_lib.startswith('/')
  foreach _ : get_option('bindir').split('/')
    bin_to_lib = '..' / bin_to_lib
  endforeach
endif

steno_command = executable(
  'steno',
  'capacity.c',
  'client.c',
  'console.c',
  'decoder.c',
  'devices.c',
  'farewell.c',
  'fetch.c',
  'job.c',
  'main.c',
  'microphone.c',
  'output.c',
  'serve.c',
  'settings.c',
  'transcribe.c',
  'transcription.c',
  c_args: '-DSTENO_BIN_TO_LIB="@0@"'.format(bin_to_lib),
  dependencies: [
    steno_dep,
    json_dep,
    m_dep,
    dependency('gstreamer-app-1.0'),
    gst_audio_dep,
  ],
  install: true,
  install_rpath: '$ORIGIN' / bin_to_lib,
)

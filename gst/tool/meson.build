# The way from bindir to libdir, so that an installed tree works under any prefix and can be moved.
bin_to_lib = get_option('libdir')
if not bin_to_lib.startswith('/')
  foreach _ : get_option('bindir').split('/')
    bin_to_lib = '..' / bin_to_lib
  endforeach
endif

# The parts that need neither the plugin nor a terminal, which tests link on their own.
tool_logic_deps = [
  gst_logic_dep,
  dependency('libavcodec'),
  dependency('libavformat', version: '>= 59.27'),
  dependency('libavutil'),
  dependency('libswresample'),
]
tool_logic_dep = declare_dependency(
  link_with: static_library(
    'steno-tool-logic',
    'formats/segment.c',
    'formats/segmenter.c',
    'formats/writer.c',
    'languages.c',
    'media/av-log.c',
    'media/container.c',
    'media/feed.c',
    'media/losses.c',
    'media/origin.c',
    'media/reader.c',
    'passage.c',
    dependencies: tool_logic_deps,
  ),
  dependencies: tool_logic_deps,
)

subdir('serve')

steno_command = executable(
  'steno',
  'console.c',
  'devices.c',
  'fetch.c',
  'main.c',
  'media/pump.c',
  'settings.c',
  'transcribe/capture.c',
  'transcribe/interrupt.c',
  'transcribe/job.c',
  'transcribe/microphone.c',
  'transcribe/output.c',
  'transcribe/request.c',
  'transcribe/screen.c',
  'transcribe/targets.c',
  'transcribe/transcribe.c',
  'transcription.c',
  serve_sources,
  c_args: '-DSTENO_BIN_TO_LIB="@0@"'.format(bin_to_lib),
  include_directories: root_inc,
  dependencies: [tool_logic_dep, dependency('gstreamer-app-1.0'), serve_deps],
  install: true,
  install_rpath: '$ORIGIN' / bin_to_lib,
)

install_man('steno.1')
install_data(
  'steno.bash',
  rename: 'steno',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)

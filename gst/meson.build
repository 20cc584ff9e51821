gst_version = '>= 1.22'
gst_dep = dependency('gstreamer-1.0', version: gst_version)
gst_audio_dep = dependency('gstreamer-audio-1.0', version: gst_version)

# The parts without pads or threads, which tests link on their own.
gst_logic_deps = [gst_dep, gst_audio_dep, json_dep, steno_dep, m_dep]
gst_logic_dep = declare_dependency(
  link_with: static_library(
    'gststeno-logic',
    'composer.c',
    'converter.c',
    'cues.c',
    'downmix.c',
    'lines.c',
    'options.c',
    'time-map.c',
    'timeline.c',
    'transcript.c',
    'words.c',
    dependencies: gst_logic_deps,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root_inc,
  dependencies: gst_logic_deps,
)

gststeno = shared_library(
  'gststeno',
  'audio-pad.c',
  'backlog.c',
  'context.c',
  'faults.c',
  'input.c',
  'loader.c',
  'outlet.c',
  'pace.c',
  'plugin.c',
  'publisher.c',
  'settings.c',
  'stats.c',
  'text-pad.c',
  'transcriber.c',
  'worker.c',
  dependencies: gst_logic_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)

subdir('tool')

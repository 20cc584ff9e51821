gst_version = '>= 1.22'
gst_dep = dependency('gstreamer-1.0', version: gst_version)
gst_audio_dep = dependency('gstreamer-audio-1.0', version: gst_version)

# The parts without pads or threads, which tests link on their own.
gst_logic_deps = [gst_dep, gst_audio_dep, json_dep, steno_dep, m_dep]
gst_logic_dep = declare_dependency(
  link_with: static_library(
    'gststeno-logic',
    'element/options.c',
    'input/converter.c',
    'input/downmix.c',
    'text/composer.c',
    'text/cues.c',
    'text/lines.c',
    'text/record.c',
    'text/timeline.c',
    'text/words.c',
    'worker/time-map.c',
    include_directories: root_inc,
    dependencies: gst_logic_deps,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root_inc,
  dependencies: gst_logic_deps,
)

gststeno = shared_library(
  'gststeno',
  'element/context.c',
  'element/faults.c',
  'element/latency.c',
  'element/settings.c',
  'element/stats.c',
  'element/transcriber.c',
  'input/backlog.c',
  'input/input.c',
  'pads/audio-pad.c',
  'pads/src-task.c',
  'pads/text-pad.c',
  'plugin.c',
  'worker/loader.c',
  'worker/publisher.c',
  'worker/worker.c',
  dependencies: gst_logic_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)

subdir('tool')

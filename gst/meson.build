gst_version = '>= 1.22'
gst_dep = dependency('gstreamer-1.0', version: gst_version)
gst_audio_dep = dependency('gstreamer-audio-1.0', version: gst_version)

# Each folder adds to these. The logic has no pads or threads, and tests link it on its own.
gst_sources = files('plugin.c')
gst_logic_sources = []
gst_logic_deps = [gst_dep, gst_audio_dep, json_dep, steno_dep, m_dep]

subdir('captions')
subdir('element')
subdir('input')
subdir('pads')
subdir('text')
subdir('worker')

gst_logic_dep = declare_dependency(
  link_with: static_library(
    'gststeno-logic',
    gst_logic_sources,
    include_directories: root_inc,
    dependencies: gst_logic_deps,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root_inc,
  dependencies: gst_logic_deps,
)

gststeno = shared_library(
  'gststeno',
  gst_sources,
  dependencies: gst_logic_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)

subdir('tool')

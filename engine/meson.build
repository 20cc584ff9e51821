# Each folder adds to these.
engine_sources = []
engine_deps = [gio_dep, gmodule_dep, json_dep, m_dep]
engine_libs = []
# Stateless code that back-end modules link a copy of, since libsteno exports only steno.h.
module_sources = []

module_install_dir = get_option('libdir') / 'steno'

subdir('base')
subdir('graph')
module_sources += files('backends/capture.c', 'backends/options.c')
subdir('backends/cpu')
subdir('device')
subdir('files')
subdir('audio')
subdir('text')
subdir('models')
subdir('stream')

module_lib = static_library(
  'steno-module',
  module_sources,
  include_directories: root_inc,
  dependencies: engine_deps,
  gnu_symbol_visibility: 'hidden',
)
module_dep = declare_dependency(
  link_with: module_lib,
  include_directories: root_inc,
  dependencies: [gio_dep, gmodule_dep, m_dep],
)

engine_lib = static_library(
  'steno-engine',
  engine_sources,
  include_directories: root_inc,
  dependencies: engine_deps,
  link_with: engine_libs,
  link_whole: module_lib,
  gnu_symbol_visibility: 'hidden',
)
# For tests of the internals.
engine_dep = declare_dependency(
  link_with: engine_lib,
  include_directories: root_inc,
  dependencies: engine_deps,
)

libsteno = shared_library(
  'steno',
  link_whole: engine_lib,
  dependencies: engine_deps,
  # It registers a GType and quarks and keeps threads, so dlclose must leave it loaded.
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  install: true,
)
steno_dep = declare_dependency(
  link_with: libsteno,
  include_directories: include_directories('.'),
  dependencies: gio_dep,
)
install_headers('steno.h', subdir: 'steno')
import('pkgconfig').generate(
  name: 'steno',
  description: 'Live speech transcription',
  libraries: ['-L${libdir}', '-lsteno'],
  requires: 'gio-2.0',
  subdirs: 'steno',
)

subdir('backends')

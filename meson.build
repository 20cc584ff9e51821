project(
  'steno',
  'c',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DG_LOG_DOMAIN="steno"',
  '-DSTENO_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wmissing-prototypes',
  language: 'c',
)

root_inc = include_directories('.', 'engine')
m_dep = cc.find_library('m', required: false)
gio_dep = dependency('gio-2.0', version: '>= 2.72')
gmodule_dep = dependency('gmodule-no-export-2.0')
json_dep = dependency('json-glib-1.0')

subdir('kernels')
subdir('engine')
if get_option('gstreamer').allowed()
  subdir('gst')
endif
subdir('pipelines')
if get_option('tests').allowed()
  subdir('tests')
endif

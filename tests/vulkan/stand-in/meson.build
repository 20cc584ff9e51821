real_loader = vulkan_dep.get_variable('libdir') / 'libvulkan.so.1'
vulkan_stand_in = shared_library(
  'vulkan',
  'stand-in.c',
  soversion: 1,
  include_directories: root_inc,
  c_args: '-DREAL_LOADER="@0@"'.format(real_loader),
  dependencies: [gio_dep, gmodule_dep, vulkan_headers_dep],
)
vulkan_stand_in_dir = meson.current_build_dir()

glslc = find_program('glslc', required: get_option('vulkan'))
# Only the headers: the loader is opened at run time.
vulkan_dep = dependency('vulkan', version: '>= 1.2', required: get_option('vulkan'))
have_vulkan = glslc.found() and vulkan_dep.found()
if not have_vulkan
  subdir_done()
endif
vulkan_headers_dep = vulkan_dep.partial_dependency(compile_args: true, includes: true)

spirv = []
foreach shader : [
  'align',
  'attention',
  'conv2d',
  'depthwise',
  'gates',
  'map',
  'norm',
  'pick',
  'product-rows',
  'product-tiles',
  'relative',
  'store',
  'store-rows',
  'unfold',
]
  spirv += custom_target(
    input: shader + '.comp',
    output: shader + '.inc',
    depfile: shader + '.d',
    command: [
      glslc,
      ['--target-env=vulkan1.2', '-O', '-Werror', '-mfmt=num'],
      ['-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@'],
    ],
  )
endforeach

vulkan_kernels_lib = static_library(
  'steno-vulkan-kernels',
  'shaders.c',
  spirv,
  include_directories: root_inc,
  gnu_symbol_visibility: 'hidden',
)

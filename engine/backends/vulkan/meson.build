if have_vulkan
  vulkan_module = shared_module(
    'steno-vulkan',
    'backend.c',
    'gpu.c',
    'loader.c',
    'memory.c',
    'pipelines.c',
    'plan.c',
    'record.c',
    'run.c',
    'state.c',
    'steps.c',
    'transfer.c',
    'weights.c',
    dependencies: [module_dep, vulkan_headers_dep],
    link_with: vulkan_kernels_lib,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: module_install_dir,
  )
endif

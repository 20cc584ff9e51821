if not have_cuda
  subdir_done()
endif

cuda_module = shared_module(
  'steno-cuda',
  files(
    'backend.c',
    'device.c',
    'driver.c',
    'layout.c',
    'lower-attention.c',
    'lower-conformer.c',
    'lower.c',
    'plan.c',
    'pool.c',
    'recipe.c',
    'step.c',
    'storage.c',
    'wait.c',
  ),
  cuda_kernels[0],
  c_args: '-DCUDA_TOOLKIT="@0@"'.format(cuda_root),
  dependencies: [module_dep, cuda_headers_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: module_install_dir,
)

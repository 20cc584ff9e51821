# A strict stand-in for NVIDIA's driver and cuBLAS: see stand-in.h. It is never installed.
have_stand_in = false
if not have_cuda
  subdir_done()
endif
stand_in_blas_dep = dependency('openblas', required: false)
have_stand_in = stand_in_blas_dep.found() and add_languages('cpp', native: false, required: false)
if not have_stand_in
  subdir_done()
endif

stand_in_fibres = static_library(
  'fibres',
  'fibres.c',
  c_args: ['-O2', '-fno-sanitize=all'] + cc.get_supported_arguments('-fcf-protection=none'),
  dependencies: [gio_dep, m_dep],
)
# ASan and UBSan watch the kernels. TSan cannot, as it keeps a call stack for each thread.
stand_in_kernels = static_library(
  'host-kernels',
  'host-kernels.cpp',
  cpp_args: [
    '-O2',
    '-fno-exceptions',
    '-fno-rtti',
    '-fno-sanitize=thread',
    '-fno-strict-aliasing',
    '-Wno-unknown-pragmas',
  ],
  override_options: ['cpp_std=c++17'],
  include_directories: root_inc,
  dependencies: gio_dep,
  gnu_symbol_visibility: 'hidden',
)
stand_in_driver = shared_library(
  'cuda',
  files('allocations.c', 'calls.c', 'modules.c', 'streams.c'),
  link_whole: [stand_in_fibres, stand_in_kernels],
  link_language: 'c',
  dependencies: [gio_dep, m_dep, cuda_headers_dep],
  soversion: 1,
)
cublas_major = cc.get_define(
  'CUBLAS_VER_MAJOR',
  prefix: '#include <cublas_v2.h>',
  dependencies: cuda_headers_dep,
)
stand_in_blas = shared_library(
  'cublas',
  'cublas.c',
  link_with: stand_in_driver,
  link_language: 'c',
  dependencies: [gio_dep, stand_in_blas_dep, cuda_headers_dep],
  soversion: cublas_major,
)

# A test on the stand-in takes `env: stand_in_env` and `depends: stand_in_targets`. To call
# stand-in.h's functions, it also links stand_in_dep.
stand_in_folder = meson.current_build_dir()
stand_in_targets = [cuda_module, stand_in_driver, stand_in_blas]
stand_in_dep = declare_dependency(
  link_with: stand_in_driver,
  include_directories: include_directories('.'),
)
stand_in_env = test_env
stand_in_env.prepend('LD_LIBRARY_PATH', stand_in_folder)
stand_in_env.set('CUDA_HOME', stand_in_folder)
stand_in_env.set('STENO_AUTO_PREFER_GPU', '1')
# A call may have to wait for another thread's whole pass.
stand_in_env.set('STENO_CUDA_DEADLINE_MS', '3600000')
stand_in_env.set('OPENBLAS_NUM_THREADS', '1')
# GCC 12's leak checker misreads the thread-local data of a library opened at run time, and crashes.
stand_in_env.append('ASAN_OPTIONS', 'intercept_tls_get_addr=0')

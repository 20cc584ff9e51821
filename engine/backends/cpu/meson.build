engine_sources += files(
  'attention.c',
  'backend.c',
  'blas.c',
  'cache.c',
  'matmul.c',
  'memory.c',
  'pick.c',
  'plan.c',
  'pool.c',
  'rows.c',
  'system.c',
  'weights.c',
)
engine_deps += dependency('threads')
engine_libs += cpu_kernels_lib

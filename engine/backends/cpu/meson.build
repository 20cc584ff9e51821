engine_sources += files(
  'attention.c',
  'backend.c',
  'blas.c',
  'cache.c',
  'conv2d.c',
  'matmul.c',
  'memory.c',
  'pick.c',
  'plan.c',
  'pool.c',
  'relative.c',
  'ring.c',
  'rows.c',
  'strips.c',
  'system.c',
  'weights.c',
)
engine_deps += dependency('threads')
engine_libs += cpu_kernels_lib

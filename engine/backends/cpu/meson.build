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
# The registry's reference is weak, and would not draw the back end out of the static library.
engine_deps += declare_dependency(link_args: '-Wl,-u,steno_cpu_backend_get_table')

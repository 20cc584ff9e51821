engine_sources += files(
  'batch.c',
  'candidates.c',
  'device.c',
  'known-answers.c',
  'load.c',
  'mask.c',
  'placement.c',
  'plan-cache.c',
  'plan.c',
  'probe.c',
  'product.c',
  'registry.c',
  'scheduler.c',
  'search.c',
  'seat.c',
  'speed.c',
  'trial.c',
  'workload.c',
)
# For dladdr, which is in libc itself from glibc 2.34 on.
engine_deps += cc.find_library('dl', required: false)

module_sources += files('capture.c', 'options.c')
engine_sources += files(
  'batch.c',
  'context.c',
  'device.c',
  'ledger.c',
  'mask.c',
  'placement.c',
  'probe.c',
  'registry.c',
  'scheduler.c',
  'search.c',
  'seat.c',
)
# For dladdr, which is in libc itself from glibc 2.34 on.
engine_deps += cc.find_library('dl', required: false)

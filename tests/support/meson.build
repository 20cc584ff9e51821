support_lib = static_library(
  'steno-test-support',
  'folder.c',
  'generator-weights.c',
  'generator.c',
  'heap.c',
  'parakeet.c',
  'speech.c',
  'tensors.c',
  'tiny-model.c',
  'words.c',
  include_directories: root_inc,
  dependencies: [gio_dep, m_dep],
)
support_dep = declare_dependency(
  link_with: support_lib,
  include_directories: [root_inc, include_directories('.')],
  dependencies: [gio_dep, m_dep],
)
make_checkpoint = executable('make-checkpoint', 'make-checkpoint.c', dependencies: support_dep)

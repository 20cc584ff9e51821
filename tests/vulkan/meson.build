if not have_vulkan
  subdir_done()
endif

subdir('stand-in')

# Lavapipe alone, behind the stand-in loader, whatever else the machine has.
vulkan_env = test_env
vulkan_env.prepend('LD_LIBRARY_PATH', vulkan_stand_in_dir)
vulkan_env.set(
  'VK_ICD_FILENAMES',
  '/usr/share/vulkan/icd.d/lvp_icd.@0@.json'.format(host_machine.cpu_family()),
)

vulkan_tests = {
  'backend': [executable('test-backend', 'test-backend.c', dependencies: [engine_dep, support_dep])],
  'speech': [executable('test-speech', 'test-speech.c', dependencies: [engine_dep, support_dep])],
  'known-answers': [
    executable('test-known-answers', 'test-known-answers.c', dependencies: [engine_dep, support_dep]),
  ],
  # The precisions differ only in how matrices and rings are stored, and the cards in sizes.
  'ops-f32': [check_ops, ['--backend', 'vulkan', '--precision', 'f32']],
  'ops-f16': [check_ops, ['--backend', 'vulkan', '--precision', 'f16', '--brief']],
  'ops-discrete': [
    check_ops,
    ['--backend', 'vulkan', '--brief', '-p', '/f16/matmul', '-p', '/f16/product', '-p', '/f16/layers'],
    {'STAND_IN_CARD': 'discrete'},
  ],
  # With subgroups of 4 rather than 8.
  'ops-cramped': [
    check_ops,
    ['--backend', 'vulkan', '--precision', 'f16', '--brief'],
    {'STAND_IN_CARD': 'cramped', 'LP_NATIVE_VECTOR_WIDTH': '128'},
  ],
}

foreach name, spec : vulkan_tests
  env = vulkan_env
  foreach variable, value : spec.get(2, {})
    env.set(variable, value)
  endforeach
  test(
    'vulkan-' + name,
    spec[0],
    args: spec.get(1, []),
    env: env,
    depends: [vulkan_module, vulkan_stand_in],
    suite: name == 'backend' ? ['vulkan'] : ['vulkan', 'slow'],
    timeout: 900,
  )
endforeach

# RADV poses as a card that is not there, which is enough to run its compiler.
test_amd = executable(
  'test-amd',
  'test-amd.c',
  include_directories: root_inc,
  link_with: vulkan_kernels_lib,
  dependencies: [gio_dep, vulkan_dep],
)
foreach family : ['navi21', 'renoir']
  test(
    'vulkan-amd-' + family,
    test_amd,
    env: {
      'RADV_FORCE_FAMILY': family,
      'VK_ICD_FILENAMES': '/usr/share/vulkan/icd.d/radeon_icd.@0@.json'.format(host_machine.cpu_family()),
      'MESA_SHADER_CACHE_DISABLE': 'true',
    },
    suite: ['vulkan', 'slow'],
    timeout: 300,
  )
endforeach

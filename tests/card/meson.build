card_cases = executable('cases', 'cases.c', dependencies: rig_dep)
card_programs = [
  card_cases,
  executable('shrink', 'shrink.c', dependencies: [gio_dep, m_dep]),
  check_ops,
  make_checkpoint,
]
if have_cuda
  card_programs += [cuda_module, check_passes]
endif
if have_vulkan
  card_programs += vulkan_module
endif
alias_target('card-programs', card_programs)

if get_variable('have_stand_in', false)
  card_env = stand_in_env
  card_env.set('STENO_BUILD_DIR', meson.project_build_root())
  test(
    'card-bundle',
    find_program('test-bundle'),
    env: card_env,
    depends: [card_programs, stand_in_targets],
    suite: ['cuda', 'slow'],
    timeout: 900,
  )
endif

test('card-check', find_program('test-check'), suite: ['cuda', 'slow'], timeout: 300)

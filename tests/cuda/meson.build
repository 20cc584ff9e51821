subdir('stand-in')
if not have_stand_in
  subdir_done()
endif

test(
  'ops-cuda',
  check_ops,
  args: ['--backend', 'cuda'],
  env: stand_in_env,
  depends: stand_in_targets,
  suite: ['cuda'],
  timeout: 600,
)

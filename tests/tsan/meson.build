# What every test needs in a sanitized build.
if get_option('b_sanitize') != 'none'
  test_env.set('G_SLICE', 'always-malloc')
  # The system's plugin scanner has no sanitizer runtime, so it could not load our plugin.
  test_env.set('GST_REGISTRY_FORK', 'no')
  # The system's plugins are registered here, so that their faults are not reported as ours.
  gst_inspect = find_program('gst-inspect-1.0', required: false)
  if gst_inspect.found()
    run_command(
      gst_inspect,
      'fakesink',
      env: {'GST_REGISTRY': meson.project_build_root() / 'registry.bin', 'GST_PLUGIN_PATH': ''},
      check: false,
    )
  endif
  test_env.set('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')
endif

if get_option('b_sanitize') == 'thread'
  tsan_shim = shared_module(
    'tsan-shim',
    'shim.c',
    dependencies: [
      gio_dep.partial_dependency(compile_args: true, includes: true),
      cc.find_library('dl', required: false),
    ],
    c_args: '-fno-sanitize=thread',
    link_args: '-fno-sanitize=thread',
  )
  test_env.set('LD_PRELOAD', tsan_shim.full_path())
  test_env.set('TSAN_OPTIONS', 'halt_on_error=1:allocator_may_return_null=1')
  test(
    'tsan-shim',
    executable('tsan-probe', 'probe.c', dependencies: gio_dep),
    depends: tsan_shim,
    env: test_env,
    suite: ['bench', 'threads'],
  )
endif

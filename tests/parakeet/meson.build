parakeet_deps = [engine_dep, support_dep]
parakeet_reference = executable('test-reference', 'test-reference.c', dependencies: parakeet_deps)
parakeet_streams = executable('test-streams', 'test-streams.c', dependencies: rig_dep)
parakeet_rules = executable(
  'test-rules',
  ['test-rules.c', 'stand-in.c', 'stand-in-mel.c'],
  dependencies: parakeet_deps,
)

foreach name, spec : {
  'reference-mini': [parakeet_reference, files('reference-mini.ini')],
  'reference-mini-64': [parakeet_reference, files('reference-mini-64.ini')],
  'rules': [parakeet_rules, []],
  'streams': [parakeet_streams, []],
  'text': [executable('test-text', 'test-text.c', dependencies: parakeet_deps), []],
}
  test(
    'parakeet-' + name,
    spec[0],
    args: spec[1],
    depends: mock_modules,
    env: test_env,
    suite: ['parakeet'],
    timeout: 600,
  )
endforeach

# Compiling the shaders would take most of the time.
parakeet_gpu_env = gpu_env
parakeet_gpu_env.set('MESA_SHADER_CACHE_DIR', meson.project_build_root() / 'tests/vulkan/mesa-cache')
foreach name : ['vulkan', 'cuda']
  if name in gpu_tests
    test(
      'parakeet-' + name,
      parakeet_streams,
      args: [name],
      depends: gpu_tests[name],
      env: parakeet_gpu_env,
      suite: ['parakeet', 'slow'],
      timeout: 600,
    )
  endif
endforeach

parakeet_real = executable(
  'test-real',
  'test-real.c',
  c_args: '-DHAVE_ELEMENT=@0@'.format(get_option('gstreamer').allowed().to_int()),
  dependencies: parakeet_deps,
)
foreach name, spec : {
  'speech': [parakeet_real, []],
  'reference': [parakeet_reference, files('reference-real.ini')],
}
  test('real-' + name, spec[0], args: spec[1], env: test_env, suite: ['real'], timeout: 900)
endforeach

tool_python = find_program('python3')
tool_env = test_env
tool_env.set('STENO_BUILD_DIR', meson.project_build_root())
tool_env.set('PYTHONPATH', meson.current_source_dir())

read_audio = executable('read-audio', 'read-audio.c', dependencies: tool_logic_dep)

# Each is a class of a file, with its further suites.
foreach case : [
  ['ci', 'Checks', []],
  ['command', 'Usage', []],
  ['command', 'Files', ['slow']],
  ['command', 'Failures', []],
  ['command', 'Microphone', ['slow']],
  ['command', 'Terminal', ['slow']],
  ['reader', 'Formats', ['slow']],
  ['reader', 'Faults', []],
  ['reader', 'Addresses', []],
  ['server', 'Streams', ['threads']],
  ['server', 'Containers', ['slow']],
  ['server', 'BadClients', ['slow']],
  ['server', 'Capacity', ['slow']],
  ['server', 'Proxy', ['slow']],
]
  test(
    '@0@-@1@'.format(case[0], case[1].to_lower()),
    tool_python,
    args: [files('test_@0@.py'.format(case[0])), case[1]],
    env: tool_env,
    depends: [steno_command, gststeno, read_audio, transcribe],
    suite: ['tool'] + case[2],
    timeout: 600,
  )
endforeach

test(
  'command-logic',
  executable('test-logic', 'logic-cues.c', 'logic-writer.c', 'logic.c', dependencies: tool_logic_dep),
  env: test_env,
  suite: ['tool'],
)

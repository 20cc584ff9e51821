server_env = tool_env
server_env.set('STENO_HAS_HTTP', have_http.to_string())

test(
  'server-json',
  executable(
    'test-json',
    'test-json.c',
    serve_json_sources,
    include_directories: root_inc,
    dependencies: [gst_dep, json_dep, steno_dep],
  ),
  protocol: 'tap',
  suite: ['server'],
)

test(
  'server-quoter',
  executable(
    'test-quoter',
    'test-quoter.c',
    serve_quoter_source,
    include_directories: root_inc,
    dependencies: gio_dep,
  ),
  protocol: 'tap',
  suite: ['server'],
)

# Each is a class of a file, with its further suites.
foreach case : [
  ['wyoming', 'Utterances', []],
  ['realtime', 'Turns', []],
  ['realtime', 'BadClients', []],
  ['realtime', 'Idle', ['slow']],
  ['http', 'Uploads', []],
  ['http', 'BadUploads', []],
  ['http', 'Access', []],
  ['http', 'Life', ['threads']],
  ['http', 'Machine', ['slow']],
  ['clients', 'Clients', ['slow']],
  ['page', 'Page', ['slow']],
]
  test(
    '@0@-@1@'.format(case[0], case[1].to_lower()),
    tool_python,
    args: [files('test_@0@.py'.format(case[0])), case[1]],
    env: server_env,
    depends: [steno_command, gststeno, transcribe],
    suite: ['server'] + case[2],
    timeout: 600,
  )
endforeach

serve_json_sources = files('fault.c', 'json.c')
serve_quoter_source = files('http/quoter.c')
serve_sources = serve_json_sources + files(
  'linger.c',
  'listener.c',
  'live.c',
  'log.c',
  'metrics.c',
  'models.c',
  'options.c',
  'peer.c',
  'raw.c',
  'serve.c',
  'service.c',
  'visits.c',
  'wyoming.c',
)

microhttpd_dep = dependency('libmicrohttpd', version: '>= 0.9.75', required: get_option('http'))
# Debian's has no pkg-config file.
wslay_dep = cc.find_library('wslay', has_headers: 'wslay/wslay.h', required: get_option('http'))
have_http = microhttpd_dep.found() and wslay_dep.found()
summary('HTTP in steno serve', have_http ? 'yes' : 'left out: it needs libmicrohttpd and wslay')

serve_deps = []
if have_http
  serve_deps += [microhttpd_dep, wslay_dep]
  serve_sources += serve_quoter_source + files(
    'http/access.c',
    'http/answer.c',
    'http/form.c',
    'http/http.c',
    'http/realtime-config.c',
    'http/realtime.c',
    'http/request.c',
    'http/routes.c',
    'http/upload.c',
    'http/websocket.c',
  )
  serve_sources += import('gnome').compile_resources(
    'page',
    'page/page.gresource.xml',
    source_dir: 'page',
  )
else
  serve_sources += files('http/absent.c')
endif

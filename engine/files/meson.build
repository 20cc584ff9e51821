engine_sources += files(
  'config-file.c',
  'hub/blob.c',
  'hub/http.c',
  'hub/hub.c',
  'hub/remote.c',
  'hub/settings.c',
  'hub/store.c',
  'json.c',
  'model-file.c',
  'safetensors.c',
)
# The headers alone: hub/http.c opens the library when it is needed.
engine_deps += dependency('libcurl', version: '>= 7.66').partial_dependency(compile_args: true, includes: true)

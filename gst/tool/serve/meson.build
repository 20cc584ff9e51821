serve_sources = files('capacity.c', 'client.c', 'linger.c', 'serve.c')
serve_deps = []

# Each back end's folder registers this with its own arguments and environment.
check_ops_sources = files('cases.c', 'compare.c', 'main.c', 'reference.c', 'trial.c')
check_ops = executable('check-ops', check_ops_sources, dependencies: engine_dep)

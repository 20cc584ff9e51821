engine_sources += files('compiler.c', 'graph.c', 'plan-cache.c', 'plan.c', 'product.c')

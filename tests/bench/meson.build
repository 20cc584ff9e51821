executable('drive', 'drive.c', dependencies: dependency('gstreamer-audio-1.0'))

bench_openblas_dep = dependency('openblas', required: false)
if bench_openblas_dep.found()
  executable('product', 'product.c', dependencies: [steno_dep, bench_openblas_dep, m_dep])
endif

test('bench-scoring', find_program('python3'), args: files('test_scoring.py'), suite: ['bench'])

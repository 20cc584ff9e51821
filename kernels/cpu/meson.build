# Without contraction a row is rounded the same way in a tile of any height.
cpu_kernel_args = ['-O3', '-ffp-contract=off', '-fno-math-errno']

cpu_level_args = {}
if host_machine.cpu_family() == 'x86_64'
  avx2_args = ['-mavx2', '-mfma', '-mf16c']
  avx512_args = avx2_args + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  cpu_level_args = {
    'avx2': avx2_args,
    'avx-vnni': avx2_args + '-mavxvnni',
    'avx512': avx512_args,
    'avx512-vnni': avx512_args + '-mavx512vnni',
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_level_args = {'neon': [], 'neon-dot': ['-march=armv8.2-a+dotprod']}
endif

# Instrumented, the unrolled tiles take minutes to compile. The plain kernels touch the same memory,
# and stay under the address sanitizer.
cpu_vector_args = ['-fno-sanitize=all'] + (get_option('debug') ? ['-g1'] : [])
if get_option('b_sanitize') == 'thread'
  cpu_kernel_args += '-fno-sanitize=thread'
endif

cpu_level_libs = []
foreach level, args : cpu_level_args
  cpu_level_libs += static_library(
    'steno-cpu-' + level,
    [level + '.c'] + (level in ['avx2', 'avx512', 'neon'] ? [level + '-layers.c'] : []),
    c_args: cpu_kernel_args + cpu_vector_args + args,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

cpu_kernels_lib = static_library(
  'steno-cpu-kernels',
  ['dispatch.c', 'operands.c', 'plain.c'],
  c_args: cpu_kernel_args,
  include_directories: root_inc,
  link_with: cpu_level_libs,
  dependencies: m_dep,
  gnu_symbol_visibility: 'hidden',
)

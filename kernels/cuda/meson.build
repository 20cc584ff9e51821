nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = false
if not nvcc.found()
  subdir_done()
endif

# nvcc may be a link or a wrapper, so ask it where it lives.
cuda_bin = ''
foreach line : run_command(nvcc, '--dryrun', '-E', files('kernels.cu'), check: false).stderr().split('\n')
  if line.startswith('#$ _HERE_=')
    cuda_bin = line.split('=')[1]
  endif
endforeach
cuda_root = cuda_bin / '..'
cuda_args = ['-isystem', cuda_root / 'include']
bin2c = find_program(cuda_bin / 'bin2c', 'bin2c', required: get_option('cuda'))
have_cuda = bin2c.found() and cc.has_header_symbol(
  'cuda.h',
  'cuGraphInstantiateWithFlags',
  args: cuda_args,
  required: get_option('cuda'),
) and cc.has_header('cublas_v2.h', args: cuda_args, required: get_option('cuda'))
if not have_cuda
  subdir_done()
endif

# An installed toolkit may be unable to compile anything, for a compiler or a glibc that is too new.
trial = run_command(
  nvcc,
  ['--std=c++17', '--gpu-architecture=compute_75', '--ptx', '-o', meson.current_build_dir() / 'trial.ptx'],
  files('trial.cu'),
  check: false,
)
if trial.returncode() != 0
  have_cuda = false
  cause = 'nvcc cannot compile for CUDA here:\n' + trial.stdout() + trial.stderr()
  if get_option('cuda').enabled()
    error(cause)
  endif
  warning(cause + 'Building without CUDA.')
  subdir_done()
endif
# Only the headers: the libraries are opened at run time.
cuda_headers_dep = declare_dependency(compile_args: cuda_args)

cuda_known_targets = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
cuda_targets = []
foreach target : ['sm_75', 'sm_80', 'sm_86', 'sm_89', 'sm_90', 'sm_120']
  if target in cuda_known_targets
    cuda_targets += target
  endif
endforeach
# A sanitized build is for the tests, which run no machine code. Any card can still use its PTX.
if get_option('b_sanitize') != 'none'
  cuda_targets = [cuda_targets[0]]
endif

# The kernels need nothing newer than compute_75, so one pass of the front end serves every target,
# and its PTX serves every other card from Turing on.
cuda_kernels = custom_target(
  'cuda-kernels',
  input: 'kernels.cu',
  output: ['fatbin.c', 'resources.txt'],
  depend_files: ['arguments.h', 'attention.cuh', 'common.cuh', 'conformer.cuh', 'pick.cuh', 'relative.cuh', 'rows.cuh'],
  command: [
    find_program('embed-kernels.sh'),
    bin2c.full_path(),
    '@OUTPUT@',
    nvcc.full_path(),
    '--std=c++17',
    '--gpu-architecture=compute_75',
    '--gpu-code=' + ','.join(cuda_targets + ['compute_75']),
    '@INPUT@',
  ],
)

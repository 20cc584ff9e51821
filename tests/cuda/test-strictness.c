/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in gives each mistake the code that driver 580 and cuBLAS 13 gave it on an H200.
 */
#include "kernels/cuda/arguments.h"
#include "stand-in.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>

#define CODE(code, call) g_assert_cmpint (call, ==, code)
#define OK(call) CODE (0, call)

extern const unsigned long long steno_cuda_fatbin[];

static CUcontext context;
static CUmodule module;
static CUfunction map;
static CUstream stream, other_stream;
static CUdeviceptr memory; /* 1024 bytes */

/* Copies the first float of memory to the second. */
static CUresult
launch_shaped (CUstream on, guint grid_x, guint grid_y, guint n_threads, guint shared_bytes)
{
  StenoCudaMap args = {
    .source = { .base.x = { .data = memory, .n_cols = 1 }, .n_cols = 1 },
    .out = { .data = memory + 4, .n_cols = 1 },
  };

  return cuLaunchKernel (
      map, grid_x, grid_y, 1, n_threads, 1, 1, shared_bytes, on, (void *[]){ &args }, NULL);
}

static CUresult
launch (CUstream on)
{
  return launch_shaped (on, 1, 1, 32, 0);
}

static float
read_float (guint index)
{
  float value;

  OK (cuMemcpyDtoHAsync (&value, memory + index * sizeof value, sizeof value, stream));
  return value;
}

static CUgraphExec
capture_upload (const float *host)
{
  CUgraphExec exec;
  CUgraph graph;

  OK (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  OK (cuMemcpyHtoDAsync (memory, host, sizeof *host, stream));
  OK (launch (stream));
  OK (cuStreamEndCapture (stream, &graph));
  OK (cuGraphInstantiateWithFlags (&exec, graph, 0));
  OK (cuGraphDestroy (graph));
  return exec;
}

/* Ends the capture, which was ruined or not as said. Either way the stream works again. */
static void
assert_capture_ends (CUstream on, gboolean ruined)
{
  CUgraph graph;

  CODE (ruined ? 901 : 0, launch (on));
  CODE (ruined ? 901 : 0, cuStreamEndCapture (on, &graph));
  g_assert_cmpint (graph == NULL, ==, ruined);
  if (graph)
    OK (cuGraphDestroy (graph));
  OK (launch (on));
  OK (cuStreamSynchronize (on));
}

typedef int (*Attempt) (void);

static gpointer
attempt_with_context (gpointer attempt)
{
  CUcontext popped;
  int code;

  OK (cuCtxPushCurrent (context));
  code = ((Attempt) attempt) ();
  OK (cuCtxPopCurrent (&popped));
  return GINT_TO_POINTER (code);
}

static int
on_another_thread (Attempt attempt)
{
  return GPOINTER_TO_INT (g_thread_join (g_thread_new ("other", attempt_with_context, attempt)));
}

/* Things for a call in a capture to make or destroy. */
static struct {
  CUdeviceptr memory, new_memory;
  gpointer pinned, new_pinned;
  CUmodule module;
  CUgraph graph;
  CUgraphExec exec, new_exec;
  cublasHandle_t blas, new_blas;
} spare;

static void
make_spares (void)
{
  static const float one = 1;

  memset (&spare, 0, sizeof spare);
  OK (cuMemAlloc (&spare.memory, 4));
  OK (cuMemHostAlloc (&spare.pinned, 4, 0));
  OK (cuModuleLoadData (&spare.module, steno_cuda_fatbin));
  OK (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK (cuStreamEndCapture (stream, &spare.graph));
  spare.exec = capture_upload (&one);
  OK (cublasCreate (&spare.blas));
}

static void
free_spares (void)
{
  OK (cuMemFree (spare.memory) | cuMemFree (spare.new_memory));
  g_clear_pointer (&spare.pinned, cuMemFreeHost);
  g_clear_pointer (&spare.new_pinned, cuMemFreeHost);
  g_clear_pointer (&spare.module, cuModuleUnload);
  g_clear_pointer (&spare.graph, cuGraphDestroy);
  g_clear_pointer (&spare.exec, cuGraphExecDestroy);
  g_clear_pointer (&spare.new_exec, cuGraphExecDestroy);
  g_clear_pointer (&spare.blas, cublasDestroy);
  g_clear_pointer (&spare.new_blas, cublasDestroy);
}

static int
get_memory_info (void)
{
  size_t free_bytes, total_bytes;

  return cuMemGetInfo (&free_bytes, &total_bytes);
}

#define ATTEMPT(name, call)                                                                        \
  static int name (void)                                                                           \
  {                                                                                                \
    return (int) (call);                                                                           \
  }
/* Forgets the spare once it has gone. */
#define DESTROY(name, func, member)                                                                \
  static int name (void)                                                                           \
  {                                                                                                \
    int code = (int) func (spare.member);                                                          \
    spare.member = code ? spare.member : 0;                                                        \
    return code;                                                                                   \
  }

ATTEMPT (allocate, cuMemAlloc (&spare.new_memory, 4))
ATTEMPT (allocate_pinned, cuMemHostAlloc (&spare.new_pinned, 4, 0))
ATTEMPT (instantiate, cuGraphInstantiateWithFlags (&spare.new_exec, spare.graph, 0))
ATTEMPT (create_blas, cublasCreate (&spare.new_blas))
ATTEMPT (wait_for_other, cuStreamSynchronize (other_stream))
ATTEMPT (wait_for_capturing, cuStreamSynchronize (stream))
ATTEMPT (query_other, cuStreamQuery (other_stream))
ATTEMPT (query_capturing, cuStreamQuery (stream))
ATTEMPT (wait_for_context, cuCtxSynchronize ())
ATTEMPT (replay_into_capturing, cuGraphLaunch (spare.exec, stream))
ATTEMPT (launch_too_many, launch_shaped (stream, 1, 1, 2048, 0))
ATTEMPT (launch_on_null, launch (NULL))
ATTEMPT (launch_on_other, launch (other_stream))
ATTEMPT (launch_on_capturing, launch (stream))
ATTEMPT (begin_again, cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_RELAXED))
ATTEMPT (end_other, cuStreamEndCapture (other_stream, &(CUgraph){ NULL }))
DESTROY (free_memory, cuMemFree, memory)
DESTROY (free_pinned, cuMemFreeHost, pinned)
DESTROY (unload, cuModuleUnload, module)
DESTROY (destroy_graph, cuGraphDestroy, graph)
DESTROY (destroy_exec, cuGraphExecDestroy, exec)
DESTROY (destroy_blas, cublasDestroy, blas)

typedef enum {
  HARMLESS,
  UNSAFE, /* by the capture's mode and the caller's thread; otherwise it succeeds */
  RUINOUS,
} Effect;

typedef struct {
  const gchar *name;
  Attempt attempt;
  Effect effect;
  int code;
} CaptureCase;

#define CASE(attempt, effect, code)                                                                \
  {                                                                                                \
#attempt, attempt, effect, code                                                                \
  }
static const CaptureCase capture_cases[] = {
  CASE (allocate, UNSAFE, 900),
  CASE (free_memory, UNSAFE, 900),
  CASE (allocate_pinned, UNSAFE, 900),
  CASE (free_pinned, UNSAFE, 900),
  CASE (unload, UNSAFE, 900),
  CASE (instantiate, UNSAFE, 900),
  CASE (destroy_graph, UNSAFE, 900),
  CASE (destroy_exec, UNSAFE, 900),
  CASE (wait_for_other, UNSAFE, 900),
  CASE (query_other, UNSAFE, 900),
  CASE (create_blas, UNSAFE, CUBLAS_STATUS_NOT_INITIALIZED),
  CASE (wait_for_capturing, RUINOUS, 900),
  CASE (query_capturing, RUINOUS, 900),
  CASE (replay_into_capturing, RUINOUS, 900),
  CASE (wait_for_context, RUINOUS, 900),
  CASE (launch_too_many, RUINOUS, 1),
  CASE (destroy_blas, RUINOUS, 0),
  CASE (begin_again, HARMLESS, 401),
  CASE (end_other, HARMLESS, 401),
  CASE (launch_on_null, HARMLESS, 0),
  CASE (launch_on_other, HARMLESS, 0),
  CASE (launch_on_capturing, HARMLESS, 0),
  CASE (get_memory_info, HARMLESS, 0),
};

static void
test_call_in_capture (gconstpointer data)
{
  const CaptureCase *spec = data;

  for (guint i = 0; i < 6; i++) {
    CUstreamCaptureMode mode = (CUstreamCaptureMode) (i / 2);
    gboolean same_thread = i % 2;
    gboolean forbidden = mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        (mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && same_thread);
    gboolean let_off = spec->effect == UNSAFE && !forbidden;

    make_spares ();
    OK (cuStreamBeginCapture (stream, mode));
    CODE (let_off ? 0 : spec->code,
        same_thread ? spec->attempt () : on_another_thread (spec->attempt));
    assert_capture_ends (stream, spec->effect != HARMLESS && !let_off);
    free_spares ();
  }
}

ATTEMPT (end_capturing, cuStreamEndCapture (stream, &spare.graph))

static void
test_capture_edges (void)
{
  CUstream blocking;

  CODE (900, cuStreamBeginCapture (NULL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));

  OK (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  CODE (908, on_another_thread (end_capturing));
  g_assert_null (spare.graph);
  OK (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK (on_another_thread (end_capturing));
  OK (destroy_graph ());

  OK (cuStreamCreate (&blocking, CU_STREAM_DEFAULT));
  OK (cuStreamBeginCapture (blocking, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  CODE (906, launch (NULL));
  assert_capture_ends (blocking, TRUE);
  OK (cuStreamBeginCapture (blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK (cuStreamDestroy (blocking));
  OK (cuCtxSynchronize ());
}

static void
test_when_memory_is_read (void)
{
  float pageable = 1, *pinned;
  CUgraphExec exec;

  OK (cuMemcpyHtoDAsync (memory, &pageable, sizeof pageable, stream));
  pageable = 2;
  g_assert_cmpfloat (read_float (0), ==, 1);

  OK (cuMemHostAlloc ((gpointer *) &pinned, sizeof *pinned, 0));
  *pinned = 3;
  OK (cuMemcpyHtoDAsync (memory, pinned, sizeof *pinned, stream));
  *pinned = 4;
  g_assert_cmpfloat (read_float (0), ==, 4);

  /* A download shows only after a wait. */
  *pinned = 0;
  OK (cuMemcpyDtoHAsync (pinned, memory, sizeof *pinned, stream));
  g_assert_cmpfloat (*pinned, ==, 0);
  OK (cuStreamSynchronize (stream));
  g_assert_cmpfloat (*pinned, ==, 4);
  OK (cuMemFreeHost (pinned));

  exec = capture_upload (&pageable);
  pageable = 5;
  OK (cuGraphLaunch (exec, stream));
  g_assert_cmpfloat (read_float (1), ==, pageable);
  OK (cuGraphExecDestroy (exec));
}

static int
multiply (cublasHandle_t blas, int stride)
{
  static const float one = 1, zero = 0;
  gchar *base = GSIZE_TO_POINTER (memory);

  return cublasGemmEx (blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &one, base, CUDA_R_16F, stride,
      base, CUDA_R_16F, 2, &zero, base + 512, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F,
      CUBLAS_GEMM_DEFAULT);
}

static gint64
mistakes_of_a_captured_product (cublasHandle_t blas)
{
  gint64 before = stand_in_count (0, "mistakes");

  OK (cuStreamBeginCapture (stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  OK (multiply (blas, 2));
  assert_capture_ends (stream, FALSE);
  return stand_in_count (0, "mistakes") - before;
}

static void
test_cublas (void)
{
  cublasHandle_t blas;

  OK (cublasCreate (&blas));
  OK (cublasSetStream (blas, stream));
  g_assert_cmpint (mistakes_of_a_captured_product (blas), ==, 1);
  CODE (
      CUBLAS_STATUS_INVALID_VALUE, cublasSetWorkspace (blas, GSIZE_TO_POINTER (memory + 16), 256));
  OK (cublasSetWorkspace (blas, GSIZE_TO_POINTER (memory + 768), 256));
  g_assert_cmpint (mistakes_of_a_captured_product (blas), ==, 0);
  OK (cublasSetStream (blas, stream));
  g_assert_cmpint (mistakes_of_a_captured_product (blas), ==, 1);
  CODE (CUBLAS_STATUS_INVALID_VALUE, multiply (blas, 1));
  CODE (CUBLAS_STATUS_INVALID_VALUE, multiply (blas, 1000));
  OK (cublasDestroy (blas));
}

static void
test_no_context (void)
{
  CUdeviceptr address, doomed;
  CUcontext popped;
  float value = 0;

  OK (cuMemAlloc (&doomed, 4));
  OK (cuCtxPopCurrent (&popped));
  CODE (201, cuMemAlloc (&address, 4));
  CODE (201, cuStreamCreate (&(CUstream){ NULL }, CU_STREAM_NON_BLOCKING));
  CODE (201, cuModuleLoadData (&(CUmodule){ NULL }, steno_cuda_fatbin));
  CODE (201, cuCtxSynchronize ());
  CODE (201, launch (NULL));
  OK (launch (stream));
  OK (cuMemcpyHtoDAsync (memory, &value, sizeof value, stream));
  OK (cuStreamSynchronize (stream));
  OK (cuMemFree (doomed));
  OK (cuCtxPushCurrent (context));
}

static void
test_launch_limits (void)
{
  StenoCudaMap nothing = { 0 };

  CODE (1, launch_shaped (stream, 1, 1, 1025, 0));
  CODE (1, launch_shaped (stream, 0, 1, 32, 0));
  CODE (1, launch_shaped (stream, 1, 65536, 32, 0));
  CODE (1, launch_shaped (stream, 1, 1, 32, 49153));
  OK (launch_shaped (stream, 1, 1, 32, 49152));
  CODE (720, cuLaunchCooperativeKernel (map, 5, 1, 1, 32, 1, 1, 0, stream, (void *[]){ &nothing }));
  OK (cuLaunchCooperativeKernel (map, 4, 1, 1, 32, 1, 1, 0, stream, (void *[]){ &nothing }));
  OK (cuStreamSynchronize (stream));
}

static void
test_memory (void)
{
  static gchar host[1025];
  CUdeviceptr address;

  CODE (2, cuMemAlloc (&address, 1ull << 40));
  CODE (2, cuMemAlloc (&address, SIZE_MAX));
  CODE (1, cuMemAlloc (&address, 0));
  OK (cuMemAlloc (&address, 1024));
  CODE (1, cuMemcpyHtoDAsync (address, host, sizeof host, stream));
  CODE (1, cuMemcpyDtoHAsync (host, address + 1, 1024, stream));
  CODE (1, cuMemFree (address + 256));
  OK (cuMemFree (address));
  CODE (1, cuMemFree (address));
  OK (cuMemFree (0));
}

/* The card is sm_90, and each image has one entry. */
static int
load_image (guint32 kind, guint32 arch)
{
  _Alignas(8) guint32 image[12] = { 0xba55ed50, 16 << 16 | 1, 32, 0, kind, 32, [11] = arch };
  CUmodule loaded;
  int code = cuModuleLoadData (&loaded, image);

  return code ? code : (int) cuModuleUnload (loaded);
}

static void
test_modules (void)
{
  _Alignas(8) static const gchar text[] = "This is no module.";
  CUmodule loaded;

  CODE (500, cuModuleGetFunction (&(CUfunction){ NULL }, module, "steno_nothing"));
  CODE (200, cuModuleLoadData (&loaded, text));
  CODE (209, load_image (2, 80));
  CODE (209, load_image (1, 120));
  OK (load_image (1, 75));
  OK (load_image (2, 90));

  /* Our own image has PTX for the cards that it has no machine code for. */
  stand_in_set (0, "arch=100");
  OK (cuModuleLoadData (&loaded, steno_cuda_fatbin));
  OK (cuModuleUnload (loaded));
  stand_in_set (0, "arch=90");
}

static void
test_unversioned_names (void)
{
  CUresult (*old_alloc) (gpointer, guint) = dlsym (RTLD_DEFAULT, "cuMemAlloc");
  CUresult (*old_total) (guint *, CUdevice) = dlsym (RTLD_DEFAULT, "cuDeviceTotalMem");
  guint64 address = G_MAXUINT64;
  guint total_bytes;

  CODE (201, old_alloc (&address, 4));
  g_assert_cmpint (__builtin_popcountll (address), ==, 32);
  OK (old_total (&total_bytes, 0));
  g_assert_cmpuint (total_bytes, ==, G_MAXUINT32);
}

static void
test_mistakes_abort (void)
{
  if (g_test_subprocess ()) {
    stand_in_allow_mistakes (FALSE);
    cuMemFree (memory + 4);
    return;
  }
  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr ("*cuMemFree*not the start*");
}

static void
test_host_pointer_in_kernel (void)
{
  static float on_host[2];

  if (g_test_subprocess ()) {
    memory = GPOINTER_TO_SIZE (on_host);
    launch (NULL);
    return;
  }
  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr ("*steno_map*not on this card*");
}

static void
start_driver (void)
{
  CUdevice card;

  CODE (3, cuDeviceGet (&card, 0));
  OK (cuInit (0));
  CODE (101, cuDeviceGet (&card, 1));
  OK (cuDevicePrimaryCtxRetain (&context, 0));
  OK (cuCtxPushCurrent (context));
  OK (cuModuleLoadData (&module, steno_cuda_fatbin));
  OK (cuModuleGetFunction (&map, module, "steno_map"));
  OK (cuStreamCreate (&stream, CU_STREAM_NON_BLOCKING));
  OK (cuStreamCreate (&other_stream, CU_STREAM_NON_BLOCKING));
  OK (cuMemAlloc (&memory, 1024));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  stand_in_allow_mistakes (TRUE);
  start_driver ();
  for (guint i = 0; i < G_N_ELEMENTS (capture_cases); i++) {
    g_autofree gchar *path = g_strconcat ("/in-capture/", capture_cases[i].name, NULL);

    g_test_add_data_func (path, &capture_cases[i], test_call_in_capture);
  }
  g_test_add_func ("/mistake/capture-edges", test_capture_edges);
  g_test_add_func ("/mistake/when-memory-is-read", test_when_memory_is_read);
  g_test_add_func ("/mistake/cublas", test_cublas);
  g_test_add_func ("/mistake/no-context", test_no_context);
  g_test_add_func ("/mistake/launch-limits", test_launch_limits);
  g_test_add_func ("/mistake/memory", test_memory);
  g_test_add_func ("/mistake/modules", test_modules);
  g_test_add_func ("/mistake/unversioned-names", test_unversioned_names);
  g_test_add_func ("/mistake/aborts", test_mistakes_abort);
  g_test_add_func ("/mistake/host-pointer-in-kernel", test_host_pointer_in_kernel);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in's modules and launches. It reads the real fat binary's table of contents, to see
 * whether the card could run it, and then runs the host's build of the same kernels.
 */
#include "internal.h"

#define FATBIN_MAGIC 0xba55ed50u
#define MAX_ARGUMENT_BYTES 256

struct CUfunc_st {
  Card *card;
  const HostKernel *kernel;
};

struct CUmod_st {
  Card *card;
  GPtrArray *functions;
};

typedef struct {
  guint32 magic;
  guint16 version;
  guint16 header_bytes;
  guint64 body_bytes;
} FatbinHeader;

typedef struct {
  guint16 kind; /* 1 is PTX, 2 machine code */
  guint16 version;
  guint32 header_bytes;
  guint64 body_bytes;
  guint32 unused[3];
  guint32 arch;
} FatbinEntry;

typedef struct {
  HostLaunch launch;
  guint64 arguments[MAX_ARGUMENT_BYTES / 8];
} QueuedLaunch;

/* Machine code runs on later cards of its major version; PTX runs on any later card. */
static gboolean
has_code_for (const guint8 *image, guint arch)
{
  FatbinHeader header;
  FatbinEntry entry;

  memcpy (&header, image, sizeof header);
  for (gsize at = 0; at < header.body_bytes; at += entry.header_bytes + entry.body_bytes) {
    memcpy (&entry, image + header.header_bytes + at, sizeof entry);
    if (entry.arch <= arch && (entry.kind == 1 || entry.arch / 10 == arch / 10))
      return TRUE;
  }
  return FALSE;
}

CUresult
cuModuleLoadData (CUmodule *module, const void *image)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  if (GPOINTER_TO_SIZE (image) % 8 != 0 || *(const guint32 *) image != FATBIN_MAGIC)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_IMAGE, "not an aligned fat binary");
  if (!has_code_for (image, (guint) call.card->arch))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = g_new (struct CUmod_st, 1);
  **module =
      (struct CUmod_st){ .card = call.card, .functions = g_ptr_array_new_with_free_func (g_free) };
  call.card->n_objects++;
  return CUDA_SUCCESS;
}

CUresult
cuModuleUnload (CUmodule hmod)
{
  BEGIN_FREE (NULL);
  CUresult refusal = stand_in_check_captures (&call, FALSE);

  if (refusal)
    return refusal;
  hmod->card->n_objects--;
  g_ptr_array_unref (hmod->functions);
  g_free (hmod);
  return call.refusal;
}

CUresult
cuModuleGetFunction (CUfunction *hfunc, CUmodule hmod, const char *name)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  for (const HostKernel *kernel = host_kernels; kernel->name; kernel++) {
    if (g_str_equal (kernel->name, name)) {
      *hfunc = g_new (struct CUfunc_st, 1);
      **hfunc = (struct CUfunc_st){ .card = hmod->card, .kernel = kernel };
      g_ptr_array_add (hmod->functions, *hfunc);
      return CUDA_SUCCESS;
    }
  }
  return stand_in_mistake (&call, CUDA_ERROR_NOT_FOUND, "no such kernel");
}

static void
run_launch (Card *card, gconstpointer data)
{
  const QueuedLaunch *queued = data;

  fibres_run (&queued->launch, queued->arguments, card->index, stand_in_reverse);
  if (g_str_equal (card->spoiled, queued->launch.kernel->name))
    queued->launch.kernel->spoil (queued->arguments);
}

static const char *
broken_limit (const HostLaunch *launch)
{
  const Dim3 *grid = &launch->grid, *block = &launch->block;

  if (block->x == 0 || (guint64) block->x * block->y * block->z > 1024)
    return "a block has 1 to 1024 threads";
  if (grid->x == 0 || grid->x > G_MAXINT || grid->y == 0 || grid->y > 65535)
    return "a grid is 1 to 2^31 - 1 wide and 1 to 65535 high";
  if (launch->shared_bytes > 49152)
    return "over 48 KiB of shared memory";
  if (block->x % 32 != 0 || block->y != 1 || block->z != 1 || grid->z != 1)
    return "only rows of whole warps, in flat grids, are modelled";
  return NULL;
}

/* The arguments are copied at the call. */
static CUresult
queue_launch (Call *call, CUfunction function, HostLaunch launch, CUstream stream, void **arguments)
{
  const char *limit = broken_limit (&launch);
  QueuedLaunch queued = { .launch = launch };

  if (function->card != call->card)
    return stand_in_spoil (call, stream, CUDA_ERROR_INVALID_HANDLE, "another card's kernel");
  if (limit)
    return stand_in_spoil (call, stream, CUDA_ERROR_INVALID_VALUE, limit);
  /* Registers may leave a processor room for no more than one block. */
  if (launch.cooperative &&
      (guint64) launch.grid.x * launch.grid.y > (guint) call->card->processors)
    return stand_in_spoil (
        call, stream, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks");
  g_assert_cmpuint (launch.kernel->argument_bytes, <=, sizeof queued.arguments);
  memcpy (queued.arguments, arguments[0], launch.kernel->argument_bytes);
  return stand_in_queue (call, stream, run_launch, TRUE, &queued, sizeof queued);
}

CUresult
cuLaunchKernel (CUfunction f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
    unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
    unsigned int sharedMemBytes, CUstream hStream, void **kernelParams, void **extra)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  HostLaunch launch = {
    .kernel = f->kernel,
    .grid = { .x = gridDimX, .y = gridDimY, .z = gridDimZ },
    .block = { .x = blockDimX, .y = blockDimY, .z = blockDimZ },
    .shared_bytes = sharedMemBytes,
  };

  return queue_launch (&call, f, launch, hStream, kernelParams);
}

CUresult
cuLaunchCooperativeKernel (CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
    unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
    unsigned int sharedMemBytes, CUstream hStream, void **kernelParams)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  HostLaunch launch = {
    .kernel = f->kernel,
    .grid = { .x = gridDimX, .y = gridDimY, .z = gridDimZ },
    .block = { .x = blockDimX, .y = blockDimY, .z = blockDimZ },
    .shared_bytes = sharedMemBytes,
    .cooperative = TRUE,
  };

  if (!call.card->cooperative)
    return stand_in_spoil (&call, hStream, CUDA_ERROR_NOT_SUPPORTED, "the card lacks it");
  return queue_launch (&call, f, launch, hStream, kernelParams);
}

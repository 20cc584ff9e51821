/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One opening of a card: its context, kernels, memory and lanes.
 *
 * Functions here and in the headers that build on this one need the device's context to be current,
 * unless they are entries of the back end's table.
 */
#pragma once

#include "backends/backend.h"
#include "driver.h"
#include "kernels/cuda/arguments.h"

/* Every block of memory starts at a multiple of this, as cuBLAS wants of its workspace. */
#define STENO_CUDA_ALIGNMENT 256

typedef enum {
#define STENO_CUDA_KERNEL_ID(name, Arguments) STENO_CUDA_KERNEL_##name,
  STENO_CUDA_KERNELS (STENO_CUDA_KERNEL_ID) STENO_CUDA_N_KERNELS
#undef STENO_CUDA_KERNEL_ID
} StenoCudaKernel;

/* A CUDA stream, made on first use. Whoever holds the lock owns it, and waits for its work before
 * letting go: so nothing else enters a capture, and memory that is freed is never still in use. */
typedef struct {
  GMutex lock;
  CUstream stream;
  StenoCaptureState *capture;
  cublasHandle_t blas;
  CUdeviceptr blas_workspace;
  GList *arenas; /* what its plans run in, smallest first */
} StenoCudaLane;

typedef struct StenoCudaWatchdog StenoCudaWatchdog;

/* A reference-counted box: frees that wait for a capture to close keep its context alive. */
typedef struct {
  StenoCudaConfig config; /* less what the card cannot do */
  StenoCaptureRecord *record;
  StenoCudaWatchdog *watchdog;
  CUdevice card;
  CUcontext context;
  CUmodule module;
  CUfunction kernels[STENO_CUDA_N_KERNELS];
  guint n_processors;
  gsize blas_workspace_bytes;
  StenoCudaLane *lanes;
  guint n_lanes;
  gpointer bounce; /* pinned memory for weights and cache rows; it goes with lane 0 */
  GMutex pool_lock;
  GList *blocks;
} StenoCudaDevice;

static inline gsize
steno_cuda_round_up (gsize value, gsize multiple)
{
  return (value + multiple - 1) / multiple * multiple;
}

gboolean steno_cuda_enumerate (GArray *infos, GError **error);
gpointer steno_cuda_open (guint index, const StenoDeviceOptions *options,
    StenoCaptureRecord *record, guint *n_lanes, GError **error);
void steno_cuda_close (gpointer opened);
void steno_cuda_device_unref (StenoCudaDevice *device);

/* Makes the device's context current on this thread until the scope is freed, and then puts back
 * the host program's own. NULL on failure, as on a hung card. */
typedef struct StenoCudaScope StenoCudaScope;

StenoCudaScope *steno_cuda_enter (StenoCudaDevice *device, GError **error);
void steno_cuda_leave (StenoCudaScope *scope);

/* Locks the lane, and makes its stream if need be. NULL on failure. */
StenoCudaLane *steno_cuda_lane_take (StenoCudaDevice *device, guint index, GError **error);
void steno_cuda_lane_release (StenoCudaLane *lane);
gboolean steno_cuda_lane_ensure_blas (StenoCudaDevice *device, StenoCudaLane *lane, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoCudaScope, steno_cuda_leave)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoCudaLane, steno_cuda_lane_release)

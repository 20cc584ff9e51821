/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One piece of work for a stream: a kernel, a product or a copy.
 */
#pragma once

#include "device.h"

/* What every card gives a block without being asked for more. */
#define STENO_CUDA_MAX_SHARED_BYTES 49152

/* Row-major: out[n_rows, n_cols] = x[n_rows, depth] y, in f32. */
typedef struct {
  StenoCudaAddress x;
  StenoCudaAddress y; /* [depth, n_cols], or [n_cols, depth] if y_is_transposed */
  StenoCudaAddress out;
  guint n_rows;
  guint n_cols;
  guint depth;
  gboolean is_half; /* x and y */
  gboolean y_is_transposed;
} StenoCudaProduct;

typedef struct {
  gpointer host; /* pinned: for other memory the driver itself waits, with no deadline */
  StenoCudaAddress card;
  gsize n_bytes;
} StenoCudaCopy;

typedef enum {
  STENO_CUDA_STEP_KERNEL,
  STENO_CUDA_STEP_PRODUCT,
  STENO_CUDA_STEP_UPLOAD,
  STENO_CUDA_STEP_DOWNLOAD,
} StenoCudaStepKind;

typedef struct {
  StenoCudaStepKind kind;
  StenoCudaKernel kernel;
  guint grid_x;
  guint grid_y;
  guint n_threads;
  gsize shared_floats;
  union {
#define STENO_CUDA_MEMBER(name, Arguments) Arguments name;
    STENO_CUDA_KERNELS (STENO_CUDA_MEMBER)
#undef STENO_CUDA_MEMBER
    StenoCudaProduct product;
    StenoCudaCopy copy;
  } args;
} StenoCudaStep;

/* A kernel's step. @name picks both the kernel and the member of args that the rest initialises. */
#define STENO_CUDA_LAUNCH(name, x_blocks, y_blocks, threads, floats, ...)                          \
  ((StenoCudaStep){ .kind = STENO_CUDA_STEP_KERNEL,                                                \
      .kernel = STENO_CUDA_KERNEL_##name,                                                          \
      .grid_x = (x_blocks),                                                                        \
      .grid_y = (y_blocks),                                                                        \
      .n_threads = (threads),                                                                      \
      .shared_floats = (floats),                                                                   \
      .args.name = __VA_ARGS__ })

/* The grid y that shares out @n_cols columns among blocks of STENO_CUDA_THREADS. */
static inline guint
steno_cuda_column_blocks (guint n_cols)
{
  return MIN ((n_cols - 1) / STENO_CUDA_THREADS + 1, 64);
}

gboolean steno_cuda_step_queue (
    StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaStep *step, GError **error);
/* Queues the steps and waits for them: for each in turn, if async operations are off. */
gboolean steno_cuda_steps_run (StenoCudaDevice *device, StenoCudaLane *lane,
    const StenoCudaStep *steps, guint n_steps, GError **error);

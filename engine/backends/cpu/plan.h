/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A graph as the CPU runs it: a list of steps, each a job for the pool.
 */
#pragma once

#include "backends/backend.h"
#include "backends/cpu/blas.h"
#include "backends/cpu/memory.h"
#include "backends/cpu/pool.h"
#include "backends/cpu/weights.h"

/* What one run has to itself. */
typedef struct {
  StenoCpuPool *pool;
  StenoCpuMemory scratch; /* enough for the largest of the device's plans */
} StenoCpuLane;

typedef struct {
  StenoCpuKernels kernels;
  GPtrArray *plans; /* alive, and not owned */
  guint n_threads;  /* of each lane */
  guint n_lanes;
  gdouble time_share;
  StenoCpuLane lanes[];
} StenoCpuDevice;

typedef struct StenoCpuJob StenoCpuJob;

typedef struct {
  const gchar *name;
  void (*run) (const StenoCpuJob *job);
  const StenoOp *op;
  const StenoCpuTensor *coming; /* the weight of the next quantised product after it, or NULL */
} StenoCpuStep;

/* In scratch memory the graph's values come first, then the quantised rows that the next products
 * read, then a work area for each thread. */
typedef struct {
  StenoGraph *graph; /* a copy that shares the ops */
  const StenoCpuWeights *weights;
  const StenoCpuBlas *blas; /* NULL keeps products on the kernels */
  GArray *steps;            /* StenoCpuStep */
  gsize quantised_bytes;
  gsize work_bytes;
} StenoCpuPlan;

/* One step of one run. */
struct StenoCpuJob {
  const StenoCpuDevice *device;
  const StenoCpuLane *lane;
  const StenoCpuKernels *kernels;
  const StenoCpuPlan *plan;
  const StenoRun *run;
  const StenoOp *op;
  const StenoCpuTensor *coming;
};

/* The valid rows of a value, dense. */
typedef struct {
  float *data;
  gsize n_rows;
  gsize n_cols;
} StenoCpuMatrix;

StenoCpuPlan *steno_cpu_plan_new (StenoCpuDevice *device, const StenoGraph *graph,
    const StenoCpuWeights *weights, const StenoProfile *profile, GError **error);
void steno_cpu_plan_free (StenoCpuDevice *device, StenoCpuPlan *plan);
void steno_cpu_plan_run_step (
    const StenoCpuDevice *device, const StenoCpuPlan *plan, const StenoRun *run, guint index);

/* All zeros for STENO_NONE. */
StenoCpuMatrix steno_cpu_job_get_value (const StenoCpuJob *job, gint index);
gint8 *steno_cpu_job_get_quantised (const StenoCpuJob *job, gsize row, gsize depth);
gpointer steno_cpu_job_get_work (const StenoCpuJob *job, guint thread);
const StenoSegment *steno_cpu_job_find_segment (const StenoCpuJob *job, gsize row);
/* The row of op->positions that belongs to a row of the run. */
const float *steno_cpu_job_get_position (const StenoCpuJob *job, gsize row);
/* Threads wait for each other at every step, so the fewest that are fast enough cost the least. */
guint steno_cpu_count_run_threads (const StenoCpuDevice *device, const StenoRun *run);
/* Runs tasks on as many threads as are worth it for about @n_cycles of work in all. */
void steno_cpu_job_spread (const StenoCpuJob *job, StenoCpuTaskFunc func, gconstpointer data,
    gsize n_tasks, gsize n_cycles);

static inline const StenoCpuTensor *
steno_cpu_job_get_tensor (const StenoCpuJob *job, gint index)
{
  return &job->plan->weights->tensors[index];
}

/* NULL for STENO_NONE. */
static inline const float *
steno_cpu_job_get_vector (const StenoCpuJob *job, gint index)
{
  return index == STENO_NONE ? NULL : steno_cpu_job_get_tensor (job, index)->floats;
}

G_STATIC_ASSERT ((int) STENO_CPU_ACTIVATION_GELU == (int) STENO_ACTIVATION_GELU &&
    (int) STENO_CPU_ACTIVATION_SILU == (int) STENO_ACTIVATION_SILU &&
    (int) STENO_CPU_ACTIVATION_RELU == (int) STENO_ACTIVATION_RELU);

static inline StenoCpuActivation
steno_cpu_get_activation (const StenoOp *op)
{
  return (StenoCpuActivation) op->activation;
}

static inline gsize
steno_cpu_count_chunks (gsize n, gsize chunk)
{
  return (n + chunk - 1) / chunk;
}

/* The steps, and the bytes of work area that they need. */

/* rows.c: a work area of one row in whole blocks. */
void steno_cpu_run_embed (const StenoCpuJob *job);
void steno_cpu_run_unfold (const StenoCpuJob *job);
void steno_cpu_run_elementwise (const StenoCpuJob *job);
void steno_cpu_run_norm (const StenoCpuJob *job);
void steno_cpu_run_select (const StenoCpuJob *job);
void steno_cpu_run_glu (const StenoCpuJob *job);
void steno_cpu_run_slice (const StenoCpuJob *job);
void steno_cpu_run_lstm (const StenoCpuJob *job);
/* Quantises a MATMUL's input, or a NORM's result in place of writing it. */
void steno_cpu_run_quantise (const StenoCpuJob *job);

/* matmul.c */
void steno_cpu_run_matmul (const StenoCpuJob *job);
/* A MATMUL on the high plane alone. */
void steno_cpu_run_estimate (const StenoCpuJob *job);
void steno_cpu_run_product (const StenoCpuJob *job);
gsize steno_cpu_matmul_work_bytes (void);

/* attention.c */
void steno_cpu_run_store (const StenoCpuJob *job);
void steno_cpu_run_attention (const StenoCpuJob *job);
void steno_cpu_run_align (const StenoCpuJob *job);
gsize steno_cpu_attention_work_bytes (const StenoCacheShape *cache);

/* conv2d.c */
void steno_cpu_run_conv2d (const StenoCpuJob *job);
/* The CONV2D before it too, whose result then stays in the work area. */
void steno_cpu_run_conv2d_pair (const StenoCpuJob *job);
gsize steno_cpu_conv2d_work_bytes (const StenoOp *op);

/* ring.c */
void steno_cpu_run_store_rows (const StenoCpuJob *job);
void steno_cpu_run_depthwise (const StenoCpuJob *job);
gsize steno_cpu_depthwise_work_bytes (const StenoOp *op);
/* The strip at @column of the op's ring, which goes on in the op's x from @x_column. */
StenoCpuWindow steno_cpu_job_get_window (
    const StenoCpuJob *job, const StenoSegment *segment, gsize column, gsize x_column);

/* relative.c */
void steno_cpu_run_relative_attention (const StenoCpuJob *job);
gsize steno_cpu_relative_work_bytes (const StenoOp *op, gsize n_rows);

/* pick.c: a work area of one row of logits. */
void steno_cpu_run_pick (const StenoCpuJob *job);
/* A PICK that follows an estimate, and first completes the logits that matter. */
void steno_cpu_run_refined_pick (const StenoCpuJob *job);

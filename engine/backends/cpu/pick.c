/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Sums up rows of logits. Where they are estimates from four-bit weights, the blocks that could
 * hold the best token, and the raw columns, are completed first.
 */
#include "backends/cpu/plan.h"

#include <math.h>
#include <string.h>

#define BLOCK ((gsize) STENO_CPU_BLOCK)
/* An estimate is trusted to be within this many standard deviations, plus this much. */
#define DOUBT_DEVIATIONS 5
#define DOUBT_LOGITS 0.5f
/* The standard deviation of the low four bits. */
#define LOW_PLANE_DEVIATION 4.62f

typedef struct {
  const StenoCpuJob *job;
  gsize index;
  gsize n_tokens;
  gsize n_raw;
  float *logits;
  float *allowed; /* the logits, with minus infinity for banned tokens */
  float *out;
} Row;

static Row
get_row (const StenoCpuJob *job, guint index, guint thread)
{
  StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);
  StenoCpuMatrix out = steno_cpu_job_get_value (job, job->op->out);

  return (Row){ job, index, x.n_cols, out.n_cols - STENO_PICK_RAW, x.data + index * x.n_cols,
    steno_cpu_job_get_work (job, thread), out.data + index * out.n_cols };
}

static void
ban (const Row *row, gsize first, gsize n)
{
  const float *banned = steno_cpu_job_get_vector (row->job, row->job->op->weight);

  row->job->kernels->ban (row->logits + first, banned + first, n, row->allowed + first);
}

/* The first of the largest allowed logits. */
static gsize
find_best (const Row *row)
{
  const StenoCpuKernels *kernels = row->job->kernels;
  const gsize chunk = 4 * BLOCK;
  float peak = -INFINITY;
  gsize best = 0;

  for (gsize first = 0; first < row->n_tokens; first += chunk) {
    float chunk_peak = kernels->peak (row->allowed + first, MIN (chunk, row->n_tokens - first));

    if (chunk_peak > peak) {
      peak = chunk_peak;
      best = first;
    }
  }
  while (row->allowed[best] < peak)
    best++;
  return best;
}

static float
log_sum_exp (const Row *row, const float *x, float peak)
{
  return peak + logf (row->job->kernels->exponentiate (x, row->n_tokens, peak, row->allowed));
}

static void
sum_up (const Row *row)
{
  gsize best = find_best (row);

  row->out[STENO_PICK_TOKEN] = (float) best;
  row->out[STENO_PICK_LOGIT] = row->logits[best];
  row->out[STENO_PICK_LOG_ALLOWED] = log_sum_exp (row, row->allowed, row->logits[best]);
  row->out[STENO_PICK_LOG_ALL] =
      log_sum_exp (row, row->logits, row->job->kernels->peak (row->logits, row->n_tokens));
  memcpy (
      row->out + STENO_PICK_RAW, row->logits + row->job->op->column, row->n_raw * sizeof (float));
}

static void
complete_block (const Row *row, const StenoCpuTensor *weight, gsize first)
{
  gsize n = MIN (BLOCK, row->n_tokens - first);
  const guint8 *panels = weight->panels[STENO_CPU_PLANE_LOW] + first * weight->stride / 2;
  float block[BLOCK] = { 0 };

  steno_cpu_prefetch (panels, BLOCK * weight->stride / 2);
  memcpy (block, row->logits + first, n * sizeof (float));
  row->job->kernels->multiply_nibbles (
      &(StenoCpuByteProduct){
          .rows = steno_cpu_job_get_quantised (row->job, row->index, weight->stride),
          .n_rows = 1,
          .depth = weight->stride,
          .n_cols = BLOCK,
          .panels = panels,
          .scales = weight->floats + first,
          .out = block,
          .panel_cols = row->job->kernels->panel_cols },
      STENO_CPU_PLANE_LOW);
  memcpy (row->logits + first, block, n * sizeof (float));
  ban (row, first, n);
}

/* How far an estimate may be off, for a column whose scale is 1. */
static float
measure_doubt (const Row *row, gsize depth)
{
  const gint8 *bytes = steno_cpu_job_get_quantised (row->job, row->index, depth);
  gint64 squares = 0;

  for (gsize k = 0; k < depth; k++)
    squares += bytes[k] * bytes[k];
  return DOUBT_DEVIATIONS * LOW_PLANE_DEVIATION * sqrtf ((float) squares) *
      steno_cpu_row_info (bytes, depth)->scale;
}

static void
refine (const Row *row, const StenoCpuTensor *weight)
{
  const StenoCpuKernels *kernels = row->job->kernels;
  gsize leader = find_best (row), leading = leader / BLOCK * BLOCK, raw = row->job->op->column;
  float doubt = measure_doubt (row, weight->stride);

  complete_block (row, weight, leading);
  for (gsize first = 0; first < row->n_tokens; first += BLOCK) {
    gsize n = MIN (BLOCK, row->n_tokens - first);
    float at_most = kernels->peak (row->logits + first, n) +
        doubt * kernels->peak (weight->floats + first, n) + DOUBT_LOGITS;

    if (first != leading &&
        (at_most >= row->logits[leader] || (first + n > raw && first < raw + row->n_raw)))
      complete_block (row, weight, first);
  }
}

static void
pick (gconstpointer job, guint index, guint thread)
{
  const Row row = get_row (job, index, thread);

  ban (&row, 0, row.n_tokens);
  sum_up (&row);
}

static void
refined_pick (gconstpointer job, guint index, guint thread)
{
  const Row row = get_row (job, index, thread);
  const StenoOp *matmul = row.job->op - 1;

  ban (&row, 0, row.n_tokens);
  refine (&row, steno_cpu_job_get_tensor (job, matmul->weight));
  sum_up (&row);
}

static void
spread_rows (const StenoCpuJob *job, StenoCpuTaskFunc func)
{
  StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);

  steno_cpu_job_spread (job, func, job, x.n_rows, x.n_rows * x.n_cols * 2);
}

void
steno_cpu_run_pick (const StenoCpuJob *job)
{
  spread_rows (job, pick);
}

void
steno_cpu_run_refined_pick (const StenoCpuJob *job)
{
  spread_rows (job, refined_pick);
}

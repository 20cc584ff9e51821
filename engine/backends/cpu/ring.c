/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writing a ring, and the convolution over one. A task is one strip of a segment.
 */
#include "backends/cpu/cache.h"
#include "backends/cpu/plan.h"

#define BLOCK ((gsize) STENO_CPU_BLOCK)
/* With their neighbours, they stay in the first-level cache. */
#define CONVOLVED_ROWS ((gsize) 64)

StenoCpuWindow
steno_cpu_job_get_window (
    const StenoCpuJob *job, const StenoSegment *segment, gsize column, gsize x_column)
{
  const StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);

  return (StenoCpuWindow){
    .ring = steno_cpu_state_get_ring (segment->state, (guint) job->op->cache),
    .column = column,
    .position = segment->position,
    .n_past = MIN (segment->position, job->op->n_past),
    .x = x.data + segment->first_row * x.n_cols + x_column + column,
    .x_stride = x.n_cols,
    .n_rows = segment->n_rows,
  };
}

static gsize
count_strips (const StenoCpuJob *job)
{
  return steno_cpu_count_chunks (job->plan->graph->caches[job->op->cache].n_cols, BLOCK);
}

static const StenoSegment *
get_segment (const StenoCpuJob *job, guint task)
{
  return &job->run->segments[task / count_strips (job)];
}

static StenoCpuWindow
get_window (const StenoCpuJob *job, guint task)
{
  return steno_cpu_job_get_window (
      job, get_segment (job, task), task % count_strips (job) * BLOCK, job->op->column);
}

static void
run_strips (const StenoCpuJob *job, StenoCpuTaskFunc func, gsize cycles_an_element)
{
  steno_cpu_job_spread (job, func, job, job->run->n_segments * count_strips (job),
      job->run->n_rows * count_strips (job) * BLOCK * cycles_an_element);
}

static void
store (gconstpointer data, guint task, guint thread)
{
  const StenoCpuJob *job = data;
  const StenoCpuWindow window = get_window (job, task);

  steno_cpu_strips_write (job->kernels, &window.ring, window.column, window.position,
      MIN (window.n_rows, window.ring.n_rows - job->op->n_past), window.x, window.x_stride);
}

void
steno_cpu_run_store_rows (const StenoCpuJob *job)
{
  run_strips (job, store, 1);
}

static void
convolve (gconstpointer data, guint task, guint thread)
{
  const StenoCpuJob *job = data;
  const StenoOp *op = job->op;
  const StenoCpuWindow window = get_window (job, task);
  const StenoCpuMatrix out = steno_cpu_job_get_value (job, op->out);
  float *rows = steno_cpu_job_get_work (job, thread);

  for (gsize first = 0; first < window.n_rows; first += CONVOLVED_ROWS) {
    const StenoCpuConvolution convolution = {
      .x = rows,
      .x_stride = BLOCK,
      .weights = steno_cpu_job_get_vector (job, op->weight) + window.column,
      .weight_stride = out.n_cols,
      .bias = steno_cpu_job_get_vector (job, op->bias) + window.column,
      .activation = steno_cpu_get_activation (op),
      .n_lines = 1,
      .n_taps = 2 * (gsize) op->n_past + 1,
      .step = 1,
      .n_rows = MIN (CONVOLVED_ROWS, window.n_rows - first),
      .n_cols = MIN (BLOCK, out.n_cols - window.column),
      .out = out.data + (get_segment (job, task)->first_row + first) * out.n_cols + window.column,
      .out_stride = out.n_cols,
    };

    steno_cpu_window_read (job->kernels, &window, (gssize) first - op->n_past,
        convolution.n_rows + convolution.n_taps - 1, rows);
    job->kernels->convolve (&convolution);
  }
}

void
steno_cpu_run_depthwise (const StenoCpuJob *job)
{
  run_strips (job, convolve, 2);
}

gsize
steno_cpu_depthwise_work_bytes (const StenoOp *op)
{
  return (CONVOLVED_ROWS + 2 * (gsize) op->n_past) * BLOCK * sizeof (float);
}

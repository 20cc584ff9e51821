/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Matrix products. A task is a band of rows times one block of columns, finished while its result
 * is still in the cache.
 */
#include "backends/cpu/plan.h"

#define BLOCK STENO_CPU_BLOCK
/* A band's rows stay in the second-level cache while the columns stream past. */
#define MAX_BAND_ROWS 120
/* From this many rows a thread, threads share out the rows in place of the columns. Each then reads
 * every weight, but its rows stay in its own cache from step to step. */
#define MIN_THREAD_ROWS 30
#define BLAS_MIN_ROWS 16
#define MACS_PER_CYCLE 48

typedef struct {
  const StenoCpuJob *job;
  StenoCpuTensor weight;
  const float *x;
  const float *bias;
  const float *addend;
  StenoCpuMatrix out;
  gsize band_rows;
  gsize n_blocks;
  StenoCpuPlane last_plane;
  gboolean is_multiplied; /* by OpenBLAS, so that only finishing is left */
} Matmul;

typedef struct {
  gsize row;
  gsize n_rows;
  gsize col;
  gsize n_cols;
} Patch;

static StenoCpuFloatProduct
get_float_product (const Matmul *matmul, const Patch *patch)
{
  const StenoCpuTensor *weight = &matmul->weight;

  return (StenoCpuFloatProduct){ .x = matmul->x + patch->row * weight->n_cols,
    .x_stride = weight->n_cols,
    .y = weight->floats + patch->col,
    .y_stride = weight->stride,
    .n_rows = patch->n_rows,
    .depth = weight->n_cols,
    .n_cols = patch->n_cols,
    .out = matmul->out.data + patch->row * matmul->out.n_cols + patch->col,
    .out_stride = matmul->out.n_cols };
}

/* Of one block of columns, in one plane. */
static gsize
count_block_bytes (const StenoCpuTensor *weight)
{
  return BLOCK * weight->stride / (weight->form == STENO_CPU_FORM_NIBBLES ? 2 : 1);
}

static gboolean
shares_out_rows (const Matmul *matmul)
{
  return matmul->out.n_rows >= (gsize) MIN_THREAD_ROWS * matmul->job->device->n_threads;
}

/* The panels that @thread will probably read after those of its present task. */
static const guint8 *
find_next_panels (const Matmul *matmul, guint thread)
{
  const StenoCpuJob *job = matmul->job;
  const StenoCpuTensor *coming = job->coming;
  gint task = steno_cpu_pool_peek (job->lane->pool, thread);

  if (task >= 0)
    return matmul->weight.panels[0] + task % matmul->n_blocks * count_block_bytes (&matmul->weight);
  if (!coming || shares_out_rows (matmul))
    return coming ? coming->panels[0] : NULL;
  return coming->panels[0] +
      steno_cpu_count_chunks (coming->n_rows, BLOCK) * thread / job->device->n_threads *
      count_block_bytes (coming);
}

/* Leaves a whole block of columns in @out. */
static void
multiply_quantised (
    const Matmul *matmul, const Patch *patch, guint thread, float *out, gsize out_stride)
{
  const StenoCpuKernels *kernels = matmul->job->kernels;
  const StenoCpuTensor *weight = &matmul->weight;
  StenoCpuByteProduct product = {
    .rows = steno_cpu_job_get_quantised (matmul->job, patch->row, weight->stride),
    .n_rows = patch->n_rows,
    .depth = weight->stride,
    .n_cols = BLOCK,
    .scales = weight->floats + patch->col,
    .out = out,
    .out_stride = out_stride,
    .next = find_next_panels (matmul, thread),
    .panel_cols = kernels->panel_cols,
  };

  if (weight->form == STENO_CPU_FORM_BYTES) {
    product.panels = weight->panels[0] + patch->col * weight->stride;
    product.bias = matmul->bias ? matmul->bias + patch->col : NULL;
    kernels->multiply_bytes (&product);
    return;
  }
  for (StenoCpuPlane plane = STENO_CPU_PLANE_HIGH; plane <= matmul->last_plane; plane++) {
    product.panels = weight->panels[plane] + patch->col * weight->stride / 2;
    kernels->multiply_nibbles (&product, plane);
  }
}

/* Positions come before the addend, and differ from row to row. */
static void
finish_with_positions (const StenoCpuJob *job, const StenoCpuFinish *finish, const Patch *patch)
{
  for (gsize r = 0; r < patch->n_rows; r++) {
    StenoCpuFinish row = *finish;

    row.n_rows = 1;
    row.x += r * row.x_stride;
    row.out += r * row.out_stride;
    row.addend = steno_cpu_job_get_position (job, patch->row + r) + patch->col;
    job->kernels->finish (&row);
    if (finish->addend) {
      job->kernels->finish (&(StenoCpuFinish){ .x = row.out,
          .n_rows = 1,
          .n_cols = row.n_cols,
          .addend = finish->addend + r * finish->addend_stride,
          .out = row.out });
    }
  }
}

static void
run_patch (gconstpointer data, guint task, guint thread)
{
  const Matmul *matmul = data;
  const StenoCpuJob *job = matmul->job;
  gsize row = task / matmul->n_blocks * matmul->band_rows, col = task % matmul->n_blocks * BLOCK;
  gsize stride = matmul->out.n_cols, offset = row * stride + col;
  const Patch patch = { row, MIN (matmul->band_rows, matmul->out.n_rows - row), col,
    MIN (BLOCK, stride - col) };
  StenoCpuFinish finish = { .x = matmul->out.data + offset,
    .x_stride = stride,
    .n_rows = patch.n_rows,
    .n_cols = patch.n_cols,
    .bias = matmul->bias && matmul->weight.form != STENO_CPU_FORM_BYTES ? matmul->bias + col : NULL,
    .activation = steno_cpu_get_activation (job->op),
    .addend = matmul->addend ? matmul->addend + offset : NULL,
    .addend_stride = stride,
    .out = matmul->out.data + offset,
    .out_stride = stride };
  gboolean has_positions = job->op->positions != STENO_NONE;

  if (matmul->weight.form == STENO_CPU_FORM_COLUMNS) {
    const StenoCpuFloatProduct product = get_float_product (matmul, &patch);

    if (!matmul->is_multiplied)
      job->kernels->multiply_floats (&product);
  } else if (finish.activation || finish.addend || patch.n_cols < BLOCK) {
    float *work = steno_cpu_job_get_work (job, thread);

    multiply_quantised (matmul, &patch, thread, work, BLOCK);
    finish.x = work;
    finish.x_stride = BLOCK;
  } else {
    multiply_quantised (matmul, &patch, thread, finish.out, stride);
  }

  if (has_positions)
    finish_with_positions (job, &finish, &patch);
  else if (finish.bias || finish.activation || finish.addend || finish.x != finish.out)
    job->kernels->finish (&finish);
}

static void
multiply_with_blas (Matmul *matmul)
{
  const StenoCpuJob *job = matmul->job;
  const Patch all = { 0, matmul->out.n_rows, 0, matmul->out.n_cols };
  const StenoCpuFloatProduct product = get_float_product (matmul, &all);

  steno_cpu_pool_rest (job->lane->pool);
  steno_cpu_blas_multiply (job->plan->blas, &product, job->device->n_threads);
  matmul->is_multiplied = TRUE;
}

static void
run_patches (Matmul *matmul)
{
  const StenoCpuJob *job = matmul->job;
  gsize n_rows = matmul->out.n_rows;
  gsize n_bands = MAX (steno_cpu_count_chunks (n_rows, MAX_BAND_ROWS), 1);
  /* Reading a weight from memory takes about as long as using it on eight rows. */
  gsize n_macs = (n_rows + 8) * matmul->out.n_cols * matmul->weight.n_cols;

  if (shares_out_rows (matmul))
    n_bands = steno_cpu_count_chunks (n_bands, job->device->n_threads) * job->device->n_threads;
  matmul->band_rows = steno_cpu_count_chunks (n_rows, n_bands);
  matmul->n_blocks = steno_cpu_count_chunks (matmul->out.n_cols, BLOCK);
  if (job->coming && !shares_out_rows (matmul)) {
    steno_cpu_pool_prefetch_hint (job->lane->pool, job->coming->panels[0],
        steno_cpu_count_chunks (job->coming->n_rows, BLOCK) * count_block_bytes (job->coming));
  }
  steno_cpu_job_spread (job, run_patch, matmul,
      steno_cpu_count_chunks (n_rows, matmul->band_rows) * matmul->n_blocks,
      n_macs / MACS_PER_CYCLE);
}

/* Each row's product with the mean that was taken out of the weight. */
static void
set_offsets (const Matmul *matmul)
{
  gsize depth = matmul->weight.stride;
  const float *mean = matmul->weight.mean + depth;

  for (gsize r = 0; r < matmul->out.n_rows; r++) {
    const gint8 *row = steno_cpu_job_get_quantised (matmul->job, r, depth);
    StenoCpuRowInfo *info = steno_cpu_row_info (row, depth);
    float sum = 0;

    for (gsize k = 0; k < depth; k++)
      sum += (float) row[k] * mean[k];
    info->offset = sum * info->scale;
  }
}

static void
run_matmul (const StenoCpuJob *job, StenoCpuPlane last_plane)
{
  const StenoOp *op = job->op;
  Matmul matmul = {
    .job = job,
    .weight = *steno_cpu_job_get_tensor (job, op->weight),
    .x = steno_cpu_job_get_value (job, op->in[0]).data,
    .bias = steno_cpu_job_get_vector (job, op->bias),
    .addend = steno_cpu_job_get_value (job, steno_op_get_addend (op)).data,
    .out = steno_cpu_job_get_value (job, op->out),
    .last_plane = last_plane,
  };

  matmul.out.n_rows *= matmul.out.n_cols / matmul.weight.n_rows;
  matmul.out.n_cols = matmul.weight.n_rows;
  if (matmul.weight.form == STENO_CPU_FORM_NIBBLES)
    set_offsets (&matmul);
  if (job->plan->blas && matmul.weight.form == STENO_CPU_FORM_COLUMNS &&
      matmul.out.n_rows >= BLAS_MIN_ROWS)
    multiply_with_blas (&matmul);
  run_patches (&matmul);
}

void
steno_cpu_run_matmul (const StenoCpuJob *job)
{
  run_matmul (job, STENO_CPU_PLANE_LOW);
}

void
steno_cpu_run_estimate (const StenoCpuJob *job)
{
  run_matmul (job, STENO_CPU_PLANE_HIGH);
}

void
steno_cpu_run_product (const StenoCpuJob *job)
{
  StenoCpuMatrix y = steno_cpu_job_get_value (job, job->op->in[1]);
  Matmul matmul = {
    .job = job,
    .weight = { STENO_CPU_FORM_COLUMNS, (guint) y.n_cols, (guint) y.n_rows, y.n_cols, y.data },
    .x = steno_cpu_job_get_value (job, job->op->in[0]).data,
    .out = steno_cpu_job_get_value (job, job->op->out),
  };

  if (job->plan->blas)
    multiply_with_blas (&matmul);
  else
    run_patches (&matmul);
}

gsize
steno_cpu_matmul_work_bytes (void)
{
  return sizeof (float) * MAX_BAND_ROWS * BLOCK;
}

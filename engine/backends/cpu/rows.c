/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The steps that make each row on its own.
 */
#include "backends/cpu/plan.h"

#include <string.h>

#define TASK_ROWS 2
#define N_TAPS 3

typedef struct Rows Rows;

struct Rows {
  const StenoCpuJob *job;
  StenoCpuMatrix x;
  StenoCpuMatrix out;
  void (*make_row) (const Rows *rows, const float *x, gsize row, float *work);
};

static void
run_task (gconstpointer data, guint task, guint thread)
{
  const Rows *rows = data;
  gsize end = MIN ((task + 1) * (gsize) TASK_ROWS, rows->out.n_rows);
  float *work = steno_cpu_job_get_work (rows->job, thread);

  for (gsize row = task * (gsize) TASK_ROWS; row < end; row++)
    rows->make_row (rows, rows->x.data + row * rows->x.n_cols, row, work);
}

static void
run_rows (const Rows *rows)
{
  steno_cpu_job_spread (rows->job, run_task, rows,
      steno_cpu_count_chunks (rows->out.n_rows, TASK_ROWS), rows->out.n_rows * rows->out.n_cols);
}

static Rows
get_rows (const StenoCpuJob *job, void (*make_row) (const Rows *, const float *, gsize, float *))
{
  return (Rows){ job, steno_cpu_job_get_value (job, job->op->in[0]),
    steno_cpu_job_get_value (job, job->op->out), make_row };
}

static float *
out_row (const Rows *rows, gsize row)
{
  return rows->out.data + row * rows->out.n_cols;
}

static void
embed_row (const Rows *rows, const float *x, gsize row, float *work)
{
  const StenoCpuJob *job = rows->job;
  guint32 index;

  memcpy (&index, x, sizeof index);
  steno_cpu_tensor_read_row (
      job->kernels, steno_cpu_job_get_tensor (job, job->op->weight), index, work);
  memcpy (out_row (rows, row), work, rows->out.n_cols * sizeof (float));
}

static void
unfold_row (const Rows *rows, const float *x, gsize row, float *work)
{
  const StenoSegment *segment = steno_cpu_job_find_segment (rows->job, row);
  gsize first_frame = 2 * row + 3 * (gsize) (segment - rows->job->run->segments);
  gsize tap_cols = rows->out.n_cols / N_TAPS, n_copied = N_TAPS * rows->x.n_cols;
  gboolean is_first = segment->position == 0 && row == segment->first_row;

  memset (out_row (rows, row), 0, rows->out.n_cols * sizeof (float));
  for (gsize tap = is_first ? 1 : 0; tap < N_TAPS; tap++) {
    float *out = out_row (rows, row) + tap * tap_cols;

    memcpy (out, rows->x.data + (first_frame + tap) * rows->x.n_cols, n_copied * sizeof (float));
    out[n_copied] = 1;
  }
}

static void
elementwise_row (const Rows *rows, const float *x, gsize row, float *work)
{
  const StenoCpuJob *job = rows->job;
  const StenoOp *op = job->op;
  StenoCpuFinish finish = { .x = x,
    .n_rows = 1,
    .n_cols = rows->out.n_cols,
    .bias = steno_cpu_job_get_vector (job, op->bias),
    .activation = steno_cpu_get_activation (op),
    .out = out_row (rows, row) };

  if (op->code == STENO_OP_POSITIONS)
    finish.addend = steno_cpu_job_get_position (job, row);
  else if (op->code == STENO_OP_ADD)
    finish.addend = steno_cpu_job_get_value (job, op->in[1]).data + row * finish.n_cols;
  job->kernels->finish (&finish);
}

static void
normalise (const Rows *rows, const float *x, float *out)
{
  const StenoCpuJob *job = rows->job;

  job->kernels->norm (x, rows->x.n_cols, steno_cpu_job_get_vector (job, job->op->weight),
      steno_cpu_job_get_vector (job, job->op->bias), out);
}

static void
norm_row (const Rows *rows, const float *x, gsize row, float *work)
{
  normalise (rows, x, out_row (rows, row));
}

static void
select_row (const Rows *rows, const float *x, gsize row, float *work)
{
  memcpy (out_row (rows, row), rows->x.data + rows->job->run->picks[row] * rows->x.n_cols,
      rows->out.n_cols * sizeof (float));
}

static void
glu_row (const Rows *rows, const float *x, gsize row, float *work)
{
  rows->job->kernels->gate (x, x + rows->out.n_cols, rows->out.n_cols, out_row (rows, row));
}

static void
slice_row (const Rows *rows, const float *x, gsize row, float *work)
{
  memcpy (out_row (rows, row), x + rows->job->op->column, rows->out.n_cols * sizeof (float));
}

static void
lstm_row (const Rows *rows, const float *x, gsize row, float *work)
{
  const StenoCpuJob *job = rows->job;
  const StenoCpuMatrix state = steno_cpu_job_get_value (job, job->op->in[1]);

  job->kernels->lstm (x, state.data + row * state.n_cols + job->op->column, rows->out.n_cols / 2,
      out_row (rows, row));
}

static void
quantise_row (const Rows *rows, const float *x, gsize row, float *work)
{
  const StenoCpuJob *job = rows->job;
  gsize depth = steno_cpu_whole_blocks (rows->x.n_cols);

  if (job->op->code == STENO_OP_NORM) {
    normalise (rows, x, work);
    x = work;
  }
  steno_cpu_quantise_row (
      job->kernels, x, rows->x.n_cols, 1, work, steno_cpu_job_get_quantised (job, row, depth));
}

#define DEFINE_STEP(name)                                                                          \
  void steno_cpu_run_##name (const StenoCpuJob *job)                                               \
  {                                                                                                \
    const Rows rows = get_rows (job, name##_row);                                                  \
    run_rows (&rows);                                                                              \
  }

DEFINE_STEP (embed)
DEFINE_STEP (unfold)
DEFINE_STEP (elementwise)
DEFINE_STEP (norm)
DEFINE_STEP (select)
DEFINE_STEP (glu)
DEFINE_STEP (slice)
DEFINE_STEP (lstm)

void
steno_cpu_run_quantise (const StenoCpuJob *job)
{
  Rows rows = get_rows (job, quantise_row);

  if (job->op->code == STENO_OP_MATMUL) {
    gsize n_cols = steno_cpu_job_get_tensor (job, job->op->weight)->n_cols;

    rows.x = (StenoCpuMatrix){ rows.x.data, rows.x.n_rows * (rows.x.n_cols / n_cols), n_cols };
  }
  rows.out = rows.x;
  run_rows (&rows);
}

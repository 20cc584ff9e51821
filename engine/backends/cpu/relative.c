/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Attention with relative positions, in f32. A task is one head of a segment. It lays the head's
 * keys, distances and values out as operands in its work area, and then takes the queries through
 * them a group at a time.
 */
#include "backends/cpu/plan.h"

#include <math.h>

#define BLOCK ((gsize) STENO_CPU_BLOCK)
#define COLS ((gsize) STENO_CPU_FLOAT_COLS)
/* Each row of a group meets as many distances in vain as the group has other rows. */
#define GROUP_ROWS ((gsize) 4 * STENO_CPU_TILE_ROWS)
#define MACS_PER_CYCLE 16

/* Offsets in the work area, and strides, in floats. */
typedef struct {
  gsize key_stride;
  gsize distance_stride;
  gsize score_stride;
  gsize keys;      /* [head_size, n_keys] */
  gsize distances; /* [head_size, n_keys + n_rows - 1], the largest first */
  gsize values;    /* strips of [n_keys, 64] */
  gsize scores;    /* [GROUP_ROWS, n_keys + GROUP_ROWS - 1] */
  gsize queries;   /* [GROUP_ROWS, head_size] */
  gsize end;
} Layout;

typedef struct {
  const StenoCpuJob *job;
  const StenoSegment *segment;
  gsize size;   /* of a head */
  gsize width;  /* of all heads */
  gsize column; /* the head's first */
  gsize n_past;
  gsize n_keys;
  Layout layout;
  float *work;
} Head;

static gsize
whole_cols (gsize n)
{
  return steno_cpu_count_chunks (n, COLS) * COLS;
}

/* An odd number of cache lines keeps a column's floats out of each other's cache sets. */
static gsize
odd_stride (gsize n)
{
  return whole_cols (n) | COLS;
}

/* Room for a group's distances, from any of its rows on. */
static Layout
lay_out (gsize head_size, gsize n_rows, gsize n_keys)
{
  Layout layout = {
    .key_stride = odd_stride (n_keys),
    .distance_stride = odd_stride (n_keys + n_rows + COLS),
    .score_stride = odd_stride (whole_cols (n_keys) + GROUP_ROWS),
  };

  layout.distances = layout.keys + head_size * layout.key_stride;
  layout.values = layout.distances + head_size * layout.distance_stride;
  layout.scores = layout.values + head_size * n_keys;
  layout.queries = layout.scores + GROUP_ROWS * layout.score_stride;
  layout.end = layout.queries + GROUP_ROWS * head_size;
  return layout;
}

gsize
steno_cpu_relative_work_bytes (const StenoOp *op, gsize n_rows)
{
  n_rows = MIN (n_rows, (gsize) op->relative.zero_row + 1);
  return lay_out (op->relative.head_size, n_rows, op->n_past + n_rows).end * sizeof (float);
}

/* Writes the first @n_rows rows of the window's past and after as the columns of @out. */
static void
transpose_window (const StenoCpuKernels *kernels, const StenoCpuWindow *window, gsize n_rows,
    float *out, gsize stride)
{
  _Alignas(STENO_CPU_LINE_BYTES) float rows[COLS * BLOCK];

  for (gsize first = 0; first < n_rows; first += COLS) {
    steno_cpu_window_read (kernels, window, (gssize) first - (gssize) window->n_past, COLS, rows);
    kernels->transpose (rows, out + first, stride);
  }
}

/* As a window that is all past, from the last query's distance to the first key. */
static StenoCpuWindow
get_distances (const Head *head, gsize column)
{
  const StenoOp *op = head->job->op;
  const StenoCpuStrips *table = &steno_cpu_job_get_tensor (head->job, op->weight)->strips;

  return (StenoCpuWindow){
    .ring = *table,
    .column = column,
    .position = table->n_rows - op->relative.zero_row + head->segment->n_rows - 1,
    .n_past = head->n_keys + head->segment->n_rows - 1,
  };
}

static void
gather_operands (const Head *head)
{
  const StenoCpuJob *job = head->job;
  const Layout *layout = &head->layout;

  for (gsize i = 0; i < head->size; i += BLOCK) {
    const gsize column = head->column + i;
    const StenoCpuWindow keys = steno_cpu_job_get_window (job, head->segment, column, head->width);
    const StenoCpuWindow values =
        steno_cpu_job_get_window (job, head->segment, head->width + column, head->width);
    const StenoCpuWindow distances = get_distances (head, column);

    steno_cpu_window_read (job->kernels, &values, -(gssize) head->n_past, head->n_keys,
        head->work + layout->values + i * head->n_keys);
    transpose_window (job->kernels, &keys, head->n_keys,
        head->work + layout->keys + i * layout->key_stride, layout->key_stride);
    /* A later group's distances do not start at whole columns, and are padded at their end. */
    transpose_window (job->kernels, &distances,
        distances.n_past + (head->segment->n_rows > GROUP_ROWS ? COLS : 0),
        head->work + layout->distances + i * layout->distance_stride, layout->distance_stride);
  }
}

static void
scale_sum (const float *restrict x, const float *restrict bias, float scale, float *restrict out)
{
  for (gsize i = 0; i < BLOCK; i++)
    out[i] = (x[i] + bias[i]) * scale;
}

/* Completes @product with the scaled queries from row @first on, plus the @which'th bias. */
static void
multiply_queries (const Head *head, gsize first, gsize which, StenoCpuFloatProduct product)
{
  const StenoCpuJob *job = head->job;
  const StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);
  const float *query = x.data + (head->segment->first_row + first) * x.n_cols + head->column;
  const float *bias =
      steno_cpu_job_get_vector (job, job->op->bias) + which * head->width + head->column;
  float *queries = head->work + head->layout.queries;

  for (gsize r = 0; r < product.n_rows; r++) {
    for (gsize i = 0; i < head->size; i += BLOCK)
      scale_sum (query + r * x.n_cols + i, bias + i, job->op->relative.scale,
          queries + r * head->size + i);
  }
  product.x = queries;
  product.x_stride = product.depth = head->size;
  job->kernels->multiply_floats (&product);
}

static void
scale_block (float *restrict x, float factor)
{
  for (gsize i = 0; i < BLOCK; i++)
    x[i] *= factor;
}

static void
attend_group (const Head *head, gsize first, gsize n_rows)
{
  const StenoCpuKernels *kernels = head->job->kernels;
  const Layout *layout = &head->layout;
  const StenoCpuMatrix result = steno_cpu_job_get_value (head->job, head->job->op->out);
  float *out = result.data + (head->segment->first_row + first) * result.n_cols + head->column;
  /* Each row's distance to the first key lies one column before that of the row above. So with a
   * stride one shorter, the products with the distances line up with those with the keys. */
  float *scores = head->work + layout->scores + n_rows - 1, sums[GROUP_ROWS];
  const gsize stride = layout->score_stride - 1;

  multiply_queries (head, first, 1,
      (StenoCpuFloatProduct){
          .y = head->work + layout->distances + head->segment->n_rows - first - n_rows,
          .y_stride = layout->distance_stride,
          .n_rows = n_rows,
          .n_cols = whole_cols (head->n_keys + n_rows - 1),
          .out = head->work + layout->scores,
          .out_stride = layout->score_stride,
      });
  multiply_queries (head, first, 0,
      (StenoCpuFloatProduct){
          .y = head->work + layout->keys,
          .y_stride = layout->key_stride,
          .n_rows = n_rows,
          .n_cols = whole_cols (head->n_keys),
          .accumulate = TRUE,
          .out = scores,
          .out_stride = stride,
      });
  for (gsize r = 0; r < n_rows; r++) {
    float *row = scores + r * stride;

    for (gsize i = head->n_keys; i < whole_cols (head->n_keys); i++)
      row[i] = -INFINITY;
    sums[r] = kernels->exponentiate (
        row, whole_cols (head->n_keys), kernels->peak (row, whole_cols (head->n_keys)), row);
  }
  for (gsize i = 0; i < head->size; i += BLOCK) {
    kernels->multiply_floats (&(StenoCpuFloatProduct){ .x = scores,
        .x_stride = stride,
        .y = head->work + layout->values + i * head->n_keys,
        .y_stride = BLOCK,
        .n_rows = n_rows,
        .depth = head->n_keys,
        .n_cols = BLOCK,
        .out = out + i,
        .out_stride = result.n_cols });
    for (gsize r = 0; r < n_rows; r++)
      scale_block (out + r * result.n_cols + i, 1 / sums[r]);
  }
}

static gsize
count_heads (const StenoCpuJob *job)
{
  return steno_cpu_job_get_tensor (job, job->op->weight)->n_cols / job->op->relative.head_size;
}

/* Tasks are numbered by head first, so that each thread reads only its part of the table. */
static void
attend (gconstpointer data, guint task, guint thread)
{
  const StenoCpuJob *job = data;
  const StenoSegment *segment = &job->run->segments[task % job->run->n_segments];
  const gsize size = job->op->relative.head_size, n_past = MIN (segment->position, job->op->n_past);
  const Head head = {
    .job = job,
    .segment = segment,
    .size = size,
    .width = size * count_heads (job),
    .column = task / job->run->n_segments * size,
    .n_past = n_past,
    .n_keys = n_past + segment->n_rows,
    .layout = lay_out (size, segment->n_rows, n_past + segment->n_rows),
    .work = steno_cpu_job_get_work (job, thread),
  };

  gather_operands (&head);
  for (gsize first = 0; first < segment->n_rows; first += GROUP_ROWS)
    attend_group (&head, first, MIN (GROUP_ROWS, segment->n_rows - first));
}

void
steno_cpu_run_relative_attention (const StenoCpuJob *job)
{
  const StenoRelative *relative = &job->op->relative;
  gsize n_pairs = 0;

  for (guint s = 0; s < job->run->n_segments; s++) {
    const StenoSegment *segment = &job->run->segments[s];

    g_assert_cmpuint (segment->n_rows - 1, <=, relative->zero_row);
    n_pairs += (gsize) (segment->n_rows + 8) *
        (MIN (segment->position, relative->n_past) + segment->n_rows);
  }
  steno_cpu_job_spread (job, attend, job, count_heads (job) * job->run->n_segments,
      3 * n_pairs * count_heads (job) * relative->head_size / MACS_PER_CYCLE);
}

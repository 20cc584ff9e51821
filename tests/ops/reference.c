/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The ops of graph.h, a row at a time, in double precision. It shares no code with a back end,
 * except for rounding.c.
 */
#include "harness.h"

#include <math.h>

/* One op at one row of its output. */
typedef struct {
  const StenoGraph *graph;
  const StenoOp *op;
  const double *x; /* whole values */
  const double *y;
  gsize x_cols;
  gsize y_cols;
  double *out; /* the row */
  gsize n_cols;
  gsize row;
  /* For RUN and PICKED rows: the run's row, its segment's index, and its place there. */
  gsize run_row;
  gsize segment_index;
  const StenoSegment *segment;
  gsize position;
} Step;

static const float *
weight_data (const Step *s, gint index)
{
  return s->graph->weights->items[index].source;
}

static void
unfold (const Step *s)
{
  gsize tap_cols = s->n_cols / 3, n_copied = 3 * s->x_cols;

  for (gsize tap = s->position == 0; tap < 3; tap++) {
    const double *frames = s->x + (2 * s->row + 3 * s->segment_index + tap) * s->x_cols;

    memcpy (s->out + tap * tap_cols, frames, n_copied * sizeof (double));
    s->out[tap * tap_cols + n_copied] = 1;
  }
}

/* Several sums, so that each need not wait for the last. */
static double
dot (const double *x, const float *y, gsize length)
{
  double sums[8] = { 0 };
  gsize k = 0;

  for (; k + G_N_ELEMENTS (sums) <= length; k += G_N_ELEMENTS (sums))
    for (gsize i = 0; i < G_N_ELEMENTS (sums); i++)
      sums[i] += x[k + i] * y[k + i];
  for (; k < length; k++)
    sums[0] += x[k] * y[k];
  for (gsize i = 1; i < G_N_ELEMENTS (sums); i++)
    sums[0] += sums[i];
  return sums[0];
}

static void
matmul (const Step *s)
{
  const StenoWeight *matrix = &s->graph->weights->items[s->op->weight];

  for (gsize c = 0; c < s->n_cols; c++) {
    const double *x = s->x + s->row * s->x_cols + c / matrix->n_rows * matrix->n_cols;
    const float *w = weight_data (s, s->op->weight) + c % matrix->n_rows * matrix->n_cols;

    s->out[c] = dot (x, w, matrix->n_cols);
  }
}

static void
product (const Step *s)
{
  for (gsize k = 0; k < s->x_cols; k++)
    for (gsize c = 0; c < s->n_cols; c++)
      s->out[c] += s->x[s->row * s->x_cols + k] * s->y[k * s->n_cols + c];
}

static void
layer_norm (const Step *s)
{
  const double *x = s->x + s->row * s->x_cols;
  const float *gain = weight_data (s, s->op->weight), *bias = weight_data (s, s->op->bias);
  double mean = 0, variance = 0;

  for (gsize c = 0; c < s->n_cols; c++)
    mean += x[c] / (double) s->n_cols;
  for (gsize c = 0; c < s->n_cols; c++)
    variance += (x[c] - mean) * (x[c] - mean) / (double) s->n_cols;
  for (gsize c = 0; c < s->n_cols; c++)
    s->out[c] = (x[c] - mean) / sqrt (variance + 1e-5) * gain[c] + bias[c];
}

static ReferenceCache *
get_cache (const Step *s)
{
  return (ReferenceCache *) s->segment->state + s->op->cache;
}

static float *
use_cache_row (const Step *s, gsize row, RowUse use)
{
  ReferenceCache *cache = get_cache (s);

  if (use == ROW_WRITTEN)
    cache->use[row] &= ~ROW_ROUNDED;
  if (use == ROW_WRITTEN || !(cache->use[row] & ROW_WRITTEN))
    cache->use[row] |= use;
  return cache->after + row * steno_cache_row_floats (&s->graph->caches[s->op->cache]);
}

static const float *
read_keys_and_values (const Step *s, gsize row)
{
  ReferenceCache *cache = get_cache (s);
  gsize length = steno_cache_row_floats (&s->graph->caches[s->op->cache]);
  const float *exact = use_cache_row (s, row, ROW_READ);

  if (!cache->rounded)
    return exact;
  for (gsize c = 0; c < length && !(cache->use[row] & ROW_ROUNDED); c += STENO_HEAD_SIZE)
    round_head (
        c < length / 2 ? OPERAND_KEY : OPERAND_VALUE, exact + c, cache->rounded + row * length + c);
  cache->use[row] |= ROW_ROUNDED;
  return cache->rounded + row * length;
}

static void
read_query (const Step *s, gsize head, double *query)
{
  float exact[STENO_HEAD_SIZE], rounded[STENO_HEAD_SIZE];

  for (gsize c = 0; c < STENO_HEAD_SIZE; c++) {
    query[c] = s->x[s->run_row * s->x_cols + head * STENO_HEAD_SIZE + c];
    exact[c] = (float) query[c];
  }
  if (!get_cache (s)->rounded)
    return;
  round_head (OPERAND_QUERY, exact, rounded);
  for (gsize c = 0; c < STENO_HEAD_SIZE; c++)
    query[c] = rounded[c];
}

static void
store (const Step *s)
{
  float *row = use_cache_row (s, s->position, ROW_WRITTEN);

  for (gsize c = 0; c < steno_cache_row_floats (&s->graph->caches[s->op->cache]); c++)
    row[c] = (float) s->x[s->row * s->x_cols + s->op->column + c];
}

/* What is added to the score of cache row @row; minus infinity where the query does not see it. */
static double
key_bonus (const Step *s, gsize row)
{
  const StenoKeys *keys = &s->op->keys;

  if (keys->causal)
    return row <= s->position ? 0 : -INFINITY;
  if (row < s->segment->n_keys)
    return 0;
  if (row >= keys->spare_row && row - keys->spare_row < keys->n_spare &&
      (row - keys->spare_row) * keys->spare_stride >= s->segment->n_keys)
    return log (keys->spare_stride);
  return -INFINITY;
}

/* One head's probability for every row of the cache. Test scores are far below exp's range. */
static double *
probabilities (const Step *s, gsize head)
{
  gsize n_rows = s->graph->caches[s->op->cache].n_rows;
  double *p = g_new0 (double, n_rows), total = 0, query[STENO_HEAD_SIZE];

  read_query (s, head, query);
  for (gsize row = 0; row < n_rows; row++) {
    double bonus = key_bonus (s, row);

    if (isinf (bonus))
      continue;
    const float *key = read_keys_and_values (s, row) + head * STENO_HEAD_SIZE;
    p[row] = exp (dot (query, key, STENO_HEAD_SIZE) * s->op->keys.scale + bonus);
    total += p[row];
  }
  for (gsize row = 0; row < n_rows; row++)
    p[row] /= total;
  return p;
}

static void
attention (const Step *s)
{
  const StenoCacheShape *shape = &s->graph->caches[s->op->cache];

  for (gsize head = 0; head < shape->n_heads; head++) {
    g_autofree double *p = probabilities (s, head);

    for (gsize row = 0; row < shape->n_rows; row++) {
      if (p[row] == 0)
        continue;
      const float *values = read_keys_and_values (s, row) + s->n_cols;
      for (gsize c = head * STENO_HEAD_SIZE; c < (head + 1) * STENO_HEAD_SIZE; c++)
        s->out[c] += p[row] * values[c];
    }
  }
}

static void
align (const Step *s)
{
  if (s->y)
    memcpy (s->out, s->y + s->row * s->n_cols, s->n_cols * sizeof (double));
  for (gsize head = 0; head < STENO_MAX_HEADS; head++) {
    if (!(s->op->heads >> head & 1))
      continue;
    g_autofree double *p = probabilities (s, head);
    for (gsize c = 0; c < MIN (s->n_cols, s->segment->n_keys); c++)
      s->out[c] += s->op->share * p[c];
  }
}

static void
pick (const Step *s)
{
  const double *x = s->x + s->row * s->x_cols;
  const float *banned = weight_data (s, s->op->weight);
  double best = -INFINITY, allowed = 0, all = 0;

  for (gsize c = 0; c < s->x_cols; c++) {
    all += exp (x[c]);
    if (banned[c] != 0)
      continue;
    allowed += exp (x[c]);
    if (x[c] > best) {
      best = x[c];
      s->out[STENO_PICK_TOKEN] = (double) c;
    }
  }
  s->out[STENO_PICK_LOGIT] = best;
  s->out[STENO_PICK_LOG_ALLOWED] = log (allowed);
  s->out[STENO_PICK_LOG_ALL] = log (all);
  for (gsize c = STENO_PICK_RAW; c < s->n_cols; c++)
    s->out[c] = x[s->op->column + c - STENO_PICK_RAW];
}

static double
sigmoid (double x)
{
  return 1 / (1 + exp (-x));
}

static double
activate (const Step *s, double x)
{
  switch (s->op->activation) {
    case STENO_ACTIVATION_NONE:
      break;
    case STENO_ACTIVATION_GELU:
      return x * (1 + erf (x / G_SQRT2)) / 2;
    case STENO_ACTIVATION_SILU:
      return x * sigmoid (x);
    case STENO_ACTIVATION_RELU:
      return MAX (x, 0);
  }
  return x;
}

static void
lstm (const Step *s)
{
  gsize size = s->n_cols / 2;
  const double *gates = s->x + s->row * s->x_cols,
               *cell = s->y + s->row * s->y_cols + s->op->column;

  for (gsize c = 0; c < size; c++) {
    s->out[size + c] =
        sigmoid (gates[size + c]) * cell[c] + sigmoid (gates[c]) * tanh (gates[2 * size + c]);
    s->out[c] = sigmoid (gates[3 * size + c]) * tanh (s->out[size + c]);
  }
}

static double
conv2d (const Step *s, gsize at)
{
  const StenoImage *image = &s->op->image;
  gsize n_channels = s->graph->weights->items[s->op->bias].n_cols, c = at % n_channels;
  gsize i = at / n_channels / (image->width / 2), j = at / n_channels % (image->width / 2);
  double sum = weight_data (s, s->op->bias)[c];

  for (gsize a = 0; a < 3; a++) {
    for (gsize b = j == 0; b < 3; b++) {
      gsize pixel = (2 * i + a) * image->width + 2 * j + b - 1;

      if (s->position > 0 || 2 * i + a >= image->n_padding_lines)
        sum += weight_data (s, s->op->weight)[(3 * a + b) * n_channels + c] *
            s->x[s->row * s->x_cols + pixel * image->n_channels + c % image->n_channels];
    }
  }
  return sum;
}

static void
store_rows (const Step *s)
{
  const StenoCacheShape *ring = &s->graph->caches[s->op->cache];

  if (s->position - s->segment->position >= ring->n_rows - s->op->n_past)
    return;

  float *row = use_cache_row (s, s->position % ring->n_rows, ROW_WRITTEN);
  for (gsize c = 0; c < ring->n_cols; c++)
    row[c] = (float) s->x[s->row * s->x_cols + s->op->column + c];
}

/* Column @c of the ring at @position, or within the segment that of x from @x_column on. */
static double
read_position (const Step *s, gint64 position, gsize c, gsize x_column)
{
  gint64 index = position - s->segment->position;

  if (position < 0 || index >= s->segment->n_rows)
    return 0;
  if (index < 0)
    return use_cache_row (s, (gsize) position % s->graph->caches[s->op->cache].n_rows, ROW_READ)[c];
  return s->x[(s->segment->first_row + (gsize) index) * s->x_cols + x_column + c];
}

static double
depthwise (const Step *s, gsize c)
{
  double sum = weight_data (s, s->op->bias)[c];

  for (gsize tap = 0; tap <= 2 * (gsize) s->op->n_past; tap++)
    sum += weight_data (s, s->op->weight)[tap * s->n_cols + c] *
        read_position (s, (gint64) (s->position + tap) - s->op->n_past, c, 0);
  return sum;
}

static void
relative_attention (const Step *s)
{
  const StenoRelative *relative = &s->op->relative;
  const gsize width = s->n_cols;
  const double *query = s->x + s->row * s->x_cols;
  const float *u = weight_data (s, s->op->bias), *v = u + width;
  gint64 first = s->segment->position - MIN (s->segment->position, relative->n_past);
  gint64 end = (gint64) s->segment->position + s->segment->n_rows;

  for (gsize head = 0; head < width; head += relative->head_size) {
    double total = 0;

    for (gint64 j = first; j < end; j++) {
      const float *p =
          weight_data (s, s->op->weight) + (relative->zero_row + s->position - (gsize) j) * width;
      double score = 0, share;

      for (gsize c = head; c < head + relative->head_size; c++)
        score += (query[c] + u[c]) * read_position (s, j, c, width) + (query[c] + v[c]) * p[c];
      share = exp (relative->scale * score);
      total += share;
      for (gsize c = head; c < head + relative->head_size; c++)
        s->out[c] += share * read_position (s, j, width + c, width);
    }
    for (gsize c = head; c < head + relative->head_size; c++)
      s->out[c] /= total;
  }
}

static double
element (const Step *s, gsize c)
{
  gsize at = s->row * s->n_cols + c;

  switch (s->op->code) {
    case STENO_OP_EMBED:
      return weight_data (s, s->op->weight)[(gsize) s->x[s->row] * s->n_cols + c];
    case STENO_OP_POSITIONS:
      return s->x[at] + weight_data (s, s->op->positions)[s->position * s->n_cols + c];
    case STENO_OP_BIAS:
      return s->x[at] + weight_data (s, s->op->bias)[c];
    case STENO_OP_ACTIVATION:
      return activate (s, s->x[at]);
    case STENO_OP_GLU:
      return s->x[2 * at - c] * sigmoid (s->x[2 * at - c + s->n_cols]);
    case STENO_OP_SLICE:
      return s->x[s->row * s->x_cols + s->op->column + c];
    case STENO_OP_CONV2D:
      return activate (s, conv2d (s, c));
    case STENO_OP_DEPTHWISE:
      return activate (s, depthwise (s, c));
    case STENO_OP_ADD:
      return s->x[at] + s->y[at];
    case STENO_OP_SELECT:
      return s->x[s->run_row * s->n_cols + c];
    default:
      g_error ("The reference lacks op %d", s->op->code);
  }
}

static void
run_step (const Step *s)
{
  static void (*const row_ops[]) (const Step *) = {
    [STENO_OP_UNFOLD] = unfold,
    [STENO_OP_MATMUL] = matmul,
    [STENO_OP_PRODUCT] = product,
    [STENO_OP_NORM] = layer_norm,
    [STENO_OP_STORE] = store,
    [STENO_OP_ATTENTION] = attention,
    [STENO_OP_ALIGN] = align,
    [STENO_OP_PICK] = pick,
    [STENO_OP_LSTM] = lstm,
    [STENO_OP_STORE_ROWS] = store_rows,
    [STENO_OP_RELATIVE_ATTENTION] = relative_attention,
  };

  if (s->op->code < G_N_ELEMENTS (row_ops) && row_ops[s->op->code])
    row_ops[s->op->code](s);
  else
    for (gsize c = 0; c < s->n_cols; c++)
      s->out[c] = element (s, c);
}

static void
locate (Step *s, const StenoRun *run, StenoRowKind kind)
{
  s->run_row = kind == STENO_ROWS_PICKED ? run->picks[s->row] : s->row;
  for (gsize i = 0; i < run->n_segments && run->segments[i].first_row <= s->run_row; i++) {
    s->segment_index = i;
    s->segment = &run->segments[i];
    s->position = s->segment->position + s->run_row - s->segment->first_row;
  }
}

static void
run_op (const StenoGraph *graph, const StenoOp *op, const StenoRun *run, double **values)
{
  gint result = op->out == STENO_NONE ? op->in[0] : op->out;
  const StenoValue *out = steno_graph_value (graph, result);
  Step s = {
    .graph = graph,
    .op = op,
    .x = values[op->in[0]],
    .y = op->in[1] == STENO_NONE ? NULL : values[op->in[1]],
    .x_cols = steno_graph_value (graph, op->in[0])->n_cols,
    .y_cols = op->in[1] == STENO_NONE ? 0 : steno_graph_value (graph, op->in[1])->n_cols,
    .n_cols = out->n_cols,
  };

  for (s.row = 0; s.row < steno_run_valid_rows (run, out); s.row++) {
    s.out = values[result] + s.row * s.n_cols;
    locate (&s, run, out->row_kind);
    run_step (&s);
  }
}

GPtrArray *
reference_run (const StenoGraph *graph, const StenoRun *run)
{
  GPtrArray *values = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);
    gsize length = (gsize) steno_run_valid_rows (run, value) * value->n_cols;
    double *data = g_new0 (double, length);

    for (gsize j = 0; value->input != STENO_NONE && j < length; j++) {
      gconstpointer input = run->inputs[value->input];

      data[j] = value->is_index ? (double) ((const gint32 *) input)[j] : ((const float *) input)[j];
    }
    g_ptr_array_add (values, data);
  }
  for (guint i = 0; i < graph->ops->len; i++)
    run_op (graph, steno_graph_op (graph, i), run, (double **) values->pdata);
  return values;
}

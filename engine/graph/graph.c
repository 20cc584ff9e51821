/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The graph builder. It checks each op's contract, so that no back end has to.
 */
#include "graph/graph.h"

/* Unlike g_assert, it is never compiled out. */
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition))                                                                              \
      g_error ("Invalid graph: %s needs %s", G_STRFUNC, #condition);                               \
  } while (0)

#define ROLE(name) (1u << STENO_WEIGHT_##name)

StenoGraph *
steno_graph_new (const StenoWeights *weights, const StenoCacheShape *caches, guint n_caches,
    guint n_rows, guint n_picks)
{
  const StenoGraph graph = {
    .weights = weights,
    .caches = caches,
    .n_caches = n_caches,
    .n_rows = n_rows,
    .n_picks = n_picks,
    .values = g_array_new (FALSE, FALSE, sizeof (StenoValue)),
    .ops = g_array_new (FALSE, FALSE, sizeof (StenoOp)),
  };

  REQUIRE (n_picks <= n_rows);
  return g_memdup2 (&graph, sizeof graph);
}

void
steno_graph_free (StenoGraph *graph)
{
  g_array_unref (graph->values);
  g_array_unref (graph->ops);
  g_free (graph);
}

/* Operands */

static const StenoValue *
get_value (const StenoGraph *graph, gint index)
{
  REQUIRE (index >= 0 && (guint) index < graph->values->len);
  return steno_graph_value (graph, index);
}

/* Of a value of floats. */
static guint
cols (const StenoGraph *graph, gint x)
{
  REQUIRE (!get_value (graph, x)->is_index);
  return get_value (graph, x)->n_cols;
}

static gboolean
has_run_rows (const StenoGraph *graph, gint x)
{
  return get_value (graph, x)->row_kind == STENO_ROWS_RUN;
}

static gboolean
have_same_rows (const StenoGraph *graph, gint x, gint y)
{
  const StenoValue *a = get_value (graph, x), *b = get_value (graph, y);

  return a->row_kind == b->row_kind && a->n_rows == b->n_rows;
}

static gboolean
has_columns (const StenoGraph *graph, gint x, guint column, guint64 n_cols)
{
  return column + n_cols <= cols (graph, x);
}

static const StenoWeight *
get_weight (const StenoGraph *graph, gint index, guint roles)
{
  REQUIRE (graph->weights && index >= 0 && (guint) index < graph->weights->n_items);

  const StenoWeight *weight = &graph->weights->items[index];

  REQUIRE (roles & 1u << weight->role);
  REQUIRE (weight->n_rows > 0 && weight->n_cols > 0);
  return weight;
}

static guint
vector_cols (const StenoGraph *graph, gint index)
{
  const StenoWeight *vector = get_weight (graph, index, ROLE (VECTOR));

  REQUIRE (vector->n_rows == 1);
  return vector->n_cols;
}

static const StenoCacheShape *
get_cache (const StenoGraph *graph, gint index)
{
  REQUIRE (index >= 0 && (guint) index < graph->n_caches);
  REQUIRE (graph->caches[index].n_rows > 0);
  return &graph->caches[index];
}

/* The width of a cache's keys. */
static guint
key_cols (const StenoGraph *graph, gint cache)
{
  guint n_heads = get_cache (graph, cache)->n_heads;

  REQUIRE (n_heads > 0 && n_heads <= STENO_MAX_HEADS && get_cache (graph, cache)->n_cols == 0);
  return n_heads * STENO_HEAD_SIZE;
}

static guint
ring_cols (const StenoGraph *graph, gint cache, guint n_past)
{
  const StenoCacheShape *ring = get_cache (graph, cache);

  REQUIRE (ring->n_cols > 0 && ring->n_heads == 0);
  REQUIRE (n_past < ring->n_rows);
  return ring->n_cols;
}

static StenoActivation
check_activation (StenoActivation activation)
{
  REQUIRE ((guint) activation <= STENO_ACTIVATION_RELU);
  return activation;
}

/* Values and ops */

static gint
add_value (StenoGraph *graph, StenoRowKind kind, guint n_fixed_rows, guint n_cols)
{
  const guint n_rows[] = {
    [STENO_ROWS_RUN] = graph->n_rows,
    [STENO_ROWS_PICKED] = graph->n_picks,
    [STENO_ROWS_FRAMES] = 2 * graph->n_rows + 3 * MIN (graph->n_rows, STENO_MAX_SEGMENTS),
    [STENO_ROWS_FIXED] = n_fixed_rows,
  };

  REQUIRE ((guint) kind < G_N_ELEMENTS (n_rows));

  const StenoValue value = {
    .row_kind = kind,
    .n_rows = n_rows[kind],
    .n_cols = n_cols,
    .input = STENO_NONE,
    .output = STENO_NONE,
  };

  REQUIRE (value.n_rows > 0 && value.n_cols > 0);
  /* Back ends index with 32-bit signed integers. */
  REQUIRE ((guint64) value.n_rows * value.n_cols <= G_MAXINT32);
  g_array_append_val (graph->values, value);
  return (gint) graph->values->len - 1;
}

/* The pointer lasts until the next op is added. */
static StenoOp *
add_op (StenoGraph *graph, StenoOpCode code, gint x, gint y, gint out)
{
  const StenoOp op = {
    .code = code,
    .in = { x, y },
    .out = out,
    .weight = STENO_NONE,
    .bias = STENO_NONE,
    .positions = STENO_NONE,
    .cache = STENO_NONE,
  };

  g_array_append_val (graph->ops, op);
  return &g_array_index (graph->ops, StenoOp, graph->ops->len - 1);
}

/* An op whose result has as many rows as @x. */
static StenoOp *
add_row_op (StenoGraph *graph, StenoOpCode code, gint x, gint y, guint n_cols)
{
  const StenoValue *like = get_value (graph, x);

  return add_op (graph, code, x, y, add_value (graph, like->row_kind, like->n_rows, n_cols));
}

/* Ports */

gint
steno_graph_input (StenoGraph *graph, StenoRowKind kind, guint n_fixed_rows, guint n_cols)
{
  gint port = 0, index = add_value (graph, kind, n_fixed_rows, n_cols);

  for (gint i = 0; i < index; i++)
    port += steno_graph_value (graph, i)->input != STENO_NONE;
  REQUIRE (port < STENO_MAX_PORTS);
  g_array_index (graph->values, StenoValue, index).input = port;
  return index;
}

gint
steno_graph_index_input (StenoGraph *graph)
{
  gint index = steno_graph_input (graph, STENO_ROWS_RUN, 0, 1);

  g_array_index (graph->values, StenoValue, index).is_index = TRUE;
  return index;
}

void
steno_graph_output (StenoGraph *graph, gint value)
{
  gint port = 0;

  REQUIRE (get_value (graph, value)->input == STENO_NONE);
  REQUIRE (get_value (graph, value)->output == STENO_NONE);
  for (guint i = 0; i < graph->values->len; i++)
    port += steno_graph_value (graph, (gint) i)->output != STENO_NONE;
  REQUIRE (port < STENO_MAX_PORTS);
  g_array_index (graph->values, StenoValue, value).output = port;
}

/* Ops */

gint
steno_graph_embed (StenoGraph *graph, gint indices, gint weight)
{
  const StenoWeight *table = get_weight (graph, weight, ROLE (TABLE) | ROLE (VOCABULARY));
  StenoOp *op;

  REQUIRE (get_value (graph, indices)->is_index);
  op = add_row_op (graph, STENO_OP_EMBED, indices, STENO_NONE, table->n_cols);
  op->weight = weight;
  return op->out;
}

gint
steno_graph_positions (StenoGraph *graph, gint x, gint positions)
{
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (get_weight (graph, positions, ROLE (TABLE))->n_cols == cols (graph, x));
  op = add_row_op (graph, STENO_OP_POSITIONS, x, STENO_NONE, cols (graph, x));
  op->positions = positions;
  return op->out;
}

gint
steno_graph_unfold (StenoGraph *graph, gint frames, guint tap_cols)
{
  gint out;

  REQUIRE (get_value (graph, frames)->row_kind == STENO_ROWS_FRAMES);
  REQUIRE (tap_cols > 3 * cols (graph, frames));
  out = add_value (graph, STENO_ROWS_RUN, 0, 3 * tap_cols);
  return add_op (graph, STENO_OP_UNFOLD, frames, STENO_NONE, out)->out;
}

gint
steno_graph_matmul (StenoGraph *graph, gint x, gint weight)
{
  const StenoWeight *matrix =
      get_weight (graph, weight, ROLE (MATRIX) | ROLE (PRECISE) | ROLE (VOCABULARY));
  guint n_groups = cols (graph, x) / matrix->n_cols;
  StenoOp *op;

  REQUIRE (cols (graph, x) % matrix->n_cols == 0);
  op = add_row_op (graph, STENO_OP_MATMUL, x, STENO_NONE, n_groups * matrix->n_rows);
  op->weight = weight;
  return op->out;
}

gint
steno_graph_product (StenoGraph *graph, gint x, gint y)
{
  REQUIRE (get_value (graph, x)->row_kind == STENO_ROWS_FIXED);
  REQUIRE (get_value (graph, y)->row_kind == STENO_ROWS_FIXED);
  REQUIRE (cols (graph, x) == get_value (graph, y)->n_rows);
  return add_row_op (graph, STENO_OP_PRODUCT, x, y, cols (graph, y))->out;
}

gint
steno_graph_bias (StenoGraph *graph, gint x, gint bias)
{
  StenoOp *op;

  REQUIRE (vector_cols (graph, bias) == cols (graph, x));
  op = add_row_op (graph, STENO_OP_BIAS, x, STENO_NONE, cols (graph, x));
  op->bias = bias;
  return op->out;
}

gint
steno_graph_activation (StenoGraph *graph, gint x, StenoActivation activation)
{
  StenoOp *op;

  if (check_activation (activation) == STENO_ACTIVATION_NONE)
    return x;
  op = add_row_op (graph, STENO_OP_ACTIVATION, x, STENO_NONE, cols (graph, x));
  op->activation = activation;
  return op->out;
}

gint
steno_graph_gelu (StenoGraph *graph, gint x)
{
  return steno_graph_activation (graph, x, STENO_ACTIVATION_GELU);
}

gint
steno_graph_add (StenoGraph *graph, gint x, gint y)
{
  REQUIRE (have_same_rows (graph, x, y) && cols (graph, x) == cols (graph, y));
  return add_row_op (graph, STENO_OP_ADD, x, y, cols (graph, x))->out;
}

gint
steno_graph_norm (StenoGraph *graph, gint x, gint weight, gint bias)
{
  StenoOp *op;

  REQUIRE (vector_cols (graph, weight) == cols (graph, x));
  REQUIRE (vector_cols (graph, bias) == cols (graph, x));
  op = add_row_op (graph, STENO_OP_NORM, x, STENO_NONE, cols (graph, x));
  op->weight = weight;
  op->bias = bias;
  return op->out;
}

void
steno_graph_store (StenoGraph *graph, gint x, guint column, gint cache)
{
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (has_columns (graph, x, column, 2 * (guint64) key_cols (graph, cache)));
  op = add_op (graph, STENO_OP_STORE, x, STENO_NONE, STENO_NONE);
  op->column = column;
  op->cache = cache;
}

static void
check_queries (const StenoGraph *graph, gint x, gint cache, const StenoKeys *keys)
{
  REQUIRE (has_run_rows (graph, x));
  REQUIRE (has_columns (graph, x, 0, key_cols (graph, cache)));
  if (keys->causal || keys->n_spare == 0)
    return;
  REQUIRE (keys->spare_row % 64 == 0 && keys->spare_stride > 0);
  REQUIRE ((guint64) keys->spare_row + keys->n_spare <= get_cache (graph, cache)->n_rows);
}

gint
steno_graph_attention (StenoGraph *graph, gint x, gint cache, const StenoKeys *keys)
{
  StenoOp *op;

  check_queries (graph, x, cache, keys);
  op = add_row_op (graph, STENO_OP_ATTENTION, x, STENO_NONE, key_cols (graph, cache));
  op->cache = cache;
  op->keys = *keys;
  return op->out;
}

gint
steno_graph_align (StenoGraph *graph, gint x, gint so_far, gint cache, const StenoKeys *keys,
    guint64 heads, float share, guint n_cols)
{
  gint out = add_value (graph, STENO_ROWS_PICKED, 0, n_cols);
  StenoOp *op;

  check_queries (graph, x, cache, keys);
  REQUIRE (!keys->causal);
  REQUIRE (heads >> (get_cache (graph, cache)->n_heads - 1) <= 1);
  REQUIRE (so_far == STENO_NONE ||
      (have_same_rows (graph, so_far, out) && cols (graph, so_far) == n_cols));
  op = add_op (graph, STENO_OP_ALIGN, x, so_far, out);
  op->cache = cache;
  op->keys = *keys;
  op->heads = heads;
  op->share = share;
  return out;
}

gint
steno_graph_select (StenoGraph *graph, gint x)
{
  gint out;

  REQUIRE (has_run_rows (graph, x));
  out = add_value (graph, STENO_ROWS_PICKED, 0, cols (graph, x));
  return add_op (graph, STENO_OP_SELECT, x, STENO_NONE, out)->out;
}

gint
steno_graph_pick (StenoGraph *graph, gint logits, gint banned, guint column, guint n_raw)
{
  StenoOp *op;

  REQUIRE (vector_cols (graph, banned) == cols (graph, logits));
  REQUIRE (has_columns (graph, logits, column, n_raw));
  op = add_row_op (graph, STENO_OP_PICK, logits, STENO_NONE, STENO_PICK_RAW + n_raw);
  op->weight = banned;
  op->column = column;
  return op->out;
}

gint
steno_graph_glu (StenoGraph *graph, gint x)
{
  REQUIRE (cols (graph, x) % 2 == 0);
  return add_row_op (graph, STENO_OP_GLU, x, STENO_NONE, cols (graph, x) / 2)->out;
}

gint
steno_graph_slice (StenoGraph *graph, gint x, guint column, guint n_cols)
{
  StenoOp *op;

  REQUIRE (has_columns (graph, x, column, n_cols));
  op = add_row_op (graph, STENO_OP_SLICE, x, STENO_NONE, n_cols);
  op->column = column;
  return op->out;
}

gint
steno_graph_lstm (StenoGraph *graph, gint gates, gint state, guint column)
{
  guint size = cols (graph, gates) / 4;
  StenoOp *op;

  REQUIRE (cols (graph, gates) % 4 == 0);
  REQUIRE (have_same_rows (graph, gates, state) && has_columns (graph, state, column, size));
  op = add_row_op (graph, STENO_OP_LSTM, gates, state, 2 * size);
  op->column = column;
  return op->out;
}

gint
steno_graph_conv2d (StenoGraph *graph, gint x, gint weight, gint bias, const StenoImage *image,
    StenoActivation activation)
{
  guint n_channels = vector_cols (graph, bias);
  guint64 n_pixels = (guint64) image->height * image->width;
  guint64 n_cols = (guint64) (image->height / 2) * (image->width / 2) * n_channels;
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (image->height >= 3 && image->height % 2 == 1 && image->width % 2 == 0);
  REQUIRE (image->n_channels == 1 || image->n_channels == n_channels);
  REQUIRE (image->n_padding_lines <= image->height);
  REQUIRE (n_pixels <= G_MAXINT32 && n_pixels * image->n_channels == cols (graph, x));
  REQUIRE (vector_cols (graph, weight) == (guint64) 9 * n_channels && n_cols <= G_MAXINT32);
  op = add_row_op (graph, STENO_OP_CONV2D, x, STENO_NONE, (guint) n_cols);
  op->weight = weight;
  op->bias = bias;
  op->image = *image;
  op->activation = check_activation (activation);
  return op->out;
}

void
steno_graph_store_rows (StenoGraph *graph, gint x, guint column, gint cache, guint n_past)
{
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (has_columns (graph, x, column, ring_cols (graph, cache, n_past)));
  op = add_op (graph, STENO_OP_STORE_ROWS, x, STENO_NONE, STENO_NONE);
  op->column = column;
  op->cache = cache;
  op->n_past = n_past;
}

gint
steno_graph_depthwise (
    StenoGraph *graph, gint x, gint cache, gint weight, gint bias, StenoActivation activation)
{
  guint n_channels = cols (graph, x), n_taps = vector_cols (graph, weight) / n_channels;
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (vector_cols (graph, weight) % n_channels == 0 && n_taps % 2 == 1);
  REQUIRE (vector_cols (graph, bias) == n_channels);
  REQUIRE (ring_cols (graph, cache, n_taps / 2) == n_channels);
  op = add_row_op (graph, STENO_OP_DEPTHWISE, x, STENO_NONE, n_channels);
  op->cache = cache;
  op->weight = weight;
  op->bias = bias;
  op->n_past = n_taps / 2;
  op->activation = check_activation (activation);
  return op->out;
}

gint
steno_graph_relative_attention (
    StenoGraph *graph, gint x, gint cache, gint table, gint biases, const StenoRelative *relative)
{
  const StenoWeight *distances = get_weight (graph, table, ROLE (DISTANCES));
  guint width = distances->n_cols;
  StenoOp *op;

  REQUIRE (has_run_rows (graph, x));
  REQUIRE (relative->head_size == 64 || relative->head_size == 128);
  REQUIRE (width % relative->head_size == 0 && width / relative->head_size <= STENO_MAX_HEADS);
  REQUIRE (cols (graph, x) == 3 * width && vector_cols (graph, biases) == 2 * width);
  REQUIRE (ring_cols (graph, cache, relative->n_past) == 2 * width);
  REQUIRE (distances->n_rows > 2 * (guint64) relative->zero_row + relative->n_past);
  op = add_row_op (graph, STENO_OP_RELATIVE_ATTENTION, x, STENO_NONE, width);
  op->cache = cache;
  op->weight = table;
  op->bias = biases;
  op->n_past = relative->n_past;
  op->relative = *relative;
  return op->out;
}

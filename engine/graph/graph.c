/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "graph/graph.h"

StenoGraph *
steno_graph_new (const StenoWeights *weights, const StenoCacheShape *caches, guint n_caches,
    guint n_rows, guint n_picks)
{
  StenoGraph *graph = g_new (StenoGraph, 1);

  *graph = (StenoGraph){ weights, caches, n_caches, n_rows, n_picks };
  graph->values = g_array_new (FALSE, FALSE, sizeof (StenoValue));
  graph->ops = g_array_new (FALSE, FALSE, sizeof (StenoOp));
  return graph;
}

void
steno_graph_free (StenoGraph *graph)
{
  g_array_unref (graph->values);
  g_array_unref (graph->ops);
  g_free (graph);
}

static gint
add_value (StenoGraph *graph, StenoRowKind kind, guint n_fixed_rows, guint n_cols)
{
  const guint n_rows[] = {
    [STENO_ROWS_RUN] = graph->n_rows,
    [STENO_ROWS_PICKED] = graph->n_picks,
    [STENO_ROWS_FRAMES] = 2 * graph->n_rows + 3 * MIN (graph->n_rows, STENO_MAX_SEGMENTS),
    [STENO_ROWS_FIXED] = n_fixed_rows,
  };
  StenoValue value = { kind, n_rows[kind], n_cols, FALSE, STENO_NONE, STENO_NONE };

  g_array_append_val (graph->values, value);
  return (gint) graph->values->len - 1;
}

/* The pointer lasts until the next op is added. */
static StenoOp *
add_op (StenoGraph *graph, StenoOpCode code, gint x, gint y, gint out)
{
  StenoOp op = { code, { x, y }, out, STENO_NONE, STENO_NONE, STENO_NONE, FALSE, STENO_NONE };

  g_array_append_val (graph->ops, op);
  return &g_array_index (graph->ops, StenoOp, graph->ops->len - 1);
}

static guint
cols (const StenoGraph *graph, gint x)
{
  return steno_graph_value (graph, x)->n_cols;
}

/* An op whose result has as many rows as @x. */
static StenoOp *
add_row_op (StenoGraph *graph, StenoOpCode code, gint x, gint y, guint n_cols)
{
  const StenoValue *like = steno_graph_value (graph, x);

  return add_op (graph, code, x, y, add_value (graph, like->row_kind, like->n_rows, n_cols));
}

gint
steno_graph_input (StenoGraph *graph, StenoRowKind kind, guint n_fixed_rows, guint n_cols)
{
  gint port = 0, index = add_value (graph, kind, n_fixed_rows, n_cols);

  for (gint i = 0; i < index; i++)
    port += steno_graph_value (graph, i)->input != STENO_NONE;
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

  for (guint i = 0; i < graph->values->len; i++)
    port += steno_graph_value (graph, (gint) i)->output != STENO_NONE;
  g_array_index (graph->values, StenoValue, value).output = port;
}

gint
steno_graph_embed (StenoGraph *graph, gint indices, gint weight)
{
  guint n_cols = graph->weights->items[weight].n_cols;
  StenoOp *op = add_row_op (graph, STENO_OP_EMBED, indices, STENO_NONE, n_cols);

  op->weight = weight;
  return op->out;
}

gint
steno_graph_positions (StenoGraph *graph, gint x, gint positions)
{
  StenoOp *op = add_row_op (graph, STENO_OP_POSITIONS, x, STENO_NONE, cols (graph, x));

  op->positions = positions;
  return op->out;
}

gint
steno_graph_unfold (StenoGraph *graph, gint frames, guint tap_cols)
{
  gint out = add_value (graph, STENO_ROWS_RUN, 0, 3 * tap_cols);

  return add_op (graph, STENO_OP_UNFOLD, frames, STENO_NONE, out)->out;
}

gint
steno_graph_matmul (StenoGraph *graph, gint x, gint weight)
{
  const StenoWeight *matrix = &graph->weights->items[weight];
  guint n_groups = cols (graph, x) / matrix->n_cols;
  StenoOp *op = add_row_op (graph, STENO_OP_MATMUL, x, STENO_NONE, n_groups * matrix->n_rows);

  op->weight = weight;
  return op->out;
}

gint
steno_graph_product (StenoGraph *graph, gint x, gint y)
{
  return add_row_op (graph, STENO_OP_PRODUCT, x, y, cols (graph, y))->out;
}

gint
steno_graph_bias (StenoGraph *graph, gint x, gint bias)
{
  StenoOp *op = add_row_op (graph, STENO_OP_BIAS, x, STENO_NONE, cols (graph, x));

  op->bias = bias;
  return op->out;
}

gint
steno_graph_gelu (StenoGraph *graph, gint x)
{
  return add_row_op (graph, STENO_OP_GELU, x, STENO_NONE, cols (graph, x))->out;
}

gint
steno_graph_add (StenoGraph *graph, gint x, gint y)
{
  return add_row_op (graph, STENO_OP_ADD, x, y, cols (graph, x))->out;
}

gint
steno_graph_norm (StenoGraph *graph, gint x, gint weight, gint bias)
{
  StenoOp *op = add_row_op (graph, STENO_OP_NORM, x, STENO_NONE, cols (graph, x));

  op->weight = weight;
  op->bias = bias;
  return op->out;
}

void
steno_graph_store (StenoGraph *graph, gint x, guint column, gint cache)
{
  StenoOp *op = add_op (graph, STENO_OP_STORE, x, STENO_NONE, STENO_NONE);

  op->column = column;
  op->cache = cache;
}

gint
steno_graph_attention (StenoGraph *graph, gint x, gint cache, const StenoKeys *keys)
{
  guint n_cols = graph->caches[cache].n_heads * STENO_HEAD_SIZE;
  StenoOp *op = add_row_op (graph, STENO_OP_ATTENTION, x, STENO_NONE, n_cols);

  op->cache = cache;
  op->keys = *keys;
  return op->out;
}

gint
steno_graph_align (StenoGraph *graph, gint x, gint so_far, gint cache, const StenoKeys *keys,
    guint64 heads, float share, guint n_cols)
{
  gint out = add_value (graph, STENO_ROWS_PICKED, 0, n_cols);
  StenoOp *op = add_op (graph, STENO_OP_ALIGN, x, so_far, out);

  op->cache = cache;
  op->keys = *keys;
  op->heads = heads;
  op->share = share;
  return out;
}

gint
steno_graph_select (StenoGraph *graph, gint x)
{
  gint out = add_value (graph, STENO_ROWS_PICKED, 0, cols (graph, x));

  return add_op (graph, STENO_OP_SELECT, x, STENO_NONE, out)->out;
}

gint
steno_graph_pick (StenoGraph *graph, gint logits, gint banned, guint column, guint n_raw)
{
  StenoOp *op = add_row_op (graph, STENO_OP_PICK, logits, STENO_NONE, STENO_PICK_RAW + n_raw);

  op->weight = banned;
  op->column = column;
  return op->out;
}

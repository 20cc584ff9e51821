/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Dead-code removal, fusion into matrix products, and the layout of scratch memory.
 */
#include "graph/compiler.h"

#define ALIGNMENT_BYTES 256
#define COLUMN_MULTIPLE 32

static StenoOp *
op_at (StenoGraph *graph, guint index)
{
  return &g_array_index (graph->ops, StenoOp, index);
}

static StenoValue *
value_at (StenoGraph *graph, guint index)
{
  return &g_array_index (graph->values, StenoValue, index);
}

static gboolean
is_port (const StenoValue *value)
{
  return value->input != STENO_NONE || value->output != STENO_NONE;
}

/* Returns how often each value is read by the ops that remain. Being an output counts once. */
static guint *
remove_dead_ops (StenoGraph *graph)
{
  guint *n_reads = g_new0 (guint, graph->values->len);

  for (guint v = 0; v < graph->values->len; v++)
    n_reads[v] = value_at (graph, v)->output != STENO_NONE;
  for (guint i = graph->ops->len; i-- > 0;) {
    const StenoOp *op = op_at (graph, i);

    if (op->out != STENO_NONE && n_reads[op->out] == 0) {
      g_array_remove_index (graph->ops, i);
      continue;
    }
    for (guint k = 0; k < G_N_ELEMENTS (op->in); k++)
      if (op->in[k] != STENO_NONE)
        n_reads[op->in[k]]++;
  }
  return n_reads;
}

/* Folds @next, whose operand @k is @matmul's result, into @matmul if the epilogue's fixed order
 * still has room for it. */
static gboolean
absorb (const StenoGraph *graph, StenoOp *matmul, const StenoOp *next, guint k)
{
  guint n_in = graph->weights->items[matmul->weight].n_cols;
  gboolean grouped = steno_graph_value (graph, matmul->in[0])->n_cols != n_in;
  gboolean before_add = steno_op_get_addend (matmul) == STENO_NONE;
  gboolean before_positions = before_add && matmul->positions == STENO_NONE;
  gboolean before_activation = before_positions && matmul->activation == STENO_ACTIVATION_NONE;

  if (grouped && next->code != STENO_OP_ACTIVATION)
    return FALSE;
  if (next->code == STENO_OP_BIAS && before_activation && matmul->bias == STENO_NONE)
    matmul->bias = next->bias;
  else if (next->code == STENO_OP_ACTIVATION && before_activation)
    matmul->activation = next->activation;
  else if (next->code == STENO_OP_POSITIONS && before_positions)
    matmul->positions = next->positions;
  else if (next->code == STENO_OP_ADD && before_add)
    matmul->in[1] = next->in[1 - k];
  else
    return FALSE;
  matmul->out = next->out;
  return TRUE;
}

/* The fused op takes the reader's place, where the other operand of an ADD is sure to exist. */
static gboolean
fuse_into_reader (StenoGraph *graph, guint reader, const guint *n_reads)
{
  StenoOp *next = op_at (graph, reader);

  for (guint i = reader; i-- > 0;) {
    StenoOp *op = op_at (graph, i);

    if (op->code != STENO_OP_MATMUL || n_reads[op->out] != 1)
      continue;
    for (guint k = 0; k < G_N_ELEMENTS (next->in); k++) {
      if (next->in[k] == op->out && absorb (graph, op, next, k)) {
        *next = *op;
        g_array_remove_index (graph->ops, i);
        return TRUE;
      }
    }
  }
  return FALSE;
}

static void
remove_unused_values (StenoGraph *graph)
{
  g_autofree gboolean *written = g_new0 (gboolean, graph->values->len);
  g_autofree gint *renumbered = g_new0 (gint, graph->values->len);
  guint n_kept = 0;

  for (guint i = 0; i < graph->ops->len; i++)
    if (op_at (graph, i)->out != STENO_NONE)
      written[op_at (graph, i)->out] = TRUE;
  for (guint v = 0; v < graph->values->len; v++) {
    if (written[v] || is_port (value_at (graph, v))) {
      renumbered[v] = (gint) n_kept;
      *value_at (graph, n_kept++) = *value_at (graph, v);
    }
  }
  g_array_set_size (graph->values, n_kept);

  for (guint i = 0; i < graph->ops->len; i++) {
    StenoOp *op = op_at (graph, i);
    gint *operands[] = { &op->in[0], &op->in[1], &op->out };

    for (guint k = 0; k < G_N_ELEMENTS (operands); k++)
      if (*operands[k] != STENO_NONE)
        *operands[k] = renumbered[*operands[k]];
  }
}

/* A value's claim on scratch memory, from op @first to op @last. */
typedef struct {
  StenoValue *value;
  gsize size_bytes;
  guint first;
  guint last;
} Claim;

static gsize
round_up (gsize n, gsize multiple)
{
  return (n + multiple - 1) / multiple * multiple;
}

static GArray *
collect_claims (StenoGraph *graph, guint reach)
{
  GArray *claims = g_array_new (FALSE, FALSE, sizeof (Claim));
  g_autofree guint *last_read = g_new0 (guint, graph->values->len);

  for (guint i = 0; i < graph->ops->len; i++)
    for (guint k = 0; k < 2; k++)
      if (op_at (graph, i)->in[k] != STENO_NONE)
        last_read[op_at (graph, i)->in[k]] = i;

  for (guint i = 0; i < graph->ops->len; i++) {
    gint out = op_at (graph, i)->out;

    if (out == STENO_NONE || is_port (value_at (graph, out)))
      continue;

    StenoValue *value = value_at (graph, out);
    gsize size_bytes = round_up (value->n_cols, COLUMN_MULTIPLE) * value->n_rows * sizeof (float);
    Claim claim = {
      .value = value,
      .size_bytes = round_up (size_bytes, ALIGNMENT_BYTES),
      .first = i,
      .last = last_read[out] + reach,
    };

    g_array_append_val (claims, claim);
  }
  return claims;
}

static gint
compare_larger_first (gconstpointer a, gconstpointer b)
{
  const Claim *x = a, *y = b;

  return (x->size_bytes < y->size_bytes) - (x->size_bytes > y->size_bytes);
}

/* Largest first, each at the lowest offset that is free for its whole life. */
void
steno_graph_lay_out (StenoGraph *graph, guint reach)
{
  g_autoptr (GArray) claims = collect_claims (graph, reach);
  g_autoptr (GPtrArray) by_offset = g_ptr_array_new ();

  g_array_sort (claims, compare_larger_first);
  graph->scratch_bytes = 0;
  for (guint i = 0; i < claims->len; i++) {
    Claim *claim = &g_array_index (claims, Claim, i);
    gsize offset = 0;
    guint slot = 0;

    for (guint j = 0; j < by_offset->len; j++) {
      const Claim *other = by_offset->pdata[j];

      if (other->value->offset_bytes >= offset + claim->size_bytes)
        break;
      if (other->first <= claim->last && claim->first <= other->last)
        offset = MAX (offset, other->value->offset_bytes + other->size_bytes);
    }
    while (slot < by_offset->len &&
        ((const Claim *) by_offset->pdata[slot])->value->offset_bytes <= offset)
      slot++;
    claim->value->offset_bytes = offset;
    g_ptr_array_insert (by_offset, (gint) slot, claim);
    graph->scratch_bytes = MAX (graph->scratch_bytes, offset + claim->size_bytes);
  }
}

void
steno_graph_optimize (StenoGraph *graph, gboolean fusion)
{
  g_autofree guint *n_reads = remove_dead_ops (graph);

  /* A fusion removes an earlier op, so the next reader moves down to the same index. */
  for (guint i = 0; fusion && i < graph->ops->len;)
    if (!fuse_into_reader (graph, i, n_reads))
      i++;
  remove_unused_values (graph);
  steno_graph_lay_out (graph, STENO_FUSION_REACH);
}

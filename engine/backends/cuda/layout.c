/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lays out a plan's memory, and moves a run's data in and out of the exchange.
 */
#include "layout.h"

#include "storage.h"

static gsize
value_bytes (const StenoValue *value, guint n_rows)
{
  return (gsize) n_rows * value->n_cols * sizeof (float);
}

static gsize
reserve (StenoCudaLayout *layout, gsize n_bytes)
{
  gsize offset = steno_cuda_round_up (layout->end, STENO_CUDA_ALIGNMENT);

  layout->end = offset + n_bytes;
  return offset;
}

/* Only what goes straight into a product is f16. The residual stream and the logits can leave its
 * range, and need more digits than it has. */
static void
note_readers (StenoCudaLayout *layout, const StenoGraph *graph, StenoPrecision precision)
{
  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);

    layout->places[i].is_half = precision == STENO_PRECISION_F16 && !steno_cuda_is_port (value);
    layout->places[i].last_reader = value->output != STENO_NONE ? G_MAXINT : STENO_NONE;
  }
  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);

    for (guint k = 0; k < 2; k++) {
      StenoCudaPlace *place = op->in[k] != STENO_NONE ? &layout->places[op->in[k]] : NULL;

      if (place) {
        place->is_half = place->is_half && op->code == STENO_OP_MATMUL && k == 0;
        place->last_reader = MAX (place->last_reader, (gint) i);
      }
    }
  }
}

static gsize
reserve_ports (StenoCudaLayout *layout, const StenoGraph *graph, gboolean inputs)
{
  gsize start = reserve (layout, 0);

  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);

    if (steno_cuda_is_port (value) && inputs == (value->input != STENO_NONE))
      layout->places[i].offset_bytes = reserve (layout, value_bytes (value, value->n_rows));
  }
  return start;
}

static void
reserve_temporaries (StenoCudaLayout *layout, const StenoGraph *graph)
{
  gsize product_bytes = 0, operand_bytes[2] = { 0 };

  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);
    const StenoValue *x = steno_graph_value (graph, op->in[0]);
    const StenoValue *out = op->out != STENO_NONE ? steno_graph_value (graph, op->out) : NULL;

    if (out && op->code == STENO_OP_PICK)
      operand_bytes[0] = MAX (operand_bytes[0],
          (gsize) out->n_rows * STENO_CUDA_PICK_PARTS * sizeof (StenoCudaPickPart));
    if (steno_cuda_reads_x_often (op) && steno_cuda_is_port (x))
      operand_bytes[0] = MAX (operand_bytes[0], value_bytes (x, x->n_rows));
    if (!out || (op->code != STENO_OP_MATMUL && op->code != STENO_OP_PRODUCT))
      continue;
    product_bytes =
        MAX (product_bytes, out->n_rows * steno_cuda_round_up (out->n_cols, 8) * sizeof (float));
    for (guint k = 0; k < (op->code == STENO_OP_PRODUCT ? 2 : 1); k++) {
      const StenoValue *in = steno_graph_value (graph, op->in[k]);

      operand_bytes[k] = MAX (operand_bytes[k], value_bytes (in, in->n_rows));
    }
  }
  layout->product = reserve (layout, product_bytes);
  for (guint k = 0; k < 2; k++)
    layout->operands[k] = reserve (layout, operand_bytes[k]);
}

void
steno_cuda_layout_init (StenoCudaLayout *layout, const StenoGraph *graph, StenoPrecision precision)
{
  *layout = (StenoCudaLayout){ .places = g_new0 (StenoCudaPlace, graph->values->len) };
  note_readers (layout, graph, precision);
  reserve (layout, sizeof (StenoCudaCounts));
  layout->rows = reserve (layout, graph->n_rows * sizeof (StenoCudaRow));
  layout->tiles = reserve (layout, graph->n_rows * sizeof (guint32));
  layout->picks = reserve (layout, graph->n_picks * sizeof (guint32));
  layout->inputs = reserve_ports (layout, graph, TRUE);
  layout->outputs = reserve_ports (layout, graph, FALSE);
  layout->values = reserve (layout, graph->scratch_bytes);
  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);

    if (!steno_cuda_is_port (value))
      layout->places[i].offset_bytes = layout->values + value->offset_bytes;
  }
  reserve_temporaries (layout, graph);
}

void
steno_cuda_layout_clear (StenoCudaLayout *layout)
{
  g_clear_pointer (&layout->places, g_free);
}

static void
write_table (const StenoCudaLayout *layout, const StenoRun *run, guint8 *exchange)
{
  StenoCudaCounts *counts = (gpointer) exchange;
  StenoCudaRow *rows = (gpointer) (exchange + layout->rows);
  guint32 *tiles = (gpointer) (exchange + layout->tiles);

  for (guint kind = 0; kind < STENO_ROWS_FIXED; kind++)
    counts->n_valid[kind] = steno_run_valid_rows (run, &(StenoValue){ .row_kind = kind });
  counts->n_tiles = 0;
  for (guint s = 0; s < run->n_segments; s++) {
    const StenoSegment *segment = &run->segments[s];
    const StenoCudaState *state = segment->state;

    for (guint i = 0; i < segment->n_rows; i++) {
      rows[segment->first_row + i] = (StenoCudaRow){
        .state = state ? state->memory : 0,
        .segment = s,
        .index = i,
        .n_left = segment->n_rows - i,
        .position = segment->position + i,
        .n_keys = segment->n_keys,
      };
      if (i % STENO_CUDA_TILE == 0)
        tiles[counts->n_tiles++] = segment->first_row + i;
    }
  }
  if (run->n_picks > 0)
    memcpy (exchange + layout->picks, run->picks, run->n_picks * sizeof (guint32));
}

gsize
steno_cuda_layout_write (
    const StenoCudaLayout *layout, const StenoGraph *graph, const StenoRun *run, guint8 *exchange)
{
  gsize total_bytes = 0;

  write_table (layout, run, exchange);
  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);
    gsize n_bytes = value_bytes (value, steno_run_valid_rows (run, value));

    if (value->input != STENO_NONE && n_bytes > 0) {
      memcpy (exchange + layout->places[i].offset_bytes, run->inputs[value->input], n_bytes);
      total_bytes += n_bytes;
    }
  }
  return total_bytes;
}

gsize
steno_cuda_layout_read (const StenoCudaLayout *layout, const StenoGraph *graph, const StenoRun *run,
    const guint8 *exchange)
{
  gsize total_bytes = 0;

  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);
    gsize n_bytes = value_bytes (value, steno_run_valid_rows (run, value));

    if (value->output != STENO_NONE && n_bytes > 0) {
      memcpy (run->outputs[value->output], exchange + layout->places[i].offset_bytes, n_bytes);
      total_bytes += n_bytes;
    }
  }
  return total_bytes;
}

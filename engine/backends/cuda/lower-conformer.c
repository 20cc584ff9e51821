/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lowers the conformer's and the transducer's ops.
 */
#include "lowering.h"

static StenoCudaRing
locate_ring (const Lowering *self, const StenoOp *op)
{
  return steno_cuda_locate_ring (
      self->graph->caches, (guint) op->cache, self->plan->profile.precision, op->n_past);
}

static StenoCudaMatrix
from_column (const Lowering *self, gint value, guint column)
{
  StenoCudaMatrix whole = matrix (self, value);

  whole.data += column * sizeof (float);
  return whole;
}

void
steno_cuda_lower_slice (Lowering *self, const StenoOp *op)
{
  steno_cuda_flush (self);
  self->pending = steno_cuda_new_recipe (self, op->out, from_column (self, op->in[0], op->column));
}

/* For the ops of steno_cuda_reads_x_often. */
static StenoCudaBiased
read_on_card (Lowering *self, const StenoOp *op)
{
  if (!steno_cuda_is_port (shape (self, op->in[0])))
    return steno_cuda_read_biased (self, op);
  steno_cuda_flush (self);
  return (StenoCudaBiased){ .x = { .data = steno_cuda_operand (self, op, 0, FALSE),
                                .n_cols = shape (self, op->in[0])->n_cols } };
}

void
steno_cuda_lower_gates (Lowering *self, const StenoOp *op)
{
  const StenoValue *out = shape (self, op->out);
  StenoCudaGates args = {
    .source = steno_cuda_read_biased (self, op),
    .out = matrix (self, op->out),
    .n_valid = n_valid (self, op->out),
  };

  if (op->code == STENO_OP_GLU) {
    emit (self,
        STENO_CUDA_LAUNCH (
            glu, out->n_rows, steno_cuda_column_blocks (out->n_cols), STENO_CUDA_THREADS, 0, args));
    return;
  }
  args.cell = from_column (self, op->in[1], op->column);
  emit (self,
      STENO_CUDA_LAUNCH (lstm, out->n_rows, steno_cuda_column_blocks (out->n_cols / 2),
          STENO_CUDA_THREADS, 0, args));
}

static guint
count_channels (const Lowering *self, const StenoOp *conv2d)
{
  return self->graph->weights->items[conv2d->bias].n_cols;
}

/* Whether op @index is a convolution of one channel that the next does on the side. The image
 * between them is by far a conformer's largest value. */
static gboolean
is_first_of_pair (const Lowering *self, gint index)
{
  const StenoOp *first, *next;

  if (!self->plan->profile.fusion || index < 0 || (guint) index + 1 >= self->graph->ops->len)
    return FALSE;
  first = steno_graph_op (self->graph, (guint) index);
  next = steno_graph_op (self->graph, (guint) index + 1);
  return first->code == STENO_OP_CONV2D && next->code == STENO_OP_CONV2D &&
      next->in[0] == first->out && !is_read_from (self, first->out, index + 2) &&
      first->image.n_channels == 1 && next->image.n_channels > 1 &&
      next->image.n_channels == count_channels (self, first) &&
      first->image.width == 2 * next->image.width;
}

static StenoCudaFilter
get_filter (const Lowering *self, const StenoOp *op)
{
  return (StenoCudaFilter){
    .weight = weight_or_none (self, op->weight),
    .bias = weight_or_none (self, op->bias),
    .width = op->image.width,
    .n_image_channels = op->image.n_channels,
    .n_padding_lines = op->image.n_padding_lines,
    .activation = op->activation,
  };
}

/* A pair is done when the first has its turn. */
void
steno_cuda_lower_conv2d (Lowering *self, const StenoOp *op)
{
  const StenoOp *last = is_first_of_pair (self, self->index) ? op + 1 : op;
  StenoCudaConv2d args = {
    .filter = get_filter (self, last),
    .out = matrix (self, last->out),
    .rows = row_table (self),
    .n_valid = n_valid (self, last->out),
    .n_channels = count_channels (self, last),
  };

  if (is_first_of_pair (self, self->index - 1))
    return;
  if (last != op) {
    steno_cuda_flush (self);
    args.first = get_filter (self, op);
  }
  args.source = read_on_card (self, op);
  emit (self,
      STENO_CUDA_LAUNCH (conv2d, self->graph->n_rows, steno_cuda_column_blocks (args.out.n_cols),
          STENO_CUDA_THREADS, 0, args));
}

void
steno_cuda_lower_store_rows (Lowering *self, const StenoOp *op)
{
  StenoCudaStoreRows args = {
    .source = steno_cuda_read_biased (self, op),
    .ring = locate_ring (self, op),
    .rows = row_table (self),
    .n_valid = n_valid (self, op->in[0]),
    .column = op->column,
  };

  emit (self,
      STENO_CUDA_LAUNCH (store_rows, self->graph->n_rows,
          steno_cuda_column_blocks (args.ring.n_cols), STENO_CUDA_THREADS, 0, args));
}

void
steno_cuda_lower_depthwise (Lowering *self, const StenoOp *op)
{
  StenoCudaDepthwise args = {
    .source = read_on_card (self, op),
    .ring = locate_ring (self, op),
    .out = matrix (self, op->out),
    .weight = weight_or_none (self, op->weight),
    .bias = weight_or_none (self, op->bias),
    .rows = row_table (self),
    .n_valid = n_valid (self, op->out),
    .activation = op->activation,
  };

  emit (self,
      STENO_CUDA_LAUNCH (depthwise, self->graph->n_rows, steno_cuda_column_blocks (args.out.n_cols),
          STENO_CUDA_THREADS, 0, args));
}

void
steno_cuda_lower_relative_attention (Lowering *self, const StenoOp *op)
{
  const StenoRelative *relative = &op->relative;
  guint n_rows = self->graph->n_rows;
  StenoCudaRelative args = {
    .source = read_on_card (self, op),
    .ring = locate_ring (self, op),
    .out = matrix (self, op->out),
    .distances = weight_or_none (self, op->weight),
    .biases = weight_or_none (self, op->bias),
    .rows = row_table (self),
    .tiles = self->memory + self->layout->tiles,
    .n_tiles = self->memory + offsetof (StenoCudaCounts, n_tiles),
    .head_size = relative->head_size,
    .zero_row = relative->zero_row,
    .max_keys = op->n_past + MIN (n_rows, relative->zero_row + 1),
    .scale = relative->scale,
  };
  gsize query_floats = (gsize) 2 * args.head_size + args.max_keys + STENO_CUDA_WIDE_THREADS;

  emit (self,
      STENO_CUDA_LAUNCH (attend_relative, (n_rows - 1) / STENO_CUDA_TILE + 1,
          args.out.n_cols / args.head_size, STENO_CUDA_WIDE_THREADS,
          STENO_CUDA_REDUCE_FLOATS + STENO_CUDA_TILE * query_floats, args));
}

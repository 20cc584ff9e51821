/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns ops into steps: the switch, and the ops that every family has.
 */
#include "lowering.h"

#define MAX_PICK_BLOCKS 1024

static void
lower_elementwise (Lowering *self, const StenoOp *op, Stage stage)
{
  /* Only one value is pending, so one that others still want has to be written first. */
  if (is_read_from (self, op->in[0], self->index + 1))
    steno_cuda_flush (self);
  steno_cuda_hold (self, steno_cuda_read_x (self, op, stage - 1), op);
}

static void
lower_embed (Lowering *self, const StenoOp *op)
{
  steno_cuda_flush (self);
  self->pending = steno_cuda_new_recipe (self, op->out, self->plan->weights->items[op->weight]);
  self->pending.source.indices = value_or_none (self, op->in[0]);
  self->pending.stage = STAGE_EMBED;
}

/* Rows past the valid ones are multiplied too. They may be NaN, but no row affects another. */
static void
lower_product (Lowering *self, const StenoOp *op)
{
  const StenoValue *x = shape (self, op->in[0]), *out = shape (self, op->out);
  StenoCudaMatrix result = { .data = self->memory + self->layout->product, .n_cols = out->n_cols };
  StenoCudaProduct product = {
    .out = result.data, .n_rows = x->n_rows, .n_cols = out->n_cols, .depth = x->n_cols
  };

  steno_cuda_flush (self);
  if (op->code == STENO_OP_MATMUL) {
    const StenoWeight *weight = &self->graph->weights->items[op->weight];
    guint n_groups = x->n_cols / weight->n_cols;

    product.y = weight_or_none (self, op->weight);
    product.y_is_transposed = TRUE;
    product.is_half = (gboolean) self->plan->weights->items[op->weight].is_half;
    product.depth = weight->n_cols;
    product.n_rows *= n_groups;
    /* Groups have to lie side by side, with no padding between them. */
    product.n_cols = n_groups > 1 ? weight->n_rows : steno_cuda_padded_rows (weight);
    result.n_cols = n_groups * product.n_cols;
  } else {
    product.y = steno_cuda_operand (self, op, 1, FALSE);
  }
  product.x = steno_cuda_operand (self, op, 0, product.is_half);
  emit (self, (StenoCudaStep){ .kind = STENO_CUDA_STEP_PRODUCT, .args.product = product });
  steno_cuda_hold (self, steno_cuda_new_recipe (self, op->out, result), op);
}

static void
lower_norm (Lowering *self, const StenoOp *op)
{
  Recipe x = steno_cuda_read_x (self, op, STAGE_SELECT);
  StenoCudaMatrix out = matrix (self, op->out), kept = { 0 };
  gsize n_threads = steno_cuda_round_up (out.n_cols, STENO_CUDA_WARP);

  if (self->pending.value == x.value && is_read_from (self, x.value, self->index + 1))
    kept = matrix (self, x.value);
  self->pending.value = STENO_NONE;
  emit (self,
      STENO_CUDA_LAUNCH (norm, shape (self, op->out)->n_rows, 1,
          (guint) MIN (n_threads, STENO_CUDA_WIDE_THREADS),
          (gsize) STENO_CUDA_REDUCE_FLOATS + out.n_cols,
          { .source = x.source,
              .kept = kept,
              .out = out,
              .gain = weight_or_none (self, op->weight),
              .shift = weight_or_none (self, op->bias),
              .n_valid = n_valid (self, op->out) }));
}

static void
lower_unfold (Lowering *self, const StenoOp *op)
{
  steno_cuda_flush (self);
  emit (self,
      STENO_CUDA_LAUNCH (unfold, self->graph->n_rows, 3, STENO_CUDA_THREADS, 0,
          { .frames = matrix (self, op->in[0]),
              .out = matrix (self, op->out),
              .rows = row_table (self),
              .n_valid = n_valid (self, op->out) }));
}

static void
lower_pick (Lowering *self, const StenoOp *op)
{
  const StenoValue *x = shape (self, op->in[0]);
  StenoCudaPick args = {
    .logits = steno_cuda_read_biased (self, op),
    .out = matrix (self, op->out),
    .banned = weight_or_none (self, op->weight),
    .parts = self->memory + self->layout->operands[0],
    .n_valid = n_valid (self, op->out),
    .max_rows = x->n_rows,
    .n_tokens = x->n_cols,
    .column = op->column,
  };
  guint n_blocks = MIN (x->n_rows * STENO_CUDA_PICK_PARTS, MAX_PICK_BLOCKS);

  if (self->device->config.enable_cooperative_groups) {
    /* All of a cooperative grid runs at once, and one block a processor always fits. */
    emit (self,
        STENO_CUDA_LAUNCH (pick_cooperative, MIN (n_blocks, self->device->n_processors), 1,
            STENO_CUDA_THREADS, STENO_CUDA_REDUCE_FLOATS, args));
    return;
  }
  emit (self,
      STENO_CUDA_LAUNCH (
          pick_parts, n_blocks, 1, STENO_CUDA_THREADS, STENO_CUDA_REDUCE_FLOATS, args));
  emit (self,
      STENO_CUDA_LAUNCH (
          pick_merge, x->n_rows, 1, STENO_CUDA_THREADS, STENO_CUDA_REDUCE_FLOATS, args));
}

static void
lower_op (Lowering *self, const StenoOp *op)
{
  switch (op->code) {
    case STENO_OP_EMBED:
      lower_embed (self, op);
      return;
    case STENO_OP_POSITIONS:
      lower_elementwise (self, op, STAGE_POSITIONS);
      return;
    case STENO_OP_UNFOLD:
      lower_unfold (self, op);
      return;
    case STENO_OP_MATMUL:
    case STENO_OP_PRODUCT:
      lower_product (self, op);
      return;
    case STENO_OP_BIAS:
      lower_elementwise (self, op, STAGE_BIAS);
      return;
    case STENO_OP_ACTIVATION:
      lower_elementwise (self, op, STAGE_ACTIVATION);
      return;
    case STENO_OP_ADD:
      lower_elementwise (self, op, STAGE_ADD);
      return;
    case STENO_OP_NORM:
      lower_norm (self, op);
      return;
    case STENO_OP_STORE:
      steno_cuda_lower_store (self, op);
      return;
    case STENO_OP_ATTENTION:
      steno_cuda_lower_attention (self, op);
      return;
    case STENO_OP_ALIGN:
      steno_cuda_lower_align (self, op);
      return;
    case STENO_OP_SELECT:
      lower_elementwise (self, op, STAGE_SELECT);
      return;
    case STENO_OP_PICK:
      lower_pick (self, op);
      return;
    case STENO_OP_GLU:
    case STENO_OP_LSTM:
      steno_cuda_lower_gates (self, op);
      return;
    case STENO_OP_SLICE:
      steno_cuda_lower_slice (self, op);
      return;
    case STENO_OP_CONV2D:
      steno_cuda_lower_conv2d (self, op);
      return;
    case STENO_OP_STORE_ROWS:
      steno_cuda_lower_store_rows (self, op);
      return;
    case STENO_OP_DEPTHWISE:
      steno_cuda_lower_depthwise (self, op);
      return;
    case STENO_OP_RELATIVE_ATTENTION:
      steno_cuda_lower_relative_attention (self, op);
      return;
  }
  g_assert_not_reached ();
}

void
steno_cuda_lower (const StenoCudaDevice *device, const StenoCudaPlan *plan, StenoCudaAddress memory,
    StenoCudaAddress exchange, GArray *steps)
{
  Lowering self = { .device = device,
    .plan = plan,
    .graph = plan->graph,
    .layout = &plan->layout,
    .memory = memory,
    .exchange = exchange,
    .steps = steps,
    .pending.value = STENO_NONE };

  for (; (guint) self.index < plan->graph->ops->len; self.index++)
    lower_op (&self, steno_graph_op (plan->graph, (guint) self.index));
  steno_cuda_flush (&self);
}

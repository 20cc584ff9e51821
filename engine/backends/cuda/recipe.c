/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Keeps the pending value, and gives each op its input: as a recipe, or in memory.
 */
#include "lowering.h"

Recipe
steno_cuda_new_recipe (const Lowering *self, gint value, StenoCudaMatrix x)
{
  return (Recipe){ .value = value,
    .first_op = self->index,
    .stage = STAGE_PLAIN,
    .source = { .base.x = x, .rows = row_table (self), .n_cols = shape (self, value)->n_cols } };
}

static void
emit_map (Lowering *self, const Recipe *recipe, StenoCudaMatrix out)
{
  emit (self,
      STENO_CUDA_LAUNCH (map, shape (self, recipe->value)->n_rows,
          steno_cuda_column_blocks (out.n_cols), STENO_CUDA_THREADS, 0,
          { .source = recipe->source, .out = out, .n_valid = n_valid (self, recipe->value) }));
}

void
steno_cuda_flush (Lowering *self)
{
  gint value = self->pending.value;

  if (value != STENO_NONE && is_read_from (self, value, self->index))
    emit_map (self, &self->pending, matrix (self, value));
  self->pending.value = STENO_NONE;
}

Recipe
steno_cuda_read_x (Lowering *self, const StenoOp *op, Stage max_stage)
{
  const Recipe *pending = &self->pending;

  if (self->plan->profile.fusion && pending->value == op->in[0] && pending->value != op->in[1] &&
      pending->stage <= max_stage && self->index - pending->first_op < STENO_FUSION_REACH)
    return *pending;
  steno_cuda_flush (self);
  return steno_cuda_new_recipe (self, op->in[0], matrix (self, op->in[0]));
}

StenoCudaBiased
steno_cuda_read_biased (Lowering *self, const StenoOp *op)
{
  return steno_cuda_read_x (self, op, STAGE_BIAS).source.base;
}

void
steno_cuda_hold (Lowering *self, Recipe recipe, const StenoOp *op)
{
  StenoCudaSource *source = &recipe.source;

  if (op->bias != STENO_NONE) {
    source->base.bias = weight_or_none (self, op->bias);
    recipe.stage = STAGE_BIAS;
  }
  if (op->activation != STENO_ACTIVATION_NONE) {
    source->activation = op->activation;
    recipe.stage = STAGE_ACTIVATION;
  }
  if (op->positions != STENO_NONE) {
    source->positions = weight_or_none (self, op->positions);
    recipe.stage = STAGE_POSITIONS;
  }
  if (steno_op_get_addend (op) != STENO_NONE) {
    source->addend = value_or_none (self, steno_op_get_addend (op));
    recipe.stage = STAGE_ADD;
  }
  if (op->code == STENO_OP_SELECT) {
    source->picks = self->memory + self->layout->picks;
    recipe.stage = STAGE_SELECT;
  }
  recipe.value = op->out;
  self->pending = recipe;
}

StenoCudaAddress
steno_cuda_operand (Lowering *self, const StenoOp *op, guint k, gboolean is_half)
{
  StenoCudaMatrix in = matrix (self, op->in[k]);
  StenoCudaMatrix copy = {
    .data = self->memory + self->layout->operands[k], .n_cols = in.n_cols, .is_half = is_half
  };
  Recipe recipe = steno_cuda_new_recipe (self, op->in[k], in);

  if (!steno_cuda_is_port (shape (self, op->in[k])) && in.is_half == copy.is_half)
    return in.data;
  emit_map (self, &recipe, copy);
  return copy.data;
}

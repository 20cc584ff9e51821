/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the parts of the lowering share. On a fast card a pass costs what its number of kernels
 * costs, so element-wise work gets no kernel of its own where that can be avoided: it stays
 * pending, as a recipe that the next kernels evaluate while they read. A pending value is written
 * out only when an op needs it in memory.
 */
#pragma once

#include "plan.h"
#include "step.h"

/* The parts of a recipe, in the order in which StenoCudaSource applies them. */
typedef enum {
  STAGE_PLAIN,
  STAGE_BIAS,
  STAGE_EMBED, /* so that, like those below, it is more than a StenoCudaBiased can hold */
  STAGE_ACTIVATION,
  STAGE_POSITIONS,
  STAGE_ADD,
  STAGE_SELECT,
} Stage;

typedef struct {
  gint value; /* or STENO_NONE */
  gint first_op;
  Stage stage; /* the last one in use */
  StenoCudaSource source;
} Recipe;

typedef struct {
  const StenoCudaDevice *device;
  const StenoCudaPlan *plan;
  const StenoGraph *graph;
  const StenoCudaLayout *layout;
  StenoCudaAddress memory;
  StenoCudaAddress exchange;
  GArray *steps;
  gint index; /* of the op at hand */
  Recipe pending;
} Lowering;

static inline void
emit (Lowering *self, StenoCudaStep step)
{
  g_array_append_val (self->steps, step);
}

static inline const StenoValue *
shape (const Lowering *self, gint value)
{
  return steno_graph_value (self->graph, value);
}

static inline StenoCudaMatrix
matrix (const Lowering *self, gint value)
{
  const StenoCudaPlace *place = &self->layout->places[value];
  StenoCudaAddress base = steno_cuda_is_port (shape (self, value)) ? self->exchange : self->memory;

  return (StenoCudaMatrix){
    .data = base + place->offset_bytes,
    .n_cols = shape (self, value)->n_cols,
    .is_half = place->is_half,
  };
}

static inline StenoCudaAddress
value_or_none (const Lowering *self, gint value)
{
  return value != STENO_NONE ? matrix (self, value).data : 0;
}

static inline StenoCudaAddress
weight_or_none (const Lowering *self, gint weight)
{
  return weight != STENO_NONE ? self->plan->weights->items[weight].data : 0;
}

static inline StenoCudaAddress
n_valid (const Lowering *self, gint value)
{
  StenoRowKind kind = shape (self, value)->row_kind;

  if (kind == STENO_ROWS_FIXED)
    return 0;
  return self->memory + offsetof (StenoCudaCounts, n_valid) + kind * sizeof (guint32);
}

static inline StenoCudaAddress
row_table (const Lowering *self)
{
  return self->memory + self->layout->rows;
}

static inline gboolean
is_read_from (const Lowering *self, gint value, gint op_index)
{
  return self->layout->places[value].last_reader >= op_index;
}

/* recipe.c */

Recipe steno_cuda_new_recipe (const Lowering *self, gint value, StenoCudaMatrix x);
/* Writes the pending value out, unless its readers have all had it. */
void steno_cuda_flush (Lowering *self);
/* How a kernel that evaluates stages up to @max_stage reads the op's x. What a recipe reads stays
 * intact for only STENO_FUSION_REACH ops. */
Recipe steno_cuda_read_x (Lowering *self, const StenoOp *op, Stage max_stage);
StenoCudaBiased steno_cuda_read_biased (Lowering *self, const StenoOp *op);
/* Adds what @op names to @recipe, which becomes the pending value. */
void steno_cuda_hold (Lowering *self, Recipe recipe, const StenoOp *op);
/* cuBLAS gets both operands in one type, and in the card's own memory. */
StenoCudaAddress steno_cuda_operand (Lowering *self, const StenoOp *op, guint k, gboolean is_half);

/* lower-attention.c */

void steno_cuda_lower_store (Lowering *self, const StenoOp *op);
void steno_cuda_lower_attention (Lowering *self, const StenoOp *op);
void steno_cuda_lower_align (Lowering *self, const StenoOp *op);

/* lower-conformer.c */

void steno_cuda_lower_slice (Lowering *self, const StenoOp *op);
void steno_cuda_lower_gates (Lowering *self, const StenoOp *op);
void steno_cuda_lower_conv2d (Lowering *self, const StenoOp *op);
void steno_cuda_lower_store_rows (Lowering *self, const StenoOp *op);
void steno_cuda_lower_depthwise (Lowering *self, const StenoOp *op);
void steno_cuda_lower_relative_attention (Lowering *self, const StenoOp *op);

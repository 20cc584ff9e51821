/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns ops into steps. On a fast card a pass costs what its number of kernels costs, so
 * element-wise work gets no kernel of its own where that can be avoided: it stays pending, as a
 * recipe that the next kernels evaluate while they read. A pending value is written out only when
 * an op needs it in memory.
 */
#include "plan.h"
#include "step.h"

#include <math.h>

/* In a run of at most this many rows, attention gives each row its own blocks. */
#define MAX_UNTILED_ROWS 16
#define MAX_PICK_BLOCKS 1024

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

static void
emit (Lowering *self, StenoCudaStep step)
{
  g_array_append_val (self->steps, step);
}

static const StenoValue *
shape (const Lowering *self, gint value)
{
  return steno_graph_value (self->graph, value);
}

static StenoCudaMatrix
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

static StenoCudaAddress
value_or_none (const Lowering *self, gint value)
{
  return value != STENO_NONE ? matrix (self, value).data : 0;
}

static StenoCudaAddress
weight_or_none (const Lowering *self, gint weight)
{
  return weight != STENO_NONE ? self->plan->weights->items[weight].data : 0;
}

static StenoCudaAddress
n_valid (const Lowering *self, gint value)
{
  StenoRowKind kind = shape (self, value)->row_kind;

  if (kind == STENO_ROWS_FIXED)
    return 0;
  return self->memory + offsetof (StenoCudaCounts, n_valid) + kind * sizeof (guint32);
}

static StenoCudaAddress
row_table (const Lowering *self)
{
  return self->memory + self->layout->rows;
}

static StenoCudaCache
locate_cache (const Lowering *self, const StenoOp *op)
{
  return steno_cuda_locate_cache (
      self->graph->caches, (guint) op->cache, self->plan->profile.precision);
}

static StenoCudaRing
locate_ring (const Lowering *self, const StenoOp *op)
{
  return steno_cuda_locate_ring (
      self->graph->caches, (guint) op->cache, self->plan->profile.precision, op->n_past);
}

/* Recipes */

static Recipe
new_recipe (const Lowering *self, gint value, StenoCudaMatrix x)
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

static gboolean
is_read_from (const Lowering *self, gint value, gint op_index)
{
  return self->layout->places[value].last_reader >= op_index;
}

/* Writes the pending value out, unless its readers have all had it. */
static void
flush (Lowering *self)
{
  gint value = self->pending.value;

  if (value != STENO_NONE && is_read_from (self, value, self->index))
    emit_map (self, &self->pending, matrix (self, value));
  self->pending.value = STENO_NONE;
}

/* How a kernel that evaluates stages up to @max_stage reads the op's x. What a recipe reads stays
 * intact for only STENO_FUSION_REACH ops. */
static Recipe
read_x (Lowering *self, const StenoOp *op, Stage max_stage)
{
  const Recipe *pending = &self->pending;

  if (self->plan->profile.fusion && pending->value == op->in[0] && pending->value != op->in[1] &&
      pending->stage <= max_stage && self->index - pending->first_op < STENO_FUSION_REACH)
    return *pending;
  flush (self);
  return new_recipe (self, op->in[0], matrix (self, op->in[0]));
}

static StenoCudaBiased
read_biased (Lowering *self, const StenoOp *op)
{
  return read_x (self, op, STAGE_BIAS).source.base;
}

/* Adds what @op names to @recipe, which becomes the pending value. */
static void
hold (Lowering *self, Recipe recipe, const StenoOp *op)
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

/* Ops */

static void
lower_elementwise (Lowering *self, const StenoOp *op, Stage stage)
{
  /* Only one value is pending, so one that others still want has to be written first. */
  if (is_read_from (self, op->in[0], self->index + 1))
    flush (self);
  hold (self, read_x (self, op, stage - 1), op);
}

static void
lower_embed (Lowering *self, const StenoOp *op)
{
  flush (self);
  self->pending = new_recipe (self, op->out, self->plan->weights->items[op->weight]);
  self->pending.source.indices = value_or_none (self, op->in[0]);
  self->pending.stage = STAGE_EMBED;
}

/* cuBLAS gets both operands in one type, and in the card's own memory. */
static StenoCudaAddress
operand (Lowering *self, const StenoOp *op, guint k, gboolean is_half)
{
  StenoCudaMatrix in = matrix (self, op->in[k]);
  StenoCudaMatrix copy = {
    .data = self->memory + self->layout->operands[k], .n_cols = in.n_cols, .is_half = is_half
  };
  Recipe recipe = new_recipe (self, op->in[k], in);

  if (!steno_cuda_is_port (shape (self, op->in[k])) && in.is_half == copy.is_half)
    return in.data;
  emit_map (self, &recipe, copy);
  return copy.data;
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

  flush (self);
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
    product.y = operand (self, op, 1, FALSE);
  }
  product.x = operand (self, op, 0, product.is_half);
  emit (self, (StenoCudaStep){ .kind = STENO_CUDA_STEP_PRODUCT, .args.product = product });
  hold (self, new_recipe (self, op->out, result), op);
}

static void
lower_norm (Lowering *self, const StenoOp *op)
{
  Recipe x = read_x (self, op, STAGE_SELECT);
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
  flush (self);
  emit (self,
      STENO_CUDA_LAUNCH (unfold, self->graph->n_rows, 3, STENO_CUDA_THREADS, 0,
          { .frames = matrix (self, op->in[0]),
              .out = matrix (self, op->out),
              .rows = row_table (self),
              .n_valid = n_valid (self, op->out) }));
}

/* Whether op @index is a STORE that the causal attention after it does on the side. */
static gboolean
is_stored_by_attention (const Lowering *self, gint index)
{
  const StenoOp *store, *next;

  if (!self->plan->profile.fusion || index < 0 || (guint) index + 1 >= self->graph->ops->len)
    return FALSE;
  store = steno_graph_op (self->graph, (guint) index);
  next = steno_graph_op (self->graph, (guint) index + 1);
  return store->code == STENO_OP_STORE && next->code == STENO_OP_ATTENTION && next->keys.causal &&
      next->in[0] == store->in[0] && next->cache == store->cache;
}

static void
lower_store (Lowering *self, const StenoOp *op)
{
  StenoCudaCache cache = locate_cache (self, op);
  StenoCudaBiased x = read_biased (self, op);

  if (!is_stored_by_attention (self, self->index))
    emit (self,
        STENO_CUDA_LAUNCH (store, self->graph->n_rows,
            steno_cuda_column_blocks (2 * cache.n_heads * STENO_HEAD_SIZE), STENO_CUDA_THREADS, 0,
            { .source = x,
                .cache = cache,
                .rows = row_table (self),
                .n_valid = n_valid (self, op->in[0]),
                .column = op->column }));
}

static StenoCudaQueries
read_queries (Lowering *self, const StenoOp *op)
{
  const StenoKeys *keys = &op->keys;
  StenoCudaQueries queries = {
    .source = read_biased (self, op),
    .cache = locate_cache (self, op),
    .rows = row_table (self),
    .causal = keys->causal,
    .scale = keys->scale,
  };

  if (!keys->causal && keys->n_spare > 0) {
    queries.spare_row = keys->spare_row;
    queries.n_spare = keys->n_spare;
    queries.spare_stride = keys->spare_stride;
    queries.spare_bonus = logf ((float) keys->spare_stride);
  }
  if (is_stored_by_attention (self, self->index - 1)) {
    queries.stores = TRUE;
    queries.column = steno_graph_op (self->graph, (guint) self->index - 1)->column;
  }
  queries.max_slots = queries.cache.n_rows + queries.n_spare;
  return queries;
}

static gsize
attention_floats (gsize n_queries, guint max_slots)
{
  return STENO_CUDA_REDUCE_FLOATS + n_queries * STENO_HEAD_SIZE +
      MAX (n_queries * max_slots, STENO_CUDA_PARTIAL_FLOATS);
}

static void
lower_attention (Lowering *self, const StenoOp *op)
{
  StenoCudaAttend args = { .queries = read_queries (self, op), .out = matrix (self, op->out) };
  guint n_rows = self->graph->n_rows, n_heads = args.queries.cache.n_heads;
  gsize tile_floats = attention_floats (STENO_CUDA_TILE, args.queries.max_slots);

  if (n_rows > MAX_UNTILED_ROWS && tile_floats * sizeof (float) <= STENO_CUDA_MAX_SHARED_BYTES) {
    args.tiles = self->memory + self->layout->tiles;
    args.n_tiles = self->memory + offsetof (StenoCudaCounts, n_tiles);
    emit (self,
        STENO_CUDA_LAUNCH (attend_tile, (n_rows - 1) / STENO_CUDA_TILE + 1, n_heads,
            STENO_CUDA_WIDE_THREADS, tile_floats, args));
  } else {
    args.n_tiles = n_valid (self, op->out);
    emit (self,
        STENO_CUDA_LAUNCH (attend_row, n_rows, n_heads, STENO_CUDA_WIDE_THREADS,
            attention_floats (1, args.queries.max_slots), args));
  }
}

static void
lower_align (Lowering *self, const StenoOp *op)
{
  StenoCudaQueries queries = read_queries (self, op);
  StenoCudaMatrix out = matrix (self, op->out);

  emit (self,
      STENO_CUDA_LAUNCH (align, self->graph->n_picks, 1, STENO_CUDA_WIDE_THREADS,
          (gsize) STENO_CUDA_REDUCE_FLOATS + STENO_HEAD_SIZE + queries.max_slots + out.n_cols,
          { .queries = queries,
              .out = out,
              .so_far = value_or_none (self, op->in[1]),
              .picks = self->memory + self->layout->picks,
              .n_valid = n_valid (self, op->out),
              .heads = op->heads,
              .share = op->share }));
}

static void
lower_pick (Lowering *self, const StenoOp *op)
{
  const StenoValue *x = shape (self, op->in[0]);
  StenoCudaPick args = {
    .logits = read_biased (self, op),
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

/* The conformer's and the transducer's ops */

static StenoCudaMatrix
from_column (const Lowering *self, gint value, guint column)
{
  StenoCudaMatrix whole = matrix (self, value);

  whole.data += column * sizeof (float);
  return whole;
}

static void
lower_slice (Lowering *self, const StenoOp *op)
{
  flush (self);
  self->pending = new_recipe (self, op->out, from_column (self, op->in[0], op->column));
}

/* For the ops of steno_cuda_reads_x_often. */
static StenoCudaBiased
read_on_card (Lowering *self, const StenoOp *op)
{
  if (!steno_cuda_is_port (shape (self, op->in[0])))
    return read_biased (self, op);
  flush (self);
  return (StenoCudaBiased){ .x = { .data = operand (self, op, 0, FALSE),
                                .n_cols = shape (self, op->in[0])->n_cols } };
}

static void
lower_gates (Lowering *self, const StenoOp *op)
{
  const StenoValue *out = shape (self, op->out);
  StenoCudaGates args = {
    .source = read_biased (self, op),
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
static void
lower_conv2d (Lowering *self, const StenoOp *op)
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
    flush (self);
    args.first = get_filter (self, op);
  }
  args.source = read_on_card (self, op);
  emit (self,
      STENO_CUDA_LAUNCH (conv2d, self->graph->n_rows, steno_cuda_column_blocks (args.out.n_cols),
          STENO_CUDA_THREADS, 0, args));
}

static void
lower_store_rows (Lowering *self, const StenoOp *op)
{
  StenoCudaStoreRows args = {
    .source = read_biased (self, op),
    .ring = locate_ring (self, op),
    .rows = row_table (self),
    .n_valid = n_valid (self, op->in[0]),
    .column = op->column,
  };

  emit (self,
      STENO_CUDA_LAUNCH (store_rows, self->graph->n_rows,
          steno_cuda_column_blocks (args.ring.n_cols), STENO_CUDA_THREADS, 0, args));
}

static void
lower_depthwise (Lowering *self, const StenoOp *op)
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

static void
lower_relative_attention (Lowering *self, const StenoOp *op)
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
      lower_store (self, op);
      return;
    case STENO_OP_ATTENTION:
      lower_attention (self, op);
      return;
    case STENO_OP_ALIGN:
      lower_align (self, op);
      return;
    case STENO_OP_SELECT:
      lower_elementwise (self, op, STAGE_SELECT);
      return;
    case STENO_OP_PICK:
      lower_pick (self, op);
      return;
    case STENO_OP_GLU:
    case STENO_OP_LSTM:
      lower_gates (self, op);
      return;
    case STENO_OP_SLICE:
      lower_slice (self, op);
      return;
    case STENO_OP_CONV2D:
      lower_conv2d (self, op);
      return;
    case STENO_OP_STORE_ROWS:
      lower_store_rows (self, op);
      return;
    case STENO_OP_DEPTHWISE:
      lower_depthwise (self, op);
      return;
    case STENO_OP_RELATIVE_ATTENTION:
      lower_relative_attention (self, op);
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
  flush (&self);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Chooses a shader, a variant and a grid for each op, and fuses neighbours: a small plan's time on
 * a card goes by its number of dispatches.
 */
#include "steps.h"

#include "state.h"

/* Up to here a plan is decoding one stream, and its rows are mostly invalid. */
#define DECODING_ROWS 8
/* Up to here a product's time goes on reading weights, and a tile would be mostly empty. */
#define FEW_ROWS 32
/* A product this wide fills a card by its panels alone. */
#define WIDE_OUTPUTS 8192
/* Attention splits its keys until it has about this many workgroups, or each has this few keys. */
#define ATTENTION_WORKGROUPS 512
#define MIN_SPLIT_KEYS (2 * STENO_VK_KEY_BLOCK)

typedef struct {
  const StenoVkGpu *gpu;
  const StenoGraph *graph;
  const StenoVkWeights *weights;
  StenoPrecision precision;
} Lowering;

static guint32
threads_up_to (const Lowering *lowering, guint32 wanted)
{
  const VkPhysicalDeviceLimits *limits = &lowering->gpu->properties.limits;

  while (wanted > MIN (limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]))
    wanted /= 2;
  return wanted;
}

static VkDeviceAddress
address_of (const Lowering *lowering, gint weight)
{
  return weight == STENO_NONE ? 0 : lowering->weights->items[weight].span.address;
}

static void
set_cache (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  const StenoCacheShape *shapes = lowering->graph->caches;

  step->cache = op->cache;
  step->args.cache_quad =
      steno_vk_state_offset (shapes, op->cache, lowering->precision) / (4 * sizeof (guint16));
  step->args.cache_rows = shapes[op->cache].n_rows;
  step->args.n_heads = shapes[op->cache].n_heads;
}

static void
set_store (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  set_cache (lowering, op, step);
  step->args.flags |= STENO_VK_FLAG_STORE;
  step->args.column = op->column;
}

static void
set_ring (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  set_cache (lowering, op, step);
  step->args.flags |= lowering->precision == STENO_PRECISION_F32 ? 0 : STENO_VK_FLAG_HALF_RING;
  step->args.n_past = op->n_past;
}

static void
set_keys (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  set_cache (lowering, op, step);
  step->args.flags |= op->keys.causal ? STENO_VK_FLAG_CAUSAL : 0;
  step->args.scale = op->keys.scale;
  step->args.spare_row = op->keys.spare_row;
  step->args.n_spare = op->keys.n_spare;
  step->args.spare_stride = MAX (op->keys.spare_stride, 1);
}

static guint32
get_activation_flag (StenoActivation activation)
{
  switch (activation) {
    case STENO_ACTIVATION_NONE:
      return 0;
    case STENO_ACTIVATION_GELU:
      return STENO_VK_FLAG_GELU;
    case STENO_ACTIVATION_SILU:
      return STENO_VK_FLAG_SILU;
    case STENO_ACTIVATION_RELU:
      return STENO_VK_FLAG_RELU;
  }
  g_assert_not_reached ();
}

static void
set_finish (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  step->args.bias = address_of (lowering, op->bias);
  step->args.positions = address_of (lowering, op->positions);
  step->args.flags |= (op->bias != STENO_NONE ? STENO_VK_FLAG_BIAS : 0) |
      get_activation_flag (op->activation) |
      (op->positions != STENO_NONE ? STENO_VK_FLAG_POSITIONS : 0) |
      (steno_op_get_addend (op) != STENO_NONE ? STENO_VK_FLAG_ADD : 0);
}

/* For shaders that give each row a workgroup. */
static void
by_rows (const Lowering *lowering, StenoVkStep *step, StenoVkShader shader, guint32 threads)
{
  step->kernel =
      (StenoVkKernel){ .shader = shader, .variant.threads = threads_up_to (lowering, threads) };
  step->n_workgroups = step->args.max_rows;
}

/* For shaders that give a thread to each of a row's items. */
static void
by_items (StenoVkStep *step, StenoVkShader shader, guint64 items_a_row)
{
  step->kernel = (StenoVkKernel){ .shader = shader, .variant.threads = 64 };
  step->n_workgroups = steno_vk_divide_up (step->args.max_rows * items_a_row, 64);
}

/* What it takes to keep a device busy with one product. */
static const struct {
  guint tiles;
  guint panel_threads;
} enough[] = {
  [STENO_DEVICE_DISCRETE] = { .tiles = 64, .panel_threads = 256 },
  [STENO_DEVICE_INTEGRATED] = { .tiles = 8, .panel_threads = 256 },
  [STENO_DEVICE_SOFTWARE] = { .tiles = 1, .panel_threads = 64 },
};

static void
choose_product (const Lowering *lowering, StenoVkStep *step, guint32 format)
{
  const StenoVkArgs *args = &step->args;
  StenoDeviceType type = lowering->gpu->info.type;
  guint64 n_lines = (guint64) args->max_rows * args->n_groups;
  guint64 n_tiles =
      steno_vk_divide_up (n_lines, STENO_VK_TILE) * steno_vk_divide_up (args->n_out, STENO_VK_TILE);
  StenoVkVariant variant = { .format = format,
    .ragged = args->n_in % 4 != 0 || (args->n_groups > 1 && args->n_out % 4 != 0) };

  step->n_macs = n_lines * args->n_in * args->n_out;
  if (n_lines > FEW_ROWS && n_tiles >= enough[type].tiles) {
    variant.threads = 128;
    step->kernel = (StenoVkKernel){ .shader = STENO_VK_SHADER_PRODUCT_TILES, .variant = variant };
    step->n_workgroups = n_tiles;
    return;
  }

  /* Rows times threads is at most 1024, for 16 KiB of shared memory. */
  variant.rows = n_lines > DECODING_ROWS ? 8 : 4;
  variant.threads = args->n_out >= WIDE_OUTPUTS
      ? 64
      : threads_up_to (lowering, MIN (enough[type].panel_threads, 1024 / variant.rows));
  step->kernel = (StenoVkKernel){ .shader = STENO_VK_SHADER_PRODUCT_ROWS, .variant = variant };
  step->n_workgroups = steno_vk_divide_up (n_lines, STENO_VK_ROWS_A_GROUP) *
      steno_vk_divide_up (args->n_out, STENO_VK_PANEL);
}

static void
lower_matmul (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  const StenoWeight *matrix = &lowering->graph->weights->items[op->weight];

  step->args.n_groups = step->args.n_in / matrix->n_cols;
  step->args.n_in = matrix->n_cols;
  step->args.n_out = matrix->n_rows;
  set_finish (lowering, op, step);
  choose_product (lowering, step, lowering->weights->items[op->weight].format);
}

guint
steno_vk_steps_tile_rows (const StenoGraph *graph)
{
  return STENO_VK_QUERY_LANES * (graph->n_rows > FEW_ROWS ? 4 : 1);
}

static void
lower_attention (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  StenoVkArgs *args = &step->args;
  guint tile_rows = steno_vk_steps_tile_rows (lowering->graph);

  set_keys (lowering, op, step);

  guint64 n_unsplit = steno_vk_divide_up (args->max_rows, tile_rows) * args->n_heads;
  guint64 n_keys = steno_vk_divide_up (args->cache_rows, MAX (ATTENTION_WORKGROUPS / n_unsplit, 1));

  args->split_keys = steno_vk_round_up (MAX (n_keys, MIN_SPLIT_KEYS), STENO_VK_KEY_BLOCK);
  args->max_splits = steno_vk_divide_up (args->cache_rows, args->split_keys);
  step->kernel = (StenoVkKernel){ .shader = STENO_VK_SHADER_ATTENTION,
    .variant = { .threads = 16 * STENO_VK_QUERY_LANES, .rows = tile_rows / STENO_VK_QUERY_LANES } };
  step->n_macs = (guint64) args->max_rows * args->cache_rows * args->n_out * 2;
}

static void
lower_gates (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  StenoVkArgs *args = &step->args;

  args->column = op->column;
  if (op->code == STENO_OP_LSTM) {
    args->flags = STENO_VK_FLAG_LSTM;
    args->y_quads = steno_vk_value_quads (steno_graph_value (lowering->graph, op->in[1]));
  } else if (op->code == STENO_OP_GLU) {
    args->flags = STENO_VK_FLAG_GLU;
  }
  by_items (step, STENO_VK_SHADER_GATES, op->code == STENO_OP_LSTM ? args->n_out / 2 : args->n_out);
}

static void
lower_conv2d (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  StenoVkArgs *args = &step->args;

  set_finish (lowering, op, step);
  args->n_in = lowering->graph->weights->items[op->bias].n_cols;
  args->image_width = op->image.width;
  args->image_channels = op->image.n_channels;
  args->n_padding_lines = op->image.n_padding_lines;
  by_items (step, STENO_VK_SHADER_CONV2D, args->n_out);
  step->n_macs = (guint64) args->max_rows * args->n_out * 9;
}

static void
lower_relative_attention (const Lowering *lowering, const StenoOp *op, StenoVkStep *step)
{
  StenoVkArgs *args = &step->args;
  guint64 n_keys = op->n_past + MIN (args->max_rows, op->relative.zero_row + 1);

  set_ring (lowering, op, step);
  args->bias = address_of (lowering, op->bias);
  args->n_heads = args->n_out / op->relative.head_size;
  args->zero_row = op->relative.zero_row;
  args->scale = op->relative.scale;
  step->kernel = (StenoVkKernel){ .shader = STENO_VK_SHADER_RELATIVE, .variant.threads = 64 };
  step->n_workgroups = steno_vk_divide_up (args->max_rows, STENO_VK_RELATIVE_ROWS) * args->n_heads;
  step->n_macs = args->max_rows * n_keys * args->n_out * 3;
}

static StenoVkStep
lower_op (const Lowering *lowering, const StenoOp *op)
{
  const StenoValue *x = steno_graph_value (lowering->graph, op->in[0]);
  const StenoValue *out = op->out == STENO_NONE ? x : steno_graph_value (lowering->graph, op->out);
  StenoVkStep step = { .x = op->in[0],
    .y = op->in[1],
    .out = op->out,
    .cache = STENO_NONE,
    .args = { .weight = address_of (lowering, op->weight),
        .row_kind = out->row_kind,
        .max_rows = out->n_rows,
        .x_quads = steno_vk_value_quads (x),
        .out_quads = steno_vk_value_quads (out),
        .n_in = x->n_cols,
        .n_out = out->n_cols,
        .n_groups = 1 } };
  StenoVkArgs *args = &step.args;

  switch (op->code) {
    case STENO_OP_EMBED:
      by_items (&step, STENO_VK_SHADER_MAP, args->out_quads);
      step.kernel.variant.format = lowering->weights->items[op->weight].format;
      args->flags = STENO_VK_FLAG_EMBED;
      break;
    case STENO_OP_SELECT:
      by_items (&step, STENO_VK_SHADER_MAP, args->out_quads);
      args->flags = STENO_VK_FLAG_SELECT;
      break;
    case STENO_OP_POSITIONS:
    case STENO_OP_BIAS:
    case STENO_OP_ACTIVATION:
    case STENO_OP_ADD:
      by_items (&step, STENO_VK_SHADER_MAP, args->out_quads);
      set_finish (lowering, op, &step);
      break;
    case STENO_OP_UNFOLD:
      by_items (&step, STENO_VK_SHADER_UNFOLD, args->n_out);
      break;
    case STENO_OP_MATMUL:
      lower_matmul (lowering, op, &step);
      break;
    case STENO_OP_PRODUCT:
      choose_product (lowering, &step, STENO_VK_FORMAT_ROWS);
      break;
    case STENO_OP_NORM:
      by_rows (lowering, &step, STENO_VK_SHADER_NORM, 64);
      args->first_weight = args->weight;
      args->first_bias = address_of (lowering, op->bias);
      break;
    case STENO_OP_STORE:
      set_store (lowering, op, &step);
      by_items (&step, STENO_VK_SHADER_STORE, (guint64) args->n_heads * 2 * STENO_HEAD_SIZE / 4);
      break;
    case STENO_OP_ATTENTION:
      lower_attention (lowering, op, &step);
      break;
    case STENO_OP_ALIGN:
      by_rows (lowering, &step, STENO_VK_SHADER_ALIGN, 512);
      set_keys (lowering, op, &step);
      set_finish (lowering, op, &step);
      args->heads = op->heads;
      args->share = op->share;
      break;
    case STENO_OP_PICK:
      by_rows (lowering, &step, STENO_VK_SHADER_PICK, 512);
      args->column = op->column;
      break;
    case STENO_OP_GLU:
    case STENO_OP_SLICE:
    case STENO_OP_LSTM:
      lower_gates (lowering, op, &step);
      break;
    case STENO_OP_CONV2D:
      lower_conv2d (lowering, op, &step);
      break;
    case STENO_OP_STORE_ROWS:
      set_ring (lowering, op, &step);
      args->flags |= STENO_VK_FLAG_STORE;
      args->column = op->column;
      args->n_out = lowering->graph->caches[op->cache].n_cols;
      by_items (&step, STENO_VK_SHADER_STORE_ROWS, steno_vk_divide_up (args->n_out, 4));
      break;
    case STENO_OP_DEPTHWISE:
      set_ring (lowering, op, &step);
      set_finish (lowering, op, &step);
      by_items (&step, STENO_VK_SHADER_DEPTHWISE, args->out_quads);
      break;
    case STENO_OP_RELATIVE_ATTENTION:
      lower_relative_attention (lowering, op, &step);
      break;
  }
  return step;
}

/* Whether only one op reads @value, so that it need never reach memory. */
static gboolean
is_private (const StenoGraph *graph, gint value)
{
  guint n_reads = steno_graph_value (graph, value)->output != STENO_NONE;

  for (guint i = 0; i < graph->ops->len; i++)
    n_reads +=
        (steno_graph_op (graph, i)->in[0] == value) + (steno_graph_op (graph, i)->in[1] == value);
  return n_reads == 1;
}

static gboolean
is_plain_matmul (const StenoVkStep *step)
{
  StenoVkShader shader = step->kernel.shader;

  return (shader == STENO_VK_SHADER_PRODUCT_ROWS || shader == STENO_VK_SHADER_PRODUCT_TILES) &&
      step->kernel.variant.format != STENO_VK_FORMAT_ROWS && step->args.n_groups == 1;
}

/* Makes @next read what @last did, in place of @last's result. */
static void
bypass (StenoVkStep *last, StenoVkStep *next)
{
  next->x = last->x;
  *last = *next;
}

/* Tries to make @last do the work of @op too, whose step is @next. A chain is at most NORM, MATMUL
 * and STORE, which is within STENO_FUSION_REACH. */
static gboolean
fuse (const Lowering *lowering, StenoVkStep *last, const StenoOp *op, StenoVkStep *next)
{
  if (last->out != next->x)
    return FALSE;
  if (op->code == STENO_OP_STORE && is_plain_matmul (last) && last->cache == STENO_NONE &&
      op->column % 4 == 0) {
    set_store (lowering, op, last);
    return TRUE;
  }
  if (!is_private (lowering->graph, last->out))
    return FALSE;

  if (op->code == STENO_OP_POSITIONS && last->args.flags == STENO_VK_FLAG_EMBED) {
    set_finish (lowering, op, last);
    last->out = next->out;
    return TRUE;
  }
  if (op->code == STENO_OP_NORM && last->kernel.shader == STENO_VK_SHADER_MAP &&
      last->args.flags == STENO_VK_FLAG_SELECT) {
    next->args.flags = STENO_VK_FLAG_SELECT;
    bypass (last, next);
    return TRUE;
  }
  /* The image between them is by far a conformer's largest value. */
  if (op->code == STENO_OP_CONV2D && last->kernel.shader == STENO_VK_SHADER_CONV2D &&
      last->args.flags == STENO_VK_FLAG_RELU && last->args.image_channels == 1 &&
      last->args.image_width == 2 * op->image.width && last->args.n_in == next->args.n_in &&
      last->args.n_in == op->image.n_channels) {
    next->args.flags |= STENO_VK_FLAG_PAIR;
    next->args.x_quads = last->args.x_quads;
    next->args.first_weight = last->args.weight;
    next->args.first_bias = last->args.bias;
    next->args.n_first_padding_lines = last->args.n_padding_lines;
    next->n_macs *= 10;
    bypass (last, next);
    return TRUE;
  }
  /* Each workgroup repeats the norm, which pays only while they are few. */
  if (last->kernel.shader == STENO_VK_SHADER_NORM && last->args.flags == 0 &&
      is_plain_matmul (next) && next->args.max_rows <= DECODING_ROWS &&
      next->args.n_out < WIDE_OUTPUTS) {
    next->kernel.variant.norm = TRUE;
    next->args.first_weight = last->args.first_weight;
    next->args.first_bias = last->args.first_bias;
    bypass (last, next);
    return TRUE;
  }
  return FALSE;
}

GArray *
steno_vk_steps_from_graph (const StenoVkGpu *gpu, const StenoGraph *graph,
    const StenoVkWeights *weights, const StenoProfile *profile)
{
  const Lowering lowering = {
    .gpu = gpu, .graph = graph, .weights = weights, .precision = profile->precision
  };
  GArray *steps = g_array_new (FALSE, FALSE, sizeof (StenoVkStep));

  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);
    StenoVkStep step = lower_op (&lowering, op);

    if (!profile->fusion || steps->len == 0 ||
        !fuse (&lowering, &g_array_index (steps, StenoVkStep, steps->len - 1), op, &step))
      g_array_append_val (steps, step);
  }
  return steps;
}

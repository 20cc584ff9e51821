/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The trials. Seeds go round a few kinds of data, the extremes of the integer sums among them.
 */
#include "trials.h"

#include <math.h>
#include <string.h>

#define BLOCK ((size_t) STENO_CPU_BLOCK)
#define GAP 3 /* between rows, to tell a stride from a width */

static uint32_t
draw (Operands *o)
{
  o->random ^= o->random << 13;
  o->random ^= o->random >> 17;
  o->random ^= o->random << 5;
  return o->random;
}

/* From 1 to @most. */
static size_t
draw_size (Operands *o, size_t most, size_t for_bench)
{
  return o->seed == BENCH_SEED ? for_bench : 1 + draw (o) % most;
}

static void
fill (Operands *o, float *x, size_t n, float low, float high)
{
  for (size_t i = 0; i < n; i++)
    x[i] = low + (high - low) * (float) (draw (o) >> 8) * 0x1p-24f;
}

/* One seed in three gives vectors that are constant once rotated, so that every product in a sum is
 * as large as it may be and has the same sign. */
static void
fill_operand (const StenoCpuKernels *kernels, Operands *o, float *x)
{
  fill (o, x, o->depth, -1, 1);
  if (o->seed % 3 == 1) {
    float level = x[0] < 0 ? -1 : 1;

    fill (o, x, o->depth, level, level);
    kernels->rotate (x, o->depth, true, x);
  }
}

static void
prepare_rows (const StenoCpuKernels *kernels, Operands *o)
{
  o->n_rows = draw_size (o, 15, 75);
  o->panel_cols = kernels->panel_cols;
  o->n_cols = BLOCK * draw_size (o, 2, 1);
  o->depth = BLOCK * draw_size (o, 5, 8);
  /* Some are deep enough for several slabs at every level, or too tall for one pass over a slab. */
  if (o->seed % 8 == 5) {
    o->n_cols = BLOCK;
    o->depth += 31 * BLOCK;
  } else if (o->seed % 8 == 6) {
    o->n_cols = BLOCK;
    o->n_rows += 115;
  }
  fill (o, o->z, o->n_cols, -1, 1);
  for (size_t r = 0; r < o->n_rows; r++) {
    int8_t *row = o->rows + r * steno_cpu_row_bytes (o->depth);

    fill_operand (kernels, o, o->x);
    steno_cpu_quantise_row (kernels, o->x, o->depth, 1, o->x, row);
    steno_cpu_row_info (row, o->depth)->offset = (float) r;
  }
}

static StenoCpuByteProduct
get_byte_product (Operands *o, const uint8_t *panels, const float *bias)
{
  return (StenoCpuByteProduct){ o->rows, o->n_rows, o->depth, o->n_cols, panels, o->y, bias, o->out,
    o->n_cols + GAP, NULL, o->panel_cols };
}

static void
prepare_bytes (const StenoCpuKernels *kernels, Operands *o)
{
  prepare_rows (kernels, o);
  for (size_t c = 0; c < o->n_cols; c++) {
    fill_operand (kernels, o, o->x);
    o->y[c] = steno_cpu_pack_column (kernels, o->x, o->depth, o->x, o->panels, c);
  }
}

static void
call_bytes (const StenoCpuKernels *kernels, Operands *o)
{
  StenoCpuByteProduct product = get_byte_product (o, o->panels, o->seed % 2 ? NULL : o->z);

  kernels->multiply_bytes (&product);
}

static void
prepare_nibbles (const StenoCpuKernels *kernels, Operands *o)
{
  uint8_t *const planes[] = { o->panels, o->panels + sizeof o->panels / 2 };

  prepare_rows (kernels, o);
  for (size_t c = 0; c < o->n_cols; c++) {
    fill_operand (kernels, o, o->x);
    o->y[c] = steno_cpu_pack_nibbles (kernels, o->x, o->depth, o->x, planes, c);
  }
}

static void
call_nibbles (const StenoCpuKernels *kernels, Operands *o)
{
  StenoCpuByteProduct product = get_byte_product (o, o->panels, NULL);

  kernels->multiply_nibbles (&product, STENO_CPU_PLANE_HIGH);
  product.panels += sizeof o->panels / 2;
  if (o->seed % 2)
    kernels->multiply_nibbles (&product, STENO_CPU_PLANE_LOW);
}

static void
prepare_matrices (const StenoCpuKernels *kernels, Operands *o)
{
  o->n_rows = draw_size (o, 15, 75);
  o->n_cols = draw_size (o, 150, BLOCK);
  o->depth = draw_size (o, 40, 256);
  fill (o, o->x, o->n_rows * (o->depth + o->n_cols + GAP), -8, 8);
  fill (o, o->y, (o->depth + o->n_rows) * (o->n_cols + GAP), -1, 1);
  fill (o, o->z, o->n_cols, -1, 1);
  for (size_t r = 0; r < o->n_rows; r++)
    fill (o, o->out + r * (o->n_cols + GAP), o->n_cols, -1, 1);
}

static void
call_floats (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->multiply_floats (&(StenoCpuFloatProduct){ o->x, o->depth + GAP, o->y, o->n_cols + GAP,
      o->n_rows, o->depth, o->n_cols, o->seed % 2, o->out, o->n_cols + GAP });
}

static StenoCpuActivation
choose_activation (const Operands *o)
{
  return (STENO_CPU_ACTIVATION_GELU + o->seed / 4) % (STENO_CPU_ACTIVATION_RELU + 1);
}

static void
call_finish (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->finish (&(StenoCpuFinish){ .x = o->x,
      .x_stride = o->n_cols + 1,
      .n_rows = o->n_rows,
      .n_cols = o->n_cols,
      .bias = o->seed & 1 ? NULL : o->z,
      .activation = choose_activation (o),
      .addend = o->seed & 2 ? o->y : NULL,
      .addend_stride = o->n_cols + 2,
      .out = o->out,
      .out_stride = o->n_cols + GAP });
}

static void
prepare_convolution (const StenoCpuKernels *kernels, Operands *o)
{
  o->n_rows = draw_size (o, 11, 20);
  o->n_cols = draw_size (o, 150, BLOCK);
  o->depth = draw_size (o, 9, 9);
  fill (o, o->x, 3 * (2 * o->n_rows + o->depth) * (o->n_cols + 1), -2, 2);
  fill (o, o->y, 3 * (o->depth + 1) * (o->n_cols + 2), -1, 1);
  fill (o, o->z, o->n_cols, -1, 1);
}

static void
call_convolve (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->convolve (&(StenoCpuConvolution){ .x = o->x,
      .x_stride = o->n_cols + 1,
      .x_line_stride = (2 * o->n_rows + o->depth) * (o->n_cols + 1),
      .one_channel = o->seed % 2,
      .weights = o->y,
      .weight_stride = o->n_cols + 2,
      .weight_line_stride = (o->depth + 1) * (o->n_cols + 2),
      .bias = o->z,
      .activation = choose_activation (o),
      .n_lines = 1 + o->seed % 3,
      .n_taps = o->depth,
      .step = 1 + o->seed / 2 % 2,
      .n_rows = o->n_rows,
      .n_cols = o->n_cols,
      .out = o->out,
      .out_stride = o->n_cols + GAP });
}

/* One seed in three goes far past where exp overflows. */
static void
prepare_gates (const StenoCpuKernels *kernels, Operands *o)
{
  float size = o->seed % 3 == 1 ? 300 : 6;

  o->n_cols = draw_size (o, 200, 640);
  fill (o, o->x, 4 * o->n_cols, -size, size);
  fill (o, o->y, o->n_cols, -3, 3);
}

static void
call_gate (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->gate (o->y, o->x, o->n_cols, o->out);
}

static void
call_lstm (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->lstm (o->x, o->y, o->n_cols, o->out);
}

/* From below the subnormal halves to above the largest. */
static void
prepare_magnitudes (const StenoCpuKernels *kernels, Operands *o)
{
  o->depth = BLOCK * STENO_CPU_FLOAT_COLS;
  fill (o, o->x, o->depth, -1, 1);
  for (size_t i = 0; i < o->depth; i++)
    o->x[i] = ldexpf (o->x[i], (int) (draw (o) % 46) - 26);
}

static void
call_halves (const StenoCpuKernels *kernels, Operands *o)
{
  uint16_t halves[OUT_FLOATS];

  kernels->to_halves (o->x, o->depth, halves);
  kernels->from_halves (halves, o->depth, o->out);
}

static void
call_transpose (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->transpose (o->x, o->out, STENO_CPU_FLOAT_COLS + GAP);
}

/* Keys lie in the panels' first half, and values in the second. Some seeds give even scores and the
 * largest sums, some a late key that outscores the first block by far, and some a query of zeros.
 */
static void
prepare_attention (const StenoCpuKernels *kernels, Operands *o)
{
  const size_t n_keys = BLOCK * (1 + draw_size (o, 3, 14));
  const float gain = o->seed % 3 == 1 ? 0.01f : o->seed % 6 == 2 ? 100 : 0.5f;

  o->n_rows = draw_size (o, STENO_CPU_TILE_ROWS, STENO_CPU_TILE_ROWS);
  o->n_cols = n_keys;
  o->depth = BLOCK;
  o->panel_cols = kernels->panel_cols;
  o->limit = kernels->probability_limit;
  for (size_t r = 0; r < o->n_rows; r++) {
    fill_operand (kernels, o, o->x);
    steno_cpu_quantise_row (kernels, o->x, BLOCK, o->seed % 8 == 3 && r == 0 ? 0 : gain, o->x,
        o->rows + r * steno_cpu_row_bytes (BLOCK));
  }
  for (size_t key = 0; key < n_keys; key++) {
    fill_operand (kernels, o, o->x);
    o->y[key] = steno_cpu_pack_column (kernels, o->x, BLOCK, o->x, o->panels, key);
    fill_operand (kernels, o, o->x);
    o->z[key] =
        steno_cpu_pack_value (kernels, o->x, (int8_t *) o->panels + sizeof o->panels / 2, key);
  }
}

static void
call_attend (const StenoCpuKernels *kernels, Operands *o)
{
  const bool is_causal = o->seed % 4 == 1;
  const size_t end = o->n_cols - BLOCK + o->n_rows - o->seed * 7 % BLOCK;
  const StenoCpuKeySpan spans[] = { { 0, end, 0 }, { end + 9, o->n_cols - o->seed % 5, 2.5f } };

  kernels->attend (&(StenoCpuAttention){ .queries = o->rows,
      .n_rows = o->n_rows,
      .keys = o->panels,
      .key_scales = o->y,
      .values = (int8_t *) o->panels + sizeof o->panels / 2,
      .value_scales = o->z,
      .spans = spans,
      .n_spans = o->seed % 2 || o->seed == BENCH_SEED ? 1 : 2,
      .is_causal = is_causal,
      .out = o->out,
      .panel_cols = o->panel_cols,
      .probability_limit = o->limit });
}

/* x has any length n_cols, and also whole blocks to depth. */
static void
prepare_vectors (const StenoCpuKernels *kernels, Operands *o)
{
  float centre = o->seed % 3 == 1 ? -30 : 0;

  o->n_cols = draw_size (o, o->seed % 2 ? 20 : 700, 896);
  o->depth = steno_cpu_whole_blocks (o->n_cols);
  fill (o, o->x, o->depth, centre - 6, centre + 6);
  fill (o, o->y, o->depth, 0, 2);
  for (size_t i = 0; i < o->depth; i++) {
    o->z[i] = (float) (draw (o) % 2);
    o->rows[i] = (int8_t) ((int) (draw (o) % 127) - 63);
  }
}

/* As after masking, whole blocks included. */
static void
prepare_scores (const StenoCpuKernels *kernels, Operands *o)
{
  prepare_vectors (kernels, o);
  for (size_t i = o->seed % 4 == 3 ? o->n_cols / 2 + 1 : o->n_cols; i < o->depth; i++)
    o->x[i] = -INFINITY;
}

static void
call_rotate (const StenoCpuKernels *kernels, Operands *o)
{
  o->out[0] = kernels->rotate (o->x, o->depth, o->seed % 2, o->out + 1);
}

static void
call_round_bytes (const StenoCpuKernels *kernels, Operands *o)
{
  o->out[0] = (float) kernels->round_bytes (o->x, o->depth, 3.5f, o->rows);
  for (size_t i = 0; i < o->depth && o->seed != BENCH_SEED; i++)
    o->out[1 + i] = o->rows[i];
}

static void
call_round_into_quads (const StenoCpuKernels *kernels, Operands *o)
{
  for (size_t i = 0; i < 5 * BLOCK; i++)
    o->rows[i] = (int8_t) (i * 37);
  kernels->round_into_quads (o->x, 3.5f, o->seed % 4, o->rows);
  for (size_t i = 0; i < 5 * BLOCK; i++)
    o->out[i] = o->rows[i];
}

static void
call_runs (const StenoCpuKernels *kernels, Operands *o)
{
  uint16_t starts[OUT_FLOATS];

  o->out[0] = kernels->measure_runs (o->x, o->depth);
  kernels->start_runs (o->rows, o->depth, starts);
  for (size_t i = 0; i < 2 * o->depth / STENO_CPU_RUN; i++)
    o->out[1 + i] = starts[i];
}

static void
call_norm (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->norm (o->x, o->n_cols, o->y, o->z, o->out);
}

static void
call_peak (const StenoCpuKernels *kernels, Operands *o)
{
  o->out[0] = kernels->peak (o->x, o->n_cols);
}

static void
call_ban (const StenoCpuKernels *kernels, Operands *o)
{
  kernels->ban (o->x, o->z, o->n_cols, o->out);
}

static void
call_exponentiate (const StenoCpuKernels *kernels, Operands *o)
{
  o->out[0] = kernels->exponentiate (o->x, o->n_cols, 6, o->out + 1);
}

const Trial trials[] = {
  { "multiply_bytes", prepare_bytes, call_bytes, 2e-6f, 1e-6f },
  { "multiply_nibbles", prepare_nibbles, call_nibbles, 4e-6f, 1e-6f },
  { "multiply_floats", prepare_matrices, call_floats, 5e-5f, 1e-6f },
  /* A probability may round either way. */
  { "attend", prepare_attention, call_attend, 4e-3f, 1e-3f },
  { "finish", prepare_matrices, call_finish, 1e-6f, 1e-6f },
  { "rotate", prepare_vectors, call_rotate, 0, 0 },
  { "round_bytes", prepare_vectors, call_round_bytes, 0, 0 },
  { "round_into_quads", prepare_vectors, call_round_into_quads, 0, 0 },
  { "runs", prepare_vectors, call_runs, 0, 1e-6f },
  { "norm", prepare_vectors, call_norm, 2e-5f, 1e-5f },
  { "peak", prepare_scores, call_peak, 0, 0 },
  { "ban", prepare_vectors, call_ban, 0, 0 },
  { "exponentiate", prepare_scores, call_exponentiate, 0, 1e-5f },
  { "convolve", prepare_convolution, call_convolve, 5e-6f, 1e-6f },
  { "gate", prepare_gates, call_gate, 1e-6f, 1e-6f },
  { "lstm", prepare_gates, call_lstm, 1e-6f, 1e-6f },
  { "halves", prepare_magnitudes, call_halves, 0, 0 },
  { "transpose", prepare_magnitudes, call_transpose, 0, 0 },
  { NULL },
};

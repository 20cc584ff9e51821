/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Every kernel in plain C: the reference for the others, and what a CPU without them runs.
 */
#include "engine/base/half.h"
#include "levels.h"

#include <math.h>
#include <string.h>

/* Columns at a time: it divides every level's panel_cols. */
#define STRIP ((size_t) 16)

static void
multiply_bytes (const StenoCpuByteProduct *p)
{
  for (size_t c = 0; c < p->n_cols; c += STRIP) {
    for (size_t r = 0; r < p->n_rows; r++) {
      const int8_t *row = p->rows + r * steno_cpu_row_bytes (p->depth);
      int32_t sums[STRIP] = { 0 };

      for (size_t k = 0; k < p->depth; k += 4) {
        const uint8_t *quads = p->panels + steno_cpu_packed_index (p->panel_cols, p->depth, c, k);

        for (size_t i = 0; i < STRIP; i++) {
          for (size_t j = 0; j < 4; j++)
            sums[i] += row[k + j] * (int8_t) (quads[4 * i + j] ^ STENO_CPU_PACKED_ZERO);
        }
      }
      for (size_t i = 0; i < STRIP; i++) {
        float scale = steno_cpu_row_info (row, p->depth)->scale * p->scales[c + i];

        p->out[r * p->out_stride + c + i] =
            (float) sums[i] * scale + (p->bias ? p->bias[c + i] : 0);
      }
    }
  }
}

static void
multiply_nibbles (const StenoCpuByteProduct *p, StenoCpuPlane plane)
{
  for (size_t c = 0; c < p->n_cols; c += STRIP) {
    for (size_t r = 0; r < p->n_rows; r++) {
      const int8_t *row = p->rows + r * steno_cpu_row_bytes (p->depth);
      const StenoCpuRowInfo *info = steno_cpu_row_info (row, p->depth);
      float *out = p->out + r * p->out_stride + c;
      int32_t sums[STRIP] = { 0 };

      for (size_t k = 0; k < p->depth; k += 8) {
        const uint8_t *quads =
            p->panels + steno_cpu_packed_index (p->panel_cols, p->depth / 2, c, k / 2);

        for (size_t i = 0; i < STRIP; i++) {
          for (size_t j = 0; j < 4; j++)
            sums[i] +=
                row[k + j] * (quads[4 * i + j] & 15) + row[k + 4 + j] * (quads[4 * i + j] >> 4);
        }
      }
      for (size_t i = 0; i < STRIP; i++) {
        int32_t sum = PLANE_STEP (plane) * sums[i] - PLANE_ZERO (plane) * info->sum;

        out[i] = (float) sum * (info->scale * p->scales[c + i]) +
            (plane == STENO_CPU_PLANE_HIGH ? info->offset : out[i]);
      }
    }
  }
}

static void
multiply_floats (const StenoCpuFloatProduct *p)
{
  for (size_t r = 0; r < p->n_rows; r++) {
    float *out = p->out + r * p->out_stride;

    for (size_t c = 0; c < p->n_cols && !p->accumulate; c++)
      out[c] = 0;
    for (size_t k = 0; k < p->depth; k++) {
      float x = p->x[r * p->x_stride + k];

      for (size_t c = 0; c < p->n_cols; c++)
        out[c] += x * p->y[k * p->y_stride + c];
    }
  }
}

static float
sigmoid (float x)
{
  return 1 / (1 + expf (-x));
}

static float
activate (StenoCpuActivation activation, float x)
{
  switch (activation) {
    case STENO_CPU_ACTIVATION_NONE:
      break;
    case STENO_CPU_ACTIVATION_GELU:
      return x * (0.5f * erfcf (-x * (float) M_SQRT1_2));
    case STENO_CPU_ACTIVATION_SILU:
      return x * sigmoid (x);
    case STENO_CPU_ACTIVATION_RELU:
      return x < 0 ? 0 : x;
  }
  return x;
}

static void
finish (const StenoCpuFinish *f)
{
  for (size_t r = 0; r < f->n_rows; r++) {
    for (size_t c = 0; c < f->n_cols; c++) {
      float x = f->x[r * f->x_stride + c];

      if (f->bias)
        x += f->bias[c];
      x = activate (f->activation, x);
      if (f->addend)
        x += f->addend[r * f->addend_stride + c];
      f->out[r * f->out_stride + c] = x;
    }
  }
}

static void
hadamard (float *block)
{
  for (size_t distance = 1; distance < BLOCK; distance *= 2) {
    for (size_t first = 0; first < BLOCK; first += 2 * distance) {
      for (size_t i = first; i < first + distance; i++) {
        float low = block[i], high = block[i + distance];

        block[i] = low + high;
        block[i + distance] = low - high;
      }
    }
  }
}

static float
rotate (const float *x, size_t n, bool back, float *out)
{
  float largest = 0;

  for (size_t i = 0; i < n; i++)
    out[i] = back ? x[i] : x[i] * steno_cpu_rotation_signs[i % BLOCK];
  for (size_t i = 0; i < n; i += BLOCK)
    hadamard (out + i);
  for (size_t i = 0; i < n; i++) {
    if (back)
      out[i] *= steno_cpu_rotation_signs[i % BLOCK];
    largest = fabsf (out[i]) > largest ? fabsf (out[i]) : largest;
  }
  return largest;
}

static int32_t
round_bytes (const float *x, size_t n, float factor, int8_t *out)
{
  int32_t sum = 0;

  for (size_t i = 0; i < n; i++) {
    out[i] = (int8_t) lrintf (x[i] * factor);
    sum += out[i];
  }
  return sum;
}

static void
round_into_quads (const float *x, float factor, size_t place, int8_t *quads)
{
  for (size_t i = 0; i < BLOCK; i++)
    quads[4 * i + place] = (int8_t) lrintf (x[i] * factor);
}

static float
measure_runs (const float *x, size_t n)
{
  float largest = 0;

  for (size_t first = 0; first < n; first += RUN) {
    float squares[2] = { 0 };

    for (size_t i = first; i < first + RUN; i++)
      squares[i / 2 % 2] += x[i] * x[i];
    largest = fmaxf (largest, fmaxf (squares[0], squares[1]));
  }
  return sqrtf (largest);
}

static void
start_runs (const int8_t *row, size_t n, uint16_t *starts)
{
  for (size_t first = 0; first < n; first += RUN, starts += 2) {
    starts[0] = starts[1] = 0;
    for (size_t i = first; i < first + RUN; i++)
      starts[i / 2 % 2] -= STENO_CPU_PACKED_ZERO * row[i];
  }
}

static void
norm (const float *x, size_t n, const float *gain, const float *bias, float *out)
{
  double mean = 0, squares = 0;

  for (size_t i = 0; i < n; i++)
    mean += x[i];
  mean /= (double) n;
  for (size_t i = 0; i < n; i++)
    squares += (x[i] - mean) * (x[i] - mean);

  double factor = 1 / sqrt (squares / (double) n + NORM_EPSILON);
  for (size_t i = 0; i < n; i++)
    out[i] = (float) ((x[i] - mean) * factor) * gain[i] + bias[i];
}

static float
peak (const float *x, size_t n)
{
  float largest = -INFINITY;

  for (size_t i = 0; i < n; i++)
    largest = x[i] > largest ? x[i] : largest;
  return largest;
}

static void
ban (const float *x, const float *banned, size_t n, float *out)
{
  for (size_t i = 0; i < n; i++)
    out[i] = banned[i] != 0 ? -INFINITY : x[i];
}

static float
exponentiate (const float *x, size_t n, float top, float *out)
{
  double sum = 0;

  for (size_t i = 0; i < n; i++) {
    out[i] = expf (x[i] - top);
    sum += out[i];
  }
  return (float) sum;
}

/* Of the block that starts at @key. What the row does not see is minus infinity. */
static void
score_block (
    const StenoCpuAttention *a, const StenoCpuKeySpan *span, size_t row, size_t key, float *scores)
{
  multiply_bytes (&(StenoCpuByteProduct){ .rows = a->queries + row * steno_cpu_row_bytes (BLOCK),
      .n_rows = 1,
      .depth = BLOCK,
      .n_cols = BLOCK,
      .panels = a->keys + key * BLOCK,
      .scales = a->key_scales + key,
      .out = scores,
      .panel_cols = a->panel_cols });
  for (size_t i = 0; i < BLOCK; i++, key++) {
    bool is_seen = key >= span->first && key < steno_cpu_attention_get_end (a, span, row);

    scores[i] = is_seen ? scores[i] + span->bias : -INFINITY;
  }
}

/* Adds the values from @key on, times a block of @weights, to @out. */
static void
mix_block (const StenoCpuAttention *a, size_t key, float *weights, float *out)
{
  int32_t sums[BLOCK] = { 0 };

  for (size_t k = 0; k < BLOCK; k++)
    weights[k] *= a->value_scales[key + k];
  float scale = fmaxf (peak (weights, BLOCK), SHARE_FLOOR) / (float) a->probability_limit;
  for (size_t k = 0; k < BLOCK; k++) {
    const int8_t *values = a->values + (key + k / 4 * 4) * BLOCK + k % 4;
    const uint8_t probability = (uint8_t) lrintf (weights[k] / scale);

    for (size_t i = 0; i < BLOCK; i++)
      sums[i] += probability * values[4 * i];
  }
  for (size_t i = 0; i < BLOCK; i++)
    out[i] += (float) sums[i] * scale;
}

static void
attend (const StenoCpuAttention *a)
{
  for (size_t r = 0; r < a->n_rows; r++) {
    float *out = a->out + r * BLOCK, scores[BLOCK], top = -INFINITY, sum = 0;

    memset (out, 0, BLOCK * sizeof (float));
    for (const StenoCpuKeySpan *span = a->spans; span < a->spans + a->n_spans; span++) {
      for (size_t key = span->first / BLOCK * BLOCK; key < span->end; key += BLOCK) {
        score_block (a, span, r, key, scores);

        const float higher = fmaxf (top, peak (scores, BLOCK)), shrink = expf (top - higher);
        for (size_t i = 0; i < BLOCK; i++)
          out[i] *= shrink;
        top = higher;
        sum = sum * shrink + exponentiate (scores, BLOCK, top, scores);
        mix_block (a, key, scores, out);
      }
    }
    for (size_t i = 0; i < BLOCK; i++)
      out[i] /= sum;
  }
}

static void
convolve (const StenoCpuConvolution *c)
{
  for (size_t r = 0; r < c->n_rows; r++) {
    float *out = c->out + r * c->out_stride;

    memcpy (out, c->bias, c->n_cols * sizeof (float));
    for (size_t line = 0; line < c->n_lines; line++) {
      for (size_t tap = 0; tap < c->n_taps; tap++) {
        const float *x = c->x + line * c->x_line_stride + (r * c->step + tap) * c->x_stride;
        const float *w = c->weights + line * c->weight_line_stride + tap * c->weight_stride;

        for (size_t i = 0; i < c->n_cols; i++)
          out[i] += w[i] * x[c->one_channel ? 0 : i];
      }
    }
    for (size_t i = 0; i < c->n_cols; i++)
      out[i] = activate (c->activation, out[i]);
  }
}

static void
gate (const float *x, const float *gates, size_t n, float *out)
{
  for (size_t i = 0; i < n; i++)
    out[i] = x[i] * sigmoid (gates[i]);
}

static void
lstm (const float *gates, const float *cell, size_t n, float *out)
{
  for (size_t i = 0; i < n; i++) {
    out[n + i] = sigmoid (gates[n + i]) * cell[i] + sigmoid (gates[i]) * tanhf (gates[2 * n + i]);
    out[i] = sigmoid (gates[3 * n + i]) * tanhf (out[n + i]);
  }
}

static void
to_halves (const float *x, size_t n, uint16_t *out)
{
  for (size_t i = 0; i < n; i++)
    out[i] = steno_half_from_float (x[i]);
}

static void
from_halves (const uint16_t *x, size_t n, float *out)
{
  for (size_t i = 0; i < n; i++)
    out[i] = steno_half_to_float (x[i]);
}

static void
transpose (const float *x, float *out, size_t out_stride)
{
  for (size_t col = 0; col < BLOCK; col++) {
    for (size_t row = 0; row < STENO_CPU_FLOAT_COLS; row++)
      out[col * out_stride + row] = x[row * BLOCK + col];
  }
}

void
steno_cpu_init_plain (StenoCpuKernels *kernels)
{
  *kernels = (StenoCpuKernels){
    .panel_cols = STRIP,
    .row_limit = 127,
    .probability_limit = 255,
    .multiply_bytes = multiply_bytes,
    .multiply_nibbles = multiply_nibbles,
    .multiply_floats = multiply_floats,
    .attend = attend,
    .finish = finish,
    .rotate = rotate,
    .round_bytes = round_bytes,
    .round_into_quads = round_into_quads,
    .measure_runs = measure_runs,
    .start_runs = start_runs,
    .norm = norm,
    .peak = peak,
    .ban = ban,
    .exponentiate = exponentiate,
    .convolve = convolve,
    .gate = gate,
    .lstm = lstm,
    .to_halves = to_halves,
    .from_halves = from_halves,
    .transpose = transpose,
  };
}

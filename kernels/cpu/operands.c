/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns floats into the operands of the byte products, and back.
 */
#include "levels.h"

#include <float.h>

#include <string.h>

#define BYTE_LIMIT 127
/* The most that rounding adds to the norm of a half run. */
#define ROUNDING_NORM 2

/* Coin tosses. Without them a block's mean would gather in one element. */
#define P 0.125f
#define M (-0.125f)
const float steno_cpu_rotation_signs[STENO_CPU_BLOCK] = { P, M, M, P, M, P, P, P, M, M, P, M, P, M,
  M, M, P, P, M, P, P, M, P, M, M, P, P, P, P, M, M, P, M, P, M, M, M, P, M, P, P, M, P, P, M, M, M,
  M, P, M, P, P, P, M, M, P, M, M, P, M, P, P, M, P };

/* Leaves the rotated blocks in @work, and returns the scale that brings them within @limit and, if
 * it is not 0, @norm_limit. A scale is always finite, so that a stale row of a cache does no harm.
 */
static float
prepare (const StenoCpuKernels *kernels, const float *x, size_t n, int limit, int norm_limit,
    float *work)
{
  size_t depth = steno_cpu_whole_blocks (n);

  if (n < depth) {
    memmove (work, x, n * sizeof (float));
    memset (work + n, 0, (depth - n) * sizeof (float));
    x = work;
  }
  float scale = kernels->rotate (x, depth, false, work) / (float) limit;
  if (norm_limit > 0 && kernels->has_short_sums) {
    float needed = kernels->measure_runs (work, depth) / (float) (norm_limit - ROUNDING_NORM);

    scale = needed > scale ? needed : scale;
  }
  return scale >= FLT_MIN && scale <= FLT_MAX ? scale : 0;
}

static float
reciprocal (float scale)
{
  return scale > 0 ? 1 / scale : 0;
}

void
steno_cpu_quantise_row (
    const StenoCpuKernels *kernels, const float *x, size_t n, float gain, float *work, int8_t *row)
{
  size_t depth = steno_cpu_whole_blocks (n);
  float scale = prepare (kernels, x, n, kernels->row_limit, STENO_CPU_ROW_NORM_LIMIT, work);
  StenoCpuRowInfo *info = steno_cpu_row_info (row, depth);

  info->sum = kernels->round_bytes (work, depth, reciprocal (scale), row);
  info->scale = scale * gain;
  if (kernels->has_short_sums)
    kernels->start_runs (row, depth, info->run_starts);
}

float
steno_cpu_pack_column (const StenoCpuKernels *kernels, const float *x, size_t n, float *work,
    uint8_t *panels, size_t col)
{
  size_t depth = steno_cpu_whole_blocks (n);
  float scale = prepare (kernels, x, n, BYTE_LIMIT, STENO_CPU_COLUMN_NORM_LIMIT, work);
  uint8_t *out = panels + steno_cpu_packed_index (kernels->panel_cols, depth, col, 0);

  for (size_t k = 0; k < depth; k += BLOCK) {
    uint32_t quads[BLOCK / 4];

    kernels->round_bytes (work + k, BLOCK, reciprocal (scale), (int8_t *) quads);
    for (size_t i = 0; i < BLOCK / 4; i++, out += 4 * kernels->panel_cols) {
      uint32_t quad = quads[i] ^ (STENO_CPU_PACKED_ZERO * 0x01010101u);

      memcpy (out, &quad, sizeof quad);
    }
  }
  return scale;
}

void
steno_cpu_unpack_column (const StenoCpuKernels *kernels, const uint8_t *panels, size_t col,
    float scale, size_t n, float *out)
{
  size_t depth = steno_cpu_whole_blocks (n);

  panels += steno_cpu_packed_index (kernels->panel_cols, depth, col, 0);
  for (size_t k = 0; k < depth; k++) {
    uint8_t byte = panels[k / 4 * 4 * kernels->panel_cols + k % 4];

    out[k] = scale * (int8_t) (byte ^ STENO_CPU_PACKED_ZERO);
  }
  kernels->rotate (out, depth, true, out);
}

float
steno_cpu_pack_nibbles (const StenoCpuKernels *kernels, const float *x, size_t n, float *work,
    uint8_t *const planes[2], size_t col)
{
  const uint32_t low_bits = 0x0f0f0f0f, zero = 0x80808080;
  size_t depth = steno_cpu_whole_blocks (n),
         at = steno_cpu_packed_index (kernels->panel_cols, depth / 2, col, 0);
  float scale = prepare (kernels, x, n, BYTE_LIMIT, 0, work);

  for (size_t k = 0; k < depth; k += BLOCK) {
    uint32_t quads[BLOCK / 4];

    kernels->round_bytes (work + k, BLOCK, reciprocal (scale), (int8_t *) quads);
    for (size_t i = 0; i < BLOCK / 4; i += 2, at += 4 * kernels->panel_cols) {
      uint32_t first = quads[i] ^ zero, second = quads[i + 1] ^ zero;
      uint32_t high = (first >> 4 & low_bits) | (second & ~low_bits);
      uint32_t low = (first & low_bits) | (second & low_bits) << 4;

      memcpy (planes[STENO_CPU_PLANE_HIGH] + at, &high, sizeof high);
      memcpy (planes[STENO_CPU_PLANE_LOW] + at, &low, sizeof low);
    }
  }
  return scale;
}

void
steno_cpu_unpack_nibbles (const StenoCpuKernels *kernels, uint8_t *const planes[2], size_t col,
    float scale, size_t n, float *out)
{
  size_t depth = steno_cpu_whole_blocks (n);

  size_t first = steno_cpu_packed_index (kernels->panel_cols, depth / 2, col, 0);

  for (size_t k = 0; k < depth; k++) {
    size_t at = first + k / 8 * 4 * kernels->panel_cols + k % 4, shift = k & 4;
    int high = planes[STENO_CPU_PLANE_HIGH][at] >> shift & 15,
        low = planes[STENO_CPU_PLANE_LOW][at] >> shift & 15;

    out[k] = scale * (float) (16 * high + low - 128);
  }
  kernels->rotate (out, depth, true, out);
}

/* Of a key's first value; the others follow four bytes apart. */
static size_t
value_index (size_t key)
{
  return key / 4 * 4 * BLOCK + key % 4;
}

float
steno_cpu_pack_value (const StenoCpuKernels *kernels, const float *x, int8_t *values, size_t key)
{
  float work[BLOCK], scale = prepare (kernels, x, BLOCK, BYTE_LIMIT, 0, work);

  kernels->round_into_quads (
      work, reciprocal (scale), key % 4, values + value_index (key - key % 4));
  return scale;
}

void
steno_cpu_unpack_value (
    const StenoCpuKernels *kernels, const int8_t *values, size_t key, float scale, float *out)
{
  values += value_index (key);
  for (size_t i = 0; i < BLOCK; i++)
    out[i] = scale * values[4 * i];
  kernels->rotate (out, BLOCK, true, out);
}

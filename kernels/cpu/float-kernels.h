/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The floating-point kernels at any register width. Include a vector-*.h first.
 */
#pragma once

#include "vector-math.h"

INLINE void
float_tile (size_t n_rows, size_t n_vectors, size_t n_lanes, const StenoCpuFloatProduct *p,
    size_t row, size_t col)
{
  const float *x = p->x + row * p->x_stride, *y = p->y + col;
  float *out = p->out + row * p->out_stride + col;
  Floats sums[TILE_ROWS][TILE_VECTORS], ys[TILE_VECTORS];

  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    UNROLL
    for (size_t v = 0; v < n_vectors; v++)
      sums[r][v] =
          p->accumulate ? load_some (out + r * p->out_stride + v * LANES, n_lanes, 0) : splat (0);
  }
  for (size_t k = 0; k < p->depth; k++, y += p->y_stride) {
    UNROLL
    for (size_t v = 0; v < n_vectors; v++)
      ys[v] = load_some (y + v * LANES, n_lanes, 0);
    UNROLL
    for (size_t r = 0; r < n_rows; r++) {
      UNROLL
      for (size_t v = 0; v < n_vectors; v++)
        sums[r][v] = fused (splat (x[r * p->x_stride + k]), ys[v], sums[r][v]);
    }
  }
  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    UNROLL
    for (size_t v = 0; v < n_vectors; v++)
      store_some (out + r * p->out_stride + v * LANES, n_lanes, sums[r][v]);
  }
}

static void
multiply_floats (const StenoCpuFloatProduct *product)
{
  const StenoCpuFloatProduct p = *product;
  size_t col = 0;

  for (; col + TILE_VECTORS * LANES <= p.n_cols; col += TILE_VECTORS * LANES) {
    for (size_t row = 0, n; row < p.n_rows; row += n) {
      n = next_tile_rows (p.n_rows - row);
      CALL_TILE (float_tile, n, TILE_VECTORS, LANES, &p, row, col)
    }
  }
  for (; col + LANES <= p.n_cols; col += LANES) {
    for (size_t row = 0, n; row < p.n_rows; row += n) {
      n = next_tile_rows (p.n_rows - row);
      CALL_TILE (float_tile, n, 1, LANES, &p, row, col)
    }
  }
  for (size_t row = 0; row < p.n_rows && col < p.n_cols; row++)
    float_tile (1, 1, (p.n_cols - col) % LANES, &p, row, col);
}

/* @n vectors of @count lanes each. */
INLINE void
finish_vectors (const StenoCpuFinish *f, size_t row, size_t col, size_t n, size_t count)
{
  Floats x[ABREAST];

  FOR_EACH (v, n)
    x[v] = load_some (f->x + row * f->x_stride + col + v * LANES, count, 0);
  if (f->bias) {
    FOR_EACH (v, n)
      x[v] += load_some (f->bias + col + v * LANES, count, 0);
  }
  activate (f->activation, n, x);
  if (f->addend) {
    FOR_EACH (v, n)
      x[v] += load_some (f->addend + row * f->addend_stride + col + v * LANES, count, 0);
  }
  FOR_EACH (v, n)
    store_some (f->out + row * f->out_stride + col + v * LANES, count, x[v]);
}

/* The rows of a product's patch lie too far apart for the CPU's own prefetch. */
#define FINISH_LEAD_ROWS 8

INLINE void
prefetch_finish (const StenoCpuFinish *f, size_t row)
{
  if (f->addend)
    steno_cpu_prefetch (f->addend + row * f->addend_stride, BLOCK * sizeof (float));
  steno_cpu_prefetch (f->out + row * f->out_stride, BLOCK * sizeof (float));
}

static void
finish (const StenoCpuFinish *finish)
{
  const StenoCpuFinish f = *finish;
  const size_t n_abreast = f.n_cols / (ABREAST * LANES) * (ABREAST * LANES);

  for (size_t row = 0; row < f.n_rows; row++) {
    if (f.n_cols == BLOCK && row + FINISH_LEAD_ROWS < f.n_rows)
      prefetch_finish (&f, row + FINISH_LEAD_ROWS);
    for (size_t col = 0; col < n_abreast; col += ABREAST * LANES)
      finish_vectors (&f, row, col, ABREAST, LANES);
  }
  for (size_t row = 0; row < f.n_rows && n_abreast < f.n_cols; row++)
    FOR_VECTORS (i, count, f.n_cols - n_abreast, finish_vectors (&f, row, n_abreast + i, 1, count));
}

INLINE void
hadamard (Floats block[BLOCK_VECTORS])
{
  static const int32_t lanes[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

  UNROLL
  for (size_t distance = 1; distance < LANES; distance *= 2) {
    Floats signs = to_floats ((load_ints (lanes) & (int32_t) distance) != 0) * 2 + 1;

    UNROLL
    for (size_t v = 0; v < BLOCK_VECTORS; v++)
      block[v] = fused (block[v], signs, swap_lanes (block[v], distance));
  }
  UNROLL
  for (size_t distance = 1; distance < BLOCK_VECTORS; distance *= 2) {
    UNROLL
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
      if (v & distance)
        continue;
      Floats low = block[v], high = block[v | distance];
      block[v] = low + high;
      block[v | distance] = low - high;
    }
  }
}

static float
rotate (const float *x, size_t n, bool back, float *out)
{
  Floats largest[2] = { 0 };

  for (size_t i = 0; i < n; i += BLOCK) {
    Floats block[BLOCK_VECTORS];

    UNROLL
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
      block[v] = load (x + i + v * LANES);
      if (!back)
        block[v] *= load (steno_cpu_rotation_signs + v * LANES);
    }
    hadamard (block);
    UNROLL
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
      if (back)
        block[v] *= load (steno_cpu_rotation_signs + v * LANES);
      store (out + i + v * LANES, block[v]);
      largest[v % 2] = larger (largest[v % 2], magnitude (block[v]));
    }
  }
  return largest_lane (larger (largest[0], largest[1]))[0];
}

static int32_t
round_bytes (const float *x, size_t n, float factor, int8_t *out)
{
  Bits sums = { 0 };
  uint32_t sum = 0;

  for (size_t i = 0; i < n; i += 4 * LANES) {
    Ints rounded[4];

    UNROLL
    for (size_t v = 0; v < 4; v++) {
      rounded[v] = round_to_ints (load (x + i + v * LANES) * factor);
      sums += (Bits) rounded[v];
    }
    store_bytes (out + i, rounded, true);
  }
  for (size_t i = 0; i < LANES; i++)
    sum += sums[i];
  return (int32_t) sum;
}

static void
round_into_quads (const float *x, float factor, size_t place, int8_t *quads)
{
  const uint32_t shift = 8 * place, mask = 0xffu << shift;

  FOR_EACH (v, BLOCK_VECTORS) {
    Bits bytes = (Bits) round_to_ints (load (x + v * LANES) * factor) << shift;
    Bits merged = ((Bits) load_ints (quads + 4 * v * LANES) & ~mask) | (bytes & mask);

    memcpy (quads + 4 * v * LANES, &merged, sizeof merged);
  }
}

static float
measure_runs (const float *x, size_t n)
{
  Floats largest = { 0 };

  for (size_t first = 0; first < n; first += RUN) {
    Floats squares = { 0 };

    UNROLL
    for (size_t i = 0; i < RUN; i += LANES)
      squares = fused (load (x + first + i), load (x + first + i), squares);
    UNROLL
    for (size_t distance = 1; distance < LANES; distance *= 2) {
      if (distance != 2)
        squares += swap_lanes (squares, distance);
    }
    largest = larger (largest, squares);
  }
  return sqrtf (larger (largest, swap_lanes (largest, 2))[0]);
}

static void
norm (const float *x, size_t n, const float *gain, const float *bias, float *out)
{
  Floats sums = { 0 }, squares = { 0 };

  FOR_VECTORS (i, count, n, sums += load_some (x + i, count, 0));
  float mean = sum_lanes (sums)[0] / (float) n;
  FOR_VECTORS (i, count, n, {
    Floats centred = load_some (x + i, count, mean) - mean;
    squares += centred * centred;
  });
  float factor = 1 / sqrtf (sum_lanes (squares)[0] / (float) n + NORM_EPSILON);
  FOR_VECTORS (i, count, n, {
    Floats unit = (load_some (x + i, count, 0) - mean) * factor;
    store_some (out + i, count,
        fused (unit, load_some (gain + i, count, 0), load_some (bias + i, count, 0)));
  });
}

static float
peak (const float *x, size_t n)
{
  Floats largest = splat (-INFINITY);

  for (; n >= 4 * LANES; n -= 4 * LANES, x += 4 * LANES) {
    Floats low = larger (load (x), load (x + LANES));

    largest = larger (largest, larger (low, larger (load (x + 2 * LANES), load (x + 3 * LANES))));
  }
  FOR_VECTORS (i, count, n, largest = larger (largest, load_some (x + i, count, -INFINITY)));
  return largest_lane (largest)[0];
}

static void
ban (const float *x, const float *banned, size_t n, float *out)
{
  FOR_VECTORS (i, count, n, {
    Ints allowed = load_some (banned + i, count, 0) == 0;
    store_some (out + i, count,
        (Floats) (((Ints) load_some (x + i, count, 0) & allowed) |
            ((Ints) splat (-INFINITY) & ~allowed)));
  });
}

static float
exponentiate (const float *x, size_t n, float top, float *out)
{
  Floats sums = { 0 };

  FOR_VECTORS (i, count, n, {
    Floats power = (load_some (x + i, count, -INFINITY) - top) * LOG2_E;
    power_of_two (1, &power);
    store_some (out + i, count, power);
    sums += power;
  });
  return sum_lanes (sums)[0];
}

static void
use_float_kernels (StenoCpuKernels *kernels)
{
  kernels->multiply_floats = multiply_floats;
  kernels->finish = finish;
  kernels->rotate = rotate;
  kernels->round_bytes = round_bytes;
  kernels->round_into_quads = round_into_quads;
  kernels->measure_runs = measure_runs;
  kernels->norm = norm;
  kernels->peak = peak;
  kernels->ban = ban;
  kernels->exponentiate = exponentiate;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Convolutions, gates and the moving of half-precision rows, at any register width. Include a
 * vector-*.h first.
 */
#pragma once

#include "vector-math.h"

/* Rows at a time, which share each load of the weights. */
#define CONVOLVED_ROWS ((size_t) 4)

/* @n_rows rows of @n vectors, of @count lanes each. */
INLINE void
convolve_tile (const StenoCpuConvolution *c, bool one_channel, size_t row, size_t n_rows,
    size_t col, size_t n, size_t count)
{
  const size_t row_stride = c->step * c->x_stride;
  Floats sums[CONVOLVED_ROWS][ABREAST], weights[ABREAST];

  FOR_EACH (r, n_rows) {
    FOR_EACH (v, n)
      sums[r][v] = load_some (c->bias + col + v * LANES, count, 0);
  }
  for (size_t line = 0; line < c->n_lines; line++) {
    const float *x = c->x + line * c->x_line_stride + row * row_stride + (one_channel ? 0 : col);
    const float *w = c->weights + line * c->weight_line_stride + col;

    NO_UNROLL
    for (size_t tap = 0; tap < c->n_taps; tap++) {
      FOR_EACH (v, n)
        weights[v] = load_some (w + tap * c->weight_stride + v * LANES, count, 0);
      FOR_EACH (r, n_rows) {
        const float *from = x + r * row_stride + tap * c->x_stride;

        FOR_EACH (v, n)
          sums[r][v] = fused (one_channel ? splat (*from) : load_some (from + v * LANES, count, 0),
              weights[v], sums[r][v]);
      }
    }
  }
  FOR_EACH (r, n_rows) {
    activate (c->activation, n, sums[r]);
    FOR_EACH (v, n)
      store_some (c->out + (row + r) * c->out_stride + col + v * LANES, count, sums[r][v]);
  }
}

INLINE void
convolve_all (const StenoCpuConvolution *c, bool one_channel)
{
  size_t col = 0;

  for (; col + ABREAST * LANES <= c->n_cols; col += ABREAST * LANES) {
    size_t row = 0;

    for (; row + CONVOLVED_ROWS <= c->n_rows; row += CONVOLVED_ROWS)
      convolve_tile (c, one_channel, row, CONVOLVED_ROWS, col, ABREAST, LANES);
    for (; row < c->n_rows; row++)
      convolve_tile (c, one_channel, row, 1, col, ABREAST, LANES);
  }
  for (size_t row = 0; row < c->n_rows; row++)
    FOR_VECTORS (
        i, count, c->n_cols - col, convolve_tile (c, one_channel, row, 1, col + i, 1, count));
}

static void
convolve (const StenoCpuConvolution *convolution)
{
  const StenoCpuConvolution c = *convolution;

  if (c.one_channel)
    convolve_all (&c, true);
  else
    convolve_all (&c, false);
}

INLINE Floats
sigmoid_of (Floats x)
{
  sigmoid (1, &x);
  return x;
}

INLINE Floats
tanh_of (Floats x)
{
  return 2 * sigmoid_of (2 * x) - 1;
}

static void
gate (const float *x, const float *gates, size_t n, float *out)
{
  FOR_VECTORS (i, count, n,
      store_some (out + i, count,
          load_some (x + i, count, 0) * sigmoid_of (load_some (gates + i, count, 0))));
}

static void
lstm (const float *gates, const float *cell, size_t n, float *out)
{
  FOR_VECTORS (i, count, n, {
    Floats kept = sigmoid_of (load_some (gates + n + i, count, 0)) * load_some (cell + i, count, 0);
    Floats next = fused (sigmoid_of (load_some (gates + i, count, 0)),
        tanh_of (load_some (gates + 2 * n + i, count, 0)), kept);

    store_some (
        out + i, count, sigmoid_of (load_some (gates + 3 * n + i, count, 0)) * tanh_of (next));
    store_some (out + n + i, count, next);
  });
}

static void
to_halves (const float *x, size_t n, uint16_t *out)
{
  const Floats lowest = splat (-LARGEST_HALF);

  for (size_t i = 0; i < n; i += LANES)
    store_halves (out + i, -larger (lowest, -larger (lowest, load (x + i))));
}

static void
from_halves (const uint16_t *x, size_t n, float *out)
{
  for (size_t i = 0; i < n; i += BLOCK) {
    FOR_EACH (v, BLOCK_VECTORS)
      store (out + i + v * LANES, load_halves (x + i + v * LANES));
  }
}

/* Each round exchanges one bit of the row's number with that of the lane's. */
INLINE void
transpose_square (Floats rows[LANES])
{
  UNROLL
  for (size_t distance = 1; distance < LANES; distance *= 2) {
    FOR_EACH (r, LANES) {
      if (r & distance)
        continue;
      Floats low = rows[r], high = rows[r | distance];
      Floats crossing = swap_lanes (merge_lanes (high, low, distance), distance);

      rows[r] = merge_lanes (low, crossing, distance);
      rows[r | distance] = merge_lanes (crossing, high, distance);
    }
  }
}

static void
transpose (const float *x, float *out, size_t out_stride)
{
  NO_UNROLL
  for (size_t col = 0; col < BLOCK; col += LANES) {
    NO_UNROLL
    for (size_t row = 0; row < STENO_CPU_FLOAT_COLS; row += LANES) {
      Floats square[LANES];

      FOR_EACH (r, LANES)
        square[r] = load (x + (row + r) * BLOCK + col);
      transpose_square (square);
      FOR_EACH (r, LANES)
        store (out + (col + r) * out_stride + row, square[r]);
    }
  }
}

static void
use_layer_kernels (StenoCpuKernels *kernels)
{
  kernels->convolve = convolve;
  kernels->gate = gate;
  kernels->lstm = lstm;
  kernels->to_halves = to_halves;
  kernels->from_halves = from_halves;
  kernels->transpose = transpose;
}

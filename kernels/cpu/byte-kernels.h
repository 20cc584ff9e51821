/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The eight-bit products at any register width. Include a vector-*.h first, and define:
 *
 *   dot (sums, a, b)    adds to each lane the dot product of its four bytes of a and of b. On x86
 *                       a's are unsigned
 *   BYTE_ROWS           the height of a tile, at most TILE_ROWS
 *   ROW_LIMIT and SHARE_LIMIT, the operands that dot can take without saturating
 */
#pragma once

#define TILE_COLS (TILE_VECTORS * LANES)
#define TILE_PANELS (TILE_COLS / PANEL)

/* While a column of tiles is at work it fetches the next one's panels, spread over its steps. */
typedef struct {
  uintptr_t address;
  size_t step_bytes;
} Prefetch;

INLINE void
byte_tile (size_t n_rows, const StenoCpuByteProduct *p, size_t row, size_t col, Prefetch *ahead)
{
  const size_t depth = p->depth, row_bytes = steno_cpu_row_bytes (depth);
  const int8_t *rows = p->rows + row * row_bytes;
  const uint8_t *panels = p->panels + col * depth;
  Ints sums[TILE_ROWS][TILE_VECTORS], columns[TILE_VECTORS];

  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++)
      sums[r][v] = splat_int (
          -STENO_CPU_PACKED_ZERO * steno_cpu_row_info (rows + r * row_bytes, depth)->sum);
  }
  for (size_t k = 0; k < depth; k += 4, panels += 4 * PANEL) {
    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++)
      columns[v] = load_ints (panels + steno_cpu_packed_index (depth, v * LANES, 0));
    UNROLL
    for (size_t i = 0; i < TILE_PANELS; i++, ahead->address += ahead->step_bytes)
      __builtin_prefetch ((const void *) ahead->address, 0, 2);
    UNROLL
    for (size_t r = 0; r < n_rows; r++) {
      Ints quad = splat_quad (rows + r * row_bytes + k);

      UNROLL
      for (size_t v = 0; v < TILE_VECTORS; v++)
        sums[r][v] = dot (sums[r][v], columns[v], quad);
    }
  }
  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    float row_scale = steno_cpu_row_info (rows + r * row_bytes, depth)->scale;

    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++) {
      size_t c = col + v * LANES;
      Floats addend = p->addend ? load (p->addend + (row + r) * p->addend_stride + c) : splat (0);

      store (p->out + (row + r) * p->out_stride + c,
          fused (to_floats (sums[r][v]), load (p->scales + c) * row_scale, addend));
    }
  }
}

static void
multiply_bytes (const StenoCpuByteProduct *product)
{
  const StenoCpuByteProduct p = *product;
  const size_t n_tiles = (p.n_rows + BYTE_ROWS - 1) / BYTE_ROWS;
  Prefetch ahead = { .step_bytes = (4 * PANEL + n_tiles - 1) / n_tiles };

  for (size_t col = 0; col < p.n_cols; col += TILE_COLS) {
    ahead.address = (uintptr_t) p.panels + (col + TILE_COLS) * p.depth;
    for (size_t row = 0, n; row < p.n_rows; row += n) {
      n = next_tile_rows (p.n_rows - row, BYTE_ROWS);
      CALL_TILE (byte_tile, n, &p, row, col, &ahead)
    }
  }
}

INLINE void
mix_tile (size_t n_rows, const StenoCpuMix *m, size_t row, size_t block, size_t col)
{
  const size_t first = row * m->n_row_blocks + block;
  const int8_t *values = m->values + block * BLOCK * BLOCK + 4 * col;
  Ints sums[TILE_ROWS][TILE_VECTORS] = { 0 }, columns[TILE_VECTORS];

  for (size_t k = 0; k < BLOCK; k += 4, values += 4 * BLOCK) {
    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++)
      columns[v] = load_ints (values + 4 * v * LANES);
    UNROLL
    for (size_t r = 0; r < n_rows; r++) {
      Ints quad = splat_quad (m->shares + (first + r * m->n_row_blocks) * BLOCK + k);

      UNROLL
      for (size_t v = 0; v < TILE_VECTORS; v++)
        sums[r][v] = dot (sums[r][v], quad, columns[v]);
    }
  }
  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    Floats scale = splat (m->scales[first + r * m->n_row_blocks]);

    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++) {
      float *out = m->out + (row + r) * BLOCK + col + v * LANES;

      store (out, fused (to_floats (sums[r][v]), scale, load (out)));
    }
  }
}

static void
mix (const StenoCpuMix *mix)
{
  const StenoCpuMix m = *mix;

  for (size_t block = 0; block < m.n_blocks; block++) {
    for (size_t row = 0, n; row < m.n_rows; row += n) {
      n = next_tile_rows (m.n_rows - row, BYTE_ROWS);
      for (size_t col = 0; col < BLOCK; col += TILE_COLS)
        CALL_TILE (mix_tile, n, &m, row, block, col)
    }
  }
}

static void
use_byte_kernels (StenoCpuKernels *kernels)
{
  kernels->tile_rows = BYTE_ROWS;
  kernels->row_limit = ROW_LIMIT;
  kernels->share_limit = SHARE_LIMIT;
  kernels->multiply_bytes = multiply_bytes;
  kernels->mix = mix;
}

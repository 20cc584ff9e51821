/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The eight-bit products at any register width. Include a vector-*.h first, and define one of
 * these:
 *
 *   dot (sums, a, b)    adds to each lane the dot product of its four bytes of a and of b. On x86
 *                       a's are unsigned
 *   SHORT_SUMS          with multiply_pairs (a, b), the two halves of that product in 16 bits each,
 *                       and widen (pairs), their sum
 */
#pragma once

#define TILE_COLS (TILE_VECTORS * LANES)
#define LINE_BYTES STENO_CPU_LINE_BYTES
#define NEAR_BYTES 8192
/* Tiles that share a panel take it a slab at a time. The slab stays in the first-level cache, and
 * the next one comes from memory at an even pace meanwhile. */
#define SLAB_BYTES ((size_t) 16384)
#define SLAB_DEPTH (SLAB_BYTES / TILE_COLS)
#define SLAB_ROWS (20 * TILE_ROWS)
#define STEP_LINES (4 * TILE_COLS / LINE_BYTES) /* what a tile reads for four bytes of a row */

#ifdef SHORT_SUMS
INLINE Ints
dot (Ints sums, Ints a, Ints b)
{
  return sums + widen (multiply_pairs (a, b));
}

/* Within a run, sums are pairs of 16-bit numbers that may wrap round. Given intrinsics, GCC copies
 * every sum between its types and runs out of registers. */
INLINE Ints
run_dot (Ints sums, Ints a, Ints b)
{
#ifdef STENO_CPU_EMULATED
  return (Ints) ((Shorts) sums + (Shorts) multiply_pairs (a, b));
#else
  Ints pairs;

  __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                   : "+v"(sums), "=&v"(pairs)
                   : "v"(a), "v"(b));
  return sums;
#endif
}
#define HAS_SHORT_SUMS true
#define UNROLL_RUN UNROLL
#else
#define run_dot dot
#define widen(x) (x)
#define HAS_SHORT_SUMS false
#define UNROLL_RUN NO_UNROLL
#endif

#define PROBABILITY_LIMIT (HAS_SHORT_SUMS || STENO_CPU_PACKED_ZERO == 0 ? 127 : 255)

#define FOR_TILE(r, v, n_rows)                                                                     \
  UNROLL                                                                                           \
  for (size_t r = 0; (r) < (n_rows); (r)++)                                                        \
    UNROLL                                                                                         \
  for (size_t v = 0; (v) < TILE_VECTORS; (v)++)

typedef Ints Tile[TILE_ROWS][TILE_VECTORS];

/* Runs ahead of the reading, and goes on at next when it reaches end. A tile that reads its panels
 * alone asks for lines as it uses others up: in bursts, memory gives a fifth less. Tiles that share
 * a panel have time to spare, and each asks for n_lines a run. */
typedef struct {
  uintptr_t address;
  uintptr_t end;
  uintptr_t next;
  size_t n_lines;
} Prefetch;

INLINE void
turn_at_end (Prefetch *ahead)
{
  if (ahead->address >= ahead->end) {
    ahead->address = ahead->next + (ahead->address - ahead->end);
    ahead->end = UINTPTR_MAX;
  }
}

INLINE void
prefetch (Prefetch *ahead, size_t n_lines)
{
  for (size_t i = 0; i < n_lines; i++, ahead->address += LINE_BYTES)
    __builtin_prefetch ((const void *) ahead->address, 0, 2);
}

/* For a reader of the @size bytes at @data. With no @next, bytes that are already in the cache
 * stand in. */
INLINE Prefetch
start_near (const void *data, size_t size, const void *next)
{
  return (Prefetch){ (uintptr_t) data + NEAR_BYTES, (uintptr_t) data + size,
    (uintptr_t) (next ? next : data) };
}

/* For the panel at @col. If several tiles read it, each fetches a part of what lies @lead_bytes on.
 */
INLINE Prefetch
start_panel (const StenoCpuByteProduct *p, size_t col, size_t column_bytes, size_t run_bytes,
    size_t n_rows, size_t lead_bytes)
{
  Prefetch ahead =
      start_near (p->panels + col * column_bytes, (p->n_cols - col) * column_bytes, p->next);

  steno_cpu_prefetch (p->scales + col, TILE_COLS * sizeof (float));
  if (p->bias)
    steno_cpu_prefetch (p->bias + col, TILE_COLS * sizeof (float));
  if (p->n_rows > TILE_ROWS) {
    ahead.address = (uintptr_t) p->panels + col * column_bytes + lead_bytes;
    ahead.n_lines = (run_bytes / LINE_BYTES - 1) / ((n_rows - 1) / TILE_ROWS + 1) + 1;
  }
  return ahead;
}

/* Adds to each row's sums the product of its four bytes at @rows with @columns. */
INLINE void
step (size_t n_rows, Tile sums, const Ints *columns, const int8_t *rows, size_t row_bytes)
{
  FOR_TILE (r, v, n_rows)
    sums[r][v] = run_dot (sums[r][v], columns[v], splat_quad (rows + r * row_bytes));
}

INLINE void
add_run (size_t n_rows, Tile sums, const uint8_t *panels, size_t depth, const int8_t *rows,
    bool is_nibbles, Prefetch *ahead, size_t step_lines)
{
  const size_t row_bytes = steno_cpu_row_bytes (depth);

  Ints columns[TILE_VECTORS], nibbles[TILE_VECTORS];

  UNROLL_RUN
  for (size_t k = 0; k < RUN; k += is_nibbles ? 8 : 4, panels += 4 * TILE_COLS) {
    prefetch (ahead, step_lines);
    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++)
      columns[v] = load_ints (panels + 4 * v * LANES);
    if (!is_nibbles) {
      step (n_rows, sums, columns, rows + k, row_bytes);
      continue;
    }
    UNROLL
    for (size_t half = 0; half < 2; half++) {
      UNROLL
      for (size_t v = 0; v < TILE_VECTORS; v++)
        nibbles[v] = (Ints) ((Bits) columns[v] >> 4 * half & 0x0f0f0f0f);
      step (n_rows, sums, nibbles, rows + k + 4 * half, row_bytes);
    }
  }
}

INLINE void
start_tile (size_t n_rows, Tile sums, size_t depth, const int8_t *rows, bool is_nibbles)
{
  const size_t row_bytes = steno_cpu_row_bytes (depth);
  const int zero = is_nibbles || HAS_SHORT_SUMS ? 0 : STENO_CPU_PACKED_ZERO;

  FOR_TILE (r, v, n_rows)
    sums[r][v] = splat_int (-zero * steno_cpu_row_info (rows + r * row_bytes, depth)->sum);
}

/* Adds the exact sums from depth @first to @end: of values, or of a plane's four-bit numbers as
 * they are. @panels are at @first. */
INLINE void
sum_tile (size_t n_rows, Tile sums, const uint8_t *panels, size_t depth, size_t first, size_t end,
    const int8_t *rows, bool is_nibbles, Prefetch *ahead, bool is_alone)
{
  const size_t step_lines = is_alone ? STEP_LINES : 0;

  for (size_t k = first; k < end; k += RUN, panels += RUN * TILE_COLS / (is_nibbles ? 2 : 1)) {
    Tile run;

    turn_at_end (ahead);
    if (!is_alone)
      prefetch (ahead, ahead->n_lines);
    if (!HAS_SHORT_SUMS) {
      add_run (n_rows, sums, panels, depth, rows + k, is_nibbles, ahead, step_lines);
      continue;
    }
    FOR_TILE (r, v, n_rows) {
      const uint16_t *starts =
          steno_cpu_row_info (rows + r * steno_cpu_row_bytes (depth), depth)->run_starts;

      run[r][v] = is_nibbles ? splat_int (0) : splat_quad (starts + 2 * (k / RUN));
    }
    add_run (n_rows, run, panels, depth, rows + k, is_nibbles, ahead, step_lines);
    FOR_TILE (r, v, n_rows) {
      sums[r][v] += widen (run[r][v]);
      /* The run's own sums need every register. */
      if (LANES < 16)
        __asm__("" : "+m"(sums[r][v]));
    }
  }
}

INLINE void
store_tile (size_t n_rows, Tile sums, const StenoCpuByteProduct *p, size_t row, size_t col)
{
  const size_t row_bytes = steno_cpu_row_bytes (p->depth);
  const int8_t *rows = p->rows + row * row_bytes;
  Floats scales[TILE_VECTORS];

  UNROLL
  for (size_t v = 0; v < TILE_VECTORS; v++)
    scales[v] = load (p->scales + col + v * LANES);
  UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    float row_scale = steno_cpu_row_info (rows + r * row_bytes, p->depth)->scale;
    float *out = p->out + (row + r) * p->out_stride + col;

    UNROLL
    for (size_t v = 0; v < TILE_VECTORS; v++) {
      Floats bias = p->bias ? load (p->bias + col + v * LANES) : splat (0);

      store (out + v * LANES, fused (to_floats (sums[r][v]), scales[v] * row_scale, bias));
    }
  }
}

/* All the rows, which have the panel to themselves. */
INLINE void
byte_tile (size_t n_rows, const StenoCpuByteProduct *p, size_t col, Prefetch *ahead)
{
  Tile sums;

  start_tile (n_rows, sums, p->depth, p->rows, false);
  sum_tile (
      n_rows, sums, p->panels + col * p->depth, p->depth, 0, p->depth, p->rows, false, ahead, true);
  store_tile (n_rows, sums, p, 0, col);
}

/* The slab from depth @first on. Between slabs the sums wait in @saved. */
INLINE void
slab_tile (size_t n_rows, const StenoCpuByteProduct *p, size_t row, size_t col, size_t first,
    Ints (*saved)[TILE_VECTORS], Prefetch *ahead)
{
  const int8_t *rows = p->rows + row * steno_cpu_row_bytes (p->depth);
  const size_t end = first + SLAB_DEPTH < p->depth ? first + SLAB_DEPTH : p->depth;
  const uint8_t *slab = p->panels + col * p->depth + first * TILE_COLS;
  Tile copy;
  /* With wide short sums, GCC would shuffle a copy between the registers that are left. */
  Ints (*sums)[TILE_VECTORS] = HAS_SHORT_SUMS && LANES == 16 ? saved : copy;

  if (first == 0) {
    start_tile (n_rows, sums, p->depth, rows, false);
  } else if (sums != saved) {
    FOR_TILE (r, v, n_rows)
      sums[r][v] = saved[r][v];
  }
  sum_tile (n_rows, sums, slab, p->depth, first, end, rows, false, ahead, false);
  if (end == p->depth) {
    store_tile (n_rows, sums, p, row, col);
  } else if (sums != saved) {
    FOR_TILE (r, v, n_rows)
      saved[r][v] = sums[r][v];
  }
}

/* Takes rows @first_row to @end_row through a panel, a slab at a time. */
INLINE void
multiply_slabs (const StenoCpuByteProduct *p, size_t first_row, size_t end_row, size_t col)
{
  Prefetch ahead = start_panel (p, col, p->depth, RUN * TILE_COLS, end_row - first_row, SLAB_BYTES);
  Ints saved[SLAB_ROWS][TILE_VECTORS];

  for (size_t k = 0; k < p->depth; k += SLAB_DEPTH) {
    for (size_t row = first_row, n; row < end_row; row += n) {
      n = next_tile_rows (end_row - row);
      CALL_TILE (slab_tile, n, p, row, col, k, saved + (row - first_row), &ahead)
    }
  }
}

INLINE void
nibble_tile (size_t n_rows, const StenoCpuByteProduct *p, StenoCpuPlane plane, size_t row,
    size_t col, Prefetch *ahead, bool is_alone)
{
  const size_t row_bytes = steno_cpu_row_bytes (p->depth);
  const int8_t *rows = p->rows + row * row_bytes;
  Tile sums;

  start_tile (n_rows, sums, p->depth, rows, true);
  sum_tile (n_rows, sums, p->panels + col * p->depth / 2, p->depth, 0, p->depth, rows, true, ahead,
      is_alone);
  FOR_TILE (r, v, n_rows) {
    const StenoCpuRowInfo *info = steno_cpu_row_info (rows + r * row_bytes, p->depth);
    Ints sum = PLANE_STEP (plane) * sums[r][v] - PLANE_ZERO (plane) * info->sum;
    float *out = p->out + (row + r) * p->out_stride + col + v * LANES;

    store (out,
        fused (to_floats (sum), load (p->scales + col + v * LANES) * info->scale,
            plane == STENO_CPU_PLANE_HIGH ? splat (info->offset) : load (out)));
  }
}

static void
multiply_bytes (const StenoCpuByteProduct *product)
{
  const StenoCpuByteProduct p = *product;

  for (size_t col = 0; col < p.n_cols; col += TILE_COLS) {
    if (p.n_rows <= TILE_ROWS) {
      Prefetch ahead = start_panel (&p, col, p.depth, RUN * TILE_COLS, p.n_rows, 0);

      CALL_TILE (byte_tile, p.n_rows, &p, col, &ahead)
      continue;
    }
    for (size_t row = 0; row < p.n_rows; row += SLAB_ROWS)
      multiply_slabs (&p, row, row + SLAB_ROWS < p.n_rows ? row + SLAB_ROWS : p.n_rows, col);
  }
}

static void
multiply_nibbles (const StenoCpuByteProduct *product, StenoCpuPlane plane)
{
  const StenoCpuByteProduct p = *product;

  for (size_t col = 0; col < p.n_cols; col += TILE_COLS) {
    Prefetch ahead =
        start_panel (&p, col, p.depth / 2, RUN * TILE_COLS / 2, p.n_rows, TILE_COLS * p.depth / 2);

    if (p.n_rows <= TILE_ROWS) {
      CALL_TILE (nibble_tile, p.n_rows, &p, plane, 0, col, &ahead, true)
      continue;
    }
    for (size_t row = 0, n; row < p.n_rows; row += n) {
      n = next_tile_rows (p.n_rows - row);
      CALL_TILE (nibble_tile, n, &p, plane, row, col, &ahead, false)
    }
  }
}

#ifdef SHORT_SUMS
static void
start_runs (const int8_t *row, size_t n, uint16_t *starts)
{
  for (size_t k = 0; k < n; k += 4 * LANES) {
    Ints sums = multiply_pairs (splat_int (0x01010101), load_ints (row + k));

    UNROLL
    for (size_t distance = 1; distance < RUN / 4; distance *= 2)
      sums = (Ints) ((Shorts) sums + (Shorts) swap_lanes ((Floats) sums, distance));
    sums = (Ints) - ((Shorts) sums * STENO_CPU_PACKED_ZERO);
    UNROLL
    for (size_t lane = 0; lane < LANES; lane += RUN / 4, starts += 2)
      memcpy (starts, &(int32_t){ sums[lane] }, sizeof (int32_t));
  }
}
#endif

static void
use_byte_kernels (StenoCpuKernels *kernels)
{
  /* A pair of products with unsigned bytes must not saturate 16 bits. */
  kernels->row_limit = HAS_SHORT_SUMS ? 63 : 127;
  kernels->probability_limit = PROBABILITY_LIMIT;
  kernels->panel_cols = TILE_COLS;
  kernels->has_short_sums = HAS_SHORT_SUMS;
  kernels->multiply_bytes = multiply_bytes;
  kernels->multiply_nibbles = multiply_nibbles;
#ifdef SHORT_SUMS
  kernels->start_runs = start_runs;
#endif
}

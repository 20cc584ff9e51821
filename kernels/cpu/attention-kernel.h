/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Eight-bit attention at any register width. It takes each block of keys through scores, softmax
 * and values at once, so that only the keys and values leave the first-level cache.
 */
#pragma once

#include "byte-kernels.h"
#include "vector-math.h"

#include <float.h>

/* Exponentials are taken against a row's best score in its first block. If a later one is this many
 * powers of two better they could overflow, and the row is done again. */
#define HEADROOM 60

/* The softmax so far, with scores as powers of two. */
typedef struct {
  Floats highest[TILE_ROWS];
  Floats sums[TILE_ROWS];
  float gains[TILE_ROWS]; /* from the scores as they are stored */
  float tops[TILE_ROWS];
  bool has_tops;
  /* Of one block. */
  _Alignas(LINE_BYTES) float scores[TILE_ROWS][BLOCK];
  uint8_t probabilities[TILE_ROWS][BLOCK];
  float scales[8];
} Softmax;

/* Scores the block that starts at @key. */
INLINE void
score_block (size_t n_rows, const StenoCpuAttention *a, size_t key, Softmax *s, Prefetch *ahead)
{
  for (size_t col = 0; col < BLOCK; col += TILE_COLS) {
    Tile sums;

    start_tile (n_rows, sums, BLOCK, a->queries, false);
    sum_tile (n_rows, sums, a->keys + (key + col) * BLOCK, BLOCK, 0, BLOCK, a->queries, false,
        ahead, true);
    FOR_TILE (r, v, n_rows) {
      store (s->scores[r] + col + v * LANES,
          to_floats (sums[r][v]) * load (a->key_scales + key + col + v * LANES));
    }
  }
}

static void
hide_keys (const StenoCpuAttention *a, const StenoCpuKeySpan *span, size_t key, Softmax *s)
{
  static const int32_t lanes[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

  for (size_t r = 0; r < a->n_rows; r++) {
    const int32_t end = (int32_t) steno_cpu_attention_get_end (a, span, r);

    for (size_t i = 0; i < BLOCK; i += LANES) {
      const Ints keys = load_ints (lanes) + (int32_t) (key + i);
      const Ints seen = (keys >= (int32_t) span->first) & (keys < end);

      store (s->scores[r] + i,
          (Floats) ((load_ints (s->scores[r] + i) & seen) | ((Ints) splat (-INFINITY) & ~seen)));
    }
  }
}

static void
choose_tops (size_t n_rows, Softmax *s)
{
  for (size_t r = 0; r < n_rows; r++) {
    Floats highest = splat (-INFINITY);

    FOR_EACH (v, BLOCK_VECTORS)
      highest = larger (highest, load (s->scores[r] + v * LANES));
    s->tops[r] = largest_lane (highest)[0] * s->gains[r];
  }
  s->has_tops = true;
}

/* Turns a row's scores into exponentials times the values' scales. Each lane of the result is the
 * largest of its own. */
INLINE Floats
weigh_row (size_t r, const float *value_scales, float bias, Softmax *s)
{
  const Floats gain = splat (s->gains[r]), offset = splat (bias - s->tops[r]);
  Floats largest = splat (SHARE_FLOOR);

  FOR_EACH (part, BLOCK_VECTORS / 4) {
    const size_t i = part * 4 * LANES;
    Floats x[4];

    FOR_EACH (v, 4)
      x[v] = fused (load (s->scores[r] + i + v * LANES), gain, offset);
    s->highest[r] = larger (s->highest[r], larger (larger (x[0], x[1]), larger (x[2], x[3])));
    FOR_EACH (v, 4)
      x[v] = rough_power_of_two (x[v]);
    s->sums[r] += (x[0] + x[1]) + (x[2] + x[3]);
    FOR_EACH (v, 4) {
      x[v] *= load (value_scales + i + v * LANES);
      store (s->scores[r] + i + v * LANES, x[v]);
    }
    largest = larger (largest, larger (larger (x[0], x[1]), larger (x[2], x[3])));
  }
  return largest;
}

/* Lanes with bit @distance clear get the maximum of a's lane and its partner; the others, b's. */
INLINE Floats
fold_pair (Floats a, Floats b, size_t distance)
{
  return larger (merge_lanes (a, b, distance), swap_lanes (merge_lanes (b, a, distance), distance));
}

/* Quantises the weighted exponentials, with a scale a row. Four rows share one search for it. */
INLINE void
weigh_block (size_t n_rows, const float *value_scales, float bias, Softmax *s)
{
  Floats largest[8];
  float factors[8];

  FOR_EACH (r, 8)
    largest[r] = r < n_rows ? weigh_row (r, value_scales, bias, s) : splat (1);
  FOR_EACH (quad, (n_rows + 3) / 4) {
    const Floats *rows = largest + 4 * quad;
    Floats x = fold_pair (fold_pair (rows[0], rows[1], 1), fold_pair (rows[2], rows[3], 1), 2);

    UNROLL
    for (size_t distance = 4; distance < LANES; distance *= 2)
      x = larger (x, swap_lanes (x, distance));
    store_some (s->scales + 4 * quad, 4, x * (1.0f / PROBABILITY_LIMIT));
    store_some (factors + 4 * quad, 4, PROBABILITY_LIMIT / x);
  }
  NO_UNROLL
  for (size_t r = 0; r < n_rows; r++) {
    FOR_EACH (part, BLOCK_VECTORS / 4) {
      Ints rounded[4];

      FOR_EACH (v, 4)
        rounded[v] = round_to_ints (load (s->scores[r] + (4 * part + v) * LANES) * factors[r]);
      store_bytes (s->probabilities[r] + 4 * part * LANES, rounded, false);
    }
  }
}

INLINE void
mix_block (size_t n_rows, const StenoCpuAttention *a, size_t key, const Softmax *s, Prefetch *ahead)
{
  turn_at_end (ahead);
  for (size_t col = 0; col < BLOCK; col += TILE_COLS) {
    const int8_t *values = a->values + key * BLOCK + 4 * col;
    Ints columns[TILE_VECTORS];
    Tile sums;

    FOR_TILE (r, v, n_rows)
      sums[r][v] = splat_int (0);
    NO_UNROLL
    for (size_t k = 0; k < BLOCK; k += 4, values += 4 * BLOCK) {
      prefetch (ahead, STEP_LINES);
      FOR_EACH (v, TILE_VECTORS)
        columns[v] = load_ints (values + 4 * v * LANES);
      FOR_TILE (r, v, n_rows)
        sums[r][v] = dot (sums[r][v], splat_quad (s->probabilities[r] + k), columns[v]);
    }
    FOR_TILE (r, v, n_rows) {
      float *out = a->out + r * BLOCK + col + v * LANES;

      store (out, fused (to_floats (sums[r][v]), splat (s->scales[r]), load (out)));
    }
  }
}

/* A block's values wait for the next block's scores, so that no step needs the one just before. */
INLINE void
attend_span (size_t n_rows, const StenoCpuAttention *a, const StenoCpuKeySpan *span, Softmax *s)
{
  const size_t first = span->first / BLOCK * BLOCK, end = steno_cpu_whole_blocks (span->end);
  const size_t seen_by_all = steno_cpu_attention_get_end (a, span, 0);
  const bool is_last = span + 1 == a->spans + a->n_spans;
  const size_t next = is_last ? 0 : span[1].first / BLOCK * BLOCK * BLOCK;
  Prefetch keys = start_near (
      a->keys + first * BLOCK, (end - first) * BLOCK, is_last ? a->next_keys : a->keys + next);
  Prefetch values = start_near (a->values + first * BLOCK, (end - first) * BLOCK,
      is_last ? a->next_values : a->values + next);

  for (size_t key = first;; key += BLOCK) {
    if (key < end)
      score_block (n_rows, a, key, s, &keys);
    if (key > first)
      mix_block (n_rows, a, key - BLOCK, s, &values);
    if (key == end)
      break;
    if (key < span->first || key + BLOCK > seen_by_all)
      hide_keys (a, span, key, s);
    if (!s->has_tops)
      choose_tops (n_rows, s);
    weigh_block (n_rows, a->value_scales + key, span->bias * LOG2_E, s);
  }
}

/* Returns FALSE if some row needs a higher top, which it then has. */
static bool
try_tops (const StenoCpuAttention *attention, Softmax *s)
{
  const StenoCpuAttention a = *attention;
  bool is_done = true;

  memset (a.out, 0, a.n_rows * BLOCK * sizeof (float));
  for (size_t r = 0; r < a.n_rows; r++)
    s->highest[r] = s->sums[r] = splat (0);
  for (size_t i = 0; i < a.n_spans; i++)
    CALL_TILE (attend_span, a.n_rows, &a, &a.spans[i], s)
  for (size_t r = 0; r < a.n_rows; r++) {
    const float highest = largest_lane (s->highest[r])[0];

    if (highest > HEADROOM) {
      s->tops[r] += highest;
      is_done = false;
    }
  }
  return is_done;
}

static void
attend (const StenoCpuAttention *a)
{
  Softmax s;

  s.has_tops = false;
  /* Never 0, or a hidden key's score would be no number. */
  for (size_t r = 0; r < a->n_rows; r++) {
    const int8_t *query = a->queries + r * steno_cpu_row_bytes (BLOCK);

    s.gains[r] = steno_cpu_row_info (query, BLOCK)->scale * LOG2_E + FLT_MIN;
  }
  if (!try_tops (a, &s))
    try_tops (a, &s);
  for (size_t r = 0; r < a->n_rows; r++) {
    const Floats factor = 1 / sum_lanes (s.sums[r]);

    FOR_EACH (v, BLOCK_VECTORS)
      store (a->out + r * BLOCK + v * LANES, load (a->out + r * BLOCK + v * LANES) * factor);
  }
}

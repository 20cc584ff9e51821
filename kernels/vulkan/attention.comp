/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * ATTENTION in one dispatch, with a running softmax. The grid is (split of the keys, head, tile of
 * queries), so that even one query fills a card. The last split to arrive merges them all, in a
 * fixed order.
 *
 * Of the 64 threads, each has ROWS queries and one of 16 lanes: four keys of a block when scoring,
 * and a quad of the head when summing the values.
 */
#version 450
#include "common.glsl"
#include "cache.glsl"

const uint LANES = 16, TILE = STENO_VK_QUERY_LANES * ROWS;
/* Steps unrolled together. With few queries there is little arithmetic to hide a load behind. */
const uint IN_FLIGHT = ROWS == 1 ? 4 : 2;

layout (binding = STENO_VK_BINDING_PARTIALS, std430) coherent buffer Partials { vec4 partials[]; };
/* A count for each tile and head, zero between dispatches. */
layout (binding = STENO_VK_BINDING_ARRIVALS, std430) coherent buffer Arrivals { uint arrivals[]; };

shared vec4 queries[TILE][LANES];
shared vec4 shares[TILE][LANES];
shared float across[TILE][LANES];
shared bool arrived_last;

uint lane, own, head, first_row, n_rows;
uvec2 state;
Keys keys;

vec4 scores[ROWS], sums[ROWS];
float peaks[ROWS], totals[ROWS];

uvec4
keys_of_lane (uint block, uint of_lane)
{
  return block + of_lane + LANES * uvec4 (0, 1, 2, 3);
}

void
score_octet (uvec4 numbers, uint octet)
{
  mat4 low, high;

  [[unroll]] for (uint i = 0; i < 4; i++) {
    uvec4 key = HalfOctets (state).at[key_octet (head, row_of_key (keys, numbers[i]), octet)];

    low[i] = unpack_quad (key.xy);
    high[i] = unpack_quad (key.zw);
  }
  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    accumulate (scores[q], transpose (low), queries[own + q][2 * octet]);
    accumulate (scores[q], transpose (high), queries[own + q][2 * octet + 1]);
  }
}

void
score (uint block)
{
  uvec4 numbers = keys_of_lane (block, lane);

  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    [[unroll]] for (uint i = 0; i < 4; i++)
      scores[q][i] = bonus_of_key (keys, numbers[i]);
  }
  [[dont_unroll]] for (uint octet = 0; octet < 8; octet += IN_FLIGHT) {
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++)
      score_octet (numbers, octet + i);
  }
  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    /* The keys are those of the tile's last row. */
    uint n_later = has (STENO_VK_FLAG_CAUSAL) ? n_rows - 1 - min (own + q, n_rows - 1) : 0;

    scores[q] = mix (vec4 (LOWEST), scores[q], lessThan (numbers, uvec4 (keys.n_all - n_later)));
  }
}

/* A query that sees none of a split keeps LOWEST as its peak, and so has no weight in the merge. */
void
update_softmax ()
{
  float raised[ROWS];

  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    raised[q] = peaks[q];
    across[own + q][lane] = max_of (scores[q]);
  }
  barrier ();
  [[dont_unroll]] for (uint other = 0; other < LANES; other++) {
    [[unroll]] for (uint q = 0; q < ROWS; q++)
      raised[q] = max (raised[q], across[own + q][other]);
  }
  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    float fade = exp (peaks[q] - raised[q]);
    vec4 share = exp (scores[q] - raised[q]);

    peaks[q] = raised[q];
    totals[q] = totals[q] * fade + sum_of (share);
    sums[q] *= fade;
    shares[own + q][lane] = share;
  }
  barrier ();
}

void
sum_lane_values (uint block, uint other)
{
  uvec4 numbers = keys_of_lane (block, other);
  mat4 values;

  [[unroll]] for (uint i = 0; i < 4; i++) {
    uint at = value_quad (head, row_of_key (keys, numbers[i]), lane);

    values[i] = unpack_quad (HalfQuads (state).at[at]);
  }
  [[unroll]] for (uint q = 0; q < ROWS; q++)
    accumulate (sums[q], values, shares[own + q][other]);
}

void
sum_values (uint block)
{
  [[dont_unroll]] for (uint other = 0; other < LANES; other += IN_FLIGHT) {
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; i++)
      sum_lane_values (block, other + i);
  }
}

uint
partial_of (uint query, uint split)
{
  return (((first_row + query) * args.n_heads + head) * args.max_splits + split) *
      STENO_VK_PARTIAL_QUADS;
}

void
write_result (uint query, vec4 v)
{
  out_quads[(first_row + query) * args.out_quads + head * LANES + lane] = v;
}

void
write_split (uint split, uint n_splits)
{
  [[unroll]] for (uint q = 0; q < ROWS; q++)
    across[own + q][lane] = totals[q];
  barrier ();
  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    float total = 0;

    [[dont_unroll]] for (uint other = 0; other < LANES; other++)
      total += across[own + q][other];
    if (own + q < n_rows && n_splits == 1) {
      write_result (own + q, sums[q] / total);
    } else if (own + q < n_rows) {
      partials[partial_of (own + q, split) + lane] = sums[q];
      if (lane == 0)
        partials[partial_of (own + q, split) + LANES] = vec4 (peaks[q], total, 0, 0);
    }
  }
}

bool
arrive (uint n_splits)
{
  uint counter = gl_WorkGroupID.z * args.n_heads + head;

  memoryBarrierBuffer ();
  barrier ();
  if (THREAD == 0) {
    memoryBarrierBuffer ();
    arrived_last = atomicAdd (arrivals[counter], 1) == n_splits - 1;
    memoryBarrierBuffer ();
    if (arrived_last)
      arrivals[counter] = 0;
  }
  barrier ();
  memoryBarrierBuffer ();
  return arrived_last;
}

void
merge (uint query, uint n_splits)
{
  float peak = LOWEST, total = 0;
  vec4 sum = vec4 (0);

  for (uint split = 0; split < n_splits; split++) {
    vec2 part = partials[partial_of (query, split) + LANES].xy;
    float raised = max (peak, part.x), fade = exp (peak - raised), weight = exp (part.x - raised);

    sum = sum * fade + partials[partial_of (query, split) + lane] * weight;
    total = total * fade + part.y * weight;
    peak = raised;
  }
  write_result (query, sum / total);
}

void
main ()
{
  lane = THREAD % LANES;
  own = THREAD / LANES * ROWS;
  head = gl_WorkGroupID.y;
  first_row = entries[gl_WorkGroupID.z].tile_first_row;
  n_rows = entries[gl_WorkGroupID.z].tile_rows;
  state = entries[first_row].state;
  keys = keys_of (first_row + n_rows - 1);

  uint split = gl_WorkGroupID.x, n_splits = divide_up (keys.n_all, args.split_keys);
  uint end = min ((split + 1) * args.split_keys, keys.n_all);

  if (split >= n_splits || valid_rows () == 0)
    return;
  [[unroll]] for (uint q = 0; q < ROWS; q++) {
    uint row = first_row + min (own + q, n_rows - 1);

    queries[own + q][lane] = args.scale * x_quads[row * args.x_quads + head * LANES + lane];
    scores[q] = sums[q] = vec4 (0);
    peaks[q] = LOWEST;
    totals[q] = 0;
  }
  barrier ();

  for (uint block = split * args.split_keys; block < end; block += STENO_VK_KEY_BLOCK) {
    /* Threads with no valid query only keep the barriers. */
    if (own < n_rows)
      score (block);
    update_softmax ();
    if (own < n_rows)
      sum_values (block);
  }
  write_split (split, n_splits);
  if (n_splits > 1 && arrive (n_splits)) {
    for (uint query = own; query < min (own + ROWS, n_rows); query++)
      merge (query, n_splits);
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * RELATIVE_ATTENTION with a running softmax. A workgroup takes one head of four rows, those of one
 * segment at a time, and a vec4 holds a number for each row. Keys come in blocks: a thread scores
 * one key, and then sums one quad of the values over a share of the block.
 */
#version 450
#define STENO_VK_SECOND_NAMES
#include "common.glsl"
#include "reduce.glsl"
#include "ring.glsl"

const uint N_QUERIES = STENO_VK_RELATIVE_ROWS, MAX_HEAD_QUADS = 32;

/* Scaled, with the biases u and v added. */
shared vec4 content_queries[N_QUERIES][MAX_HEAD_QUADS];
shared vec4 distance_queries[N_QUERIES][MAX_HEAD_QUADS];
shared vec4 exchange[THREADS];

uint head_quads, head_start, first_row, n_rows;
StenoVkEntry first;
uint n_past, n_keys; /* keys are numbered from the start of the past */

/* @quad counts along the key and on through the value. */
vec4
load_key (uint key, uint quad)
{
  if (key < n_past)
    return load_ring (
        first.state, first.position - first.index - n_past + key, 2 * args.out_quads, quad);
  return x_quads[(first_row - first.index + key - n_past) * args.x_quads + args.out_quads + quad];
}

void
load_queries ()
{
  for (uint i = THREAD; i < N_QUERIES * head_quads; i += THREADS) {
    uint q = i / head_quads, quad = i % head_quads, at = head_start + quad;
    vec4 v = x_quads[(first_row + min (q, n_rows - 1)) * args.x_quads + at];

    content_queries[q][quad] = args.scale * (v + Quads (args.bias).at[at]);
    distance_queries[q][quad] = args.scale * (v + Quads (args.bias).at[args.out_quads + at]);
  }
  barrier ();
}

vec4
score (uint key)
{
  uvec4 distances =
      args.zero_row + n_past + first.index + min (uvec4 (0, 1, 2, 3), n_rows - 1) - key;
  vec4 scores = vec4 (0);

  for (uint quad = 0; quad < head_quads; quad++) {
    vec4 k = load_key (key, head_start + quad);

    [[unroll]] for (uint q = 0; q < N_QUERIES; q++) {
      vec4 p = Quads (args.weight).at[distances[q] * args.out_quads + head_start + quad];

      scores[q] += dot (content_queries[q][quad], k) + dot (distance_queries[q][quad], p);
    }
  }
  return scores;
}

void
attend ()
{
  uint quad = THREAD % head_quads;
  vec4 peak = vec4 (LOWEST), total = vec4 (0), sums[N_QUERIES];

  load_queries ();
  [[unroll]] for (uint q = 0; q < N_QUERIES; q++)
    sums[q] = vec4 (0);

  for (uint block = 0; block < n_keys; block += THREADS) {
    vec4 scores = block + THREAD < n_keys ? score (block + THREAD) : vec4 (LOWEST);
    vec4 raised = max (peak, reduce_max (scores));
    vec4 fade = exp (peak - raised), share = exp (scores - raised);

    peak = raised;
    total = total * fade + share;
    exchange[THREAD] = share;
    barrier ();
    [[unroll]] for (uint q = 0; q < N_QUERIES; q++)
      sums[q] *= fade[q];
    for (uint i = THREAD / head_quads; i < min (THREADS, n_keys - block);
         i += THREADS / head_quads) {
      vec4 v = load_key (block + i, args.out_quads + head_start + quad);

      [[unroll]] for (uint q = 0; q < N_QUERIES; q++)
        sums[q] += exchange[i][q] * v;
    }
  }

  total = reduce_sum (total);
  [[unroll]] for (uint q = 0; q < N_QUERIES; q++) {
    exchange[THREAD] = sums[q];
    barrier ();
    if (THREAD < head_quads && q < n_rows) {
      for (uint other = THREAD + head_quads; other < THREADS; other += head_quads)
        sums[q] += exchange[other];
      out_quads[(first_row + q) * args.out_quads + head_start + quad] = sums[q] / total[q];
    }
    barrier ();
  }
}

void
main ()
{
  uint start = group_index () / args.n_heads * N_QUERIES;
  uint end = min (start + N_QUERIES, valid_rows ());

  head_quads = args.out_quads / args.n_heads;
  head_start = group_index () % args.n_heads * head_quads;
  for (first_row = start; first_row < end; first_row += n_rows) {
    first = entries[first_row];
    n_rows = min (end - first_row, first.segment_rows - first.index);
    n_past = min (first.position - first.index, args.n_past);
    n_keys = n_past + first.segment_rows;
    attend ();
  }
}

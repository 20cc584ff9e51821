/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Attention with relative positions. A block takes one head of a tile of queries. It scores all
 * their keys into shared memory, eight threads a key; takes the softmax there; and sums the values,
 * a thread a column.
 */
#pragma once

#include "attention.cuh"
#include "conformer.cuh"

enum {
  KEY_THREADS = 8
};

/* A tile's keys are numbered from the start of its segment's past. */
struct RelativeTile {
  StenoCudaMatrix ring;
  unsigned first_row;
  unsigned n_queries;
  unsigned index;          /* of its first row, in the segment */
  unsigned first_position; /* of key 0 */
  unsigned n_past;
  unsigned n_keys;
  unsigned head_col;
};

DEVICE RelativeTile
find_tile (const StenoCudaRelative &args, unsigned number)
{
  RelativeTile tile;

  tile.first_row = at<uint32_t> (args.tiles)[number];

  StenoCudaRow row = at<StenoCudaRow> (args.rows)[tile.first_row];
  unsigned position = row.position - row.index;

  tile.ring = ring_rows (args.ring, row.state);
  tile.n_queries = row.n_left < STENO_CUDA_TILE ? row.n_left : (unsigned) STENO_CUDA_TILE;
  tile.index = row.index;
  tile.n_past = position < args.ring.n_past ? position : args.ring.n_past;
  tile.first_position = position - tile.n_past;
  tile.n_keys = tile.n_past + row.index + row.n_left;
  tile.head_col = blockIdx.y * args.head_size;
  return tile;
}

/* @col counts through the key and then the value. */
DEVICE float
load_key (const StenoCudaRelative &args, const RelativeTile &tile, unsigned key, unsigned col)
{
  if (key < tile.n_past)
    return load (tile.ring, (tile.first_position + key) % args.ring.n_rows, col);
  return load (args.source, tile.first_row - tile.index + key - tile.n_past, args.out.n_cols + col);
}

/* Queries past the tile's last repeat that one. */
DEVICE unsigned
clamp_query (const RelativeTile &tile, unsigned q)
{
  return q < tile.n_queries ? q : tile.n_queries - 1;
}

/* @queries is [STENO_CUDA_TILE][2][head_size]. */
DEVICE void
load_queries (const StenoCudaRelative &args, const RelativeTile &tile, float *queries)
{
  for (unsigned i = threadIdx.x; i < STENO_CUDA_TILE * 2 * args.head_size; i += blockDim.x) {
    unsigned part = i / args.head_size, col = tile.head_col + i % args.head_size;

    queries[i] = args.scale *
        (load (args.source, tile.first_row + clamp_query (tile, part / 2), col) +
            at<float> (args.biases)[part % 2 * args.out.n_cols + col]);
  }
}

/* A whole warp takes part in its shuffles, so threads past the last key repeat that one. */
DEVICE void
score_keys (
    const StenoCudaRelative &args, const RelativeTile &tile, const float *queries, float *scores)
{
  const unsigned lane = threadIdx.x % KEY_THREADS,
                 in_warp = threadIdx.x % STENO_CUDA_WARP / KEY_THREADS;

  for (unsigned own = threadIdx.x / KEY_THREADS; own - in_warp < tile.n_keys;
       own += blockDim.x / KEY_THREADS) {
    unsigned key = own < tile.n_keys ? own : tile.n_keys - 1;
    unsigned first_distance = args.zero_row + tile.n_past + tile.index - key;
    float dots[STENO_CUDA_TILE] = {};

#pragma unroll 4
    for (unsigned i = lane; i < args.head_size; i += KEY_THREADS) {
      float k = load_key (args, tile, key, tile.head_col + i);

#pragma unroll
      for (unsigned q = 0; q < STENO_CUDA_TILE; q++) {
        const float *query = queries + q * 2 * args.head_size + i;
        size_t row = first_distance + clamp_query (tile, q);

        dots[q] += query[0] * k +
            query[args.head_size] *
                at<float> (args.distances)[row * args.out.n_cols + tile.head_col + i];
      }
    }
#pragma unroll
    for (unsigned q = 0; q < STENO_CUDA_TILE; q++) {
      for (int distance = KEY_THREADS / 2; distance > 0; distance /= 2)
        dots[q] += __shfl_xor_sync (0xffffffffu, dots[q], distance);
      if (lane == 0 && own < tile.n_keys)
        scores[q * args.max_keys + key] = dots[q];
    }
  }
}

/* Each thread sums one column over a share of the keys, into @partials[query][thread]. */
DEVICE void
sum_relative_values (
    const StenoCudaRelative &args, const RelativeTile &tile, const float *weights, float *partials)
{
  unsigned col = args.out.n_cols + tile.head_col + threadIdx.x % args.head_size;
  float sums[STENO_CUDA_TILE] = {};

#pragma unroll 4
  for (unsigned key = threadIdx.x / args.head_size; key < tile.n_keys;
       key += blockDim.x / args.head_size) {
    float value = load_key (args, tile, key, col);

#pragma unroll
    for (unsigned q = 0; q < STENO_CUDA_TILE; q++)
      sums[q] += weights[q * args.max_keys + key] * value;
  }
#pragma unroll
  for (unsigned q = 0; q < STENO_CUDA_TILE; q++)
    partials[q * blockDim.x + threadIdx.x] = sums[q];
}

KERNEL (STENO_CUDA_WIDE_THREADS) void steno_attend_relative (const StenoCudaRelative args)
{
  float *queries = shared_floats () + STENO_CUDA_REDUCE_FLOATS;
  float *scores = queries + STENO_CUDA_TILE * 2 * args.head_size;
  float *partials = scores + STENO_CUDA_TILE * args.max_keys;
  unsigned n_tiles = *at<uint32_t> (args.n_tiles);

  for (unsigned number = blockIdx.x; number < n_tiles; number += gridDim.x) {
    RelativeTile tile = find_tile (args, number);
    float totals[STENO_CUDA_TILE] = {};

    load_queries (args, tile, queries);
    __syncthreads ();
    score_keys (args, tile, queries, scores);
    __syncthreads ();
#pragma unroll
    for (unsigned q = 0; q < STENO_CUDA_TILE; q++)
      if (q < tile.n_queries)
        totals[q] = exponentiate (scores + q * args.max_keys, tile.n_keys, tile.n_keys);
    sum_relative_values (args, tile, scores, partials);
    __syncthreads ();
#pragma unroll
    for (unsigned q = 0; q < STENO_CUDA_TILE; q++) {
      if (q < tile.n_queries && threadIdx.x < args.head_size) {
        float sum = 0.0f;

        for (unsigned i = threadIdx.x; i < blockDim.x; i += args.head_size)
          sum += partials[q * blockDim.x + i];
        save (args.out, tile.first_row + q, tile.head_col + threadIdx.x, sum / totals[q]);
      }
    }
  }
}

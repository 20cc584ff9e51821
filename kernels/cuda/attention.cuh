/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Attention and alignment. A block takes one head of Q queries. It scores all their keys into
 * shared memory, a key a thread; takes the softmax there; and sums the values, eight threads a key.
 * No block reads what another writes.
 */
#pragma once

#include "common.cuh"

/* Eight of a head's elements: one 16-byte load from a cache. */
struct alignas (16) Chunk {
  float at[8];
};

enum {
  N_CHUNKS = STENO_CUDA_HEAD / 8,
  N_VALUE_GROUPS = STENO_CUDA_WIDE_THREADS / N_CHUNKS,
};

/* One head of the keys that a tile sees, numbered as slots: first the cache's rows from 0, then
 * either its spare rows or the fresh rows, which this run has yet to store. */
struct Slots {
  const uint4 *keys;
  const uint4 *values;
  unsigned head;
  unsigned n_plain;
  unsigned n_cached;
  unsigned n_all;
  unsigned first_spare; /* the cache row of slot n_plain */
  unsigned first_fresh; /* the run's row of slot n_cached */
};

DEVICE Slots
find_slots (const StenoCudaQueries &args, const StenoCudaRow &row, unsigned first_row,
    unsigned n_queries, unsigned head)
{
  const uint4 *cache = at<uint4> (row.state + args.cache.offset_bytes);
  size_t head_chunks = (size_t) args.cache.n_rows * N_CHUNKS;
  Slots slots = {};

  slots.keys = cache + head * head_chunks;
  slots.values = slots.keys + args.cache.n_heads * head_chunks;
  slots.head = head;
  if (args.causal) {
    slots.n_all = row.position + n_queries;
    slots.n_plain = slots.n_cached = args.stores ? row.position - row.index : slots.n_all;
    slots.first_fresh = first_row - row.index;
  } else {
    unsigned n_covered = args.n_spare ? (row.n_keys - 1) / args.spare_stride + 1 : 0;

    slots.n_plain = row.n_keys;
    slots.n_all = row.n_keys + (n_covered < args.n_spare ? args.n_spare - n_covered : 0);
    slots.n_cached = slots.n_all;
    slots.first_spare = args.spare_row + n_covered;
  }
  return slots;
}

DEVICE unsigned
cache_row (const Slots &slots, unsigned slot)
{
  return slot < slots.n_plain ? slot : slots.first_spare + (slot - slots.n_plain);
}

DEVICE Chunk
widen (uint4 packed)
{
  const unsigned pairs[4] = { packed.x, packed.y, packed.z, packed.w };
  Chunk chunk;

#pragma unroll
  for (int i = 0; i < 8; i++)
    chunk.at[i] = __half2float (__ushort_as_half ((unsigned short) (pairs[i / 2] >> (i % 2 * 16))));
  return chunk;
}

/* Rounded as the cache will round it, so that a key counts the same now and later. */
DEVICE Chunk
fresh_chunk (const StenoCudaQueries &args, const Slots &slots, unsigned slot, unsigned col)
{
  unsigned row = slots.first_fresh + (slot - slots.n_cached);
  Chunk chunk;

#pragma unroll
  for (int i = 0; i < 8; i++)
    chunk.at[i] = __half2float (narrow (load (args.source, row, args.column + col + i)));
  return chunk;
}

template <int Q>
DEVICE void
add_dots (float (&dots)[Q], const Chunk *queries, const Chunk &key)
{
#pragma unroll
  for (int q = 0; q < Q; q++) {
    Chunk query = queries[q * N_CHUNKS];

#pragma unroll
    for (int i = 0; i < 8; i++)
      dots[q] += query.at[i] * key.at[i];
  }
}

/* Fills scores[Q][max_slots] up to n_all. A thread writes the slots threadIdx.x + k blockDim.x.
 * Queries past @n_queries are zero. */
template <int Q>
DEVICE void
score (const StenoCudaQueries &args, const Slots &slots, unsigned first_row, unsigned n_queries,
    float *queries, float *scores)
{
  const Chunk *chunks = reinterpret_cast<const Chunk *> (queries);
  unsigned head_col = slots.head * STENO_CUDA_HEAD;

  if (threadIdx.x < Q * STENO_CUDA_HEAD) {
    unsigned q = threadIdx.x / STENO_CUDA_HEAD, col = head_col + threadIdx.x % STENO_CUDA_HEAD;

    queries[threadIdx.x] = q < n_queries ? args.scale * load (args.source, first_row + q, col) : 0;
  }
  __syncthreads ();

  for (unsigned slot = threadIdx.x; slot < slots.n_all; slot += STENO_CUDA_WIDE_THREADS) {
    float dots[Q] = {};

    if (slot < slots.n_cached) {
      const uint4 *key = slots.keys + cache_row (slots, slot);

#pragma unroll
      for (unsigned c = 0; c < N_CHUNKS; c++)
        add_dots (dots, chunks + c, widen (key[(size_t) c * args.cache.n_rows]));
    } else {
#pragma unroll 2
      for (unsigned c = 0; c < N_CHUNKS; c++)
        add_dots (dots, chunks + c, fresh_chunk (args, slots, slot, head_col + 8 * c));
    }

    float bonus = slot >= slots.n_plain && slot < slots.n_cached ? args.spare_bonus : 0.0f;

#pragma unroll
    for (int q = 0; q < Q; q++)
      scores[q * args.max_slots + slot] = dots[q] + bonus;
  }
}

/* Turns one query's scores into weights, zero from @n_seen on, and returns their sum. A thread
 * touches only the slots that it scored; afterwards all may read all. */
DEVICE float
exponentiate (float *scores, unsigned n_seen, unsigned n_all)
{
  float largest = -INFINITY, sum = 0.0f;

  for (unsigned slot = threadIdx.x; slot < n_seen; slot += STENO_CUDA_WIDE_THREADS)
    largest = fmaxf (largest, scores[slot]);
  largest = block_max (largest);
  for (unsigned slot = threadIdx.x; slot < n_all; slot += STENO_CUDA_WIDE_THREADS) {
    scores[slot] = slot < n_seen ? expf (scores[slot] - largest) : 0.0f;
    sum += scores[slot];
  }
  return block_sum (sum);
}

template <int Q>
DEVICE void
add_weighted (Chunk (&sums)[Q], const float *weights, unsigned stride, const Chunk &value)
{
#pragma unroll
  for (int q = 0; q < Q; q++) {
    float weight = weights[q * stride];

#pragma unroll
    for (int i = 0; i < 8; i++)
      sums[q].at[i] += weight * value.at[i];
  }
}

/* This thread's share: one chunk of every N_VALUE_GROUPS-th slot. */
template <int Q>
DEVICE void
sum_values (
    const StenoCudaQueries &args, const Slots &slots, const float *weights, Chunk (&sums)[Q])
{
  unsigned chunk = threadIdx.x % N_CHUNKS, slot = threadIdx.x / N_CHUNKS;
  unsigned col = (args.cache.n_heads + slots.head) * STENO_CUDA_HEAD + 8 * chunk;

#pragma unroll 4
  for (; slot < slots.n_cached; slot += N_VALUE_GROUPS)
    add_weighted (sums, weights + slot, args.max_slots,
        widen (slots.values[(size_t) cache_row (slots, slot) * N_CHUNKS + chunk]));
#pragma unroll 1
  for (; slot < slots.n_all; slot += N_VALUE_GROUPS)
    add_weighted (sums, weights + slot, args.max_slots, fresh_chunk (args, slots, slot, col));
}

DEVICE void
store_tile (const StenoCudaQueries &args, const StenoCudaRow &row, unsigned first_row,
    unsigned n_queries, unsigned head)
{
  for (unsigned i = threadIdx.x; i < n_queries * 2 * STENO_CUDA_HEAD; i += blockDim.x) {
    unsigned q = i / (2 * STENO_CUDA_HEAD), is_value = i / STENO_CUDA_HEAD % 2;
    unsigned col = (is_value * args.cache.n_heads + head) * STENO_CUDA_HEAD + i % STENO_CUDA_HEAD;

    cache_element (args.cache, row.state, row.position + q, col) =
        narrow (load (args.source, first_row + q, args.column + col));
  }
}

/* Adds up the threads' shares of one query's result. The first barrier frees @partials. */
DEVICE void
save_head (const StenoCudaMatrix &out, unsigned row, unsigned head, const Chunk &share, float total,
    float *partials)
{
  __syncthreads ();
  reinterpret_cast<Chunk *> (partials)[threadIdx.x] = share;
  __syncthreads ();
  if (threadIdx.x < STENO_CUDA_HEAD) {
    float sum = 0.0f;

#pragma unroll 16
    for (unsigned group = 0; group < N_VALUE_GROUPS; group++)
      sum += partials[group * STENO_CUDA_HEAD + threadIdx.x];
    save (out, row, head * STENO_CUDA_HEAD + threadIdx.x, sum / total);
  }
}

template <int Q>
DEVICE void
attend (const StenoCudaAttend &args)
{
  float *queries = shared_floats () + STENO_CUDA_REDUCE_FLOATS;
  float *scores = queries + Q * STENO_CUDA_HEAD;
  unsigned n_tiles = *at<uint32_t> (args.n_tiles), head = blockIdx.y;

  /* The barrier in score keeps a tile's scores from overwriting the previous one's partials. */
  for (unsigned tile = blockIdx.x; tile < n_tiles; tile += gridDim.x) {
    unsigned first_row = Q == 1 ? tile : at<uint32_t> (args.tiles)[tile];
    StenoCudaRow row = at<StenoCudaRow> (args.queries.rows)[first_row];
    unsigned n_queries = row.n_left < Q ? row.n_left : Q;
    Slots slots = find_slots (args.queries, row, first_row, n_queries, head);
    Chunk sums[Q] = {};
    float totals[Q] = {};

    if (args.queries.stores)
      store_tile (args.queries, row, first_row, n_queries, head);
    score<Q> (args.queries, slots, first_row, n_queries, queries, scores);
#pragma unroll
    for (unsigned q = 0; q < Q; q++)
      if (q < n_queries)
        totals[q] = exponentiate (scores + q * args.queries.max_slots,
            args.queries.causal ? row.position + q + 1 : slots.n_all, slots.n_all);
    sum_values (args.queries, slots, scores, sums);
#pragma unroll
    for (unsigned q = 0; q < Q; q++)
      if (q < n_queries)
        save_head (args.out, first_row + q, head, sums[q], totals[q], scores);
  }
}

KERNEL (STENO_CUDA_WIDE_THREADS) void steno_attend_row (const StenoCudaAttend args)
{
  attend<1> (args);
}

KERNEL (STENO_CUDA_WIDE_THREADS) void steno_attend_tile (const StenoCudaAttend args)
{
  attend<STENO_CUDA_TILE> (args);
}

KERNEL (STENO_CUDA_WIDE_THREADS) void steno_align (const StenoCudaAlign args)
{
  if (block_is_padding (args.n_valid))
    return;

  /* A thread keeps to the same slots and columns throughout. */
  float *query = shared_floats () + STENO_CUDA_REDUCE_FLOATS;
  float *scores = query + STENO_CUDA_HEAD, *sums = scores + args.queries.max_slots;
  unsigned run_row = at<uint32_t> (args.picks)[blockIdx.x], n_cols = args.out.n_cols;
  StenoCudaRow row = at<StenoCudaRow> (args.queries.rows)[run_row];

  for (unsigned col = threadIdx.x; col < n_cols; col += STENO_CUDA_WIDE_THREADS)
    sums[col] = load_or_zero (args.so_far, (size_t) blockIdx.x * n_cols + col);
  for (unsigned head = 0; head < args.queries.cache.n_heads; head++) {
    if (!(args.heads >> head & 1))
      continue;

    Slots slots = find_slots (args.queries, row, run_row, 1, head);

    score<1> (args.queries, slots, run_row, 1, query, scores);

    float scale = args.share / exponentiate (scores, slots.n_all, slots.n_all);

    for (unsigned col = threadIdx.x; col < n_cols && col < row.n_keys;
         col += STENO_CUDA_WIDE_THREADS)
      sums[col] += scale * scores[col];
  }
  for (unsigned col = threadIdx.x; col < n_cols; col += STENO_CUDA_WIDE_THREADS)
    save (args.out, blockIdx.x, col, sums[col]);
}

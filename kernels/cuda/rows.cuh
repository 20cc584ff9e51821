/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Kernels that take each row on its own: element-wise work, layer norm, convolution input and
 * cache writes.
 */
#pragma once

#include "common.cuh"

/* Where one row of a source lies in each of its parts. */
struct SourceRow {
  unsigned x;
  size_t positions;
  size_t addend;
};

DEVICE SourceRow
locate (const StenoCudaSource &source, unsigned out_row)
{
  unsigned row = source.picks ? at<uint32_t> (source.picks)[out_row] : out_row;
  unsigned position = source.positions ? at<StenoCudaRow> (source.rows)[row].position : 0;

  return { source.indices ? at<uint32_t> (source.indices)[row] : row,
    (size_t) position * source.n_cols, (size_t) row * source.n_cols };
}

DEVICE float
evaluate (const StenoCudaSource &source, const SourceRow &row, unsigned col)
{
  float position = load_or_zero (source.positions, row.positions + col);
  float addend = load_or_zero (source.addend, row.addend + col);

  return activate (source.activation, load (source.base, row.x, col)) + position + addend;
}

KERNEL (STENO_CUDA_THREADS) void steno_map (const StenoCudaMap args)
{
  if (block_is_padding (args.n_valid))
    return;

  SourceRow row = locate (args.source, blockIdx.x);

  for (unsigned col = first_column (); col < args.source.n_cols; col += column_step ())
    save (args.out, blockIdx.x, col, evaluate (args.source, row, col));
}

KERNEL (STENO_CUDA_WIDE_THREADS) void steno_norm (const StenoCudaNorm args)
{
  if (block_is_padding (args.n_valid))
    return;

  /* A thread reads back only the columns that it wrote. */
  float *values = shared_floats () + STENO_CUDA_REDUCE_FLOATS;
  SourceRow row = locate (args.source, blockIdx.x);
  unsigned n_cols = args.source.n_cols;
  float sum = 0.0f, squares = 0.0f;

  for (unsigned col = threadIdx.x; col < n_cols; col += blockDim.x) {
    values[col] = evaluate (args.source, row, col);
    sum += values[col];
    if (args.kept.data)
      save (args.kept, blockIdx.x, col, values[col]);
  }

  float mean = block_sum (sum) / (float) n_cols;

  for (unsigned col = threadIdx.x; col < n_cols; col += blockDim.x)
    squares += (values[col] - mean) * (values[col] - mean);

  float scale = 1.0f / sqrtf (block_sum (squares) / (float) n_cols + 1e-5f);

  for (unsigned col = threadIdx.x; col < n_cols; col += blockDim.x)
    save (args.out, blockIdx.x, col,
        (values[col] - mean) * scale * at<float> (args.gain)[col] + at<float> (args.shift)[col]);
}

KERNEL (STENO_CUDA_THREADS) void steno_unfold (const StenoCudaUnfold args)
{
  if (block_is_padding (args.n_valid))
    return;

  StenoCudaRow row = at<StenoCudaRow> (args.rows)[blockIdx.x];
  unsigned tap = blockIdx.y, tap_cols = args.out.n_cols / 3, n_taken = 3 * args.frames.n_cols;
  unsigned frame = 2 * blockIdx.x + 3 * row.segment + tap;
  bool before_start = tap == 0 && row.position == 0;

  for (unsigned col = threadIdx.x; col < tap_cols; col += blockDim.x) {
    float value = 0.0f;

    /* Frames are dense, so the columns run on into the next two. */
    if (!before_start && col <= n_taken)
      value = col < n_taken ? load (args.frames, frame, col) : 1.0f;
    save (args.out, blockIdx.x, tap * tap_cols + col, value);
  }
}

KERNEL (STENO_CUDA_THREADS) void steno_store (const StenoCudaStore args)
{
  if (block_is_padding (args.n_valid))
    return;

  StenoCudaRow row = at<StenoCudaRow> (args.rows)[blockIdx.x];

  for (unsigned col = first_column (); col < 2 * args.cache.n_heads * STENO_CUDA_HEAD;
       col += column_step ())
    cache_element (args.cache, row.state, row.position, col) =
        narrow (load (args.source, blockIdx.x, args.column + col));
}

KERNEL (STENO_CUDA_THREADS) void steno_copy_cache (const StenoCudaCopyCache args)
{
  unsigned n_cols = 2 * args.cache.n_heads * STENO_CUDA_HEAD;
  float *plain = at<float> (args.plain) + (size_t) blockIdx.x * n_cols;

  for (unsigned col = threadIdx.x; col < n_cols; col += blockDim.x) {
    __half &element = cache_element (args.cache, args.state, args.first_row + blockIdx.x, col);

    if (args.into_cache)
      element = narrow (plain[col]);
    else
      plain[col] = __half2float (element);
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Element access and block-wide reductions. All arithmetic is in f32.
 */
#pragma once

#define DEVICE static __device__ __forceinline__
/* Asking for only one block a processor keeps the assembler from spilling to fit more. */
#define KERNEL(max_threads) extern "C" __global__ __launch_bounds__ (max_threads, 1)

/* Saturates: an infinity would turn a whole row of the next product into NaN. */
DEVICE __half
narrow (float value)
{
  const float largest = 65504.0f;

  return __float2half_rn (fabsf (value) > largest ? copysignf (largest, value) : value);
}

DEVICE float
load (const StenoCudaMatrix &matrix, unsigned row, unsigned col)
{
  size_t index = (size_t) row * matrix.n_cols + col;

  return matrix.is_half ? __half2float (at<__half> (matrix.data)[index])
                        : at<float> (matrix.data)[index];
}

DEVICE void
save (const StenoCudaMatrix &matrix, unsigned row, unsigned col, float value)
{
  size_t index = (size_t) row * matrix.n_cols + col;

  if (matrix.is_half)
    at<__half> (matrix.data)[index] = narrow (value);
  else
    at<float> (matrix.data)[index] = value;
}

DEVICE float
load_or_zero (StenoCudaAddress floats, size_t index)
{
  return floats ? at<float> (floats)[index] : 0.0f;
}

DEVICE float
load (const StenoCudaBiased &biased, unsigned row, unsigned col)
{
  float bias = load_or_zero (biased.bias, col);

  return load (biased.x, row, col) + bias;
}

DEVICE float
sigmoid (float value)
{
  return 1.0f / (1.0f + expf (-value));
}

DEVICE float
activate (unsigned activation, float value)
{
  switch (activation) {
    case STENO_CUDA_GELU:
      return value * (0.5f * (1.0f + erff (value * 0.70710678f)));
    case STENO_CUDA_SILU:
      return value * sigmoid (value);
    case STENO_CUDA_RELU:
      return fmaxf (value, 0.0f);
    default:
      return value;
  }
}

/* Grid y and the threads share out a row's columns. */
DEVICE unsigned
first_column ()
{
  return blockIdx.y * blockDim.x + threadIdx.x;
}

DEVICE unsigned
column_step ()
{
  return gridDim.y * blockDim.x;
}

DEVICE bool
block_is_padding (StenoCudaAddress n_valid)
{
  return n_valid && blockIdx.x >= *at<uint32_t> (n_valid);
}

/* @col counts through a row's key and then its value. */
DEVICE __half &
cache_element (const StenoCudaCache &cache, StenoCudaAddress state, unsigned row, unsigned col)
{
  unsigned group = col < cache.n_heads * STENO_CUDA_HEAD ? 8 : STENO_CUDA_HEAD;
  size_t index = ((size_t) (col / group) * cache.n_rows + row) * group + col % group;

  return at<__half> (state + cache.offset_bytes)[index];
}

/* Every thread of the block, which is whole warps, calls it and gets the same bits. It is also a
 * barrier. */
template <typename Combine>
DEVICE float
block_reduce (float value, Combine combine)
{
  float *of_warp = shared_floats ();

  for (int distance = STENO_CUDA_WARP / 2; distance > 0; distance /= 2)
    value = combine (value, __shfl_xor_sync (0xffffffffu, value, distance));
  if (threadIdx.x % STENO_CUDA_WARP == 0)
    of_warp[threadIdx.x / STENO_CUDA_WARP] = value;
  __syncthreads ();
  value = of_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / STENO_CUDA_WARP; warp++)
    value = combine (value, of_warp[warp]);
  __syncthreads ();
  return value;
}

DEVICE float
block_sum (float value)
{
  return block_reduce (value, [] (float a, float b) { return a + b; });
}

DEVICE float
block_max (float value)
{
  return block_reduce (value, [] (float a, float b) { return a > b ? a : b; });
}

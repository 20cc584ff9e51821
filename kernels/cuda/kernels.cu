/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The one translation unit for nvcc. The tests compile the same kernels for the host, with their
 * own version of the three helpers below.
 */
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include "arguments.h"

template <typename T>
static __device__ __forceinline__ T *
at (StenoCudaAddress address)
{
  /* Known to be global, it cannot alias shared memory, so the compiler may batch its loads. */
  return static_cast<T *> (__cvta_global_to_generic (address));
}

static __device__ __forceinline__ float *
shared_floats ()
{
  extern __shared__ float4 memory[];

  return reinterpret_cast<float *> (memory);
}

static __device__ __forceinline__ void
sync_grid ()
{
  cooperative_groups::this_grid ().sync ();
}

#include "attention.cuh"
#include "conformer.cuh"
#include "pick.cuh"
#include "relative.cuh"
#include "rows.cuh"

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The CUDA kernels' own sources, compiled for the host over as much of CUDA C as they use.
 */
#include "fibres.h"
#include "kernels/cuda/arguments.h"

#include <math.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(max_threads, min_blocks)
#define __syncthreads fibre_sync_block
#define __shfl_xor_sync(mask, value, distance) fibre_shuffle_xor (value, distance)
#define threadIdx fibre_view.thread_index
#define blockIdx fibre_view.block_index
#define blockDim fibre_view.block_size
#define gridDim fibre_view.grid_size

struct __half {
  guint16 bits;
};

struct alignas (16) uint4 {
  unsigned x, y, z, w;
};

#define __ushort_as_half(bits) (__half{ bits })
#define __float2half_rn(value) (__half{ stand_in_round_to_half (value) })
#define __half2float(half) (stand_in_half_values[(half).bits])

template <typename T>
static inline T *
at (StenoCudaAddress address)
{
  address ^= fibre_view.address_tag;
  if (G_UNLIKELY (address >> STAND_IN_TAG_SHIFT || address % alignof (T)))
    fibre_fault ("an address is misaligned, or not on this card");
  return reinterpret_cast<T *> (address);
}

#define shared_floats() (fibre_view.shared)
#define sync_grid fibre_sync_grid

#include "kernels/cuda/attention.cuh"
#include "kernels/cuda/conformer.cuh"
#include "kernels/cuda/pick.cuh"
#include "kernels/cuda/relative.cuh"
#include "kernels/cuda/rows.cuh"

static void
spoil (const StenoCudaMatrix &matrix, unsigned row)
{
  save (matrix, row, 0, load (matrix, row, 0) + 16);
}

template <typename Arguments>
static void
spoil (const Arguments &args)
{
  spoil (args.out, 0);
}

static void
spoil (const StenoCudaStore &args)
{
  StenoCudaRow row = at<StenoCudaRow> (args.rows)[0];

  cache_element (args.cache, row.state, row.position, 0) = narrow (16);
}

static void
spoil (const StenoCudaStoreRows &args)
{
  StenoCudaRow row = at<StenoCudaRow> (args.rows)[0];

  spoil (ring_rows (args.ring, row.state), row.position % args.ring.n_rows);
}

static void
spoil (const StenoCudaCopyCache &args)
{
  if (args.into_cache)
    cache_element (args.cache, args.state, args.first_row, 0) = narrow (16);
  else
    at<float> (args.plain)[0] = 16;
}

/* For pick_parts, whose out is written later. */
static void
spoil (const StenoCudaPick &args)
{
  at<StenoCudaPickPart> (args.parts)[0].max_all += 16;
  spoil (args.out, 0);
}

#define HOST_KERNEL(name, Arguments)                                                               \
  { "steno_" #name,                                                                                \
    [] (const void *arguments) { steno_##name (*static_cast<const Arguments *> (arguments)); },    \
    sizeof (Arguments),                                                                            \
    [] (const void *arguments) { spoil (*static_cast<const Arguments *> (arguments)); } },

const HostKernel host_kernels[] = { STENO_CUDA_KERNELS (HOST_KERNEL){} };

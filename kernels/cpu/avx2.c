/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * AVX2 with FMA and F16C. Pairs of byte products are summed in 16 bits, so one operand has only
 * seven.
 */
#include "vector-256.h"

#define SHORT_SUMS

INLINE Ints
multiply_pairs (Ints a, Ints b)
{
  return (Ints) _mm256_maddubs_epi16 ((__m256i) a, (__m256i) b);
}

INLINE Ints
widen (Ints pairs)
{
  return (Ints) _mm256_madd_epi16 ((__m256i) pairs, _mm256_set1_epi16 (1));
}

#include "attention-kernel.h"
#include "byte-kernels.h"
#include "float-kernels.h"

void
steno_cpu_init_avx2 (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
  use_float_kernels (kernels);
  steno_cpu_init_avx2_layers (kernels);
}

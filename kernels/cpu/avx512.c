/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * AVX-512 F, BW, DQ and VL, with AVX2's seven-bit limit.
 */
#include "vector-512.h"

#define SHORT_SUMS

INLINE Ints
multiply_pairs (Ints a, Ints b)
{
  return (Ints) _mm512_maddubs_epi16 ((__m512i) a, (__m512i) b);
}

INLINE Ints
widen (Ints pairs)
{
  return (Ints) _mm512_madd_epi16 ((__m512i) pairs, _mm512_set1_epi16 (1));
}

#include "attention-kernel.h"
#include "byte-kernels.h"
#include "float-kernels.h"

void
steno_cpu_init_avx512 (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
  use_float_kernels (kernels);
  steno_cpu_init_avx512_layers (kernels);
}

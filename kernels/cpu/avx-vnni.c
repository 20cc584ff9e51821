/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * AVX-VNNI: the byte dot product on 256-bit registers.
 */
#include "vector-256.h"

INLINE Ints
dot (Ints sums, Ints a, Ints b)
{
  return (Ints) _mm256_dpbusd_avx_epi32 ((__m256i) sums, (__m256i) a, (__m256i) b);
}

#include "attention-kernel.h"
#include "byte-kernels.h"

void
steno_cpu_init_avx_vnni (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
}

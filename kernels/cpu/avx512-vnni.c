/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * AVX-512 VNNI: the byte dot product on 512-bit registers.
 */
#include "vector-512.h"

INLINE Ints
dot (Ints sums, Ints a, Ints b)
{
  return (Ints) _mm512_dpbusd_epi32 ((__m512i) sums, (__m512i) a, (__m512i) b);
}

#include "attention-kernel.h"
#include "byte-kernels.h"

void
steno_cpu_init_avx512_vnni (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * NEON with the byte dot product of Armv8.2.
 */
#include "vector-neon.h"

INLINE Ints
dot (Ints sums, Ints a, Ints b)
{
  return vdotq_s32 (sums, (int8x16_t) a, (int8x16_t) b);
}

#include "attention-kernel.h"
#include "byte-kernels.h"

void
steno_cpu_init_neon_dot (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
}

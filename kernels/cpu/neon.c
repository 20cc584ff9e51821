/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * NEON, as every 64-bit Arm has it.
 */
#include "vector-neon.h"

INLINE Ints
dot (Ints sums, Ints a, Ints b)
{
  int16x8_t low = vmull_s8 (vget_low_s8 ((int8x16_t) a), vget_low_s8 ((int8x16_t) b));

  return vpadalq_s16 (sums, vpaddq_s16 (low, vmull_high_s8 ((int8x16_t) a, (int8x16_t) b)));
}

#include "attention-kernel.h"
#include "byte-kernels.h"
#include "float-kernels.h"

void
steno_cpu_init_neon (StenoCpuKernels *kernels)
{
  use_byte_kernels (kernels);
  kernels->attend = attend;
  use_float_kernels (kernels);
  steno_cpu_init_neon_layers (kernels);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the build compiles while it is configured, to see whether nvcc works at all.
 */
#include <cooperative_groups.h>
#include <cuda_fp16.h>

extern "C" __global__ void
steno_trial (__half *value)
{
  *value = __float2half_rn (expf (__half2float (*value)));
}

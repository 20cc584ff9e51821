/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The primitives of vector.h on Arm's 128-bit registers.
 */
#pragma once

#define LANES 4
#define TILE_VECTORS 4

#include "vector.h"

#include <arm_neon.h>

INLINE Floats
fused (Floats a, Floats b, Floats c)
{
  return vfmaq_f32 (c, a, b);
}

INLINE Floats
larger (Floats a, Floats b)
{
  return vmaxq_f32 (a, b);
}

INLINE Floats
swap_lanes (Floats x, size_t distance)
{
  return distance == 1 ? vrev64q_f32 (x) : vextq_f32 (x, x, 2);
}

INLINE Ints
round_to_ints (Floats x)
{
  return vcvtnq_s32_f32 (x);
}

INLINE void
store_bytes (void *to, const Ints x[4], bool is_signed)
{
  int16x8_t low = vuzp1q_s16 ((int16x8_t) x[0], (int16x8_t) x[1]);
  int16x8_t high = vuzp1q_s16 ((int16x8_t) x[2], (int16x8_t) x[3]);

  vst1q_s8 (to, vuzp1q_s8 ((int8x16_t) low, (int8x16_t) high));
}

INLINE Floats
merge_lanes (Floats a, Floats b, size_t distance)
{
  return vbslq_f32 ((uint32x4_t) (((Bits){ 0, 1, 2, 3 } & (uint32_t) distance) != 0), b, a);
}

INLINE Floats
load_halves (const uint16_t *from)
{
  return vcvt_f32_f16 (vreinterpret_f16_u16 (vld1_u16 (from)));
}

INLINE void
store_halves (uint16_t *to, Floats x)
{
  vst1_u16 (to, vreinterpret_u16_f16 (vcvt_f16_f32 (x)));
}

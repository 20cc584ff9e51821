/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * IEEE half precision, in plain C. The CPU kernels use it too, so it needs no GLib.
 */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Rounds to the nearest even. What is too large gives the largest finite value; NaN stays NaN. */
static inline uint16_t
steno_half_from_float (float value)
{
  uint32_t sign = signbit (value) ? 0x8000 : 0, bits;
  float size = fabsf (value);

  if (!(size < 65504.0f))
    return sign | (isnan (size) ? 0x7e00 : 0x7bff);
  if (size < 0x1p-14f)
    return sign | (uint32_t) lrintf (size * 0x1p24f);
  memcpy (&bits, &size, sizeof bits);
  bits -= (127 - 15) << 23;
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

static inline float
steno_half_to_float (uint16_t half)
{
  uint32_t exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
  uint32_t bits = (exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23 | fraction << 13;
  float size;

  memcpy (&size, &bits, sizeof size);
  if (exponent == 0)
    size = (float) fraction * 0x1p-24f;
  return half & 0x8000 ? -size : size;
}

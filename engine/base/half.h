/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * IEEE half precision, in plain C.
 */
#pragma once

#include <glib.h>
#include <math.h>

/* Rounds to the nearest even. What is too large gives the largest finite value; NaN stays NaN. */
static inline guint16
steno_half_from_float (float value)
{
  GFloatIEEE754 parts = { value };
  guint32 sign = (guint32) parts.mpn.sign << 15, bits;
  float size = fabsf (value);

  if (!(size < 65504.0f))
    return sign | (isnan (size) ? 0x7e00 : 0x7bff);
  if (size < 0x1p-14f)
    return sign | (guint32) lrintf (size * 0x1p24f);
  memcpy (&bits, &size, sizeof bits);
  bits -= (127 - 15) << 23;
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

static inline float
steno_half_to_float (guint16 half)
{
  guint32 exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
  guint32 bits = (exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23 | fraction << 13;
  float size;

  memcpy (&size, &bits, sizeof size);
  if (exponent == 0)
    size = (float) fraction * 0x1p-24f;
  return half & 0x8000 ? -size : size;
}

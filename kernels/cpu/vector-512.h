/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The primitives of vector.h on x86's 512-bit registers.
 */
#pragma once

#define LANES 16
#define TILE_VECTORS 4

#include "vector.h"

#include <immintrin.h>

INLINE Floats
fused (Floats a, Floats b, Floats c)
{
  return _mm512_fmadd_ps (a, b, c);
}

INLINE Floats
larger (Floats a, Floats b)
{
  return _mm512_max_ps (a, b);
}

INLINE Floats
swap_lanes (Floats x, size_t distance)
{
  if (distance <= 2)
    return distance == 1 ? _mm512_shuffle_ps (x, x, 0xb1) : _mm512_shuffle_ps (x, x, 0x4e);
  return distance == 4 ? _mm512_shuffle_f32x4 (x, x, 0xb1) : _mm512_shuffle_f32x4 (x, x, 0x4e);
}

INLINE Ints
round_to_ints (Floats x)
{
  return (Ints) _mm512_cvtps_epi32 (x);
}

INLINE void
store_bytes (void *to, const Ints x[4], bool is_signed)
{
  const Ints order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
  __m512i low = _mm512_packs_epi32 ((__m512i) x[0], (__m512i) x[1]);
  __m512i high = _mm512_packs_epi32 ((__m512i) x[2], (__m512i) x[3]);
  __m512i bytes = is_signed ? _mm512_packs_epi16 (low, high) : _mm512_packus_epi16 (low, high);

  _mm512_storeu_si512 (to, _mm512_permutexvar_epi32 ((__m512i) order, bytes));
}

INLINE Floats
merge_lanes (Floats a, Floats b, size_t distance)
{
  static const uint16_t masks[] = { [1] = 0xaaaa, [2] = 0xcccc, [4] = 0xf0f0, [8] = 0xff00 };

  return _mm512_mask_blend_ps (masks[distance], a, b);
}

INLINE Floats
load_halves (const void *from)
{
  return _mm512_cvtph_ps (_mm256_loadu_si256 (from));
}

INLINE void
store_halves (void *to, Floats x)
{
  _mm256_storeu_si256 (to, _mm512_cvtps_ph (x, _MM_FROUND_TO_NEAREST_INT));
}

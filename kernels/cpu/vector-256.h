/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The primitives of vector.h on x86's 256-bit registers.
 */
#pragma once

#define LANES 8
#define TILE_VECTORS 2

#include "vector.h"

#include <immintrin.h>

INLINE Floats
fused (Floats a, Floats b, Floats c)
{
  return _mm256_fmadd_ps (a, b, c);
}

INLINE Floats
larger (Floats a, Floats b)
{
  return _mm256_max_ps (a, b);
}

INLINE Floats
swap_lanes (Floats x, size_t distance)
{
  if (distance == 1)
    return _mm256_shuffle_ps (x, x, 0xb1);
  return distance == 2 ? _mm256_shuffle_ps (x, x, 0x4e) : _mm256_permute2f128_ps (x, x, 1);
}

INLINE Ints
round_to_ints (Floats x)
{
  return (Ints) _mm256_cvtps_epi32 (x);
}

INLINE void
store_bytes (void *to, const Ints x[4], bool is_signed)
{
  const Ints order = { 0, 4, 1, 5, 2, 6, 3, 7 };
  __m256i low = _mm256_packs_epi32 ((__m256i) x[0], (__m256i) x[1]);
  __m256i high = _mm256_packs_epi32 ((__m256i) x[2], (__m256i) x[3]);
  __m256i bytes = is_signed ? _mm256_packs_epi16 (low, high) : _mm256_packus_epi16 (low, high);

  _mm256_storeu_si256 (to, _mm256_permutevar8x32_epi32 (bytes, (__m256i) order));
}

INLINE Floats
merge_lanes (Floats a, Floats b, size_t distance)
{
  if (distance == 1)
    return _mm256_blend_ps (a, b, 0xaa);
  return distance == 2 ? _mm256_blend_ps (a, b, 0xcc) : _mm256_blend_ps (a, b, 0xf0);
}

INLINE Floats
load_halves (const void *from)
{
  return _mm256_cvtph_ps (_mm_loadu_si128 (from));
}

INLINE void
store_halves (void *to, Floats x)
{
  _mm_storeu_si128 (to, _mm256_cvtps_ph (x, _MM_FROUND_TO_NEAREST_INT));
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Stands in for the compiler's header, so that the x86 kernels run on any CPU.
 */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* Names that SIMDe 0.7 lacks or defines wrongly. */
#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_shuffle_f32x4
#define _mm512_shuffle_f32x4(a, b, order)                                                          \
  ((__m512) simde_mm512_shuffle_i32x4 ((__m512i) (a), (__m512i) (b), order))

#ifndef _mm512_cvtps_epi32
static inline __m512i
_mm512_cvtps_epi32 (__m512 x)
{
  union {
    __m512 floats;
    __m256 float_halves[2];
    __m512i ints;
    __m256i int_halves[2];
  } in = { x }, out;

  out.int_halves[0] = _mm256_cvtps_epi32 (in.float_halves[0]);
  out.int_halves[1] = _mm256_cvtps_epi32 (in.float_halves[1]);
  return out.ints;
}
#endif

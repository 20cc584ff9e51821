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

/* SIMDe 0.7 has no half precision. */
#include "engine/base/half.h"

#define DEFINE_HALVES(bits, Halves)                                                                \
  static inline __m##bits emulate_cvtph_##bits (Halves x)                                          \
  {                                                                                                \
    uint16_t halves[(bits) / 32];                                                                  \
    __m##bits out;                                                                                 \
                                                                                                   \
    memcpy (halves, &x, sizeof halves);                                                            \
    for (int i = 0; i < (bits) / 32; i++)                                                          \
      out[i] = steno_half_to_float (halves[i]);                                                    \
    return out;                                                                                    \
  }                                                                                                \
  static inline Halves emulate_cvtps_##bits (__m##bits x)                                          \
  {                                                                                                \
    uint16_t halves[(bits) / 32];                                                                  \
    Halves out;                                                                                    \
                                                                                                   \
    for (int i = 0; i < (bits) / 32; i++)                                                          \
      halves[i] = steno_half_from_float (x[i]);                                                    \
    memcpy (&out, halves, sizeof halves);                                                          \
    return out;                                                                                    \
  }
DEFINE_HALVES (256, __m128i)
DEFINE_HALVES (512, __m256i)

#define _mm256_cvtph_ps emulate_cvtph_256
#define _mm512_cvtph_ps emulate_cvtph_512
#define _mm256_cvtps_ph(x, rounding) emulate_cvtps_256 (x)
#define _mm512_cvtps_ph(x, rounding) emulate_cvtps_512 (x)

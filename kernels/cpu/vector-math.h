/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reductions, exponentials and activations at any register width. Include a vector-*.h first.
 */
#pragma once

#include <math.h>

#define LOG2_E 1.44269504f

INLINE Floats
sum_lanes (Floats x)
{
  UNROLL
  for (size_t distance = LANES / 2; distance > 0; distance /= 2)
    x += swap_lanes (x, distance);
  return x;
}

INLINE Floats
largest_lane (Floats x)
{
  UNROLL
  for (size_t distance = LANES / 2; distance > 0; distance /= 2)
    x = larger (x, swap_lanes (x, distance));
  return x;
}

/* The functions below take @n vectors, at most ABREAST, through each step together. One vector's
 * steps wait for each other, and too many of them wait for the CPU to overlap the next one's. */
#define ABREAST TILE_VECTORS
#define FOR_EACH(v, n)                                                                             \
  UNROLL                                                                                           \
  for (size_t v = 0; (v) < (n); (v)++)

/* @terms start with the highest power's. */
INLINE void
polynomial (size_t n, const Floats *x, const float *terms, size_t n_terms, Floats *out)
{
  FOR_EACH (v, n)
    out[v] = splat (terms[0]);
  FOR_EACH (i, n_terms - 1) {
    FOR_EACH (v, n)
      out[v] = fused (out[v], x[v], splat (terms[i + 1]));
  }
}

/* 2^x in place, for x up to 127, and exactly 0 from -127 down. @terms fit it on [-0.5, 0.5]. */
INLINE void
fit_power_of_two (size_t n, Floats *x, const float *terms, size_t n_terms)
{
  /* Adding this rounds x and leaves its biased exponent in the lowest bits. */
  const float shifter = 0x1.8p23f + 127;
  Floats shifted[ABREAST], fractions[ABREAST];

  FOR_EACH (v, n) {
    x[v] = larger (splat (-127), x[v]);
    shifted[v] = x[v] + shifter;
  }
  FOR_EACH (v, n)
    fractions[v] = x[v] - (shifted[v] - shifter);
  polynomial (n, fractions, terms, n_terms, x);
  FOR_EACH (v, n)
    x[v] *= (Floats) ((Bits) shifted[v] << 23);
}

/* A minimax fit, with a relative error of 1e-7. */
INLINE void
power_of_two (size_t n, Floats *x)
{
  static const float terms[] = { 0.00132647425f, 0.009671518f, 0.0555073376f, 0.24022242f,
    0.693146978f, 1 };

  fit_power_of_two (n, x, terms, 6);
}

/* The same within 2e-4, which is ample for a result of eight bits. */
INLINE Floats
rough_power_of_two (Floats x)
{
#if LANES == 16 && !defined(STENO_CPU_EMULATED)
  static const float terms[] = { 0.0780245f, 0.2260672f, 0.6958335f, 0.9999252f }; /* on [0, 1] */
  const Floats fraction = _mm512_reduce_ps (x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  Floats power;

  polynomial (1, &fraction, terms, 4, &power);
  return _mm512_scalef_ps (power, x);
#else
  static const float terms[] = { 0.0550091178f, 0.242211458f, 0.693282962f, 1 };

  fit_power_of_two (1, &x, terms, 4);
  return x;
#endif
}

/* max (x, 0) - |x| Q (|x|) in place, with a minimax fit to log2 of the normal tail Q. Within 1e-6.
 */
INLINE void
gelu (size_t n, Floats *x)
{
  static const float terms[] = { -0.000491607218f, 0.0072238612f, -0.0522094178f, -0.459531819f,
    -1.15102274f, -1 };
  Floats sizes[ABREAST], tails[ABREAST];

  FOR_EACH (v, n)
    sizes[v] = magnitude (x[v]);
  polynomial (n, sizes, terms, 6, tails);
  power_of_two (n, tails);
  FOR_EACH (v, n)
    x[v] = fused (-sizes[v], tails[v], larger (splat (0), x[v]));
}

/* 1 / (1 + e^-x) in place. */
INLINE void
sigmoid (size_t n, Floats *x)
{
  /* Held to 2^60, so that neither the result nor its product with x is subnormal, which is slow. */
  FOR_EACH (v, n)
    x[v] = larger (splat (-60), x[v] * LOG2_E) * -1;
  power_of_two (n, x);
  FOR_EACH (v, n)
    x[v] = 1 / (1 + x[v]);
}

INLINE void
activate (StenoCpuActivation activation, size_t n, Floats *x)
{
  Floats gates[ABREAST];

  if (activation == STENO_CPU_ACTIVATION_GELU) {
    gelu (n, x);
  } else if (activation == STENO_CPU_ACTIVATION_SILU) {
    FOR_EACH (v, n)
      gates[v] = x[v];
    sigmoid (n, gates);
    FOR_EACH (v, n)
      x[v] *= gates[v];
  } else if (activation == STENO_CPU_ACTIVATION_RELU) {
    FOR_EACH (v, n)
      x[v] = larger (splat (0), x[v]);
  }
}

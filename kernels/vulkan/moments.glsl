/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Layer norm, for up to four rows of x at once.
 */
#include "reduce.glsl"

struct Moments {
  vec4 mean;
  vec4 gain; /* 1 / deviation */
};

/* @starts holds the first quad of each of @n rows. Two passes, since a row's mean can dwarf its
 * deviation. */
Moments
measure_rows (uvec4 starts, uint n)
{
  uint n_quads = divide_up (args.n_in, 4);
  vec4 sums = vec4 (0), squares = vec4 (0);

  for (uint quad = THREAD; quad < n_quads; quad += THREADS) {
    [[unroll]] for (uint i = 0; i < n; i++)
      sums[i] += sum_of (trim (x_quads[starts[i] + quad], quad, args.n_in, 0));
  }
  vec4 mean = reduce_sum (sums) / float (args.n_in);

  for (uint quad = THREAD; quad < n_quads; quad += THREADS) {
    [[unroll]] for (uint i = 0; i < n; i++) {
      vec4 away = trim (x_quads[starts[i] + quad] - mean[i], quad, args.n_in, 0);

      squares[i] += dot (away, away);
    }
  }
  return Moments (mean, inversesqrt (reduce_sum (squares) / float (args.n_in) + 1e-5));
}

struct Affine {
  vec4 weight;
  vec4 bias;
};

Affine
load_affine (uint quad)
{
  return Affine (Quads (args.first_weight).at[quad], Quads (args.first_bias).at[quad]);
}

vec4
normalize_quad (vec4 v, Affine affine, Moments moments, uint i)
{
  return (v - moments.mean[i]) * moments.gain[i] * affine.weight + affine.bias;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The ops that can follow a result while it is still in registers.
 */
#include "cache.glsl"

/* erfc by Abramowitz and Stegun's 7.1.26, within 1.5e-7. */
vec4
gelu (vec4 v)
{
  vec4 z = abs (v) * 0.70710678, t = 1.0 / (1.0 + 0.3275911 * z);
  vec4 series =
      0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));

  return max (v, 0.0) - 0.5 * abs (v) * t * series * exp (-z * z);
}

vec4
finish (vec4 v, uint row, uint quad)
{
  if (has (STENO_VK_FLAG_BIAS))
    v += Quads (args.bias).at[quad];
  if (has (STENO_VK_FLAG_GELU))
    v = gelu (v);
  if (has (STENO_VK_FLAG_POSITIONS))
    v += Quads (args.positions).at[entries[row].position * args.out_quads + quad];
  if (has (STENO_VK_FLAG_ADD))
    v += y_quads[row * args.out_quads + quad];
  /* Quads before the column wrap around to large numbers. */
  if (has (STENO_VK_FLAG_STORE) && quad - args.column / 4 < 32 * args.n_heads)
    store_quad (row, quad - args.column / 4, v);
  return v;
}

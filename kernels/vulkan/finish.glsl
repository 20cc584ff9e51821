/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The ops that can follow a result while it is still in registers.
 */
#include "activation.glsl"
#include "cache.glsl"

vec4
finish (vec4 v, uint row, uint quad)
{
  if (has (STENO_VK_FLAG_BIAS))
    v += Quads (args.bias).at[quad];
  v = activate (v);
  if (has (STENO_VK_FLAG_POSITIONS))
    v += Quads (args.positions).at[entries[row].position * args.out_quads + quad];
  if (has (STENO_VK_FLAG_ADD))
    v += y_quads[row * args.out_quads + quad];
  /* Quads before the column wrap around to large numbers. */
  if (has (STENO_VK_FLAG_STORE) && quad - args.column / 4 < 32 * args.n_heads)
    store_quad (row, quad - args.column / 4, v);
  return v;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reads a packed matrix. Column i of the result is four outputs' weights for input 4 in_quad + i.
 */
mat4
load_panel (uint n_in, uint out_quad, uint in_quad)
{
  const uint LANES = STENO_VK_PANEL / 4;
  uint block = out_quad / LANES * divide_up (n_in, 4) + in_quad, lane = out_quad % LANES;

  if (FORMAT == STENO_VK_FORMAT_PANELS_F16) {
    uvec4 a = HalfOctets (args.weight).at[2 * block * LANES + lane];
    uvec4 b = HalfOctets (args.weight).at[(2 * block + 1) * LANES + lane];

    return mat4 (unpack_quad (a.xy), unpack_quad (a.zw), unpack_quad (b.xy), unpack_quad (b.zw));
  }

  mat4 m;

  [[unroll]] for (uint i = 0; i < 4; i++)
    m[i] = Quads (args.weight).at[(4 * block + i) * LANES + lane];
  return m;
}

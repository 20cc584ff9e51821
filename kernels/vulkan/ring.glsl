/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stream's ring of plain rows, each of @n_quads, in f16 or f32.
 */
layout (buffer_reference, std430, buffer_reference_align = 16) buffer RingQuads { vec4 at[]; };

vec4
load_ring (uvec2 state, uint position, uint n_quads, uint quad)
{
  uint at = position % args.cache_rows * n_quads + quad;

  if (has (STENO_VK_FLAG_HALF_RING))
    return unpack_quad (HalfQuads (state).at[args.cache_quad + at]);
  return RingQuads (state).at[args.cache_quad / 2 + at];
}

void
store_ring (uvec2 state, uint position, uint n_quads, uint quad, vec4 v)
{
  uint at = position % args.cache_rows * n_quads + quad;

  if (has (STENO_VK_FLAG_HALF_RING))
    HalfQuads (state).at[args.cache_quad + at] = pack_quad (v);
  else
    RingQuads (state).at[args.cache_quad / 2 + at] = v;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * EMBED, SELECT, POSITIONS, BIAS, ACTIVATION and ADD: a thread fetches a quad and finishes it.
 */
#version 450
#include "common.glsl"
#include "finish.glsl"
#include "panels.glsl"

vec4
embed (uint index, uint quad)
{
  if (FORMAT == STENO_VK_FORMAT_ROWS)
    return Quads (args.weight).at[index * args.out_quads + quad];
  return transpose (load_panel (args.n_out, index / 4, quad))[index % 4];
}

void
main ()
{
  uint index = group_index () * THREADS + THREAD;
  uint row = index / args.out_quads, quad = index % args.out_quads;
  vec4 v;

  if (row >= valid_rows ())
    return;
  if (has (STENO_VK_FLAG_EMBED))
    v = embed (x_indices[4 * row], quad);
  else if (has (STENO_VK_FLAG_SELECT))
    v = x_quads[entries[row].picked_row * args.x_quads + quad];
  else
    v = x_quads[index];
  out_quads[index] = finish (v, row, quad);
}

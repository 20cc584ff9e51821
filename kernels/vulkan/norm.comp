/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * NORM, and a SELECT before it: a workgroup a row.
 */
#version 450
#include "common.glsl"
#include "moments.glsl"

void
main ()
{
  uint row = group_index ();

  if (row >= valid_rows ())
    return;

  uint start = (has (STENO_VK_FLAG_SELECT) ? entries[row].picked_row : row) * args.x_quads;
  Moments moments = measure_rows (uvec4 (start), 1);

  for (uint quad = THREAD; quad < args.out_quads; quad += THREADS)
    out_quads[row * args.out_quads + quad] =
        normalize_quad (x_quads[start + quad], load_affine (quad), moments, 0);
}

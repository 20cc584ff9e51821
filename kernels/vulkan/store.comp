/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * STORE, where no product takes it along: a thread a quad.
 */
#version 450
#include "common.glsl"
#include "cache.glsl"

void
main ()
{
  uint index = group_index () * THREADS + THREAD;
  uint row = index / (32 * args.n_heads), quad = index % (32 * args.n_heads);
  uint at = 4 * (row * args.x_quads + quad) + args.column;

  if (row < valid_rows ())
    store_quad (
        row, quad, vec4 (x_floats[at], x_floats[at + 1], x_floats[at + 2], x_floats[at + 3]));
}

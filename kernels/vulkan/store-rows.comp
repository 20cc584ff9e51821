/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * STORE_ROWS of n_out columns: a thread a quad.
 */
#version 450
#define STENO_VK_SECOND_NAMES
#include "common.glsl"
#include "ring.glsl"

void
main ()
{
  uint index = group_index () * THREADS + THREAD, n_quads = divide_up (args.n_out, 4);
  uint row = index / n_quads, quad = index % n_quads;
  uint start = 4 * row * args.x_quads + args.column;

  if (row < valid_rows () && entries[row].index < args.cache_rows - args.n_past)
    store_ring (entries[row].state, entries[row].position, n_quads, quad,
        gather_x (start + 4 * quad, start + args.n_out));
}

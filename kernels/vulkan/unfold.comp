/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * UNFOLD: a thread a float of the result.
 */
#version 450
#include "common.glsl"

void
main ()
{
  uint index = group_index () * THREADS + THREAD;
  uint row = index / args.n_out, column = index % args.n_out;
  uint tap = column / (args.n_out / 3), at = column % (args.n_out / 3);
  float v = 0;

  if (row >= valid_rows ())
    return;
  if (tap > 0 || entries[row].position > 0) {
    uint frame = 2 * row + 3 * entries[row].segment + tap + at / args.n_in;

    if (at < 3 * args.n_in)
      v = x_floats[4 * frame * args.x_quads + at % args.n_in];
    else if (at == 3 * args.n_in)
      v = 1;
  }
  out_floats[4 * row * args.out_quads + column] = v;
}

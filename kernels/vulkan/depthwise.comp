/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * DEPTHWISE: a thread a quad of the result.
 */
#version 450
#define STENO_VK_SECOND_NAMES
#include "common.glsl"
#include "activation.glsl"
#include "ring.glsl"

vec4
load_tap (uint tap, uint quad)
{
  uvec4 at = tap * args.n_out + min (4 * quad + uvec4 (0, 1, 2, 3), args.n_out - 1);
  Floats taps = Floats (args.weight);

  return vec4 (taps.at[at.x], taps.at[at.y], taps.at[at.z], taps.at[at.w]);
}

void
main ()
{
  uint index = group_index () * THREADS + THREAD;
  uint row = index / args.out_quads, quad = index % args.out_quads;

  if (row >= valid_rows ())
    return;

  StenoVkEntry entry = entries[row];
  uint first_tap = args.n_past - min (entry.position, args.n_past);
  uint end_tap = args.n_past + min (entry.segment_rows - entry.index, args.n_past + 1);
  vec4 sum = Quads (args.bias).at[quad];

  for (uint tap = first_tap; tap < end_tap; tap++) {
    vec4 v = entry.index + tap < args.n_past
        ? load_ring (entry.state, entry.position + tap - args.n_past, args.out_quads, quad)
        : x_quads[(row + tap - args.n_past) * args.x_quads + quad];

    sum += load_tap (tap, quad) * v;
  }
  out_quads[index] = activate (sum);
}

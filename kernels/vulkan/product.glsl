/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The operands and the result of both matrix products. A line is one group of one row of x.
 */
#include "finish.glsl"
#include "panels.glsl"

/* In floats. */
uint
start_of_line (uint line)
{
  return line / args.n_groups * 4 * args.x_quads + line % args.n_groups * args.n_in;
}

vec4
load_x (uint start, uint quad)
{
  if (!RAGGED)
    return x_quads[start / 4 + quad];

  uvec4 at = start + min (4 * quad + uvec4 (0, 1, 2, 3), args.n_in - 1);

  return trim (
      vec4 (x_floats[at.x], x_floats[at.y], x_floats[at.z], x_floats[at.w]), quad, args.n_in, 0);
}

/* An @out_quad past the end gives weights whose sums write_result drops. */
mat4
load_weights (uint out_quad, uint in_quad)
{
  out_quad = min (out_quad, (args.n_out - 1) / 4);
  if (FORMAT != STENO_VK_FORMAT_ROWS)
    return load_panel (args.n_in, out_quad, in_quad);

  mat4 m;

  [[unroll]] for (uint i = 0; i < 4; i++) {
    uint k = 4 * in_quad + i;

    m[i] = !RAGGED || k < args.n_in ? y_quads[k * args.out_quads + out_quad] : vec4 (0);
  }
  return m;
}

void
write_result (uint line, uint quad, vec4 v)
{
  if (4 * quad >= args.n_out)
    return;

  uint row = line / args.n_groups;
  uint start = 4 * (row * args.out_quads + quad) + line % args.n_groups * args.n_out;

  v = finish (v, row, quad);
  if (!RAGGED) {
    out_quads[start / 4] = v;
    return;
  }
  for (uint i = 0; i < min (4, args.n_out - 4 * quad); i++)
    out_floats[start + i] = v[i];
}

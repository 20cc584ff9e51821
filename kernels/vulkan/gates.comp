/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * GLU, LSTM and SLICE, which read columns other than those they write. A thread takes a column of
 * the result, or of both its halves in an LSTM.
 */
#version 450
#define STENO_VK_SECOND_NAMES
#include "common.glsl"
#include "activation.glsl"

/* Some drivers' tanh overflows. */
float
safe_tanh (float v)
{
  return tanh (clamp (v, -15.0, 15.0));
}

void
main ()
{
  uint size = has (STENO_VK_FLAG_LSTM) ? args.n_out / 2 : args.n_out;
  uint index = group_index () * THREADS + THREAD, row = index / size, column = index % size;
  uint from = 4 * row * args.x_quads + column, to = 4 * row * args.out_quads + column;

  if (row >= valid_rows ())
    return;
  if (has (STENO_VK_FLAG_LSTM)) {
    /* The input, forget and output gates. */
    vec4 open =
        sigmoid (vec4 (x_floats[from], x_floats[from + size], x_floats[from + 3 * size], 0));
    float cell = open.y * y_floats[4 * row * args.y_quads + args.column + column] +
        open.x * safe_tanh (x_floats[from + 2 * size]);

    out_floats[to] = open.z * safe_tanh (cell);
    out_floats[to + size] = cell;
  } else if (has (STENO_VK_FLAG_GLU)) {
    out_floats[to] = x_floats[from] * sigmoid (vec4 (x_floats[from + size])).x;
  } else {
    out_floats[to] = x_floats[from + args.column];
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The product for few rows, where there are too few tiles to fill a card. A workgroup streams one
 * panel, and its threads share out the inputs as well as the outputs.
 */
#version 450
#include "common.glsl"
#include "product.glsl"

#define POOL_QUADS (THREADS * ROWS)
#include "moments.glsl"

const uint LANES = STENO_VK_PANEL / 4;

uint starts[ROWS];
vec4 sums[ROWS];
Moments moments;

void
sum_slice (uint out_quad, uint n_lines)
{
  for (uint quad = THREAD / LANES; 4 * quad < args.n_in; quad += THREADS / LANES) {
    mat4 weights = load_weights (out_quad, quad);
    Affine affine;

    if (NORM)
      affine = load_affine (quad);
    [[unroll]] for (uint i = 0; i < n_lines; i++) {
      vec4 v = load_x (starts[i], quad);

      accumulate (sums[i], weights, NORM ? normalize_quad (v, affine, moments, i % 4) : v);
    }
  }
}

void
multiply_lines (uint panel, uint first_line, uint end_line)
{
  uint lane = THREAD % LANES;

  [[unroll]] for (uint i = 0; i < ROWS; i++) {
    starts[i] = start_of_line (min (first_line + i, end_line - 1));
    sums[i] = vec4 (0);
  }
  if (NORM) {
    uvec4 quads;

    [[unroll]] for (uint i = 0; i < 4; i++)
      quads[i] = starts[i % ROWS] / 4;
    moments = measure_rows (quads, 4);
  }

  /* Most decoding is one row, which is worth a loop of its own. */
  if (end_line - first_line == 1)
    sum_slice (panel * LANES + lane, 1);
  else
    sum_slice (panel * LANES + lane, ROWS);

  barrier ();
  [[unroll]] for (uint i = 0; i < ROWS; i++)
    pool[i * THREADS + THREAD] = sums[i];
  barrier ();

  uint i = THREAD / LANES;

  if (i < ROWS && first_line + i < end_line) {
    vec4 sum = vec4 (0);

    for (uint other = lane; other < THREADS; other += LANES)
      sum += pool[i * THREADS + other];
    write_result (first_line + i, panel * LANES + lane, sum);
  }
  if (NORM)
    barrier ();
}

void
main ()
{
  uint n_blocks = divide_up (args.max_rows * args.n_groups, STENO_VK_ROWS_A_GROUP);
  uint panel = group_index () / n_blocks, line = group_index () % n_blocks * STENO_VK_ROWS_A_GROUP;
  uint end_line = min (line + STENO_VK_ROWS_A_GROUP, valid_rows () * args.n_groups);

  if (panel * STENO_VK_PANEL >= args.n_out)
    return;
  for (; line < end_line; line += ROWS)
    multiply_lines (panel, line, end_line);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The product for many rows. A workgroup of 128 makes a 64 x 64 tile, 8 x 4 a thread, and fetches
 * the next 32 inputs while it multiplies those in shared memory.
 */
#version 450
#include "common.glsl"
#include "product.glsl"

const uint LANES = STENO_VK_TILE / 4, DEPTH = 8, SUMS = 8, FETCHES = 4;

shared vec4 shared_x[STENO_VK_TILE][DEPTH];
shared vec4 shared_weights[4 * DEPTH][LANES];

uint starts[FETCHES];
vec4 next_x[FETCHES];
mat4 next_weights;

/* Past the last input it repeats that one, which the sums leave out. */
void
fetch (uint out_quad, uint first_quad, uint n_quads)
{
  [[unroll]] for (uint i = 0; i < FETCHES; i++)
    next_x[i] = load_x (starts[i], min (first_quad + THREAD % DEPTH, n_quads - 1));
  next_weights = load_weights (out_quad, min (first_quad + THREAD / LANES, n_quads - 1));
}

void
publish ()
{
  barrier ();
  [[unroll]] for (uint i = 0; i < FETCHES; i++)
    shared_x[THREAD / DEPTH * FETCHES + i][THREAD % DEPTH] = next_x[i];
  [[unroll]] for (uint i = 0; i < 4; i++)
    shared_weights[THREAD / LANES * 4 + i][THREAD % LANES] = next_weights[i];
  barrier ();
}

void
main ()
{
  uint n_across = divide_up (args.n_out, STENO_VK_TILE), n_quads = divide_up (args.n_in, 4);
  uint first_line = group_index () / n_across * STENO_VK_TILE;
  uint n_lines = valid_rows () * args.n_groups;
  uint lane = THREAD % LANES, own_line = THREAD / LANES * SUMS;
  uint out_quad = group_index () % n_across * LANES + lane;
  vec4 sums[SUMS];

  if (first_line >= n_lines)
    return;
  [[unroll]] for (uint i = 0; i < FETCHES; i++)
    starts[i] = start_of_line (min (first_line + THREAD / DEPTH * FETCHES + i, n_lines - 1));
  [[unroll]] for (uint i = 0; i < SUMS; i++)
    sums[i] = vec4 (0);

  /* Threads whose rows are all invalid only help to fetch. */
  uint depth = first_line + own_line < n_lines ? DEPTH : 0;

  fetch (out_quad, 0, n_quads);
  for (uint quad = 0; quad < n_quads; quad += DEPTH) {
    publish ();
    fetch (out_quad, quad + DEPTH, n_quads);
    for (uint k = 0; k < min (depth, n_quads - quad); k++) {
      mat4 weights;

      [[unroll]] for (uint i = 0; i < 4; i++)
        weights[i] = shared_weights[4 * k + i][lane];
      [[unroll]] for (uint i = 0; i < SUMS; i++)
        accumulate (sums[i], weights, shared_x[own_line + i][k]);
    }
  }

  uint end_line = min (first_line + own_line + SUMS, n_lines);

  /* Rotating the sums keeps them in registers with one copy of the finishing code. */
  for (uint line = first_line + own_line; line < end_line; line++) {
    write_result (line, out_quad, sums[0]);
    [[unroll]] for (uint i = 1; i < SUMS; i++)
      sums[i - 1] = sums[i];
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * CONV2D to n_in channels: a thread a float of the result. In a pair, the image is the ReLU of a
 * convolution of x, which has one channel, and its pixels are worked out as they are needed.
 */
#version 450
#define STENO_VK_SECOND_NAMES
#include "common.glsl"
#include "activation.glsl"

uint start, channel;
bool at_stream_start;

float
first_convolution (uint line, uint column)
{
  float sum = Floats (args.first_bias).at[channel];

  [[unroll]] for (uint a = 0; a < 3; a++) {
    [[unroll]] for (uint b = 0; b < 3; b++) {
      uint i = 2 * line + a, j = 2 * column + b;

      if (j > 0 && !(at_stream_start && i < args.n_first_padding_lines))
        sum += Floats (args.first_weight).at[(3 * a + b) * args.n_in + channel] *
            x_floats[start + i * 2 * args.image_width + j - 1];
    }
  }
  return max (sum, 0.0);
}

float
load_pixel (uint line, uint column)
{
  if (has (STENO_VK_FLAG_PAIR))
    return first_convolution (line, column);
  return x_floats[start + (line * args.image_width + column) * args.image_channels +
      channel % args.image_channels];
}

void
main ()
{
  uint index = group_index () * THREADS + THREAD;
  uint row = index / args.n_out, at = index % args.n_out, pixel = at / args.n_in;

  if (row >= valid_rows ())
    return;
  start = 4 * row * args.x_quads;
  channel = at % args.n_in;
  at_stream_start = entries[row].position == 0;

  float sum = Floats (args.bias).at[channel];

  [[dont_unroll]] for (uint tap = 0; tap < 9; tap++) {
    uint i = pixel / (args.image_width / 2) * 2 + tap / 3;
    uint j = pixel % (args.image_width / 2) * 2 + tap % 3;

    if (j > 0 && !(at_stream_start && i < args.n_padding_lines))
      sum += Floats (args.weight).at[tap * args.n_in + channel] * load_pixel (i, j - 1);
  }
  out_floats[4 * row * args.out_quads + at] = activate (vec4 (sum)).x;
}

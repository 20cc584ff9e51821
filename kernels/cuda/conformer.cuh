/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The element-wise kernels of a conformer and a transducer: gates, convolutions and ring writes.
 */
#pragma once

#include "common.cuh"

DEVICE StenoCudaMatrix
ring_rows (const StenoCudaRing &ring, StenoCudaAddress state)
{
  return { state + ring.offset_bytes, ring.n_cols, ring.is_half };
}

KERNEL (STENO_CUDA_THREADS) void steno_glu (const StenoCudaGates args)
{
  if (block_is_padding (args.n_valid))
    return;

  unsigned row = blockIdx.x, size = args.out.n_cols;

  for (unsigned col = first_column (); col < size; col += column_step ())
    save (args.out, row, col,
        load (args.source, row, col) * sigmoid (load (args.source, row, size + col)));
}

KERNEL (STENO_CUDA_THREADS) void steno_lstm (const StenoCudaGates args)
{
  if (block_is_padding (args.n_valid))
    return;

  unsigned row = blockIdx.x, size = args.out.n_cols / 2;

  for (unsigned col = first_column (); col < size; col += column_step ()) {
    auto gate = [&] (unsigned index) { return load (args.source, row, index * size + col); };
    float cell =
        sigmoid (gate (1)) * load (args.cell, row, col) + sigmoid (gate (0)) * tanhf (gate (2));

    save (args.out, row, col, sigmoid (gate (3)) * tanhf (cell));
    save (args.out, row, size + col, cell);
  }
}

/* One channel of the result's pixel (@line, @column). @pixel gives that channel of the image. */
template <typename Pixel>
DEVICE float
convolve (const StenoCudaFilter &filter, unsigned n_channels, unsigned channel,
    bool at_stream_start, unsigned line, unsigned column, Pixel pixel)
{
  float sum = at<float> (filter.bias)[channel];

#pragma unroll 3
  for (unsigned tap = 0; tap < 9; tap++) {
    unsigned i = 2 * line + tap / 3, j = 2 * column + tap % 3;

    if (j > 0 && !(at_stream_start && i < filter.n_padding_lines))
      sum += at<float> (filter.weight)[tap * n_channels + channel] * pixel (i, j - 1);
  }
  return activate (filter.activation, sum);
}

KERNEL (STENO_CUDA_THREADS) void steno_conv2d (const StenoCudaConv2d args)
{
  if (block_is_padding (args.n_valid))
    return;

  unsigned width = args.first.weight ? args.first.width : args.filter.width;
  unsigned depth = args.first.weight ? args.first.n_image_channels : args.filter.n_image_channels;
  unsigned out_width = args.filter.width / 2;
  bool at_stream_start = at<StenoCudaRow> (args.rows)[blockIdx.x].position == 0;

  for (unsigned col = first_column (); col < args.out.n_cols; col += column_step ()) {
    unsigned channel = col % args.n_channels, pixel = col / args.n_channels;
    auto read = [&] (unsigned i, unsigned j) {
      return load (args.source, blockIdx.x, (i * width + j) * depth + (depth > 1 ? channel : 0));
    };
    auto image = [&] (unsigned i, unsigned j) {
      return args.first.weight
          ? convolve (args.first, args.n_channels, channel, at_stream_start, i, j, read)
          : read (i, j);
    };

    save (args.out, blockIdx.x, col,
        convolve (args.filter, args.n_channels, channel, at_stream_start, pixel / out_width,
            pixel % out_width, image));
  }
}

KERNEL (STENO_CUDA_THREADS) void steno_store_rows (const StenoCudaStoreRows args)
{
  if (block_is_padding (args.n_valid))
    return;

  StenoCudaRow row = at<StenoCudaRow> (args.rows)[blockIdx.x];

  if (row.index >= args.ring.n_rows - args.ring.n_past)
    return;
  for (unsigned col = first_column (); col < args.ring.n_cols; col += column_step ())
    save (ring_rows (args.ring, row.state), row.position % args.ring.n_rows, col,
        load (args.source, blockIdx.x, args.column + col));
}

KERNEL (STENO_CUDA_THREADS) void steno_depthwise (const StenoCudaDepthwise args)
{
  if (block_is_padding (args.n_valid))
    return;

  StenoCudaRow row = at<StenoCudaRow> (args.rows)[blockIdx.x];
  unsigned n_past = args.ring.n_past;
  unsigned first_tap = row.position < n_past ? n_past - row.position : 0;
  unsigned end_tap = n_past + (row.n_left <= n_past ? row.n_left : n_past + 1);

  for (unsigned col = first_column (); col < args.out.n_cols; col += column_step ()) {
    float sum = at<float> (args.bias)[col];

    for (unsigned tap = first_tap; tap < end_tap; tap++) {
      float value = row.index + tap < n_past
          ? load (ring_rows (args.ring, row.state),
                (row.position + tap - n_past) % args.ring.n_rows, col)
          : load (args.source, blockIdx.x + tap - n_past, col);

      sum += at<float> (args.weight)[tap * args.out.n_cols + col] * value;
    }
    save (args.out, blockIdx.x, col, activate (args.activation, sum));
  }
}

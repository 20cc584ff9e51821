/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The depthwise convolution of images. A task is 64 channels of one row's image.
 */
#include "backends/cpu/plan.h"

#define BLOCK ((gsize) STENO_CPU_BLOCK)
#define SIDE ((gsize) 3)
#define STRIDE ((gsize) 2)

/* An image's channels from the task's first on. */
typedef struct {
  float *data;
  gsize stride; /* from pixel to pixel */
} Pixels;

typedef struct {
  const StenoCpuJob *job;
  const StenoOp *earlier; /* of a pair, or NULL */
  StenoCpuMatrix x;
  StenoCpuMatrix out;
  gsize n_channels;
  gsize n_strips;
} Images;

static void
convolve_image (const Images *images, const StenoOp *op, gsize channel, gsize n_zero_lines,
    Pixels x, Pixels out)
{
  const StenoCpuJob *job = images->job;
  const gsize n_channels = images->n_channels, width = op->image.width / STRIDE;
  const float *weights = steno_cpu_job_get_vector (job, op->weight) + channel;
  StenoCpuConvolution part = {
    .x_stride = x.stride,
    .x_line_stride = op->image.width * x.stride,
    .one_channel = op->image.n_channels == 1,
    .weight_stride = n_channels,
    .weight_line_stride = SIDE * n_channels,
    .bias = steno_cpu_job_get_vector (job, op->bias) + channel,
    .activation = steno_cpu_get_activation (op),
    .step = STRIDE,
    .n_cols = MIN (BLOCK, n_channels - channel),
    .out_stride = out.stride,
  };

  for (gsize line = 0; line < op->image.height / STRIDE; line++) {
    gsize first = CLAMP (n_zero_lines, STRIDE * line, STRIDE * line + SIDE);

    /* The first pixel's first tap lies left of the image. */
    part.n_lines = STRIDE * line + SIDE - first;
    part.n_taps = SIDE - 1;
    part.n_rows = 1;
    part.x = x.data + first * part.x_line_stride;
    part.weights = weights + (first - STRIDE * line) * part.weight_line_stride + n_channels;
    part.out = out.data + line * width * out.stride;
    job->kernels->convolve (&part);

    part.n_taps = SIDE;
    part.n_rows = width - 1;
    part.x += x.stride;
    part.weights -= n_channels;
    part.out += out.stride;
    job->kernels->convolve (&part);
  }
}

static void
run_task (gconstpointer data, guint task, guint thread)
{
  const Images *images = data;
  const StenoCpuJob *job = images->job;
  const StenoOp *first_op = images->earlier ? images->earlier : job->op;
  const gsize row = task / images->n_strips, channel = task % images->n_strips * BLOCK;
  const StenoSegment *segment = steno_cpu_job_find_segment (job, row);
  const gboolean is_padded = segment->position == 0 && row == segment->first_row;
  const Pixels out = {
    .data = images->out.data + row * images->out.n_cols + channel,
    .stride = images->n_channels,
  };
  Pixels x = {
    .data =
        images->x.data + row * images->x.n_cols + (first_op->image.n_channels == 1 ? 0 : channel),
    .stride = first_op->image.n_channels,
  };

  if (images->earlier) {
    const Pixels between = { .data = steno_cpu_job_get_work (job, thread), .stride = BLOCK };

    convolve_image (
        images, first_op, channel, is_padded ? first_op->image.n_padding_lines : 0, x, between);
    x = between;
  }
  convolve_image (images, job->op, channel, is_padded ? job->op->image.n_padding_lines : 0, x, out);
}

static void
run_images (const StenoCpuJob *job, const StenoOp *earlier)
{
  const gsize n_channels = steno_cpu_job_get_tensor (job, job->op->bias)->n_cols;
  const Images images = {
    .job = job,
    .earlier = earlier,
    .x = steno_cpu_job_get_value (job, (earlier ? earlier : job->op)->in[0]),
    .out = steno_cpu_job_get_value (job, job->op->out),
    .n_channels = n_channels,
    .n_strips = steno_cpu_count_chunks (n_channels, BLOCK),
  };

  steno_cpu_job_spread (job, run_task, &images, images.out.n_rows * images.n_strips,
      images.out.n_rows * images.out.n_cols * (earlier ? 5 : 1));
}

void
steno_cpu_run_conv2d (const StenoCpuJob *job)
{
  run_images (job, NULL);
}

void
steno_cpu_run_conv2d_pair (const StenoCpuJob *job)
{
  run_images (job, job->op - 1);
}

gsize
steno_cpu_conv2d_work_bytes (const StenoOp *op)
{
  return (op->image.height / STRIDE) * (op->image.width / STRIDE) * BLOCK * sizeof (float);
}

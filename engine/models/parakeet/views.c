/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/views.h"

#include "base/quad.h"
#include "models/parakeet/model.h"

#include <math.h>
#include <string.h>

#define NORM_EPSILON 1e-5f

gboolean
steno_view_stacked (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;
  const gsize part_size = (gsize) weight->n_rows * weight->n_cols / view->n_parts;
  const gsize first = (gsize) first_row * weight->n_cols, count = (gsize) n_rows * weight->n_cols;

  for (gsize done = 0, run; done < count; done += run) {
    const gsize at = first + done;

    run = MIN (count - done, part_size - at % part_size);
    if (!steno_tensor_read (view->parts[at / part_size], at % part_size, run, out + done, error))
      return FALSE;
  }
  for (gsize i = 0; view->scale != 1 && i < count; i++)
    out[i] *= view->scale;
  return TRUE;
}

static float *
read_whole (const StenoTensor *tensor, gsize count, GError **error)
{
  g_autofree float *values = g_new (float, count);

  return steno_tensor_read (tensor, 0, count, values, error) ? g_steal_pointer (&values) : NULL;
}

/* Sums and products of finite numbers can overflow, and a variance can be negative. */
static gboolean
check_finite (const StenoWeight *weight, const float *values, gsize count, GError **error)
{
  for (gsize i = 0; i < count; i++) {
    if (!isfinite (values[i])) {
      g_set_error (error, STENO_ERROR, STENO_ERROR_BAD_MODEL,
          "The model's %s comes to a value that is not finite. Download the model again.",
          weight->name);
      return FALSE;
    }
  }
  return TRUE;
}

gboolean
steno_view_summed (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;
  g_autofree float *other = read_whole (view->parts[1], weight->n_cols, error);

  if (!other || !steno_tensor_read (view->parts[0], 0, weight->n_cols, out, error))
    return FALSE;
  for (guint i = 0; i < weight->n_cols; i++)
    out[i] += other[i];
  return check_finite (weight, out, weight->n_cols, error);
}

gboolean
steno_view_tiled (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;

  if (!steno_tensor_read (view->parts[0], 0, view->n_channels, out, error))
    return FALSE;
  for (guint i = view->n_channels; i < weight->n_cols; i++)
    out[i] = out[i - view->n_channels];
  return TRUE;
}

/* What the view multiplies each channel by. */
static float *
read_gains (const StenoView *view, GError **error)
{
  g_autofree float *gains = g_new (float, view->n_channels);
  g_autofree float *variances = g_new (float, view->n_channels);

  if (view->gain &&
      !(steno_tensor_read (view->gain, 0, view->n_channels, gains, error) &&
          steno_tensor_read (view->variance, 0, view->n_channels, variances, error)))
    return NULL;
  for (guint i = 0; i < view->n_channels; i++)
    gains[i] = view->gain ? gains[i] / sqrtf (variances[i] + NORM_EPSILON) : view->scale;
  return g_steal_pointer (&gains);
}

gboolean
steno_view_channels_last (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;
  const gsize n_cols = weight->n_cols, n = n_cols / view->n_channels;
  g_autofree float *row = g_new (float, n_cols);
  g_autofree float *gains = read_gains (view, error);

  for (gsize r = 0; gains && r < n_rows; r++) {
    if (!steno_tensor_read (view->parts[0], (first_row + r) * n_cols, n_cols, row, error))
      return FALSE;
    for (gsize channel = 0; channel < view->n_channels; channel++) {
      for (gsize i = 0; i < n; i++)
        out[r * n_cols + i * view->n_channels + channel] = row[channel * n + i] * gains[channel];
    }
  }
  return gains && check_finite (weight, out, n_rows * n_cols, error);
}

gboolean
steno_view_normed_bias (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;
  const gsize n = view->n_channels;
  g_autofree float *gains = read_gains (view, error);
  g_autofree float *means = gains ? read_whole (view->mean, n, error) : NULL;
  g_autofree float *shifts = means ? read_whole (view->shift, n, error) : NULL;

  memset (out, 0, n * sizeof *out);
  if (!shifts || (view->n_parts > 0 && !steno_tensor_read (view->parts[0], 0, n, out, error)))
    return FALSE;
  for (gsize i = 0; i < n; i++)
    out[i] = (out[i] - means[i]) * gains[i] + shifts[i];
  return check_finite (weight, out, n, error);
}

/* The products of @x with eight rows of @matrix. */
static void
multiply_eight (const float *x, const float *matrix, gsize width, float *out)
{
  StenoQuad sums[8] = { 0 };

  for (gsize k = 0; k < width; k += 4) {
#pragma GCC unroll 8
    for (gsize j = 0; j < 8; j++)
      sums[j] += *(const StenoQuad *) (x + k) * *(const StenoQuad *) (matrix + j * width + k);
  }
  for (gsize j = 0; j < 8; j++)
    out[j] = sums[j][0] + sums[j][1] + sums[j][2] + sums[j][3];
}

gboolean
steno_view_distances (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoView *view = weight->source;
  const gsize width = weight->n_cols;
  g_autofree float *sinusoids = g_new (float, n_rows *width);
  g_autofree float *block = g_new (float, 8 * width);

  for (gsize k = 0; k < width; k += 2) {
    const double rate = pow (10000, -(double) k / (double) width);

    for (gsize r = 0; r < n_rows; r++) {
      const double angle = ((double) (first_row + r) - (STENO_PARAKEET_MAX_ROWS - 1)) * rate;

      sinusoids[r * width + k] = (float) sin (angle);
      sinusoids[r * width + k + 1] = (float) cos (angle);
    }
  }
  for (gsize j = 0; j < width; j += 8) {
    if (!steno_tensor_read (view->parts[0], j * width, 8 * width, block, error))
      return FALSE;
    for (gsize r = 0; r < n_rows; r++)
      multiply_eight (sinusoids + r * width, block, width, out + r * width + j);
  }
  return check_finite (weight, out, n_rows * width, error);
}

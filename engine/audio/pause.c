/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/pause.h"

#include "audio/frames.h"

#include <math.h>

/* Of a frame of 16-bit dither. Digital silence counts as this, so a dropout is no long pause. */
#define LEAST_ENERGY 1e-7

/* The frames on each side of a cut. The short spans centre it, and the long ones prefer a
 * sentence's end to a breath. */
static const gsize spans[] = { 30, 15, 5 };

/* Of the samples' differences, which lack DC and rumble and show a soft "s". */
static gdouble
measure_log_energy (const float *frame)
{
  gdouble energy = LEAST_ENERGY;

  for (gsize i = 1; i < STENO_FRAME_SAMPLES; i++) {
    const gdouble change = (gdouble) frame[i] - frame[i - 1];

    energy += isfinite (change) ? change * change : 0;
  }
  return log (energy);
}

gsize
steno_find_pause (const float *samples, gsize n_samples)
{
  const gsize n_frames = n_samples / STENO_FRAME_SAMPLES;
  g_autofree gdouble *totals = g_new0 (gdouble, n_frames + 1);
  gdouble lowest = INFINITY;
  gsize best = 0;

  for (gsize i = 0; i < n_frames; i++)
    totals[i + 1] = totals[i] + measure_log_energy (samples + i * STENO_FRAME_SAMPLES);
  for (gsize cut = spans[0]; cut + spans[0] <= n_frames; cut++) {
    gdouble level = 0;

    for (gsize i = 0; i < G_N_ELEMENTS (spans); i++)
      level += (totals[cut + spans[i]] - totals[cut - spans[i]]) / (gdouble) spans[i];
    if (level < lowest) {
      lowest = level;
      best = cut;
    }
  }
  return best * STENO_FRAME_SAMPLES;
}

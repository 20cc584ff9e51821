/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The normalised difference function of YIN (de Cheveigné and Kawahara, 2002), at 8 kHz.
 */
#include "audio/pitch.h"

#define LENGTH (STENO_PITCH_SAMPLES / 2 - 2)
#define MIN_PERIOD 20
#define MAX_PERIOD 114
#define SPAN 160
#define LANES 8
#define MAX_APERIODICITY 0.3f

G_STATIC_ASSERT (SPAN + MAX_PERIOD <= LENGTH && SPAN % LANES == 0);

static float
measure_difference (const float *a, const float *b)
{
  float sums[LANES] = { 0 }, sum = 0;

  for (gsize i = 0; i < SPAN; i += LANES) {
    for (gsize j = 0; j < LANES; j++)
      sums[j] += (a[i + j] - b[i + j]) * (a[i + j] - b[i + j]);
  }
  for (gsize j = 0; j < LANES; j++)
    sum += sums[j];
  return sum;
}

gboolean
steno_has_pitch (const float *samples)
{
  float low[LENGTH], total = 0;

  for (gsize i = 0; i < LENGTH; i++) {
    const float *at = samples + 2 * i;

    low[i] = at[0] + 2 * at[1] + 3 * at[2] + 3 * at[3] + 2 * at[4] + at[5];
  }
  /* A higher note is periodic at a voice's periods too, but dips before them. */
  for (guint period = 1; period <= MAX_PERIOD; period++) {
    const float difference = measure_difference (low, low + period);

    total += difference;
    if (difference * (float) period < MAX_APERIODICITY * total)
      return period >= MIN_PERIOD - 2;
  }
  return FALSE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/gate.h"

#include <math.h>

#define BLOCK_FRAMES 25
#define SMOOTHING 0.35f
/* The first frames overlap the silence before the stream, and would pull the floor down. */
#define SETTLING_FRAMES 3
/* About the dither of 16-bit audio. Digital silence counts as this. */
#define LEAST_POWER 2e-9f
/* Steady noise wanders up to 7 dB above its own minimum in a band, but seldom in two at once. */
#define RISE_OF_TWO_BANDS 6.3f
#define RISE_OF_ONE_BAND 30.0f

/* The power of a group of mel bands. A geometric mean, so one hum line or a steep slope cannot
 * stand for the group and make it as unsteady as a single bin. */
static float
measure_band (const float *power, guint n_mels, guint band)
{
  const guint first = band * n_mels / STENO_GATE_N_BANDS;
  const guint end = (band + 1) * n_mels / STENO_GATE_N_BANDS;
  double product = 1;

  for (guint i = first; i < end; i++)
    product *= MAX ((power[i] + power[n_mels + i]) / (2 * LEAST_POWER), 1);
  return end > first ? (float) pow (MIN (product, G_MAXDOUBLE), 1.0 / (end - first)) : 1;
}

gboolean
steno_gate_push (StenoGate *gate, const float *power, guint n_mels)
{
  const guint64 index = gate->n_frames++;
  float *block = gate->minima[index / BLOCK_FRAMES % STENO_GATE_N_BLOCKS];
  float highest = 0, second = 0, highest_alone = 0;

  for (guint band = 0; band < STENO_GATE_N_BANDS; band++) {
    const float measured = measure_band (power, n_mels, band);
    float *smoothed = &gate->smoothed[band], floor = G_MAXFLOAT, rise;

    *smoothed += (measured - *smoothed) * MAX (SMOOTHING, 1 / (float) MAX (index, 1));
    if (index <= SETTLING_FRAMES || index % BLOCK_FRAMES == 0 || *smoothed < block[band])
      block[band] = *smoothed;
    for (guint i = 0; i < STENO_GATE_N_BLOCKS && i <= index / BLOCK_FRAMES; i++)
      floor = MIN (floor, gate->minima[i][band]);

    rise = *smoothed / floor;
    second = MAX (second, MIN (highest, rise));
    highest = MAX (highest, rise);
    highest_alone = MAX (highest_alone, measured / floor);
  }
  gate->is_quiet = highest_alone <= RISE_OF_TWO_BANDS;
  return second > RISE_OF_TWO_BANDS || highest > RISE_OF_ONE_BAND;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * This file is linked in place of the mel spectrogram, which would take most of the rules' test. To
 * it every sound is white.
 */
#include "audio/mel.h"

#include <string.h>

struct StenoMel {
  guint n_bands;
};

StenoMel *
steno_mel_new (const StenoMelSpec *spec)
{
  return g_memdup2 (&(StenoMel){ .n_bands = spec->n_bands }, sizeof (StenoMel));
}

void
steno_mel_free (StenoMel *mel)
{
  g_free (mel);
}

guint
steno_mel_get_n_bands (const StenoMel *mel)
{
  return mel->n_bands;
}

/* Differences leave out the slow tail of the stream's high-pass. */
void
steno_mel_get_power (const StenoMel *mel, const float *samples, float *power)
{
  float sum = 0;

  for (guint i = STENO_MEL_SPAN / 4; i < 3 * STENO_MEL_SPAN / 4; i += 10)
    sum += (samples[i] - samples[i - 1]) * (samples[i] - samples[i - 1]);
  for (guint band = 0; band < mel->n_bands; band++)
    power[band] = sum;
}

void
steno_mel_flatten (const StenoMel *mel, const float *power, float *flat)
{
  memcpy (flat, power, mel->n_bands * sizeof *flat);
}

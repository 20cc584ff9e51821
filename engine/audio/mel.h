/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The mel spectrogram, a frame at a time.
 */
#pragma once

#include <glib.h>

#define STENO_MEL_SPAN 400 /* samples under a frame, centred on its time */
#define STENO_MEL_HOP 160
#define STENO_MEL_MAX_BANDS 128

typedef struct StenoMel StenoMel;

typedef struct {
  guint n_bands;         /* on Slaney's scale */
  guint n_points;        /* of the transform: STENO_MEL_SPAN, or 512 with zeros after the span */
  gboolean is_symmetric; /* the Hann window; otherwise it is periodic */
  float pre_emphasis;
} StenoMelSpec;

StenoMel *steno_mel_new (const StenoMelSpec *spec);
void steno_mel_free (StenoMel *mel);
guint steno_mel_get_n_bands (const StenoMel *mel);
/* The power in each band of STENO_MEL_SPAN samples. */
void steno_mel_get_power (const StenoMel *mel, const float *samples, float *power);
/* Undoes the pre-emphasis of one row of @power, nearly, for those who judge the signal itself. */
void steno_mel_flatten (const StenoMel *mel, const float *power, float *flat);
/* Turns powers into Whisper's input: their log10 moved so that @level_log10 lands on
 * @target_log10, cut off 80 dB below that, and scaled. */
void steno_mel_normalize (
    const float *power, gsize count, float level_log10, float target_log10, float *out);

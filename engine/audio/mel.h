/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The mel spectrogram, a frame at a time.
 */
#pragma once

#include <glib.h>

#define STENO_MEL_SPAN 400 /* samples under a frame, centred on its time */
#define STENO_MEL_HOP 160

typedef struct StenoMel StenoMel;

StenoMel *steno_mel_new (guint n_mels);
void steno_mel_free (StenoMel *mel);
guint steno_mel_get_n_bands (const StenoMel *mel);
/* The power in each band of STENO_MEL_SPAN samples. */
void steno_mel_get_power (const StenoMel *mel, const float *samples, float *power);
/* Turns powers into the model's input: their log10 moved so that @level_log10 lands on
 * @target_log10, cut off 80 dB below that, and scaled. */
void steno_mel_normalize (
    const float *power, gsize count, float level_log10, float target_log10, float *out);

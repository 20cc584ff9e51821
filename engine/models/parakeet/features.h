/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parakeet's input: the log of each mel band, less its mean and over its deviation. Offline those
 * are a whole utterance's. A stream has only what it has heard.
 */
#pragma once

#include "audio/frames.h"

#define STENO_PARAKEET_HISTORY_ROWS 250

/* Of the log-mel frames in some audio. */
typedef struct {
  float count;
  float sums[STENO_MEL_MAX_BANDS];
  float squares[STENO_MEL_MAX_BANDS];
} StenoMoments;

typedef struct {
  float floor; /* added to each power before its log */
  float means[STENO_MEL_MAX_BANDS];
  float gains[STENO_MEL_MAX_BANDS];
} StenoNormalizer;

/* The newest rows that a stream has encoded, over all its windows. Zero it to start. */
typedef struct {
  StenoMoments rows[STENO_PARAKEET_HISTORY_ROWS]; /* a ring */
  guint64 n_rows;
  gint64 end; /* the frame after the last of them */
} StenoFeatureHistory;

/* For the frames @from to @to - 1 alone. */
void steno_normalizer_init (
    StenoNormalizer *self, const StenoFrames *frames, gint64 from, gint64 to);
/* Adds those of the frames that are new to @history, and takes its last @n_rows. */
void steno_normalizer_init_running (StenoNormalizer *self, const StenoFrames *frames, gint64 from,
    gint64 to, StenoFeatureHistory *history, gint64 n_rows);
/* Turns one mel frame's powers into features. */
void steno_normalizer_apply (
    const StenoNormalizer *self, const float *power, guint n_mels, float *out);

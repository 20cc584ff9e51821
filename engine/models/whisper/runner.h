/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One stream's Whisper: encoder and decoder passes over the caches of its seat.
 * A frame is one encoder position, 20 ms, and covers two mel frames.
 */
#pragma once

#include "models/family.h"
#include "models/whisper/model.h"

/* The log-mel peak that audio is moved to. Padding, 80 dB below it, is then a constant. */
#define STENO_WHISPER_LEVEL_LOG10 1.5f

/* What the decoder expects after one token. */
typedef struct {
  guint token;            /* the best text token; never end-of-text */
  float probability;      /* its share among the allowed tokens and end-of-text */
  float unbanned;         /* its share among all tokens: low where the model wanted a sound tag */
  float end;              /* end-of-text's share among the allowed tokens and itself */
  const float *attention; /* over the window's frames */
} StenoPrediction;

/* What the model makes of the window before any text. */
typedef struct {
  float no_speech;
  guint language; /* the likeliest */
  float languages[STENO_WHISPER_MAX_SPECIALS];
} StenoWhisperDetection;

typedef struct {
  const StenoWhisper *model;
  StenoContext *context;
  StenoSeat *seat;
  StenoStats *stats;
  guint n_keys;
  float *frames;
  float *picks;
  float *attention;
  StenoPrediction predictions[STENO_WHISPER_MAX_PICKS];
} StenoWhisperRunner;

StenoWhisperRunner *steno_whisper_runner_new (const StenoRecognizerHost *host);
void steno_whisper_runner_free (StenoWhisperRunner *runner);

/* Puts the keys and values of padding into the seat's caches: once, and again after it has moved.
 * In padding.c. */
gboolean steno_whisper_runner_load_padding (
    StenoWhisperRunner *runner, GCancellable *cancellable, GError **error);

/* Encodes frames @first to @end - 1 of a window whose mel powers are @power[n_mel_frames, n_mels],
 * followed by padding. Earlier frames keep their keys and values. */
gboolean steno_whisper_runner_encode (StenoWhisperRunner *runner, const float *power,
    guint n_mel_frames, float level_log10, guint first, guint end, GCancellable *cancellable,
    GError **error);
/* Feeds @tokens from @position on. Returns a prediction for each of the last @n_picks, valid until
 * the next pass. */
const StenoPrediction *steno_whisper_runner_decode (StenoWhisperRunner *runner,
    const guint32 *tokens, guint n_tokens, guint position, guint n_picks, GCancellable *cancellable,
    GError **error);
/* Feeds start-of-transcript alone at position 0. */
gboolean steno_whisper_runner_detect (StenoWhisperRunner *runner, StenoWhisperDetection *detection,
    GCancellable *cancellable, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One stream's Parakeet. At a short latency it encodes the newest audio against a frozen past
 * (live.c), and at a long one whole windows (windows.c). Both hand their guesses to commit.c.
 * Lengths are frames of 20 ms.
 */
#pragma once

#include "base/log.h"
#include "models/parakeet/decoder.h"
#include "models/parakeet/policy.h"
#include "models/parakeet/words.h"

/* The speech that is kept before sound that may need a second look. */
#define STENO_PARAKEET_LEAD 125

typedef struct {
  StenoFrames *frames;
  StenoTranscript *transcript;
  StenoParakeetRunner *runner;
  StenoParakeetPolicy policy;
  const gchar *language; /* NULL unless given */
  StenoBias bias;
  StenoWarningFunc warning;
  gpointer user_data;

  StenoParakeetDecoder decoder;
  StenoParakeetDecoder second_look;
  GArray *words;   /* StenoGuessedWord, of the decoder's tokens */
  GArray *earlier; /* those of the guess before */
  guint n_out;     /* of words, those that have left */
  StenoWordHistory history;
  gboolean has_history;    /* its words are this window's, so a guess has them again */
  gint64 last_sure;        /* the frame of the last final word of a high probability, or -1 */
  gint64 last_start;       /* the frame at which the last final word began, or -1 */
  gboolean is_word_open;   /* the last word left without punctuation, so more may join it */
  gboolean ended_sentence; /* or with a sentence's end */
  guint n_unpunctuated;    /* final words since the last mark */

  gint64 start;     /* of the window */
  gint64 end;       /* of the last guess's audio */
  gint64 explained; /* the sound before this has given words, or has been given up */
  gint64 lost;      /* the frame of the last word that was refused, or that the next guess lacked */

  StenoFeatureHistory features;
  gint64 frozen;      /* the first frame that is encoded again */
  gint64 kept_end;    /* the caches hold the last pass's rows up to this frame */
  guint position;     /* the rows before frozen that the caches hold */
  guint n_settled;    /* the rows from frozen on that are frozen in the lower layers */
  gboolean is_primed; /* some of the past is from before the window */
  gboolean is_stale;  /* the caches were lost since the last guess, which must be made again */
  gint64 first_word;  /* the frame of the window's first, or -1 */
} StenoParakeetRecognizer;

static inline const StenoGuessedWord *
steno_parakeet_get_word (const StenoParakeetRecognizer *self, guint index)
{
  return &g_array_index (self->words, StenoGuessedWord, index);
}

/* These two are the family's update. */
gboolean steno_parakeet_update_live (
    StenoParakeetRecognizer *self, gboolean closing, GCancellable *cancellable, GError **error);
gboolean steno_parakeet_update_window (
    StenoParakeetRecognizer *self, gboolean closing, GCancellable *cancellable, GError **error);

/* The next live pass sees nothing from before the frozen edge. */
void steno_parakeet_drop_past (StenoParakeetRecognizer *self);

/* In commit.c. */

/* Starts a window at @frame, with no words. The decoder and the caches are the caller's concern. */
void steno_parakeet_start_window (StenoParakeetRecognizer *self, gint64 frame, const gchar *reason);
/* Where a closing update's audio ends, with most of the silence left off. */
gint64 steno_parakeet_get_closing_end (const StenoParakeetRecognizer *self);
/* Restarts @decoder on the frames @from to @to - 1, as if they were a file. */
gboolean steno_parakeet_guess_alone (StenoParakeetRecognizer *self, StenoParakeetDecoder *decoder,
    gint64 from, gint64 to, GCancellable *cancellable, GError **error);
/* Takes the decoder's new guess, of the audio up to @end. */
void steno_parakeet_take_guess (StenoParakeetRecognizer *self, gint64 end);
/* Makes words final until @n_words of the guess are out, and accounts for the sound before each.
 * With @is_last no later guess will hear more of them. */
gboolean steno_parakeet_commit (StenoParakeetRecognizer *self, guint n_words, gboolean is_last,
    GCancellable *cancellable, GError **error);
/* In second-look.c. Looks again at any sound before @frame that has given no words, and then gives
 * it up. */
gboolean steno_parakeet_explain (
    StenoParakeetRecognizer *self, gint64 frame, GCancellable *cancellable, GError **error);
/* Whether word @index of the guess may have been put to a noise. */
gboolean steno_parakeet_is_doubtful (const StenoParakeetRecognizer *self, guint index);
void steno_parakeet_put_partial_words (StenoParakeetRecognizer *self);

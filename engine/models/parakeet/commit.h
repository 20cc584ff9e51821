/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What commit.c and second-look.c share.
 */
#pragma once

#include "models/parakeet/recognizer.h"

/* After its last letter's frame, a word is over. */
#define STENO_PARAKEET_WORD_TAIL 12

/* A guess, and how much audio followed it. */
typedef struct {
  const GArray *tokens;
  const GArray *words;
  gint64 end; /* G_MAXINT64 if the audio ended where the speech did */
} StenoParakeetGuess;

static inline const StenoGuessedWord *
steno_parakeet_guess_get_word (const StenoParakeetGuess *guess, guint index)
{
  return &g_array_index (guess->words, StenoGuessedWord, index);
}

/* Adds the first @n_tokens of word @index to the transcript. */
void steno_parakeet_put_word (StenoParakeetRecognizer *self, const StenoParakeetGuess *guess,
    guint index, guint n_tokens, gboolean is_final);
/* As steno_parakeet_explain, for the sound before @word, which truly begins near frame @start. */
gboolean steno_parakeet_explain_before (StenoParakeetRecognizer *self, const StenoGuessedWord *word,
    gint64 start, GCancellable *cancellable, GError **error);

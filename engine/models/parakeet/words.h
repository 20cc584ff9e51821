/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The words of a guess, and which of them are out already. Near the newest audio a token comes up
 * to half a second early and moves later with each guess, so its frame cannot tell. Its text can.
 */
#pragma once

#include "text/token.h"

#define STENO_GUESSED_MAX_LETTERS 40
#define STENO_N_REMEMBERED_WORDS 4

typedef struct {
  guint first; /* among the guess's tokens */
  guint n_tokens;
  guint n_marks;         /* the tokens of punctuation at its end */
  gint64 frame;          /* of its first letter */
  gint64 last_frame;     /* of its last */
  float probability;     /* the geometric mean of its letters' tokens, without the bias */
  gboolean is_agreed;    /* the guess before had it too, */
  gint64 moved;          /* this many frames earlier */
  gboolean was_followed; /* and another word after it */
  guint n_letters;
  gunichar letters[STENO_GUESSED_MAX_LETTERS]; /* the first ones, in lower case */
} StenoGuessedWord;

/* The last words that have left, oldest first. Zero it to start. */
typedef struct {
  StenoGuessedWord words[STENO_N_REMEMBERED_WORDS];
  guint n_words;
} StenoWordHistory;

/* Replaces @words with those of the tokens in @list. Punctuation with no word before it is left
 * out. */
void steno_guessed_words_split (GArray *words, const GArray *list);
gboolean steno_guessed_word_equal (const StenoGuessedWord *a, const StenoGuessedWord *b);

/* Whether @word is @before with more letters. */
gboolean steno_guessed_word_extends (const StenoGuessedWord *word, const StenoGuessedWord *before);

void steno_word_history_add (StenoWordHistory *history, const StenoGuessedWord *word);
/* How many of the words in @list have left already. @next is the word that followed them in the
 * guess before, or NULL. */
guint steno_word_history_match (
    const StenoWordHistory *history, const StenoGuessedWord *next, const GArray *list);

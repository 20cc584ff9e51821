/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How closely a word belongs to the next, from its punctuation and its part of speech.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef enum {
  STENO_ENDING_SENTENCE,
  STENO_ENDING_CLAUSE,
  STENO_ENDING_PLAIN,
  STENO_ENDING_LEANING, /* a subject pronoun or an auxiliary verb */
  STENO_ENDING_WEAK,    /* an article, preposition, conjunction, possessive or title */
} StenoEnding;

/* @language is a BCP 47 tag. With NULL or "und", the words of all listed languages count. */
StenoEnding steno_phrase_get_ending (const gchar *word, const gchar *language);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Applies replacements to a stream of words. It holds back the final words that could still become
 * a match, through the words or the fragment that follow them.
 */
#pragma once

#include "gst/text/replacements.h"
#include "gst/text/words.h"

G_BEGIN_DECLS

typedef struct {
  StenoReplacements *list; /* NULL changes nothing */
  const gchar *han_script; /* that words are put into first, or NULL */
  GArray *held;
  GString *stem; /* the last word that has left, as it was heard, in case a fragment follows */
} StenoReplacer;

void steno_replacer_init (StenoReplacer *self);
void steno_replacer_clear (StenoReplacer *self);
/* Forgets the words, and keeps the list and the script. */
void steno_replacer_reset (StenoReplacer *self);
/* Takes @list. */
void steno_replacer_set_list (StenoReplacer *self, StenoReplacements *list);

/* Takes in final words, and returns those that can leave. @more is what may follow them. */
GArray *steno_replacer_add (StenoReplacer *self, const GArray *words, StenoMore more);
/* The held words and the partial @words after them, without an end that could become a match. */
GArray *steno_replacer_preview (const StenoReplacer *self, const GArray *words);

G_END_DECLS

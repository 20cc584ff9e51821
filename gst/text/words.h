/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Words with buffer times, and lists of them.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct {
  gchar *text;
  GstClockTime start;
  GstClockTime end;
  gdouble confidence;
  gboolean space_before;
  gboolean fragment; /* the late rest of the previous word */
} StenoTimedWord;

#define steno_words_at(words, index) (&g_array_index ((words), StenoTimedWord, (index)))
#define steno_words_last(words) steno_words_at ((words), (words)->len - 1)

/* An array of StenoTimedWord that owns their text. */
GArray *steno_words_new (void);
GArray *steno_words_copy (const GArray *words, guint first, guint n_words);
void steno_words_append (GArray *words, const StenoTimedWord *word);
/* Like steno_words_append, but a fragment joins the last word if there is one. */
void steno_words_extend (GArray *words, const StenoTimedWord *word);
/* The words' text, with spaces where they ask for one and none in front. */
gchar *steno_words_join (const GArray *words, guint first, guint n_words);
/* Whether @text has a letter or digit. */
gboolean steno_text_has_letters (const gchar *text);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Words laid out in lines. Widths count columns: two for a Chinese character, none for an accent.
 */
#pragma once

#include "gst/text/words.h"

G_BEGIN_DECLS

/* What a line break would cut, from harmless to worst. */
typedef enum {
  STENO_BREAK_ALLOWED,
  STENO_BREAK_IN_WORD, /* allowed too, as between any two Chinese characters */
  STENO_BREAK_FORBIDDEN,
  STENO_BREAK_IN_CHARACTER,
} StenoBreak;

/* Text that a subtitle encoder or an overlay can take as it is: no markup, no control characters.
 */
gchar *steno_lines_strip_markup (const gchar *text);
/* The same, but < and > stay. */
gchar *steno_lines_strip_controls (const gchar *text);
guint steno_lines_measure (const gchar *text);
/* Returns an array with the kind of break before each word. */
StenoBreak *steno_lines_find_breaks (const GArray *words);
/* How many words from @first on fill a line, up to the last good break. It is at least one. */
guint steno_lines_count_fitting (
    const GArray *words, const StenoBreak *breaks, guint first, guint width);
/* Drops the words that have scrolled out of the last @max_lines, and returns those lines without
 * markup. */
gchar *steno_lines_roll (GArray *words, guint width, guint max_lines);
/* Cuts @word into parts no wider than a line. They share its time by their lengths. */
GArray *steno_lines_cut_word (const StenoTimedWord *word, guint width);
/* Appends @word. A fragment joins the last word, if that then still fits a line. */
void steno_lines_add_word (GArray *words, const StenoTimedWord *word, guint width);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Words laid out in subtitle lines. Widths count characters, not bytes.
 */
#pragma once

#include "gst/text/words.h"

G_BEGIN_DECLS

#define STENO_LINE_WIDTH 42

/* Text that a subtitle encoder or an overlay can take as it is: no markup, no control characters.
 */
gchar *steno_lines_strip_markup (const gchar *text);
gboolean steno_lines_ends_clause (const StenoTimedWord *word);
guint steno_lines_get_width (const GArray *words, guint first, guint n_words);
/* How many words from @first on fit one line. */
guint steno_lines_count_fitting (const GArray *words, guint first);
/* The first @n_words, without markup, with a line break after @n_upper of them if any follow. */
gchar *steno_lines_format (const GArray *words, guint n_upper, guint n_words);
/* Cuts @word into parts no wider than a line. They share its time evenly. */
GArray *steno_lines_cut_word (const StenoTimedWord *word);
/* Whether @fragment can join the last of @words and leave it no wider than a line. */
gboolean steno_lines_can_join (const GArray *words, const StenoTimedWord *fragment);

G_END_DECLS

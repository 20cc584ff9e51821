/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The list in the replacements property, and where it matches a text.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define STENO_MASK "***"

typedef struct StenoReplacements StenoReplacements;

/* Offsets count bytes. */
typedef struct {
  gsize start;
  gsize end;
  const gchar *replacement; /* belongs to the list */
} StenoMatch;

/* What may be added to the end of a text. */
typedef enum {
  STENO_MORE_NOTHING,
  STENO_MORE_WORDS,
  STENO_MORE_LETTERS, /* or words */
} StenoMore;

/* The error names the entry at fault. */
StenoReplacements *steno_replacements_parse (const gchar *list, GError **error);
void steno_replacements_free (StenoReplacements *self);
gboolean steno_replacements_is_empty (const StenoReplacements *self);

/* Returns the StenoMatches in @text, in order: the leftmost, and of those the longest. Sets
 * @undecided to the offset from which @more could change the answer, or to the text's length. No
 * match passes it. */
GArray *steno_replacements_find (
    const StenoReplacements *self, const gchar *text, StenoMore more, gsize *undecided);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoReplacements, steno_replacements_free)

G_END_DECLS

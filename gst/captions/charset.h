/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Text spelt in the character sets of CEA-608 and CEA-708.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define STENO_CC_COLUMNS 32

/* One column of a 608 row. Neither code is ever a command. */
typedef struct {
  guint16 cea608;  /* a basic character, or both bytes of a special or an extended one */
  guint8 fallback; /* the basic character that an extended one overwrites, else 0 */
  /* A G0 or G1 character, or EXT1 and a G2 one. It is 0 in the further columns of a letter that
   * only 608 has to spell out, such as the e of œ. */
  guint16 cea708;
} StenoCell;

/* A word, or a row of words. */
typedef struct {
  StenoCell cells[STENO_CC_COLUMNS];
  guint n_cells;
  gboolean starts_line; /* a line break came before it */
} StenoCells;

/* The words of @text, which may hold any bytes, as an array of StenoCells. A word that is wider
 * than a row is cut. @missing is set to a letter or digit that had to be left out, if there is one.
 */
GArray *steno_charset_spell (const gchar *text, gsize length, gunichar *missing);

/* Adds @word, after a space unless @row is empty, if that makes @row no wider than @width. */
gboolean steno_cells_append (StenoCells *row, const StenoCells *word, guint width);

G_END_DECLS

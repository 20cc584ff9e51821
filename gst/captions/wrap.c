/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Cues come in lines of 42 columns, and a row has 32.
 */
#include "gst/captions/wrap.h"

/* Returns NULL if a word is wider than @width, or a line is that should be kept. */
static GArray *
fill_rows (const GArray *words, guint width, gboolean keep_lines)
{
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (StenoCells));

  for (guint i = 0; i < words->len; i++) {
    const StenoCells *word = &g_array_index (words, StenoCells, i);
    gboolean starts_row = i == 0 || (keep_lines && word->starts_line);

    if (!starts_row &&
        steno_cells_append (&g_array_index (rows, StenoCells, rows->len - 1), word, width))
      continue;
    if (word->n_cells > width || (keep_lines && !starts_row))
      return NULL;
    g_array_append_val (rows, *word);
  }
  return g_steal_pointer (&rows);
}

GArray *
steno_wrap_cue (const GArray *words)
{
  GArray *rows = fill_rows (words, STENO_CC_COLUMNS, TRUE);

  if (rows != NULL)
    return rows;
  rows = fill_rows (words, STENO_CC_COLUMNS, FALSE);
  for (guint width = STENO_CC_COLUMNS - 1; width > 0; width--) {
    g_autoptr (GArray) narrower = fill_rows (words, width, FALSE);

    if (narrower == NULL || narrower->len > rows->len)
      break;
    g_array_unref (rows);
    rows = g_steal_pointer (&narrower);
  }
  return rows;
}

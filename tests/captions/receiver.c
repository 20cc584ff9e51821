/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Takes cc_data apart, and reads screens.
 */
#include "receiver.h"

#include <string.h>

Receiver *
receiver_new (void)
{
  Receiver *self = g_new0 (Receiver, 1);

  self->cea608.past = g_string_new (NULL);
  self->cea708.past = g_string_new (NULL);
  self->cea708.sequence = -1;
  return self;
}

void
receiver_free (Receiver *self)
{
  g_string_free (self->cea608.past, TRUE);
  g_string_free (self->cea708.past, TRUE);
  g_free (self);
}

void
receiver_feed (Receiver *self, const guint8 *bytes, gsize size)
{
  gboolean in_708 = FALSE;

  g_assert_cmpuint (size % 3, ==, 0);
  for (const guint8 *triplet = bytes; triplet < bytes + size; triplet += 3) {
    guint type = triplet[0] & 3;

    g_assert_cmphex (triplet[0] & 0xf8, ==, 0xf8);
    g_assert_true (type >= 2 || !in_708);
    in_708 = type >= 2;
    if ((triplet[0] & 4) == 0)
      continue;
    if (type == 0) {
      self->n_pairs++;
      decoder_608_feed (&self->cea608, triplet[1], triplet[2]);
    } else if (type == 1) {
      g_assert_cmphex (triplet[1] << 8 | triplet[2], ==, 0x8080);
    } else {
      decoder_708_feed (&self->cea708, type == 3, triplet[1], triplet[2]);
    }
  }
  g_assert_cmpuint (self->cea708.n_bytes, ==, 0);
}

void
screen_append_rows (const Screen *screen, guint first, GString *text)
{
  for (guint row = first; row < SCREEN_ROWS; row++) {
    gchar line[SCREEN_COLUMNS * 4 + 1];
    gchar *end = line;

    for (guint column = 0; column < SCREEN_COLUMNS; column++) {
      if (screen->cells[row][column] != 0)
        end += g_unichar_to_utf8 (screen->cells[row][column], end);
    }
    if (end > line)
      g_string_append_c (g_string_append_len (text, line, end - line), '\n');
  }
}

void
screen_scroll (Screen *screen, guint top, guint bottom)
{
  memmove (screen->cells[top], screen->cells[top + 1], (bottom - top) * sizeof screen->cells[0]);
  memset (screen->cells[bottom], 0, sizeof screen->cells[0]);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A DTVCC decoder: packets, service blocks and windows.
 */
#include "receiver.h"

static const gunichar g2[128] = { [0x25] = U'…',
  [0x2a] = U'Š',
  [0x2c] = U'Œ',
  [0x30] = U'█',
  [0x31] = U'‘',
  [0x32] = U'’',
  [0x33] = U'“',
  [0x34] = U'”',
  [0x35] = U'•',
  [0x39] = U'™',
  [0x3a] = U'š',
  [0x3c] = U'œ',
  [0x3d] = U'℠',
  [0x3f] = U'Ÿ',
  [0x76] = U'⅛',
  [0x77] = U'⅜',
  [0x78] = U'⅝',
  [0x79] = U'⅞',
  [0x7a] = U'│',
  [0x7b] = U'┐',
  [0x7c] = U'└',
  [0x7d] = U'─',
  [0x7e] = U'┘',
  [0x7f] = U'┌' };

static Window *
get_window (Decoder708 *self)
{
  g_assert_true (self->current != NULL && self->current->defined);
  return self->current;
}

static void
write_character (Decoder708 *self, gunichar character)
{
  Window *window = get_window (self);

  g_assert_cmpuint (character, !=, 0);
  g_assert_cmpuint (window->row, <, window->n_rows);
  g_assert_cmpuint (window->column, <, window->n_columns);
  window->screen.cells[window->row][window->column++] = character;
}

static void
define_window (Decoder708 *self, const guint8 *code)
{
  Window *window = self->current = &self->windows[code[0] & 7];

  window->defined = TRUE;
  window->visible = (code[1] & 0x20) != 0;
  window->n_rows = (code[4] & 0x0f) + 1;
  window->n_columns = (code[5] & 0x3f) + 1;
  g_assert_cmpuint (window->n_rows, <=, 4);
  g_assert_cmpuint (window->n_columns, <=, SCREEN_COLUMNS);
}

static void
return_carriage (Decoder708 *self)
{
  Window *window = get_window (self);

  screen_append_rows (&window->screen, window->row, self->past);
  window->column = 0;
  if (window->row + 1 < window->n_rows)
    window->row++;
  else
    screen_scroll (&window->screen, 0, window->row);
}

static void
change_windows (Decoder708 *self, guint8 which, gboolean deletes)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->windows); i++) {
    Window *window = &self->windows[i];

    if ((which >> i & 1) == 0 || !window->defined)
      continue;
    if (deletes) {
      if (window->visible)
        screen_append_rows (&window->screen, window->row, self->past);
      *window = (Window){ 0 };
    } else {
      window->visible = !window->visible;
      screen_append_rows (&window->screen, 0, self->past);
      /* All its rows are noted. */
      window->row = SCREEN_ROWS;
    }
  }
}

/* Returns the length of @code. */
static guint
obey (Decoder708 *self, const guint8 *code)
{
  switch (code[0]) {
    case 0x03:
      return 1;
    case 0x0d:
      return_carriage (self);
      return 1;
    case 0x10:
      g_assert_cmphex (code[1], <, 0x80);
      write_character (self, g2[code[1]]);
      return 2;
    case 0x20 ... 0x7f:
    case 0xa0 ... 0xff:
      write_character (self, code[0] == 0x7f ? U'♪' : code[0]);
      return 1;
    case 0x8b:
    case 0x8c:
      change_windows (self, code[1], code[0] == 0x8c);
      return 2;
    case 0x92:
      get_window (self)->row = code[1];
      get_window (self)->column = code[2];
      return 3;
    case 0x98 ... 0x9f:
      define_window (self, code);
      return 7;
    default:
      g_error ("unexpected 708 code %02x", code[0]);
  }
}

static void
read_packet (Decoder708 *self)
{
  gint sequence = self->packet[0] >> 6;
  guint place = 1;

  g_assert_true (self->sequence < 0 || sequence == (self->sequence + 1) % 4);
  self->sequence = sequence;
  while (place < self->n_bytes && self->packet[place] != 0) {
    guint end = place + 1 + (self->packet[place] & 0x1f);

    g_assert_cmpuint (self->packet[place++] >> 5, ==, 1);
    g_assert_cmpuint (end, <=, self->n_bytes);
    while (place < end)
      place += obey (self, &self->packet[place]);
    g_assert_cmpuint (place, ==, end);
  }
  self->n_bytes = 0;
}

void
decoder_708_feed (Decoder708 *self, gboolean starts_packet, guint8 first, guint8 second)
{
  g_assert_cmpint (starts_packet, ==, self->n_bytes == 0);
  self->packet[self->n_bytes++] = first;
  self->packet[self->n_bytes++] = second;
  if (self->n_bytes == 2U * (self->packet[0] & 0x3f))
    read_packet (self);
}

gchar *
decoder_708_get_screen (const Decoder708 *self)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (self->windows); i++) {
    if (self->windows[i].visible)
      screen_append_rows (&self->windows[i].screen, 0, text);
  }
  return g_string_free (text, FALSE);
}

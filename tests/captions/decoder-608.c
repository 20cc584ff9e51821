/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A line-21 decoder, with the cursor that stops in the last column and the rule for repeated
 * commands.
 */
#include "receiver.h"

#define BASE_ROW (SCREEN_ROWS - 1)

static const gunichar special[] = U"®°½¿™¢£♪à èâêîôû";
static const gunichar extended[2][33] = {
  U"ÁÉÓÚÜü‘¡*'—©℠•“”ÀÂÇÈÊËëÎÏïÔÙùÛ«»",
  U"ÃãÍÌìÒòÕõ{}\\^_|~ÄäÖöß¥¤¦ÅåØø┌┐└┘",
};
static const gunichar not_ascii[128] = { ['*'] = U'á',
  ['\\'] = U'é',
  ['^'] = U'í',
  ['_'] = U'ó',
  ['`'] = U'ú',
  ['{'] = U'ç',
  ['|'] = U'÷',
  ['}'] = U'Ñ',
  ['~'] = U'ñ',
  [0x7f] = U'█' };

static gunichar *
get_row (Decoder608 *self)
{
  g_assert_true (self->loading || self->depth > 0);
  return (self->loading ? &self->hidden : &self->displayed)->cells[self->row];
}

static void
write_character (Decoder608 *self, gunichar character)
{
  get_row (self)[self->column] = character;
  self->column = MIN (self->column + 1, SCREEN_COLUMNS - 1);
}

static void
write_basic (Decoder608 *self, guint8 byte)
{
  if (byte == 0)
    return;
  g_assert_cmphex (byte, >=, 0x20);
  write_character (self, not_ascii[byte] ? not_ascii[byte] : byte);
}

static void
address (Decoder608 *self, guint8 first, guint8 second)
{
  static const guint rows[8] = { 11, 1, 3, 12, 14, 5, 7, 9 };

  /* An indent, without underline. */
  g_assert_cmphex (second & 0x11, ==, 0x10);
  self->row = rows[first & 7] - 1 + (second >= 0x60);
  self->column = (second & 0x0e) * 2;
  g_assert_true (self->loading || self->row == BASE_ROW);
}

static void
obey (Decoder608 *self, guint8 command)
{
  Screen shown = self->displayed;

  switch (command) {
    case 0x20:
      self->loading = TRUE;
      break;
    case 0x24:
      for (guint column = self->column; column < SCREEN_COLUMNS; column++)
        get_row (self)[column] = 0;
      break;
    case 0x25 ... 0x27:
      self->depth = command - 0x23;
      self->row = BASE_ROW;
      self->loading = FALSE;
      break;
    case 0x2c:
      if (!self->loading)
        screen_append_rows (&shown, BASE_ROW, self->past);
      self->displayed = (Screen){ 0 };
      break;
    case 0x2d:
      g_assert_true (self->depth > 0 && !self->loading);
      screen_append_rows (&shown, BASE_ROW, self->past);
      screen_scroll (&self->displayed, SCREEN_ROWS - self->depth, BASE_ROW);
      self->column = 0;
      break;
    case 0x2e:
      self->hidden = (Screen){ 0 };
      break;
    case 0x2f:
      self->displayed = self->hidden;
      self->hidden = shown;
      screen_append_rows (&self->displayed, 0, self->past);
      break;
    default:
      g_error ("unexpected 608 command %02x", command);
  }
}

void
decoder_608_feed (Decoder608 *self, guint8 first, guint8 second)
{
  g_assert_true (__builtin_popcount (first) % 2 == 1 && __builtin_popcount (second) % 2 == 1);
  first &= 0x7f;
  second &= 0x7f;

  guint16 pair = first << 8 | second;

  /* Padding does not part two equal commands, since cccombiner removes it. */
  if (pair == 0 || pair == self->last_command)
    return;
  self->last_command = first < 0x20 ? pair : 0;
  if (first >= 0x20) {
    write_basic (self, first);
    write_basic (self, second);
  } else if (first >= 0x10 && first <= 0x17 && second >= 0x40) {
    address (self, first, second);
  } else if (first == 0x11 && second >= 0x30) {
    write_character (self, special[second - 0x30]);
  } else if ((first == 0x12 || first == 0x13) && second >= 0x20) {
    g_assert_cmpuint (self->column, >, 0);
    self->column--;
    write_character (self, extended[first - 0x12][second - 0x20]);
  } else if (first == 0x14) {
    obey (self, second);
  } else if (first == 0x17 && second >= 0x21 && second <= 0x23) {
    self->column += second - 0x20;
  } else {
    g_error ("unexpected 608 code %04x", pair);
  }
}

gchar *
decoder_608_get_screen (const Decoder608 *self)
{
  GString *text = g_string_new (NULL);

  screen_append_rows (&self->displayed, 0, text);
  return g_string_free (text, FALSE);
}

gchar *
decoder_608_get_rows (const Decoder608 *self)
{
  GString *text = g_string_new (self->past->str);

  if (!self->loading)
    screen_append_rows (&self->displayed, BASE_ROW, text);
  return g_string_free (text, FALSE);
}

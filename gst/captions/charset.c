/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The character tables, and the nearest spelling of what they lack.
 */
#include "gst/captions/charset.h"

#include <string.h>

#define EXT1 0x1000
/* A table's place that is left out. No look-up asks for a control character. */
#define UNUSED "\1"

typedef struct {
  guint16 first_code;
  const gchar *characters;
  const gchar *fallbacks;
} Table;

/* Decoders disagree about the extended set's single quotes, so the apostrophe stands in. */
static const Table cea608_tables[] = {
  { .first_code = 0x20,
      .characters = " !\"#$%&'()á+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[é]íó"
                    "úabcdefghijklmnopqrstuvwxyzç÷Ññ█" },
  { .first_code = 0x1130, .characters = "®°½¿™¢£♪à" UNUSED "èâêîôû" },
  { .first_code = 0x1220,
      .characters = "ÁÉÓÚÜü" UNUSED "¡*" UNUSED "—©℠•“”ÀÂÇÈÊËëÎÏïÔÙùÛ«»",
      .fallbacks = "AEOUUu !+ -cs.\"\"AACEEEeIIiOUuU\"\"" },
  { .first_code = 0x1320,
      .characters = "ÃãÍÌìÒòÕõ{}\\^_|~ÄäÖöß¥¤¦ÅåØø┌┐└┘",
      .fallbacks = "AaIIiOoOo()/'-:-AaOosY$:AaOo++++" },
};

/* What 708 has beyond ASCII and Latin-1. */
static const Table cea708_tables[] = {
  { .first_code = 0x7f, .characters = "♪" },
  { .first_code = EXT1 | 0x25, .characters = "…" },
  { .first_code = EXT1 | 0x2a, .characters = "Š" UNUSED "Œ" },
  { .first_code = EXT1 | 0x30, .characters = "█‘’“”•" },
  { .first_code = EXT1 | 0x39, .characters = "™š" UNUSED "œ℠" UNUSED "Ÿ" },
  { .first_code = EXT1 | 0x76, .characters = "⅛⅜⅝⅞│┐└─┘┌" },
};

/* A character and then its nearest spelling, where GLib has none or one that 608 lacks too. */
static const gchar *const spellings[] = { "`'", "´'", "′'", "″\"", "·.", "±+/-", "¹1", "²2", "³3",
  "ªa", "ºo", "ıi", "ĸq", "ÐD", "ðd", "ĐD", "đd", "ĦH", "ħh", "ĿL", "ŀl", "ŊN", "ŋn", "ŦT", "ŧt",
  "ÞTh", "þth", "ẞSS", "ƏE", "əe" };

static const StenoCell space = { .cea608 = ' ', .cea708 = ' ' };

static glong
find (const Table *table, gunichar character)
{
  const gchar *place = g_utf8_strchr (table->characters, -1, character);

  return place ? g_utf8_pointer_to_offset (table->characters, place) : -1;
}

static gboolean
find_608 (gunichar character, StenoCell *cell)
{
  for (guint i = 0; i < G_N_ELEMENTS (cea608_tables); i++) {
    const Table *table = &cea608_tables[i];
    glong index = find (table, character);

    if (index >= 0) {
      cell->cea608 = table->first_code + index;
      cell->fallback = table->fallbacks ? table->fallbacks[index] : 0;
      return TRUE;
    }
  }
  return FALSE;
}

static guint16
find_708 (gunichar character)
{
  if (character <= 0xff)
    return character;
  for (guint i = 0; i < G_N_ELEMENTS (cea708_tables); i++) {
    glong index = find (&cea708_tables[i], character);

    if (index >= 0)
      return cea708_tables[i].first_code + index;
  }
  return 0;
}

/* Empty if there is none. */
static gchar *
get_nearest_ascii (gunichar character)
{
  gchar utf8[8] = { 0 };

  for (guint i = 0; i < G_N_ELEMENTS (spellings); i++) {
    if (g_utf8_get_char (spellings[i]) == character)
      return g_strdup (g_utf8_next_char (spellings[i]));
  }
  g_unichar_to_utf8 (character, utf8);

  gchar *ascii = g_str_to_ascii (utf8, "C");

  if (strcmp (ascii, "?") == 0)
    *ascii = '\0';
  return g_strstrip (ascii);
}

/* Returns whether @character gave any cell. */
static gboolean
spell_character (gunichar character, GArray *cells)
{
  StenoCell cell = { .cea708 = find_708 (character) };
  gboolean is_in_708 = cell.cea708 != 0;
  guint n_before = cells->len;

  if (find_608 (character, &cell)) {
    if (!is_in_708)
      cell.cea708 = cell.fallback;
    g_array_append_val (cells, cell);
    return TRUE;
  }

  g_autofree gchar *ascii = get_nearest_ascii (character);

  for (const gchar *c = ascii; *c != '\0'; c++) {
    if (!g_ascii_isprint (*c) || !find_608 (*c, &cell))
      continue;
    if (!is_in_708)
      cell.cea708 = (guchar) *c;
    g_array_append_val (cells, cell);
    cell.cea708 = 0;
  }
  return cells->len > n_before;
}

/* An extended character steps back over its fallback. The cursor does not move on from the last
 * column, so there it would overwrite its neighbour. */
static gboolean
can_end_with (const StenoCell *cell, guint n_cells)
{
  return n_cells < STENO_CC_COLUMNS || cell->fallback == 0;
}

static void
add_word (GArray *words, const StenoCell *cells, guint n_cells, gboolean starts_line)
{
  while (n_cells > 0) {
    StenoCells word = { .n_cells = MIN (n_cells, STENO_CC_COLUMNS), .starts_line = starts_line };

    if (!can_end_with (&cells[word.n_cells - 1], word.n_cells))
      word.n_cells--;
    memcpy (word.cells, cells, word.n_cells * sizeof *cells);
    g_array_append_val (words, word);
    cells += word.n_cells;
    n_cells -= word.n_cells;
    starts_line = FALSE;
  }
}

static gboolean
ends_word (gunichar character)
{
  return character == '\0' || g_unichar_isspace (character);
}

/* Spells up to the next space, and returns its place. */
static const gchar *
spell_word (const gchar *text, GArray *cells, gunichar *missing)
{
  gboolean has_letter = FALSE, lost_letter = FALSE;

  g_array_set_size (cells, 0);
  for (gunichar c; !ends_word (c = g_utf8_get_char (text)); text = g_utf8_next_char (text)) {
    gboolean is_spelt = g_unichar_isgraph (c) && spell_character (c, cells);

    if (!g_unichar_isalnum (c))
      continue;
    has_letter |= is_spelt;
    lost_letter |= !is_spelt;
    if (!is_spelt && *missing == 0)
      *missing = c;
  }
  /* The punctuation of a lost word says nothing. */
  if (lost_letter && !has_letter)
    g_array_set_size (cells, 0);
  return text;
}

GArray *
steno_charset_spell (const gchar *text, gsize length, gunichar *missing)
{
  g_autofree gchar *valid = g_utf8_make_valid (text, (gssize) length);
  g_autofree gchar *composed = g_utf8_normalize (valid, -1, G_NORMALIZE_NFC);
  g_autoptr (GArray) cells = g_array_new (FALSE, FALSE, sizeof (StenoCell));
  GArray *words = g_array_new (FALSE, FALSE, sizeof (StenoCells));
  gboolean starts_line = FALSE;

  for (const gchar *place = composed;; place = g_utf8_next_char (place)) {
    place = spell_word (place, cells, missing);
    add_word (words, (StenoCell *) cells->data, cells->len, starts_line);
    if (*place == '\0')
      return words;
    starts_line = *place == '\n' || (starts_line && cells->len == 0);
  }
}

gboolean
steno_cells_append (StenoCells *row, const StenoCells *word, guint width)
{
  guint first = row->n_cells > 0 ? row->n_cells + 1 : 0;
  guint n_cells = first + word->n_cells;

  g_assert_cmpuint (width, <=, STENO_CC_COLUMNS);
  if (n_cells > width || !can_end_with (&word->cells[word->n_cells - 1], n_cells))
    return FALSE;
  if (first > 0)
    row->cells[first - 1] = space;
  memcpy (&row->cells[first], word->cells, word->n_cells * sizeof *word->cells);
  row->n_cells = n_cells;
  return TRUE;
}

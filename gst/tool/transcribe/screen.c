/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A row is written for good once its final words fill it or end an utterance, so it scrolls away
 * like any output. Only the open rows below are redrawn.
 */
#include "gst/tool/transcribe/screen.h"

#include "gst/text/lines.h"
#include "gst/tool/console.h"

#define LEVEL_COLUMNS 10
#define QUIETEST_DB (-60.0)
#define NO_LEVEL (-1)

typedef struct {
  gchar *label;   /* before each row; may be empty */
  GArray *finals; /* not yet written for good */
  GArray *partials;
  GstClockTime delivered; /* the end of the passages' last word */
  gint level;             /* in columns */
} Speaker;

struct StenoScreen {
  FILE *terminal;
  Speaker *speakers;
  guint n_speakers;
  GString *lasting;
};

StenoScreen *
steno_screen_new (FILE *terminal, const gchar *const *speakers)
{
  StenoScreen *self = g_new (StenoScreen, 1);

  *self = (StenoScreen){ .terminal = terminal,
    .n_speakers = speakers ? g_strv_length ((gchar **) speakers) : 1,
    .lasting = g_string_new (NULL) };
  self->speakers = g_new (Speaker, self->n_speakers);
  for (guint i = 0; i < self->n_speakers; i++) {
    g_autofree gchar *label = speakers ? g_strconcat (speakers[i], ": ", NULL) : g_strdup ("");

    self->speakers[i] = (Speaker){ .label = steno_lines_strip_controls (label),
      .finals = steno_words_new (),
      .partials = steno_words_new (),
      .level = NO_LEVEL };
  }
  return self;
}

static guint
get_width (const StenoScreen *self, const Speaker *speaker)
{
  guint n_columns, n_rows;

  steno_console_get_size (self->terminal, &n_columns, &n_rows);
  return MAX (n_columns - MIN (steno_lines_measure (speaker->label), n_columns), 2);
}

static void
append_words (GString *row, const GArray *words, guint first, guint end, gboolean starts_row)
{
  g_autofree gchar *text = steno_words_join (words, first, end - first);
  g_autofree gchar *safe = steno_lines_strip_controls (text);

  if (first < end && !starts_row && steno_words_at (words, first)->space_before)
    g_string_append_c (row, ' ');
  g_string_append (row, safe);
}

/* Writes the first @n_words for good; with @keeps_last_row, only the rows that are full. */
static void
commit (StenoScreen *self, Speaker *speaker, guint n_words, gboolean keeps_last_row)
{
  g_autoptr (GArray) words = steno_words_copy (speaker->finals, 0, n_words);
  g_autofree StenoBreak *breaks = steno_lines_find_breaks (words);
  guint first = 0;

  while (first < n_words) {
    guint end = first + steno_lines_count_fitting (words, breaks, first, get_width (self, speaker));

    if (end == n_words && keeps_last_row)
      break;
    g_string_append (self->lasting, speaker->label);
    append_words (self->lasting, words, first, end, TRUE);
    g_string_append_c (self->lasting, '\n');
    first = end;
  }
  g_array_remove_range (speaker->finals, 0, first);
}

static void
add_open_rows (const StenoScreen *self, const Speaker *speaker, GPtrArray *rows)
{
  guint n_final = speaker->finals->len;
  g_autoptr (GArray) words = steno_words_copy (speaker->finals, 0, n_final);

  for (guint i = 0; i < speaker->partials->len; i++)
    steno_words_append (words, steno_words_at (speaker->partials, i));

  g_autofree StenoBreak *breaks = steno_lines_find_breaks (words);

  for (guint first = 0, end; first < words->len; first = end) {
    GString *row = g_string_new (speaker->label);

    end = first + steno_lines_count_fitting (words, breaks, first, get_width (self, speaker));

    guint first_partial = CLAMP (n_final, first, end);

    append_words (row, words, first, first_partial, TRUE);
    if (first_partial < end) {
      g_string_append (row, STENO_CONSOLE_DIM);
      append_words (row, words, first_partial, end, first_partial == first);
      g_string_append (row, STENO_CONSOLE_PLAIN);
    }
    g_ptr_array_add (rows, g_string_free (row, FALSE));
  }
}

static void
add_level_row (const StenoScreen *self, GPtrArray *rows)
{
  g_autoptr (GString) row = g_string_new (NULL);

  for (guint i = 0; i < self->n_speakers; i++) {
    const Speaker *speaker = &self->speakers[i];

    if (speaker->level != NO_LEVEL) {
      g_autofree gchar *bar = g_strnfill (speaker->level, '#');

      g_string_append_printf (
          row, "%s%s[%-*s]", row->len ? " " : "", speaker->label, LEVEL_COLUMNS, bar);
    }
  }
  if (row->len > 0)
    g_ptr_array_add (rows, g_strdup (row->str));
}

/* Rows that have scrolled out of sight could not be erased, so only the last are drawn. */
static void
draw (StenoScreen *self)
{
  g_autoptr (GPtrArray) rows = g_ptr_array_new_with_free_func (g_free);
  guint n_columns, n_rows;

  for (guint i = 0; i < self->n_speakers; i++)
    add_open_rows (self, &self->speakers[i], rows);
  add_level_row (self, rows);
  steno_console_get_size (self->terminal, &n_columns, &n_rows);
  g_ptr_array_remove_range (rows, 0, rows->len - MIN (rows->len, n_rows));
  g_ptr_array_add (rows, NULL);

  g_autofree gchar *text = g_strjoinv ("\n", (gchar **) rows->pdata);

  steno_console_redraw (self->terminal, self->lasting->str, text);
  g_string_truncate (self->lasting, 0);
}

static gint
read_level (const GstStructure *message)
{
  const GValueArray *peaks = g_value_get_boxed (gst_structure_get_value (message, "peak"));
  gdouble peak_db = QUIETEST_DB;

  for (guint i = 0; i < peaks->n_values; i++)
    peak_db = MAX (peak_db, g_value_get_double (&peaks->values[i]));
  return (gint) (LEVEL_COLUMNS * (1 - MIN (peak_db, 0) / QUIETEST_DB) + 0.5);
}

static void
add_record (StenoScreen *self, Speaker *speaker, const GstStructure *record)
{
  g_autoptr (StenoPassage) passage = steno_passage_from_record (0, record);
  guint width = get_width (self, speaker);
  gboolean is_final = FALSE;

  gst_structure_get_boolean (record, "final", &is_final);
  g_array_set_size (speaker->partials, 0);
  for (guint i = 0; i < passage->words->len; i++) {
    g_autoptr (GArray) parts = steno_lines_cut_word (steno_words_at (passage->words, i), width);

    for (guint j = 0; j < parts->len; j++)
      steno_words_append (
          is_final ? speaker->finals : speaker->partials, steno_words_at (parts, j));
  }
  commit (self, speaker, speaker->finals->len, TRUE);
}

void
steno_screen_add_message (StenoScreen *self, guint source, const GstStructure *message)
{
  if (gst_structure_has_name (message, "level"))
    self->speakers[source].level = read_level (message);
  else if (gst_structure_has_name (message, "steno-transcript"))
    add_record (self, &self->speakers[source], message);
  draw (self);
}

/* The messages may be ahead, with the next utterance's words. */
void
steno_screen_add_passage (StenoScreen *self, const StenoPassage *passage)
{
  Speaker *speaker = &self->speakers[passage->source];
  guint n_words = 0;

  if (passage->words->len > 0)
    speaker->delivered = steno_words_last (passage->words)->end;
  if (!passage->ends_utterance)
    return;
  while (n_words < speaker->finals->len &&
      steno_words_at (speaker->finals, n_words)->start < speaker->delivered)
    n_words++;
  commit (self, speaker, n_words, FALSE);
  draw (self);
}

void
steno_screen_free (StenoScreen *self)
{
  for (guint i = 0; i < self->n_speakers; i++) {
    Speaker *speaker = &self->speakers[i];

    commit (self, speaker, speaker->finals->len, FALSE);
    g_array_unref (speaker->partials);
    g_array_unref (speaker->finals);
    g_free (speaker->label);
  }
  steno_console_redraw (self->terminal, self->lasting->str, "");
  g_string_free (self->lasting, TRUE);
  g_free (self->speakers);
  g_free (self);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Measuring, cutting and formatting subtitle lines.
 */
#include "gst/text/lines.h"

static guint
get_length (const StenoTimedWord *word)
{
  return g_utf8_strlen (word->text, -1);
}

gchar *
steno_lines_strip_markup (const gchar *text)
{
  GString *safe = g_string_new (NULL);

  for (; *text != '\0'; text = g_utf8_next_char (text)) {
    gunichar character = g_utf8_get_char (text);

    if (character == '<')
      g_string_append (safe, "‹");
    else if (character == '>')
      g_string_append (safe, "›");
    else
      g_string_append_unichar (safe, g_unichar_iscntrl (character) ? ' ' : character);
  }
  return g_string_free (safe, FALSE);
}

gboolean
steno_lines_ends_clause (const StenoTimedWord *word)
{
  const gchar *last = g_utf8_prev_char (word->text + strlen (word->text));

  return g_utf8_strchr (",.;:!?…—、。，；：！？،؛؟।", -1, g_utf8_get_char (last)) != NULL;
}

guint
steno_lines_get_width (const GArray *words, guint first, guint n_words)
{
  guint width = 0;

  for (guint i = first; i < first + n_words; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    width += get_length (word) + (i > first && word->space_before);
  }
  return width;
}

guint
steno_lines_count_fitting (const GArray *words, guint first)
{
  guint n_words = 0;

  while (first + n_words < words->len &&
      steno_lines_get_width (words, first, n_words + 1) <= STENO_LINE_WIDTH)
    n_words++;
  return n_words;
}

static gchar *
format_line (const GArray *words, guint first, guint n_words)
{
  g_autofree gchar *text = steno_words_join (words, first, n_words);

  return steno_lines_strip_markup (text);
}

gchar *
steno_lines_format (const GArray *words, guint n_upper, guint n_words)
{
  g_autofree gchar *upper = format_line (words, 0, n_upper);
  g_autofree gchar *lower = format_line (words, n_upper, n_words - n_upper);

  return g_strconcat (upper, n_words > n_upper ? "\n" : "", lower, NULL);
}

GArray *
steno_lines_cut_word (const StenoTimedWord *word)
{
  GArray *parts = steno_words_new ();
  guint length = get_length (word);
  guint n_parts = (length + STENO_LINE_WIDTH - 1) / STENO_LINE_WIDTH;
  GstClockTime duration = word->end - word->start;

  for (guint i = 0; i < n_parts; i++) {
    StenoTimedWord part = *word;

    part.text = g_strstrip (
        g_utf8_substring (word->text, length * i / n_parts, length * (i + 1) / n_parts));
    part.start = word->start + duration * i / n_parts;
    part.end = word->start + duration * (i + 1) / n_parts;
    part.space_before = word->space_before && i == 0;
    part.fragment = word->fragment && i == 0;
    g_array_append_val (parts, part);
  }
  return parts;
}

gboolean
steno_lines_can_join (const GArray *words, const StenoTimedWord *fragment)
{
  return fragment->fragment && words->len > 0 &&
      get_length (steno_words_last (words)) + get_length (fragment) <= STENO_LINE_WIDTH;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Measuring, cutting and filling lines. ICU knows where each script may be broken.
 */
#include "gst/text/lines.h"

#include <unicode/ubrk.h>

static gchar *
strip (const gchar *text, gboolean strips_markup)
{
  GString *safe = g_string_new (NULL);

  for (; *text != '\0'; text = g_utf8_next_char (text)) {
    gunichar character = g_utf8_get_char (text);

    if (strips_markup && (character == '<' || character == '>'))
      g_string_append (safe, character == '<' ? "‹" : "›");
    else
      g_string_append_unichar (safe, g_unichar_iscntrl (character) ? ' ' : character);
  }
  return g_string_free (safe, FALSE);
}

gchar *
steno_lines_strip_markup (const gchar *text)
{
  return strip (text, TRUE);
}

gchar *
steno_lines_strip_controls (const gchar *text)
{
  return strip (text, FALSE);
}

static guint
measure_character (const gchar *text)
{
  gunichar character = g_utf8_get_char (text);

  return g_unichar_iszerowidth (character) ? 0 : 1 + g_unichar_iswide (character);
}

guint
steno_lines_measure (const gchar *text)
{
  guint width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    width += measure_character (text);
  return width;
}

/* Returns the kind of break before each byte of @text, and at its end. */
static StenoBreak *
classify_offsets (const gchar *text)
{
  /* Each is a step from the worst kind of break to the best. */
  static const UBreakIteratorType types[] = { UBRK_CHARACTER, UBRK_LINE, UBRK_WORD };
  static UBreakIterator *iterators[G_N_ELEMENTS (types)];
  static GMutex lock;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  gsize length = strlen (text);
  StenoBreak *kinds = g_new (StenoBreak, length + 1);
  UErrorCode status = U_ZERO_ERROR;
  UText *source = utext_openUTF8 (NULL, text, (int64_t) length, &status);

  for (gsize i = 0; i <= length; i++)
    kinds[i] = STENO_BREAK_IN_CHARACTER;
  for (guint i = 0; i < G_N_ELEMENTS (types); i++) {
    if (iterators[i] == NULL)
      iterators[i] = ubrk_open (types[i], "", NULL, 0, &status);
    ubrk_setUText (iterators[i], source, &status);
    g_assert_true (U_SUCCESS (status));
    for (gint at = ubrk_first (iterators[i]); at != UBRK_DONE; at = ubrk_next (iterators[i]))
      kinds[at] -= kinds[at] == STENO_BREAK_IN_CHARACTER - i;
  }
  utext_close (source);
  return kinds;
}

StenoBreak *
steno_lines_find_breaks (const GArray *words)
{
  g_autofree gchar *text = steno_words_join (words, 0, words->len);
  g_autofree StenoBreak *kinds = classify_offsets (text);
  StenoBreak *breaks = g_new (StenoBreak, words->len);
  gsize offset = 0;

  for (guint i = 0; i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    offset += i > 0 && word->space_before;
    breaks[i] = kinds[offset];
    offset += strlen (word->text);
  }
  return breaks;
}

guint
steno_lines_count_fitting (const GArray *words, const StenoBreak *breaks, guint first, guint width)
{
  guint used = steno_lines_measure (steno_words_at (words, first)->text);
  guint best = first + 1;

  for (guint i = first + 1; i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    if (breaks[i] <= MAX (breaks[best], STENO_BREAK_IN_WORD))
      best = i;
    used += word->space_before + steno_lines_measure (word->text);
    if (used > width)
      return best - first;
  }
  return words->len - first;
}

gchar *
steno_lines_roll (GArray *words, guint width, guint max_lines)
{
  g_autofree StenoBreak *breaks = steno_lines_find_breaks (words);
  g_autofree guint *starts = g_new0 (guint, words->len + 1);
  GString *text = g_string_new (NULL);
  guint n_lines = 0;

  for (; starts[n_lines] < words->len; n_lines++) {
    starts[n_lines + 1] =
        starts[n_lines] + steno_lines_count_fitting (words, breaks, starts[n_lines], width);
  }

  guint top = n_lines - MIN (n_lines, max_lines);

  for (guint i = top; i < n_lines; i++) {
    g_autofree gchar *line = steno_words_join (words, starts[i], starts[i + 1] - starts[i]);
    g_autofree gchar *safe = steno_lines_strip_markup (line);

    g_string_append_printf (text, "%s%s", i > top ? "\n" : "", safe);
  }
  g_array_remove_range (words, 0, starts[top]);
  return g_string_free (text, FALSE);
}

/* The offset of the last good break within @width of @first, or else after one code point. */
static gsize
find_cut (const gchar *text, const StenoBreak *kinds, gsize first, guint width)
{
  gsize best = g_utf8_next_char (text + first) - text;
  guint used = 0;

  for (gsize at = first; text[at] != '\0'; at = g_utf8_next_char (text + at) - text) {
    if (at > best && kinds[at] <= MAX (kinds[best], STENO_BREAK_IN_WORD))
      best = at;
    used += measure_character (text + at);
    if (used > width)
      return best;
  }
  return strlen (text);
}

GArray *
steno_lines_cut_word (const StenoTimedWord *word, guint width)
{
  GArray *parts = steno_words_new ();

  if (steno_lines_measure (word->text) <= width) {
    steno_words_append (parts, word);
    return parts;
  }

  g_autofree StenoBreak *kinds = classify_offsets (word->text);
  GstClockTime duration = word->end - word->start;
  gsize length = strlen (word->text);

  for (gsize first = 0, end; first < length; first = end) {
    StenoTimedWord part = *word;

    end = find_cut (word->text, kinds, first, width);
    part.text = g_strchomp (g_strndup (word->text + first, end - first));
    while (g_ascii_isspace (word->text[end]))
      end++;
    part.start = word->start + duration * first / length;
    part.end = word->start + duration * end / length;
    part.space_before = first == 0 ? word->space_before : g_ascii_isspace (word->text[first - 1]);
    part.fragment = word->fragment && first == 0;
    g_array_append_val (parts, part);
  }
  return parts;
}

void
steno_lines_add_word (GArray *words, const StenoTimedWord *word, guint width)
{
  if (word->fragment && words->len > 0 &&
      steno_lines_measure (steno_words_last (words)->text) + steno_lines_measure (word->text) <=
          width)
    steno_words_extend (words, word);
  else
    steno_words_append (words, word);
}

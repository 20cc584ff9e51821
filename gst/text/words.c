/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lists of timed words.
 */
#include "gst/text/words.h"

static void
clear_word (gpointer word)
{
  g_free (((StenoTimedWord *) word)->text);
}

GArray *
steno_words_new (void)
{
  GArray *words = g_array_new (FALSE, FALSE, sizeof (StenoTimedWord));

  g_array_set_clear_func (words, clear_word);
  return words;
}

GArray *
steno_words_copy (const GArray *words, guint first, guint n_words)
{
  GArray *copy = steno_words_new ();

  for (guint i = first; i < first + n_words; i++)
    steno_words_append (copy, steno_words_at (words, i));
  return copy;
}

void
steno_words_append (GArray *words, const StenoTimedWord *word)
{
  StenoTimedWord copy = *word;

  copy.text = g_strdup (word->text);
  g_array_append_val (words, copy);
}

void
steno_words_extend (GArray *words, const StenoTimedWord *word)
{
  if (!word->fragment || words->len == 0) {
    steno_words_append (words, word);
    return;
  }

  StenoTimedWord *last = steno_words_last (words);
  g_autofree gchar *stem = last->text;

  last->text = g_strconcat (stem, word->text, NULL);
  last->end = MAX (last->end, word->end);
}

gchar *
steno_words_join (const GArray *words, guint first, guint n_words)
{
  GString *text = g_string_new (NULL);

  for (guint i = first; i < first + n_words; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    if (i > first && word->space_before)
      g_string_append_c (text, ' ');
    g_string_append (text, word->text);
  }
  return g_string_free (text, FALSE);
}

gboolean
steno_text_has_letters (const gchar *text)
{
  for (; *text != '\0'; text = g_utf8_next_char (text)) {
    if (g_unichar_isalnum (g_utf8_get_char (text)))
      return TRUE;
  }
  return FALSE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Word errors between two texts.
 */
#include "support.h"

GStrv
steno_test_split_words (const gchar *text)
{
  g_autofree gchar *lower = g_utf8_strdown (text, -1);
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  g_autoptr (GString) word = g_string_new (NULL);

  for (const gchar *at = lower;; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);
    gboolean parts =
        !c || g_unichar_isspace (c) || g_unichar_type (c) == G_UNICODE_DASH_PUNCTUATION;

    if (g_unichar_isalnum (c) || g_unichar_ismark (c)) {
      g_string_append_unichar (word, c);
    } else if (parts && word->len > 0) {
      g_strv_builder_add (words, g_str_equal (word->str, "mr") ? "mister" : word->str);
      g_string_truncate (word, 0);
    }
    if (!c)
      return g_strv_builder_end (words);
  }
}

guint
steno_test_count_words (const gchar *text)
{
  g_auto (GStrv) words = steno_test_split_words (text);

  return g_strv_length (words);
}

guint
steno_test_count_word_errors (const gchar *reference, const gchar *hypothesis)
{
  g_auto (GStrv) expected = steno_test_split_words (reference);
  g_auto (GStrv) actual = steno_test_split_words (hypothesis);
  guint n_actual = g_strv_length (actual);
  g_autofree guint *distances = g_new (guint, n_actual + 1);

  for (guint j = 0; j <= n_actual; j++)
    distances[j] = j;
  for (guint i = 0; expected[i]; i++) {
    guint diagonal = distances[0]++;

    for (guint j = 0; j < n_actual; j++) {
      guint substituted = diagonal + !g_str_equal (expected[i], actual[j]);

      diagonal = distances[j + 1];
      distances[j + 1] = MIN (substituted, MIN (diagonal, distances[j]) + 1);
    }
  }
  return distances[n_actual];
}

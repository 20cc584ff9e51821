/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's languages, and the BCP 47 tags that name them.
 */
#include "models/whisper/languages.h"

/* In the order of their tokens. Only large-v3's vocabulary has the last. */
static const gchar *const codes[STENO_WHISPER_N_LANGUAGES] = { "en", "zh", "de", "es", "ru", "ko",
  "fr", "ja", "pt", "tr", "pl", "ca", "nl", "ar", "sv", "it", "id", "hi", "fi", "vi", "he", "uk",
  "el", "ms", "cs", "ro", "da", "hu", "ta", "no", "th", "ur", "hr", "bg", "lt", "la", "mi", "ml",
  "cy", "sk", "te", "fa", "lv", "bn", "sr", "az", "sl", "kn", "et", "mk", "br", "eu", "is", "hy",
  "ne", "mn", "bs", "kk", "sq", "sw", "gl", "mr", "pa", "si", "km", "sn", "yo", "so", "af", "oc",
  "ka", "be", "tg", "sd", "gu", "am", "yi", "lo", "uz", "fo", "ht", "ps", "tk", "nn", "mt", "sa",
  "lb", "my", "bo", "tl", "mg", "as", "tt", "haw", "ln", "ha", "ba", "jw", "su", "yue" };

/* Tags that the model spells another way. */
static const struct {
  const gchar *tag;
  const gchar *code;
} synonyms[] = {
  { "cmn", "zh" },
  { "fil", "tl" },
  { "in", "id" },
  { "iw", "he" },
  { "ji", "yi" },
  { "jv", "jw" },
  { "mo", "ro" },
  { "nb", "no" },
};

const gchar *
steno_whisper_language_get_code (guint index)
{
  return index < STENO_WHISPER_N_LANGUAGES ? codes[index] : NULL;
}

static gint
compare_codes (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const gchar *const *) a, *(const gchar *const *) b);
}

static gchar *
list_codes (guint n_languages)
{
  const gchar *sorted[STENO_WHISPER_N_LANGUAGES + 1] = { NULL };

  memcpy (sorted, codes, n_languages * sizeof (const gchar *));
  qsort (sorted, n_languages, sizeof (const gchar *), compare_codes);
  return g_strjoinv (", ", (gchar **) sorted);
}

/* Cuts @tag down to its language. A locale's name, such as de_DE.UTF-8, will do too. */
static const gchar *
find_code (gchar *tag)
{
  g_strdelimit (tag, "_.@", '-');
  if (g_str_has_prefix (tag, "zh-yue"))
    return "yue";
  tag[strcspn (tag, "-")] = '\0';
  for (guint i = 0; i < G_N_ELEMENTS (synonyms); i++) {
    if (g_str_equal (tag, synonyms[i].tag))
      return synonyms[i].code;
  }
  return tag;
}

gboolean
steno_whisper_language_parse (
    const StenoWhisperConfig *config, const gchar *tag, gint *index, GError **error)
{
  guint n_languages = CLAMP (config->n_languages, 1, STENO_WHISPER_N_LANGUAGES);
  g_autofree gchar *valid = g_utf8_make_valid (tag ? tag : "", -1);
  g_autofree gchar *lower = g_ascii_strdown (g_strstrip (valid), -1);
  g_autofree gchar *known = NULL;
  const gchar *code;

  *index = STENO_LANGUAGE_AUTO;
  if (!*lower || g_str_equal (lower, "auto"))
    return TRUE;
  code = find_code (lower);
  for (guint i = 0; i < n_languages; i++) {
    if (g_str_equal (code, codes[i])) {
      *index = (gint) i;
      return TRUE;
    }
  }
  known = list_codes (n_languages);
  g_set_error (error, STENO_ERROR, STENO_ERROR_LANGUAGE,
      "The model has no language \"%s\". %s: %s.", valid,
      config->n_languages ? "Use auto or one of"
                          : "It is English-only, so choose a multilingual model or use",
      known);
  return FALSE;
}

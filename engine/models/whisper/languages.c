/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's languages.
 */
#include "models/whisper/languages.h"

#include "text/language-tag.h"

/* In the order of their tokens. Only large-v3's vocabulary has the last. */
static const gchar *const codes[STENO_WHISPER_N_LANGUAGES] = { "en", "zh", "de", "es", "ru", "ko",
  "fr", "ja", "pt", "tr", "pl", "ca", "nl", "ar", "sv", "it", "id", "hi", "fi", "vi", "he", "uk",
  "el", "ms", "cs", "ro", "da", "hu", "ta", "no", "th", "ur", "hr", "bg", "lt", "la", "mi", "ml",
  "cy", "sk", "te", "fa", "lv", "bn", "sr", "az", "sl", "kn", "et", "mk", "br", "eu", "is", "hy",
  "ne", "mn", "bs", "kk", "sq", "sw", "gl", "mr", "pa", "si", "km", "sn", "yo", "so", "af", "oc",
  "ka", "be", "tg", "sd", "gu", "am", "yi", "lo", "uz", "fo", "ht", "ps", "tk", "nn", "mt", "sa",
  "lb", "my", "bo", "tl", "mg", "as", "tt", "haw", "ln", "ha", "ba", "jv", "su", "yue" };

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

const gchar **
steno_whisper_list_languages (const StenoWhisperConfig *config)
{
  const guint n_languages = CLAMP (config->n_languages, 1, STENO_WHISPER_N_LANGUAGES);
  const gchar **sorted = g_new0 (const gchar *, n_languages + 1);

  memcpy (sorted, codes, n_languages * sizeof (const gchar *));
  qsort (sorted, n_languages, sizeof (const gchar *), compare_codes);
  return sorted;
}

const gchar *
steno_whisper_language_get_primer (const gchar *tag)
{
  const gchar *script = steno_language_get_script (tag);

  if (!script)
    return "";
  return g_str_equal (script, "Hans") ? "这段话用简体中文书写，没有别的内容。"
                                      : "這段話用繁體中文書寫，沒有別的內容。";
}

gboolean
steno_whisper_language_parse (
    const StenoWhisperConfig *config, const gchar *tag, gint *index, GError **error)
{
  g_autofree const gchar **known = steno_whisper_list_languages (config);
  const gchar *code;

  *index = STENO_LANGUAGE_AUTO;
  if (!steno_language_find (tag, known,
          config->n_languages ? STENO_REMEDY_LANGUAGE
                              : "It is English-only, so choose a multilingual model or use",
          &code, error))
    return FALSE;
  for (gint i = 0; i < STENO_WHISPER_N_LANGUAGES; i++) {
    if (codes[i] == code)
      *index = i;
  }
  return TRUE;
}

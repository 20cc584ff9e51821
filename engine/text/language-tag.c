/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "text/language-tag.h"

#include <string.h>

/* A code, then its ISO 639-2 codes, its former ones and the names that checkpoints give it. */
static const gchar *const synonyms[] = { "en eng english", "zh zho chi cmn mandarin chinese",
  "de deu ger german", "es spa castilian spanish", "ru rus russian", "ko kor korean",
  "fr fra fre french", "ja jpn japanese", "pt por portuguese", "tr tur turkish", "pl pol polish",
  "ca cat catalan valencian", "nl nld dut dutch flemish", "ar ara arabic", "sv swe swedish",
  "it ita italian", "id ind in indonesian", "hi hin hindi", "fi fin finnish", "vi vie vietnamese",
  "he heb iw hebrew", "uk ukr ukrainian", "el ell gre greek", "ms msa may malay",
  "cs ces cze czech", "ro ron rum mo romanian moldavian moldovan", "da dan danish",
  "hu hun hungarian", "ta tam tamil", "no nor nb nob norwegian", "th tha thai", "ur urd urdu",
  "hr hrv croatian", "bg bul bulgarian", "lt lit lithuanian", "la lat latin", "mi mri mao maori",
  "ml mal malayalam", "cy cym wel welsh", "sk slk slo slovak", "te tel telugu",
  "fa fas per persian", "lv lav latvian", "bn ben bengali", "sr srp serbian", "az aze azerbaijani",
  "sl slv slovenian", "kn kan kannada", "et est estonian", "mk mkd mac macedonian", "br bre breton",
  "eu eus baq basque", "is isl ice icelandic", "hy hye arm armenian", "ne nep nepali",
  "mn mon mongolian", "bs bos bosnian", "kk kaz kazakh", "sq sqi alb albanian", "sw swa swahili",
  "gl glg galician", "mr mar marathi", "pa pan punjabi panjabi", "si sin sinhala sinhalese",
  "km khm khmer", "sn sna shona", "yo yor yoruba", "so som somali", "af afr afrikaans",
  "oc oci occitan", "ka kat geo georgian", "be bel belarusian", "tg tgk tajik", "sd snd sindhi",
  "gu guj gujarati", "am amh amharic", "yi yid ji yiddish", "lo lao", "uz uzb uzbek",
  "fo fao faroese", "ht hat haitian", "ps pus pashto pushto", "tk tuk turkmen", "nn nno nynorsk",
  "mt mlt maltese", "sa san sanskrit", "lb ltz luxembourgish", "my mya bur burmese myanmar",
  "bo bod tib tibetan", "tl tgl fil tagalog", "mg mlg malagasy", "as asm assamese", "tt tat tatar",
  "haw hawaiian", "ln lin lingala", "ha hau hausa", "ba bak bashkir", "jv jav jw javanese",
  "su sun sundanese", "yue cantonese" };

/* Cuts @tag down to its language. A locale's name, such as de_DE.UTF-8, will do too. */
static gchar *
find_code (gchar *tag)
{
  g_strdelimit (tag, "_.@ ", '-');
  if (g_str_has_prefix (tag, "zh-yue"))
    return g_strdup ("yue");
  tag[strcspn (tag, "-")] = '\0';
  for (guint i = 0; i < G_N_ELEMENTS (synonyms); i++) {
    g_auto (GStrv) names = g_strsplit (synonyms[i], " ", -1);

    if (g_strv_contains ((const gchar *const *) names, tag))
      return g_strdup (names[0]);
  }
  return g_strdup (tag);
}

const gchar *
steno_language_get_script (const gchar *tag)
{
  const GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW;

  if (!tag || !g_regex_match_simple ("^ *(zh|zho|chi|cmn|yue)[-_]", tag, flags, 0))
    return NULL;
  /* The script goes before the region. */
  if (g_regex_match_simple ("^(?!.*hant).*[-_](hans|cn|sg|my)(\\b|_)", tag, flags, 0))
    return "Hans";
  return g_regex_match_simple ("[-_](hant|tw|hk|mo)(\\b|_)", tag, flags, 0) ? "Hant" : NULL;
}

gboolean
steno_language_find (const gchar *tag, const gchar *const *known, const gchar *remedy,
    const gchar **code, GError **error)
{
  g_autofree gchar *valid = g_utf8_make_valid (tag ? tag : "", -1);
  g_autofree gchar *lower = g_ascii_strdown (g_strstrip (valid), -1);
  g_autofree gchar *list = NULL;
  g_autofree gchar *wanted = NULL;

  *code = NULL;
  if (!*lower || g_str_equal (lower, "auto") || g_str_equal (lower, "und"))
    return TRUE;
  wanted = find_code (lower);
  for (const gchar *const *at = known; *at; at++) {
    if (g_str_equal (wanted, *at)) {
      *code = *at;
      return TRUE;
    }
  }
  list = g_strjoinv (", ", (gchar **) known);
  g_set_error (error, STENO_ERROR, STENO_ERROR_LANGUAGE,
      "The model has no language \"%s\". %s: %s.", valid, remedy, list);
  return FALSE;
}

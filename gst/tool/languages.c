/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * ICU has the names of the languages with two-letter codes. Whisper's two others are listed here,
 * with the names that its users know differently.
 */
#include "gst/tool/languages.h"

#include <unicode/uloc.h>

static const struct {
  const gchar *name;
  const gchar *code;
  gboolean is_usual;
} other_names[] = {
  { .name = "bengali", .code = "bn", .is_usual = TRUE },
  { .name = "cantonese", .code = "yue" },
  { .name = "castilian", .code = "es" },
  { .name = "farsi", .code = "fa" },
  { .name = "flemish", .code = "nl" },
  { .name = "hawaiian", .code = "haw" },
  { .name = "mandarin", .code = "zh" },
  { .name = "maori", .code = "mi", .is_usual = TRUE },
  { .name = "myanmar", .code = "my", .is_usual = TRUE },
  { .name = "nynorsk", .code = "nn", .is_usual = TRUE },
  { .name = "tagalog", .code = "tl", .is_usual = TRUE },
};

/* Returns NULL if ICU has no name for it in @locale. */
static gchar *
get_display_name (const gchar *code, const gchar *locale)
{
  UChar wide[ULOC_FULLNAME_CAPACITY];
  UErrorCode status = U_ZERO_ERROR;
  gint length = uloc_getDisplayLanguage (code, locale, wide, G_N_ELEMENTS (wide), &status);
  g_autofree gchar *name = U_SUCCESS (status) && status != U_USING_DEFAULT_WARNING
      ? g_utf16_to_utf8 (wide, length, NULL, NULL, NULL)
      : NULL;

  return name ? g_utf8_strdown (name, -1) : NULL;
}

gchar *
steno_language_get_code (const gchar *name)
{
  g_autofree gchar *wanted = g_utf8_strdown (name, -1);
  gboolean is_code = g_regex_match_simple ("^(auto|[a-z]{2}([-_].*)?)$", wanted, 0, 0);

  for (gsize i = 0; i < G_N_ELEMENTS (other_names); i++) {
    if (g_str_equal (wanted, other_names[i].name))
      return g_strdup (other_names[i].code);
  }
  for (guint is_native = 0; is_native <= 1 && !is_code; is_native++) {
    for (const gchar *const *code = uloc_getISOLanguages (); *code; code++) {
      g_autofree gchar *known =
          strlen (*code) == 2 ? get_display_name (*code, is_native ? *code : "en") : NULL;

      if (g_strcmp0 (known, wanted) == 0)
        return g_strdup (*code);
    }
  }
  return g_strdup (name);
}

gchar *
steno_language_get_name (const gchar *code)
{
  for (gsize i = 0; i < G_N_ELEMENTS (other_names); i++) {
    if (other_names[i].is_usual && g_str_equal (code, other_names[i].code))
      return g_strdup (other_names[i].name);
  }

  gchar *name = get_display_name (code, "en");

  return name ? name : g_strdup (code);
}

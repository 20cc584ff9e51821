/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "text/language-tag.h"

#include <string.h>

/* Tags that models spell another way. */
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
steno_language_find (const gchar *tag, const gchar *const *known, const gchar *remedy,
    const gchar **code, GError **error)
{
  g_autofree gchar *valid = g_utf8_make_valid (tag ? tag : "", -1);
  g_autofree gchar *lower = g_ascii_strdown (g_strstrip (valid), -1);
  g_autofree gchar *list = NULL;
  const gchar *wanted;

  *code = NULL;
  if (!*lower || g_str_equal (lower, "auto"))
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

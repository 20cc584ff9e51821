/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The environment variables that huggingface_hub follows.
 */
#include "files/hub/settings.h"

#include "base/io.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define DEFAULT_TIMEOUT_S 10
#define MAX_TIMEOUT_S 3600

static const gchar *
get_variable (const gchar *name)
{
  const gchar *value = g_getenv (name);

  return value && *value ? value : NULL;
}

static gboolean
is_switched_on (const gchar *name)
{
  const gchar *value = get_variable (name);

  return value &&
      g_regex_match_simple ("^(1|on|yes|true)$", value, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

gchar *
steno_expand_home (const gchar *path)
{
  return g_str_has_prefix (path, "~/") ? g_build_filename (g_get_home_dir (), path + 2, NULL)
                                       : g_strdup (path);
}

static gboolean
append_variable (const GMatchInfo *match, GString *result, gpointer unused)
{
  g_autofree gchar *whole = g_match_info_fetch (match, 0), *name = g_match_info_fetch (match, 1);

  g_string_append (result, g_getenv (name) ? g_getenv (name) : whole);
  return FALSE;
}

/* $NAME and ${NAME}. Unknown ones stay, as in Python. */
static gchar *
expand_variables (const gchar *path)
{
  g_autoptr (GRegex) regex = g_regex_new ("\\$(?|(\\w+)|\\{(\\w+)\\})", G_REGEX_RAW, 0, NULL);

  return g_regex_replace_eval (regex, path, -1, 0, 0, append_variable, NULL, NULL);
}

/* @given if there is one, else @name in HF_HOME. */
static gchar *
get_path (const gchar *given, const gchar *name)
{
  const gchar *home = get_variable ("HF_HOME");
  g_autofree gchar *usual = home
      ? g_build_filename (home, name, NULL)
      : g_build_filename (steno_get_user_cache_folder (), "huggingface", name, NULL);
  g_autofree gchar *at_home = steno_expand_home (given ? given : usual);
  g_autofree gchar *expanded = expand_variables (at_home);

  return g_canonicalize_filename (expanded, NULL);
}

gchar *
steno_hub_get_cache_folder (void)
{
  const gchar *folder = get_variable ("HF_HUB_CACHE");

  return get_path (folder ? folder : get_variable ("HUGGINGFACE_HUB_CACHE"), "hub");
}

gchar *
steno_hub_get_endpoint (void)
{
  const gchar *given = get_variable ("HF_ENDPOINT");
  gchar *endpoint = g_strstrip (g_strdup (given ? given : DEFAULT_ENDPOINT));

  while (g_str_has_suffix (endpoint, "/"))
    endpoint[strlen (endpoint) - 1] = '\0';
  return endpoint;
}

gchar *
steno_hub_get_token (void)
{
  g_autofree gchar *path = get_path (get_variable ("HF_TOKEN_PATH"), "token");
  g_autofree gchar *token =
      g_strdup (get_variable (get_variable ("HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN"));

  if (is_switched_on ("HF_HUB_DISABLE_IMPLICIT_TOKEN") ||
      (!token && !g_file_get_contents (path, &token, NULL, NULL)))
    return NULL;
  for (const gchar *c = g_strstrip (token); *c; c++) {
    if (!g_ascii_isgraph (*c))
      return NULL;
  }
  return *token ? g_steal_pointer (&token) : NULL;
}

gboolean
steno_hub_is_offline (void)
{
  return is_switched_on (
      get_variable ("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE");
}

guint
steno_hub_get_timeout_s (gboolean download)
{
  const gchar *value = get_variable (download ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT");
  gint64 seconds = value ? g_ascii_strtoll (value, NULL, 10) : 0;

  return seconds > 0 ? (guint) MIN (seconds, MAX_TIMEOUT_S) : DEFAULT_TIMEOUT_S;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/languages.h"

/* Those of parakeet-tdt-0.6b-v3, each with letters that a vocabulary for it must have. */
static const struct {
  const gchar *code;
  const gchar *letters;
} languages[] = {
  { "bg", "ъщ" },
  { "cs", "řěů" },
  { "da", "æøå" },
  { "de", "äöüß" },
  { "el", "αω" },
  { "en", "e" },
  { "es", "ñ¿" },
  { "et", "õäü" },
  { "fi", "äö" },
  { "fr", "èçœ" },
  { "hr", "čćđ" },
  { "hu", "őű" },
  { "it", "àòì" },
  { "lt", "ėųį" },
  { "lv", "āģņ" },
  { "mt", "ħġċ" },
  { "nl", "ëï" },
  { "pl", "łżą" },
  { "pt", "ãõç" },
  { "ro", "ășț" },
  { "ru", "ыэ" },
  { "sk", "ľĺô" },
  { "sl", "čšž" },
  { "sv", "åäö" },
  { "uk", "їє" },
};

GUnicodeScript
steno_parakeet_language_get_script (const gchar *code)
{
  for (gsize i = 0; i < G_N_ELEMENTS (languages); i++) {
    if (g_strcmp0 (code, languages[i].code) == 0)
      return g_unichar_get_script (g_utf8_get_char (languages[i].letters));
  }
  return G_UNICODE_SCRIPT_COMMON;
}

/* Returns the script of the token's last letter, and adds its characters to @alphabet. */
static GUnicodeScript
read_token (const StenoParakeet *model, guint token, GHashTable *alphabet)
{
  GUnicodeScript script = G_UNICODE_SCRIPT_COMMON;
  gsize size;
  const gchar *at = (const gchar *) steno_tokenizer_get_bytes (model->tokenizer, token, &size),
              *end;

  g_utf8_validate_len (at, size, &end);
  for (; at < end; at = g_utf8_next_char (at)) {
    const gunichar c = g_utf8_get_char (at);

    g_hash_table_add (alphabet, GUINT_TO_POINTER (c));
    if (g_unichar_isalpha (c))
      script = g_unichar_get_script (c);
  }
  return script;
}

void
steno_parakeet_find_languages (StenoParakeet *model)
{
  g_autoptr (GHashTable) alphabet = g_hash_table_new (NULL, NULL);

  model->scripts = g_new (guint8, model->config.n_tokens);
  for (guint token = 0; token < model->config.n_tokens; token++)
    model->scripts[token] = (guint8) read_token (model, token, alphabet);

  model->languages = g_new0 (const gchar *, G_N_ELEMENTS (languages) + 1);
  for (gsize i = 0, n = 0; i < G_N_ELEMENTS (languages); i++) {
    const gchar *at = languages[i].letters;

    while (*at && g_hash_table_contains (alphabet, GUINT_TO_POINTER (g_utf8_get_char (at))))
      at = g_utf8_next_char (at);
    if (!*at)
      model->languages[n++] = languages[i].code;
  }
}

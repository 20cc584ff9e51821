/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Seeded property tests of the server's JSON. STENO_FUZZ_ROUNDS makes them longer.
 */
#include "gst/tool/serve/fault.h"
#include "gst/tool/serve/json.h"

static guint
count_rounds (void)
{
  const gchar *text = g_getenv ("STENO_FUZZ_ROUNDS");
  return text ? (guint) g_ascii_strtoull (text, NULL, 10) : 20000;
}

/* From an allocation of its exact size, so that ASan sees a read past the end. */
static JsonNode *
parse (const gchar *text, gsize length)
{
  g_autofree guint8 *exact = g_memdup2 (text, length);
  g_autoptr (GError) error = NULL;
  JsonNode *node = steno_message_parse (exact, length, &error);

  if (node)
    g_assert_true (JSON_NODE_HOLDS_OBJECT (node) && !error);
  else
    g_assert_error (error, STENO_FAULT, STENO_FAULT_BAD_INPUT);
  return node;
}

static void
test_quoted_text_comes_back (void)
{
  g_autoptr (GRand) chance = g_rand_new_with_seed (1);

  for (guint round = 0; round < count_rounds () / 10; round++) {
    g_autoptr (GString) text = g_string_new (NULL);
    const gchar *read = NULL;

    for (gint n = g_rand_int_range (chance, 0, 20); n > 0; n--) {
      gunichar character = g_rand_int_range (chance, 1, n % 4 ? 128 : 0x110000);
      if (g_unichar_validate (character))
        g_string_append_unichar (text, character);
    }

    g_autofree gchar *quoted = steno_quote (text->str);
    g_autofree gchar *message = g_strdup_printf ("{\"a\":%s}", quoted);
    g_autoptr (JsonNode) node = parse (message, strlen (message));
    for (const gchar *at = quoted; *at; at++)
      g_assert_cmpuint ((guchar) *at, >=, ' ');
    g_assert_true (steno_message_get_string (node, "a", &read, NULL));
    g_assert_cmpstr (read, ==, g_strdelimit (text->str, "\x1f", ' '));
  }
}

static void
read_in_every_way (JsonNode *node, const gchar *name)
{
  const gchar *text = NULL;
  g_auto (GStrv) texts = NULL;
  guint number = 5;

  steno_message_get_string (node, name, &text, NULL);
  g_assert_true (!text || g_utf8_validate (text, -1, NULL));
  steno_message_get_strings (node, name, &texts, NULL);
  steno_message_get_uint (node, name, 5, 20, &number, NULL);
  g_assert_true (number >= 5 && number <= 20);
}

static void
test_damage_is_refused_or_harmless (void)
{
  static const gchar *const pieces[] = { "{", "}", "[", "]", "\"", ":", ",", "\\", "\\u", "\\ud83d",
    "\\ude00", "\\u0000", "\\ud8", "\\377", "'", "/*", "-", ".", "e", "1e999",
    "99999999999999999999", "null", "true", " ", "\n", "\xc3", "\xc3\xa9", "\"a\":", "var a=", "" };
  g_autoptr (GRand) chance = g_rand_new_with_seed (2);
  guint n_accepted = 0;

  for (guint round = 0; round < count_rounds (); round++) {
    g_autoptr (GString) text = g_string_new (
        "{\"a\":\"x\\ud83d\\ude00\\n\",\"b\":[\"y\",\"z\"],\"c\":10,\"d\":{\"e\":[null]}}");

    for (gint n = g_rand_int_range (chance, 1, 4); n > 0; n--) {
      gint at = g_rand_int_range (chance, 0, (gint) text->len + 1);
      gint n_erased = g_rand_int_range (chance, 0, 4);

      g_string_erase (text, at, MIN (n_erased, (gint) text->len - at));
      g_string_insert (text, at, pieces[g_rand_int_range (chance, 0, G_N_ELEMENTS (pieces))]);
    }

    g_autoptr (JsonNode) node = parse (text->str, text->len);
    n_accepted += node != NULL;
    for (gchar name[] = "a"; node && *name <= 'd'; (*name)++)
      read_in_every_way (node, name);
  }
  g_assert_cmpuint (n_accepted, >, count_rounds () / 50);
  g_assert_cmpuint (n_accepted, <, count_rounds () / 2);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/json/quoted-text-comes-back", test_quoted_text_comes_back);
  g_test_add_func ("/json/damage-is-refused-or-harmless", test_damage_is_refused_or_harmless);
  return g_test_run ();
}

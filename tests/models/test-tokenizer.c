/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The tokenizer and the languages.
 */
#include "common.h"

#include "base/cache-file.h"
#include "models/whisper/languages.h"
#include "text/tokenizer-table.h"

static StenoTokenizer *
open_tokenizer (const gchar *folder, const gchar *fingerprint)
{
  g_autoptr (GError) error = NULL;
  StenoTokenizer *tokenizer = steno_tokenizer_open (folder, fingerprint, NULL, &error);

  g_assert_no_error (error);
  return tokenizer;
}

static void
expect_encoding (const StenoTokenizer *tokenizer, const gchar *text, const gchar *expected)
{
  g_autoptr (GArray) tokens = steno_tokenizer_encode (tokenizer, text);
  g_autoptr (GString) actual = g_string_new (NULL);

  for (guint i = 0; i < tokens->len; i++)
    g_string_append_printf (actual, i ? " %u" : "%u", g_array_index (tokens, guint, i));
  g_assert_cmpstr (actual->str, ==, expected);
}

static void
expect_round_trip (const StenoTokenizer *tokenizer, const gchar *text, const gchar *expected)
{
  g_autoptr (GArray) tokens = steno_tokenizer_encode (tokenizer, text);
  g_autoptr (GString) decoded = g_string_new (NULL);

  for (guint i = 0; i < tokens->len; i++) {
    gsize size;
    const guint8 *bytes =
        steno_tokenizer_get_bytes (tokenizer, g_array_index (tokens, guint, i), &size);

    g_assert_cmpuint (size, >, 0);
    g_string_append_len (decoded, (const gchar *) bytes, (gssize) size);
  }
  g_assert_cmpstr (decoded->str, ==, expected);
}

/* The tokens are those that Hugging Face's tokenizers 0.23.3 gives. */
static void
test_reference (void)
{
  g_autoptr (StenoTokenizer) tokenizer = open_tokenizer (steno_test_get_tiny_model (), "tiny");

  expect_encoding (tokenizer, "", "");
  expect_encoding (tokenizer, " Kubernetes, GStreamer and Dr. O'Neill's IT'S",
      "23145 11 460 4520 1572 260 293 2491 13 422 6 15496 373 311 6783 6 50");
  expect_encoding (tokenizer, "I've 12345 £3.50...  two\t\n spaces  ",
      "40 600 34466 8465 14378 18 13 2803 485 220 732 197 198 7673 220 220");
  expect_encoding (tokenizer, " Größe naïve Привет мир", "45778 11451 1667 15487 303 38932 20536");
  expect_encoding (tokenizer, "你好，世界。こんにちは", "26410 171 120 234 24486 1543 38088");
  expect_encoding (tokenizer, " नमस्ते مرحبا 👍🏽 aaaaaaa",
      "8485 101 48521 45938 27099 36158 21981 3714 2288 5016 3555 995 36276 235 4222 237 121 257 "
      "16425 4332");
  expect_encoding (tokenizer, "a  \u180eb", "64 220 21879 254 236 65");
}

static void
test_round_trip (void)
{
  g_autoptr (StenoTokenizer) tokenizer = open_tokenizer (steno_test_get_tiny_model (), "tiny");
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree gchar *long_word = g_strnfill (20000, 'a');
  gsize size;

  for (guint i = 0; i < 20000; i++)
    g_string_append_unichar (text, g_rand_int_range (rand, 1, i % 8 ? 0x80 : 0xd800));
  expect_round_trip (tokenizer, text->str, text->str);
  expect_round_trip (tokenizer, long_word, long_word);
  expect_round_trip (tokenizer, "<|endoftext|>", "<|endoftext|>");
  expect_round_trip (tokenizer, "caf\xe9", "caf\ufffd");

  steno_tokenizer_get_bytes (tokenizer, 50257, &size);
  g_assert_cmpuint (size, ==, 0);
  steno_tokenizer_get_bytes (tokenizer, G_MAXUINT, &size);
  g_assert_cmpuint (size, ==, 0);
}

static void
test_both_forms (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) whole = write_checkpoint (&shape);
  g_autoptr (StenoTestFolder) split = NULL;
  g_autoptr (GBytes) a = steno_token_table_build (whole, NULL, NULL);
  g_autoptr (GBytes) b = NULL;

  shape.no_tokenizer_json = TRUE;
  split = write_checkpoint (&shape);
  b = steno_token_table_build (split, NULL, NULL);
  g_assert_true (a && b && g_bytes_equal (a, b));
}

static void
test_cache (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
  g_autoptr (StenoTokenizer) rebuilt = NULL;
  g_autoptr (StenoTokenizer) mapped = NULL;

  g_assert_true (steno_cache_file_save ("tokenizer", STENO_TOKEN_TABLE_VERSION " mini", "junk", 4));
  rebuilt = open_tokenizer (folder, "mini");
  remove_file (folder, "tokenizer.json");
  mapped = open_tokenizer (folder, "mini");
  expect_encoding (rebuilt, " b!", "257 33");
  expect_encoding (mapped, " b!", "257 33");
}

static void
test_languages (void)
{
  static const struct {
    const gchar *tag;
    const gchar *code;
  } cases[] = { { NULL, NULL }, { "", NULL }, { "Auto", NULL }, { "en", "en" }, { "EN_us", "en" },
    { " de-CH ", "de" }, { "fr_FR.UTF-8", "fr" }, { "zh-Hant-TW", "zh" }, { "nb-NO", "no" },
    { "jv", "jv" }, { "jw", "jv" }, { "deu", "de" }, { "Hindi", "hi" }, { "haw", "haw" },
    { "yue-HK", "yue" }, { "zh-yue", "yue" } };
  StenoWhisperConfig config = { .n_languages = 100 };
  g_autoptr (GError) error = NULL;
  gint index;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_assert_true (steno_whisper_language_parse (&config, cases[i].tag, &index, NULL));
    g_assert_cmpstr (index == STENO_LANGUAGE_AUTO ? NULL : steno_whisper_language_get_code (index),
        ==, cases[i].code);
  }
  config.n_languages = 99;
  g_assert_false (steno_whisper_language_parse (&config, "yue", &index, &error));
  expect_error (&error, STENO_ERROR_LANGUAGE, "*\"yue\"*af, am, *yo, zh.");
  config.n_languages = 0;
  g_assert_true (steno_whisper_language_parse (&config, "en-GB", &index, NULL));
  g_assert_cmpint (index, ==, 0);
  g_assert_false (steno_whisper_language_parse (&config, "de", &index, &error));
  expect_error (&error, STENO_ERROR_LANGUAGE, "*\"de\"*English-only*: en.");
}

static void
test_language_order (void)
{
  g_autoptr (GString) file = read_file (steno_test_get_tiny_model (), "generation_config.json");

  for (guint i = 0; i < 99; i++) {
    const gchar *code = steno_whisper_language_get_code (i);
    /* Whisper misspells Javanese. */
    g_autofree gchar *entry =
        g_strdup_printf ("\"<|%s|>\": %u", g_str_equal (code, "jv") ? "jw" : code, 50259 + i);

    g_assert_nonnull (strstr (file->str, entry));
  }
}

void
add_tokenizer_tests (void)
{
  g_test_add_func ("/tokenizer/reference", test_reference);
  g_test_add_func ("/tokenizer/round-trip", test_round_trip);
  g_test_add_func ("/tokenizer/both-forms", test_both_forms);
  g_test_add_func ("/tokenizer/cache", test_cache);
  g_test_add_func ("/tokenizer/languages", test_languages);
  g_test_add_func ("/tokenizer/language-order", test_language_order);
}

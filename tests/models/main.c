/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The tests of models. With "--fetch MODEL" it is the second process that some of them need.
 */
#include "common.h"

static int
fetch (const gchar *model)
{
  g_autoptr (GError) error = NULL;
  g_autofree gchar *folder = steno_model_fetch (model, NULL, NULL, NULL, &error);
  g_autoptr (GString) maps = read_file ("/proc/self", "maps");

  g_print (
      "%s%s", folder ? folder : error->message, strstr (maps->str, "libcurl") ? " libcurl" : "");
  return folder ? 0 : 1;
}

static void
test_word_errors (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (1, 2, 500);

  g_assert_cmpuint (
      steno_test_count_word_errors ("mister ill disposed", "Mr. Ill-disposed!"), ==, 0);
  g_assert_cmpuint (steno_test_count_word_errors ("a b c d e", "b x d e f"), ==, 3);
  g_assert_cmpuint (steno_test_count_word_errors ("a b", ""), ==, 2);
  g_assert_cmpuint (steno_test_count_word_errors ("", "a b"), ==, 2);
  g_assert_cmpuint (steno_test_count_words (speech->text), ==, 22);
  g_assert_cmpuint (speech->n_samples, ==, 47840 + 84800 + 16000);
}

int
main (int argc, char **argv)
{
  StenoTestFolder *cache;
  int status;

  if (argc == 3 && g_str_equal (argv[1], "--fetch"))
    return fetch (argv[2]);

  g_test_init (&argc, &argv, NULL);
  cache = steno_test_use_private_cache ();
  g_test_add_func ("/support/word-errors", test_word_errors);
  add_cache_file_tests ();
  add_checkpoint_tests ();
  add_tokenizer_tests ();
  add_name_tests ();
  add_bad_input_tests ();
  add_parakeet_tests ();
  add_fuzz_tests ();
  add_hub_protocol_tests ();
  add_hub_cache_tests ();
  add_stream_tests ();
  status = g_test_run ();
  steno_test_folder_free (cache);
  return status;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The real model on real speech. It needs a download of 2.5 GB, so only CI runs it unasked.
 */
#include "models/parakeet/model.h"
#include "support.h"

static StenoContext *context;
static guint n_language_warnings;

static void
count_warning (const GError *warning, gpointer user_data)
{
  n_language_warnings += g_error_matches (warning, STENO_ERROR, STENO_ERROR_LANGUAGE);
}

/* Sets @worst_delay_ns to the longest time from a word's start to its result. */
static gchar *
transcribe (const StenoTestSpeech *speech, guint latency_ms, const gchar *language,
    const gchar *prompt, guint64 *worst_delay_ns)
{
  g_autoptr (StenoStream) stream = NULL;
  g_autoptr (GError) error = NULL;
  GString *text = g_string_new (NULL);
  StenoStreamOptions options;
  const StenoResult *result;

  steno_stream_options_init (&options);
  options.model = "parakeet";
  options.device.backend = STENO_BACKEND_CPU;
  options.latency_ms = latency_ms;
  options.language = language;
  options.initial_prompt = prompt;
  options.warning = count_warning;
  n_language_warnings = 0;
  stream = steno_stream_new (context, &options, NULL, &error);
  g_assert_no_error (error);
  steno_stream_feed (stream, speech->samples, speech->n_samples);
  steno_stream_finish (stream);
  while (steno_stream_update (stream, &result, NULL, &error) && result) {
    for (const StenoWord *word = result->words; word < result->words + result->n_final; word++) {
      g_assert_cmpstr (result->language, ==, language);
      g_string_append_printf (text, "%s%s", word->space_before ? " " : "", word->text);
      if (worst_delay_ns)
        *worst_delay_ns = MAX (*worst_delay_ns, result->heard_ns - word->start_ns);
    }
  }
  g_assert_no_error (error);
  g_test_message ("%s", text->str);
  return g_string_free (text, FALSE);
}

static void
test_live (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (1, 2, 400);
  guint64 worst_delay_ns = 0;
  g_autofree gchar *text =
      transcribe (speech, STENO_DEFAULT_LATENCY_MS, NULL, NULL, &worst_delay_ns);

  g_assert_cmpuint (steno_test_count_word_errors (speech->text, text), <=, 2);
  g_assert_cmpuint (worst_delay_ns, <, 2500000000);
}

/* With pauses, it is too long for one window. */
static void
test_file (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, STENO_TEST_N_SENTENCES, 1000);
  g_autofree gchar *text = transcribe (speech, 30000, "en", NULL, NULL);

  g_assert_cmpuint (steno_test_count_word_errors (speech->text, text), <=, 2);
  g_assert_cmpuint (n_language_warnings, ==, 0);
}

static void
test_false_start (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (4);
  g_autoptr (GArray) samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autofree gchar *text = NULL;

  steno_test_speech_append (samples, speech, 0, 950, 200);
  steno_test_speech_append (samples, speech, 200, 9000, 0);
  text = transcribe (
      &(StenoTestSpeech){ .samples = (float *) samples->data, .n_samples = samples->len },
      STENO_DEFAULT_LATENCY_MS, NULL, NULL, NULL);
  /* The first try is cut within "have", and the CPU's rounding decides whether that is written. */
  g_assert_true (g_regex_match_simple (
      "^\\W*he might even( have)?\\W+he might even have", text, G_REGEX_CASELESS, 0));
}

static void
test_quiet_word (gconstpointer latency_ms)
{
  g_autoptr (StenoTestSpeech) first = steno_test_speech_load (1), word = steno_test_speech_load (2);
  g_autoptr (GArray) samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autofree gchar *text = NULL;

  steno_test_speech_scale (word, 1.0f / 32);
  steno_test_speech_append (samples, first, 0, 9000, 600);
  steno_test_speech_append (samples, word, 2900, 3500, 1000);
  text = transcribe (
      &(StenoTestSpeech){ .samples = (float *) samples->data, .n_samples = samples->len },
      GPOINTER_TO_UINT (latency_ms), "en", NULL, NULL);
  g_assert_true (g_regex_match_simple ("young man\\W+selfish\\W*$", text, G_REGEX_CASELESS, 0));
}

static void
test_language_keeps_to_its_script (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, STENO_TEST_N_SENTENCES, 1000);
  g_autofree gchar *text = transcribe (speech, 30000, "ru", NULL, NULL);

  g_assert_cmpuint (n_language_warnings, ==, 1);
  g_assert_true (g_regex_match_simple ("\\p{Cyrillic}", text, 0, 0));
  g_assert_false (g_regex_match_simple ("\\p{Latin}", text, 0, 0));
}

/* The model gets every name in these sentences right, but mishears a word when they are rushed. */
static void
test_prompt_mends_a_word (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);
  g_autofree float *original = g_memdup2 (speech->samples, speech->n_samples * sizeof (float));
  guint n_plain = 0, n_prompted = 0;

  for (gsize tenths = 18; tenths <= 20; tenths++) {
    g_autofree gchar *plain = NULL, *prompted = NULL;

    speech->n_samples = (gsize) 30 * STENO_SAMPLE_RATE / tenths;
    for (gsize i = 0; i < speech->n_samples; i++)
      speech->samples[i] = original[i * tenths / 10];
    plain = transcribe (speech, 30000, "en", NULL, NULL);
    prompted = transcribe (speech, 30000, "en", "Kowalczyk, leisure, GStreamer", NULL);
    n_plain += strstr (plain, "leisure") != NULL;
    n_prompted += strstr (prompted, "leisure") != NULL;
  }
  g_assert_cmpuint (n_prompted, >, n_plain);
}

/* The tokens are those of Hugging Face's tokenizers. */
static void
test_vocabulary (void)
{
  static const struct {
    const gchar *text, *tokens;
  } cases[] = {
    { " Mr. John Dashwood", " 356 7871 7883 3483 3211 7882 1229 349" },
    { " Straßenbahn fährt", " 1169 314 6349 736 1443 309 6364 7868" },
    { " Szczęśliwy człowiek", " 6993 948 7983 3176 6053 1886 7980 596 1216" },
    { " Тянулись поверху", " 757 7914 966 6302 7420 4240" },
    { " Καλημέρα κόσμε", " 1612 7899 1823 1487 729 5951 7922 824" },
    { " ¿Qué? L'œuvre", " 2282 8047 7873 7906 7956 439 7931 8130 2204 306" },
    { " aaaaaaa", " 279 5180 5180 5180" },
  };
  g_autofree gchar *folder = steno_model_fetch ("parakeet", NULL, NULL, NULL, NULL);
  const StenoParakeet *model = steno_parakeet_obtain (context, folder, NULL, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GArray) tokens = steno_tokenizer_encode (model->tokenizer, cases[i].text);
    g_autoptr (GString) list = g_string_new (NULL);

    for (guint j = 0; j < tokens->len; j++)
      g_string_append_printf (list, " %u", g_array_index (tokens, guint, j));
    g_assert_cmpstr (list->str, ==, cases[i].tokens);
  }
  g_assert_cmpuint (g_strv_length ((gchar **) model->languages), ==, 25);
}

static void
test_element (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autofree gchar *command = g_strdup_printf (
      "gst-launch-1.0 -q filesrc location=%s ! wavparse ! stenotranscriber model=parakeet "
      "backend=cpu ! text/plain ! fdsink sync=false",
      speech->path);
  g_autoptr (GError) error = NULL;
  g_autofree gchar *text = NULL;
  gint status;

  g_spawn_command_line_sync (command, &text, NULL, &status, &error);
  g_assert_no_error (error);
  g_test_message ("%s", text);
  g_assert_cmpint (status, ==, 0);
  g_assert_cmpuint (steno_test_count_word_errors (speech->text, text), <=, 1);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoContext) shared = context = steno_context_new ();

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/real/vocabulary", test_vocabulary);
  g_test_add_func ("/real/live", test_live);
  g_test_add_func ("/real/file", test_file);
  g_test_add_func ("/real/false-start", test_false_start);
  g_test_add_data_func ("/real/quiet-word/live", GUINT_TO_POINTER (1500), test_quiet_word);
  g_test_add_data_func ("/real/quiet-word/file", GUINT_TO_POINTER (30000), test_quiet_word);
  g_test_add_func ("/real/language-keeps-to-its-script", test_language_keeps_to_its_script);
  g_test_add_func ("/real/prompt-mends-a-word", test_prompt_mends_a_word);
  if (HAVE_ELEMENT)
    g_test_add_func ("/real/element", test_element);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Compares the element's words with those that libsteno gives for the same audio.
 */
#include "rig.h"

static gchar *
run_engine (const StenoStreamOptions *options, const GArray *samples)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoStream) stream = steno_stream_new (get_shared_context (), options, NULL, &error);
  GString *text = g_string_new (NULL);
  const StenoResult *result;

  g_assert_no_error (error);
  steno_stream_feed (stream, (const float *) samples->data, samples->len);
  steno_stream_finish (stream);
  while (steno_stream_update (stream, &result, NULL, &error) && result != NULL) {
    for (guint i = 0; i < result->n_final; i++) {
      g_string_append (text, result->words[i].space_before && text->len > 0 ? " " : "");
      g_string_append (text, result->words[i].text);
    }
  }
  g_assert_no_error (error);
  return g_string_free (text, FALSE);
}

/* Many tests ask for the same. */
const gchar *
get_engine_text (GstElement *element, const GArray *samples)
{
  static GHashTable *known;
  g_autoptr (GstStructure) profile = NULL;
  g_autofree gchar *model = NULL;
  g_autofree gchar *language = NULL;
  StenoStreamOptions options;
  guint lateness_ms;

  steno_stream_options_init (&options);
  g_object_get (element, "model", &model, "language-code", &language, "latency",
      &options.latency_ms, "lateness", &lateness_ms, "compile-profile", &profile, NULL);
  options.latency_ms += lateness_ms;
  options.model = model;
  options.language = language;
  options.device.mask = STENO_BACKEND_MASK_CPU;
  options.device.n_threads = 1;
  /* The one profile that the tests use. */
  if (profile != NULL)
    options.profile = (StenoProfile){ .precision = STENO_PRECISION_F32, .fusion = FALSE };

  g_autofree gchar *digest = g_compute_checksum_for_data (
      G_CHECKSUM_MD5, (const guchar *) samples->data, samples->len * sizeof (float));
  g_autofree gchar *key = g_strdup_printf (
      "%s %s %s %u %d", digest, model, language, options.latency_ms, profile != NULL);

  if (known == NULL)
    known = g_hash_table_new (g_str_hash, g_str_equal);
  if (!g_hash_table_contains (known, key))
    g_hash_table_insert (known, g_strdup (key), run_engine (&options, samples));
  return g_hash_table_lookup (known, key);
}

void
rig_check_transcript (Rig *rig, const gchar *indices)
{
  g_autofree gchar *transcript = rig_get_transcript (rig);
  g_autoptr (GString) spoken = g_string_new (NULL);
  g_autoptr (GString) expected = g_string_new (NULL);
  gboolean from_files = rig->runs->len == 0;

  for (const gchar *digit = indices; *digit != '\0'; digit++) {
    g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (*digit - '0');

    g_string_append_printf (spoken, "%s ", speech->text);
    if (from_files) {
      rig_expect_restart (rig);
      rig_expect (rig, speech->samples, speech->n_samples);
    }
  }
  for (guint i = 0; i < rig->runs->len; i++) {
    const GArray *run = rig->runs->pdata[i];
    const gchar *text = run->len > 0 ? get_engine_text (rig->element, run) : "";

    g_string_append_printf (expected, "%s%s", expected->len > 0 && *text != '\0' ? " " : "", text);
  }
  if (from_files)
    g_ptr_array_set_size (rig->runs, 0);
  g_assert_cmpstr (transcript, ==, expected->str);

  /* Agreeing on nonsense, or on nothing, is not enough. */
  g_test_message ("heard: %s", transcript);
  g_assert_cmpuint (steno_test_count_word_errors (spoken->str, transcript), <,
      steno_test_count_words (spoken->str) / 2);
}

void
check_short_sentences (const gchar *text, guint count)
{
  g_auto (GStrv) words = steno_test_split_words (text);
  g_autofree gchar *joined = g_strjoinv (" ", words);
  g_autofree gchar *pattern = g_strdup_printf ("^(he was not (\\S+ ){2,4}young man ?){%u}$", count);

  g_test_message ("heard: %s", text);
  g_assert_true (g_regex_match_simple (pattern, joined, 0, 0));
}

void
rig_check_short_sentences (Rig *rig, guint count)
{
  g_autofree gchar *transcript = rig_get_transcript (rig);

  check_short_sentences (transcript, count);
}

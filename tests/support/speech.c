/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Real speech for tests, with its reference text.
 */
#include "support.h"

#include "steno.h"

#define SPEECH_FOLDER "/usr/share/pocketsphinx/test/data/librivox"
#define WAV_HEADER_BYTES 44

static gchar *
read_file (const gchar *path, gsize *size)
{
  g_autoptr (GError) error = NULL;
  gchar *contents;

  if (!g_file_get_contents (path, &contents, size, &error))
    g_error ("%s. Install pocketsphinx-testdata.", error->message);
  return contents;
}

StenoTestSpeech *
steno_test_speech_load (guint index)
{
  g_autofree gchar *transcription = read_file (SPEECH_FOLDER "/transcription", NULL);
  g_auto (GStrv) lines = g_strsplit (transcription, "\n", -1);
  g_auto (GStrv) fields = NULL;
  g_autofree gchar *wav = NULL;
  StenoTestSpeech *speech = g_new0 (StenoTestSpeech, 1);
  gsize size;

  g_assert_cmpuint (index, <, STENO_TEST_N_SENTENCES);
  fields = g_regex_split_simple ("<s> (.*) </s> \\((.*)\\)", lines[index], 0, 0);
  g_assert_cmpuint (g_strv_length (fields), >=, 3);
  speech->text = g_strdup (fields[1]);
  speech->path = g_strconcat (SPEECH_FOLDER "/", fields[2], ".wav", NULL);

  wav = read_file (speech->path, &size);
  g_assert_true (size > WAV_HEADER_BYTES && memcmp (wav + WAV_HEADER_BYTES - 8, "data", 4) == 0);
  speech->n_samples = (size - WAV_HEADER_BYTES) / sizeof (gint16);
  speech->samples = g_new (float, speech->n_samples);
  for (gsize i = 0; i < speech->n_samples; i++)
    speech->samples[i] = (float) GINT16_FROM_LE (((gint16 *) (wav + WAV_HEADER_BYTES))[i]) / 32768;
  return speech;
}

StenoTestSpeech *
steno_test_speech_join (guint first, guint count, guint pause_ms)
{
  StenoTestSpeech *speech = g_new0 (StenoTestSpeech, 1);
  GArray *samples = g_array_new (FALSE, TRUE, sizeof (float));
  GString *text = g_string_new (NULL);

  for (guint i = first; i < first + count; i++) {
    g_autoptr (StenoTestSpeech) sentence = steno_test_speech_load (i);

    g_array_append_vals (samples, sentence->samples, sentence->n_samples);
    g_array_set_size (samples, samples->len + pause_ms * (STENO_SAMPLE_RATE / 1000));
    g_string_append_printf (text, i == first ? "%s" : " %s", sentence->text);
  }
  speech->n_samples = samples->len;
  speech->samples = (float *) g_array_free (samples, FALSE);
  speech->text = g_string_free (text, FALSE);
  return speech;
}

void
steno_test_speech_append (
    GArray *samples, const StenoTestSpeech *speech, guint from_ms, guint to_ms, guint pause_ms)
{
  const gsize per_ms = STENO_SAMPLE_RATE / 1000, end = MIN (to_ms * per_ms, speech->n_samples);

  g_array_append_vals (samples, speech->samples + from_ms * per_ms, end - from_ms * per_ms);
  g_array_set_size (samples, samples->len + pause_ms * per_ms);
}

void
steno_test_speech_scale (StenoTestSpeech *speech, float gain)
{
  for (gsize i = 0; i < speech->n_samples; i++)
    speech->samples[i] *= gain;
}

void
steno_test_make_voiced (float *samples, gsize n_samples, GRand *rand)
{
  float gain = 1;

  for (gsize i = 0; i < n_samples; i++) {
    if (samples[i] == 0)
      continue;
    if (rand && (i == 0 || samples[i - 1] == 0))
      gain = g_rand_int_range (rand, 0, 6) == 0 ? 0.03f : 1;
    samples[i] = gain * (i / 1600 % 2 ? 0.3f : 1) * ((float) (i % 100) - 49.5f) / 500;
  }
}

void
steno_test_speech_free (StenoTestSpeech *speech)
{
  g_free (speech->path);
  g_free (speech->text);
  g_free (speech->samples);
  g_free (speech);
}

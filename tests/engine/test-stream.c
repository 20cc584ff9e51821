/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public stream, with real speech through the tiny model.
 */
#include "steno.h"
#include "support.h"

#include <string.h>

#define RATE STENO_SAMPLE_RATE
#define SECOND G_GUINT64_CONSTANT (1000000000)

static StenoContext *context;

typedef struct {
  GString *text;
  GString *timed; /* the same with every word's times */
  guint64 first_start_ns;
  guint64 free_ns;
  guint n_words;
  guint n_late_words; /* final more than the default latency after their start */
  guint n_partial_words;
  guint n_utterances;
  const gchar *language;
} Heard;

static void
heard_free (Heard *heard)
{
  g_string_free (heard->text, TRUE);
  g_string_free (heard->timed, TRUE);
  g_free (heard);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Heard, heard_free)

static StenoStreamOptions
make_options (const gchar *language, guint latency_ms)
{
  StenoStreamOptions options;

  steno_stream_options_init (&options);
  options.model = steno_test_get_tiny_model ();
  options.language = language;
  options.latency_ms = latency_ms;
  options.device.backend = STENO_BACKEND_CPU;
  return options;
}

static StenoStream *
open_stream (StenoStreamOptions options)
{
  g_autoptr (GError) error = NULL;
  StenoStream *stream = steno_stream_new (context, &options, NULL, &error);

  g_assert_no_error (error);
  return stream;
}

/* Also checks what every result promises. */
static void
collect (StenoStream *stream, Heard *heard)
{
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  while (steno_stream_update (stream, &result, NULL, &error) && result) {
    for (const StenoWord *word = result->words; word < result->words + result->n_final; word++) {
      g_assert_cmpuint (word->start_ns, >=, heard->free_ns);
      g_assert_cmpuint (word->end_ns, >, word->start_ns);
      heard->free_ns = word->end_ns;
      if (heard->n_words++ == 0)
        heard->first_start_ns = word->start_ns;
      heard->n_late_words += result->heard_ns > word->start_ns + 3 * SECOND / 2;
      g_string_append_printf (heard->text, "%s%s", word->space_before ? " " : "", word->text);
      g_string_append_printf (heard->timed, "%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n",
          word->text, word->start_ns, word->end_ns);
    }
    g_assert_cmpuint (result->settled_ns, >=, heard->free_ns);
    heard->free_ns = result->settled_ns;
    heard->n_partial_words += result->n_partial;
    heard->n_utterances += result->utterance_end;
    heard->language = result->language;
  }
  g_assert_no_error (error);
}

/* Feeds pieces of random sizes up to @max_piece. */
static Heard *
hear (StenoStream *stream, const float *samples, gsize n_samples, gint max_piece)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (max_piece);
  Heard *heard = g_new0 (Heard, 1);

  heard->text = g_string_new (NULL);
  heard->timed = g_string_new (NULL);
  steno_stream_reset (stream);
  for (gsize at = 0, size; at < n_samples; at += size) {
    size = g_rand_int_range (rand, max_piece / 2, max_piece + 1);
    size = MIN (size, n_samples - at);
    steno_stream_feed (stream, samples + at, size);
    collect (stream, heard);
  }
  steno_stream_finish (stream);
  collect (stream, heard);
  g_test_message ("%s", heard->text->str);
  return heard;
}

/* Offline, tiny gets about one word in eight of these sentences wrong. */
static void
assert_understood (const StenoTestSpeech *speech, const Heard *heard)
{
  g_assert_cmpuint (steno_test_count_word_errors (speech->text, heard->text->str), <=,
      1 + steno_test_count_words (speech->text) / 4);
}

static void
test_longer_than_a_window (gconstpointer latency_ms)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, STENO_TEST_N_SENTENCES, 1500);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", GPOINTER_TO_UINT (latency_ms)));
  g_autoptr (Heard) heard = hear (stream, speech->samples, speech->n_samples, 1600);

  g_assert_cmpuint (speech->n_samples, >, 30 * RATE);
  assert_understood (speech, heard);
  g_assert_cmpuint (heard->n_utterances, >, 0);
  if (GPOINTER_TO_UINT (latency_ms) == STENO_DEFAULT_LATENCY_MS) {
    g_assert_cmpuint (heard->n_late_words, <=, heard->n_words / 20);
    g_assert_cmpuint (heard->n_partial_words, >, heard->n_words / 2);
  }
}

static void
test_feeding_changes_nothing (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (1, 1, 2500);
  g_autoptr (StenoStream) stream = open_stream (make_options ("auto", STENO_DEFAULT_LATENCY_MS));
  g_autoptr (Heard) whole = hear (stream, speech->samples, speech->n_samples, 100 * RATE);

  assert_understood (speech, whole);
  g_assert_cmpstr (whole->language, ==, "en");
  for (gint max_piece = 3; max_piece < 10000; max_piece *= 50) {
    g_autoptr (Heard) pieces = hear (stream, speech->samples, speech->n_samples, max_piece);

    g_assert_cmpstr (pieces->timed->str, ==, whole->timed->str);
  }
}

static void
test_live_backlog_takes_bigger_steps (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));
  g_autoptr (Heard) heard = NULL;
  StenoStats stats;

  steno_stream_set_live (stream, TRUE);
  heard = hear (stream, speech->samples, speech->n_samples, 5 * RATE);
  steno_stream_get_stats (stream, &stats);
  assert_understood (speech, heard);
  g_assert_cmpuint (stats.encoder_passes, <=, 5);
}

static void
test_silence_skips_the_model (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));
  g_autoptr (Heard) alone = hear (stream, speech->samples, speech->n_samples, 1600);
  const gsize n_samples = 120 * RATE;
  g_autofree float *samples = g_new0 (float, n_samples);
  g_autoptr (Heard) heard = NULL;
  StenoStats before, after;

  memcpy (samples + 75 * RATE, speech->samples, speech->n_samples * sizeof (float));
  steno_stream_get_stats (stream, &before);
  heard = hear (stream, samples, n_samples, 1600);
  steno_stream_get_stats (stream, &after);

  assert_understood (speech, heard);
  g_assert_cmpfloat_with_epsilon (
      heard->first_start_ns / 1e9, 75 + alone->first_start_ns / 1e9, 0.25);
  g_assert_cmpuint (after.encoder_passes - before.encoder_passes, <=, before.encoder_passes + 5);
  g_assert_cmpuint (after.audio_ns - before.audio_ns, ==, 120 * SECOND);
  g_assert_cmpuint (heard->free_ns, ==, 120 * SECOND);
}

/* A big step must not judge speech by the noise that shares its window. */
static void
test_speech_between_noises_in_a_file (void)
{
  const gsize n_before = 9 * RATE, n_samples = 28 * RATE;
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autoptr (StenoStream) stream = open_stream (make_options ("auto", 30000));
  g_autofree float *samples = g_new (float, n_samples);
  g_autoptr (Heard) heard = NULL;

  /* Plucked sawtooth notes, four a second. */
  for (gsize i = 0; i < n_samples; i++) {
    gsize period = 30 + i / (RATE / 4) * 7 % 40;

    samples[i] =
        ((float) (i % period) / (float) period - 0.5f) * 200 / (float) (400 + i % (RATE / 4));
  }
  memcpy (samples + n_before, speech->samples, speech->n_samples * sizeof (float));
  heard = hear (stream, samples, n_samples, 1600);
  assert_understood (speech, heard);
  g_assert_cmpfloat_with_epsilon (heard->first_start_ns / 1e9, 9.2, 0.5);
}

static void
test_short_streams_end (void)
{
  static const gsize sizes[] = { 0, 1, 319, 320, 321, 6400, 8001 };
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autoptr (StenoStream) stream = open_stream (make_options ("auto", STENO_DEFAULT_LATENCY_MS));

  for (gsize i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (Heard) heard = hear (stream, speech->samples, sizes[i], 1600);

    g_assert_cmpuint (heard->n_words, <=, 3);
    g_assert_cmpuint (heard->free_ns, >=, sizes[i] * SECOND / RATE);
  }
}

static void
test_prompt_gives_the_spelling (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);
  StenoStreamOptions options = make_options ("en", 4000);

  for (guint is_prompted = 0; is_prompted < 2; is_prompted++) {
    g_autoptr (StenoStream) stream = open_stream (options);
    g_autoptr (Heard) heard = hear (stream, speech->samples, speech->n_samples, 1600);

    assert_understood (speech, heard);
    g_assert_cmpint (strstr (heard->text->str, "Jon Dashwoode") != NULL, ==, is_prompted);
    options.initial_prompt = "Mr. Jon Dashwoode";
  }
}

/* What a shell @command writes, given its two arguments. */
static GArray *
capture_samples (const gchar *command, const gchar *first, const gchar *second)
{
  g_autoptr (GSubprocess) process = g_subprocess_new (
      G_SUBPROCESS_FLAGS_STDOUT_PIPE, NULL, "sh", "-c", command, first, second, NULL);
  GArray *samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (GBytes) bytes = NULL;

  g_assert_true (g_subprocess_communicate (process, NULL, NULL, &bytes, NULL, NULL));
  if (g_bytes_get_size (bytes) == 0)
    g_error ("Install espeak-ng, sox and pocketsphinx-testdata.");
  return g_array_append_vals (
      samples, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes) / sizeof (float));
}

/* @text as espeak-ng's @voice says it. */
static GArray *
synthesize (const gchar *voice, const gchar *text)
{
  return capture_samples (
      "espeak-ng -s 130 -v \"$0\" --stdout \"$1\" | sox -V1 -R -t wav - -r 16k -t f32 -", voice,
      text);
}

static guint
count_matches (const gchar *pattern, const Heard *heard)
{
  g_auto (GStrv) parts = g_regex_split_simple (pattern, heard->text->str, G_REGEX_CASELESS, 0);

  return MAX (g_strv_length (parts), 1) - 1;
}

static void
test_translation (gconstpointer latency_ms)
{
  g_autoptr (GArray) samples = synthesize ("es", "Muchas gracias por todo. Yo tengo un problema.");
  StenoStreamOptions options = make_options ("es", GPOINTER_TO_UINT (latency_ms));
  g_autoptr (StenoStream) stream = NULL;
  g_autoptr (Heard) heard = NULL;

  options.task = STENO_TASK_TRANSLATE;
  stream = open_stream (options);
  heard = hear (stream, (float *) samples->data, samples->len, 1600);
  g_assert_cmpuint (count_matches ("thank", heard), ==, 1);
  /* What tiny makes of the second sentence turns on the CPU's rounding. */
  g_assert_cmpuint (count_matches ("\\. (?:and )?I\\b", heard), ==, 1);
  g_assert_cmpuint (count_matches ("gracias|tengo|problema", heard), ==, 0);
  g_assert_cmpstr (heard->language, ==, "en");
}

static void
test_digits_in_a_file (void)
{
  g_autoptr (GArray) samples = synthesize ("en-us", "2, 5, 5, 7");
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", 30000));
  g_autoptr (Heard) heard = hear (stream, (float *) samples->data, samples->len, 1600);

  g_assert_cmpuint (count_matches ("7|seven", heard), ==, 1);
  g_assert_cmpuint (count_matches ("5|five", heard), ==, 2);
  g_assert_cmpuint (count_matches ("2|two", heard), ==, 1);
}

/* Live, tiny hears a synthetic voice's digits or not as the CPU rounds, so these are recorded. */
static void
test_digits_live (void)
{
  g_autoptr (GArray) samples = capture_samples ("sox -V1 -R -t s16 -r 16k -c 1 \"$0\" -t f32 -",
      "/usr/share/pocketsphinx/test/data/tidigits/dhd.2934z.raw", "");
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));
  g_autoptr (Heard) heard = hear (stream, (float *) samples->data, samples->len, 1600);

  g_assert_cmpuint (count_matches ("^\\W*2\\W*9\\W*3\\W*4\\W*0\\W*$", heard), ==, 1);
}

static void
test_false_start (gconstpointer latency_ms)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (4);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", GPOINTER_TO_UINT (latency_ms)));
  g_autoptr (GArray) samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (Heard) heard = NULL;

  steno_test_speech_append (samples, speech, 0, 950, 300);
  steno_test_speech_append (samples, speech, 0, 9000, 0);
  heard = hear (stream, (float *) samples->data, samples->len, 1600);
  g_assert_cmpuint (count_matches ("he might even", heard), ==, 2);
}

/* The model writes one more, where the next sentence begins. */
static void
test_spare_copy_is_left_out (gconstpointer latency_ms)
{
  g_autoptr (StenoTestSpeech) word = steno_test_speech_load (1),
                              speech = steno_test_speech_load (4);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", GPOINTER_TO_UINT (latency_ms)));
  g_autoptr (GArray) samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (Heard) heard = NULL;

  steno_test_speech_append (samples, word, 0, 0, 300);
  for (guint i = 0; i < 5; i++)
    steno_test_speech_append (samples, word, 2120, 2400, 200);
  steno_test_speech_append (samples, speech, 200, 9000, 0);
  heard = hear (stream, (float *) samples->data, samples->len, 1600);
  g_assert_cmpuint (count_matches ("y(?:ou|a)ng", heard), ==, 5);
  g_assert_cmpuint (count_matches ("he might even", heard), ==, 1);
}

static void
test_quiet_word (gconstpointer latency_ms)
{
  g_autoptr (StenoTestSpeech) first = steno_test_speech_load (1), last = steno_test_speech_load (4);
  g_autoptr (StenoTestSpeech) word = steno_test_speech_load (2);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", GPOINTER_TO_UINT (latency_ms)));
  g_autoptr (GArray) between = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (GArray) alone = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (Heard) heard = NULL, heard_alone = NULL;

  steno_test_speech_scale (word, 1.0f / 32);
  steno_test_speech_append (between, first, 0, 9000, 600);
  steno_test_speech_append (between, word, 2900, 3500, 600);
  steno_test_speech_append (between, last, 0, 9000, 0);
  heard = hear (stream, (float *) between->data, between->len, 1600);
  g_assert_cmpuint (count_matches ("young man\\W+selfish\\W+he might", heard), ==, 1);

  steno_test_speech_scale (word, 32.0f / 200);
  steno_test_speech_append (alone, word, 0, 0, 500);
  steno_test_speech_append (alone, word, 2900, 3500, 1000);
  heard_alone = hear (stream, (float *) alone->data, alone->len, 1600);
  g_assert_cmpuint (count_matches ("selfish", heard_alone), ==, 1);
}

/* The guess loops, and must be cut between words. */
static void
test_repeats_are_counted (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (2);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));
  g_autoptr (GArray) samples = g_array_new (FALSE, TRUE, sizeof (float));
  g_autoptr (Heard) heard = NULL;

  steno_test_speech_append (samples, speech, 0, 0, 300);
  for (guint i = 1; i <= 6; i++)
    steno_test_speech_append (samples, speech, 2900, 3500, i < 6 ? 200 : 1200);
  heard = hear (stream, (float *) samples->data, samples->len, 1600);
  g_assert_cmpuint (count_matches ("selfish", heard), ==, 6);
  g_assert_cmpuint (heard->n_words, ==, 6);
}

static void
test_one_word_replies (void)
{
  static const gchar *const replies[] = { "yes", "no", "okay" };
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));

  for (gsize i = 0; i < G_N_ELEMENTS (replies); i++) {
    g_autoptr (GArray) samples = synthesize ("en-us", replies[i]);
    g_autoptr (Heard) heard = hear (stream, (float *) samples->data, samples->len, 1600);

    g_assert_cmpuint (heard->n_words, >=, 1);
    g_assert_cmpuint (heard->n_words, <=, 2);
  }
}

static void
test_quiet_voice_in_a_file (void)
{
  g_autoptr (StenoTestSpeech) first = steno_test_speech_join (0, 1, 300);
  g_autoptr (StenoTestSpeech) two = steno_test_speech_join (0, 2, 300);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, 3, 300);
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", 30000));
  g_autoptr (Heard) heard = NULL;
  StenoStats stats;

  for (gsize i = first->n_samples; i < two->n_samples; i++)
    speech->samples[i] /= 50;
  heard = hear (stream, speech->samples, speech->n_samples, 1600);
  steno_stream_get_stats (stream, &stats);
  assert_understood (speech, heard);
  g_assert_cmpuint (count_matches ("young man", heard), ==, 1);
  g_assert_cmpuint (stats.missed_ns, <, SECOND / 2);
}

/* Two seconds of a buzz at a voice's pitch, and as many of clicks. */
static void
test_sound_without_text_is_counted (void)
{
  const gsize n_samples = 7 * RATE;
  g_autoptr (StenoStream) stream = open_stream (make_options ("en", 30000));
  g_autofree float *samples = g_new0 (float, n_samples);
  g_autoptr (Heard) heard = NULL;
  StenoStats stats;

  for (gsize i = 0; i < 2 * RATE; i++) {
    samples[RATE + i] = (float) (i % 100) / 500 - 0.1f;
    samples[4 * RATE + i] = i % (RATE / 2) < 20 ? 0.5f : 0;
  }
  heard = hear (stream, samples, n_samples, 1600);
  steno_stream_get_stats (stream, &stats);
  g_assert_cmpuint (heard->n_words, ==, 0);
  g_assert_cmpfloat_with_epsilon (stats.missed_ns / 1e9, 2, 0.2);
}

static void
test_errors (void)
{
  StenoStreamOptions options = make_options ("tlh", STENO_DEFAULT_LATENCY_MS);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (StenoStream) stream = NULL;
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  g_assert_null (steno_stream_new (context, &options, NULL, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_LANGUAGE);
  g_clear_error (&error);

  options.language = "en";
  options.initial_prompt = "caf\xE9";
  g_assert_null (steno_stream_new (context, &options, NULL, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT);
  g_clear_error (&error);

  stream = open_stream (make_options ("en", STENO_DEFAULT_LATENCY_MS));
  g_cancellable_cancel (cancellable);
  g_assert_false (steno_stream_update (stream, &result, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoContext) shared = context = steno_context_new ();

  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func (
      "/stream/longer-than-a-window/live", GUINT_TO_POINTER (1500), test_longer_than_a_window);
  g_test_add_data_func (
      "/stream/longer-than-a-window/file", GUINT_TO_POINTER (30000), test_longer_than_a_window);
  g_test_add_func ("/stream/feeding-changes-nothing", test_feeding_changes_nothing);
  g_test_add_func ("/stream/live-backlog-takes-bigger-steps", test_live_backlog_takes_bigger_steps);
  g_test_add_func ("/stream/silence-skips-the-model", test_silence_skips_the_model);
  g_test_add_func ("/stream/speech-between-noises-in-a-file", test_speech_between_noises_in_a_file);
  g_test_add_func ("/stream/short-streams-end", test_short_streams_end);
  g_test_add_func ("/stream/prompt-gives-the-spelling", test_prompt_gives_the_spelling);
  g_test_add_data_func ("/stream/translation/live", GUINT_TO_POINTER (1500), test_translation);
  g_test_add_data_func ("/stream/translation/file", GUINT_TO_POINTER (30000), test_translation);
  g_test_add_func ("/stream/losses/digits/live", test_digits_live);
  g_test_add_func ("/stream/losses/digits/file", test_digits_in_a_file);
  g_test_add_data_func (
      "/stream/losses/false-start/live", GUINT_TO_POINTER (1500), test_false_start);
  g_test_add_data_func (
      "/stream/losses/false-start/file", GUINT_TO_POINTER (30000), test_false_start);
  g_test_add_data_func ("/stream/losses/spare-copy-is-left-out/live", GUINT_TO_POINTER (1500),
      test_spare_copy_is_left_out);
  g_test_add_data_func ("/stream/losses/spare-copy-is-left-out/file", GUINT_TO_POINTER (30000),
      test_spare_copy_is_left_out);
  g_test_add_data_func ("/stream/losses/quiet-word/live", GUINT_TO_POINTER (1500), test_quiet_word);
  g_test_add_data_func (
      "/stream/losses/quiet-word/file", GUINT_TO_POINTER (30000), test_quiet_word);
  g_test_add_func ("/stream/losses/repeats-are-counted", test_repeats_are_counted);
  g_test_add_func ("/stream/losses/one-word-replies", test_one_word_replies);
  g_test_add_func ("/stream/losses/quiet-voice-in-a-file", test_quiet_voice_in_a_file);
  g_test_add_func (
      "/stream/losses/sound-without-text-is-counted", test_sound_without_text_is_counted);
  g_test_add_func ("/stream/errors", test_errors);
  return g_test_run ();
}

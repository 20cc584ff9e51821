/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Damaged audio, and the ways in which live transcribers are known to fail.
 */
#include "groups.h"
#include "rig.h"

#include <math.h>

/* The sentence for the variants: 6.1 s and 19 words. */
#define LONG_SENTENCE 3

typedef struct {
  const gchar *name;
  float (*damage) (float sample, gsize index);
  const gchar *path; /* elements between the source and the transcriber */
  const gchar *needs;
} Variant;

static float
make_quiet (float sample, gsize index)
{
  return sample / 100;
}

static float
add_offset (float sample, gsize index)
{
  return sample + 0.3f;
}

static float
clip (float sample, gsize index)
{
  return CLAMP (sample * 6, -1, 1);
}

static float
add_click (float sample, gsize index)
{
  return index < 40 ? (index % 2 ? 1.0f : -1.0f) : sample / 10;
}

static float
add_nan (float sample, gsize index)
{
  return index % 20000 == 100 ? NAN : index % 20000 == 200 ? INFINITY : sample;
}

#define MIX(matrix, caps) "audioconvert mix-matrix=\"<" matrix ">\" ! audio/x-raw," caps " ! "
#define ON "<(float)1>"
#define OFF "<(float)0>"

static const Variant variants[] = {
  { "quiet", make_quiet, "" },
  { "dc-offset", add_offset, "" },
  { "clipped", clip, "" },
  { "click", add_click, "" },
  { "nan", add_nan, "" },
  { "one-channel-of-two", NULL, MIX (OFF "," ON, "channels=2,format=S24BE") },
  { "opposite-phase", NULL, MIX (ON ",<(float)-1>", "channels=2,layout=non-interleaved") },
  { "surround", NULL,
      "audioresample ! " MIX (OFF "," OFF "," ON "," OFF "," OFF "," OFF,
          "channels=6,channel-mask=(bitmask)0x3f,rate=96000,format=S32LE") },
  { "unpositioned", NULL,
      MIX (OFF "," OFF "," OFF "," OFF "," OFF "," OFF "," ON "," OFF,
          "channels=8,format=F64LE") "capssetter caps=audio/x-raw,channel-mask=(bitmask)0 ! " },
  { "telephone", NULL,
      "audioconvert ! audioresample ! audio/x-raw,rate=8000 ! mulawenc ! mulawdec ! " },
  { "mp3", NULL, "audioconvert ! lamemp3enc ! mpegaudioparse ! mpg123audiodec ! ",
      "mpg123audiodec" },
  { "opus", NULL, "audioconvert ! opusenc bitrate=24000 ! opusdec ! ", "opusenc" },
};

static guint
count_errors (const Variant *variant)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (LONG_SENTENCE);
  g_autoptr (Rig) rig = rig_new_pipeline ("appsrc name=source format=time caps=\"" SPEECH_CAPS
                                          "\" ! %s TRANSCRIBER name=t latency=4000 ! fakesink",
      variant->path);

  for (gsize i = 0; variant->damage != NULL && i < speech->n_samples; i++)
    speech->samples[i] = variant->damage (speech->samples[i], i);
  rig_play_samples (rig, speech->samples, speech->n_samples);
  rig_check_timeline (rig);

  g_autofree gchar *transcript = rig_get_transcript (rig);

  g_test_message ("heard: %s", transcript);
  return steno_test_count_word_errors (speech->text, transcript);
}

static void
test_variant (gconstpointer data)
{
  static guint plain_errors = G_MAXUINT;
  const Variant *variant = data;

  if (variant->needs != NULL && !require_element (variant->needs))
    return;
  if (plain_errors == G_MAXUINT)
    plain_errors = count_errors (&(Variant){ .path = "" });
  g_assert_cmpuint (plain_errors, <=, 5);
  g_assert_cmpuint (count_errors (variant), <=, plain_errors + 2);
}

typedef float (*Noise) (gdouble seconds, GRand *random);

static float
hiss (gdouble seconds, GRand *random)
{
  return g_rand_double_range (random, -0.01, 0.01);
}

static float
fan (gdouble seconds, GRand *random)
{
  return 0.03 * sin (2 * G_PI * 50 * seconds) + 0.01 * sin (2 * G_PI * 150 * seconds) +
      hiss (seconds, random);
}

/* Plucked notes, four a second. */
static float
music (gdouble seconds, GRand *random)
{
  static const gint semitones[] = { 0, 4, 7, 12, 9, 5, 2, 7 };
  gdouble phase = 2 * G_PI * 220 * exp2 (semitones[(gint) (seconds * 4) % 8] / 12.0) * seconds;

  return 0.1 * exp (-12 * fmod (seconds, 0.25)) *
      (sin (phase) + sin (2 * phase) / 2 + sin (3 * phase) / 3);
}

static void
push_noise (Rig *rig, Noise noise, guint seconds)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (3);
  g_autofree float *samples = g_new (float, seconds *SPEECH_RATE);

  for (gsize i = 0; i < seconds * SPEECH_RATE; i++)
    samples[i] = noise ((gdouble) i / SPEECH_RATE, random);
  rig_push (rig, samples, seconds * SPEECH_RATE);
}

static void
test_no_invented_words (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);

  GstClockTime quiet_from = rig->next_pts;

  rig_push_silence (rig, 35 * GST_SECOND);
  push_noise (rig, hiss, 8);
  push_noise (rig, fan, 8);
  push_noise (rig, music, 6);
  /* Whatever the engine makes of music, a muxer must not be left waiting for the text. */
  rig_wait_for_position (rig, rig->next_pts - 1500 * MS);
  rig_push_silence (rig, GST_SECOND);

  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  rig_finish (rig);
  rig_check_transcript (rig, "11");

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, find_word (words, quiet_from), start);
}

/* A buzz at a voice's pitch, for one second in two. */
static float
buzz (gdouble seconds, GRand *random)
{
  return (gint) seconds % 2 * (fmod (seconds * 160, 1) - 0.5) / 5;
}

static void
test_missed_time (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("latency=30000", FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_push_silence (rig, 2 * GST_SECOND);
  push_noise (rig, buzz, 5);
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);
  g_assert_cmpfloat_with_epsilon (rig_get_stat (rig, "missed-time"), 2 * GST_SECOND, 300 * MS);
}

static guint
count_word (const gchar *text, const gchar *word)
{
  g_auto (GStrv) words = steno_test_split_words (text);
  guint count = 0;

  for (guint i = 0; words[i] != NULL; i++)
    count += g_str_equal (words[i], word);
  return count;
}

/* "he was not" ends one utterance, and the same words start the next. */
static void
test_first_word_is_kept (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  rig_push (rig, speech->samples, SPEECH_RATE * 11 / 10);
  rig_push_silence (rig, 2 * GST_SECOND);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);

  g_autofree gchar *text = rig_get_text (rig, " ");

  g_test_message ("heard: %s", text);
  g_assert_cmpuint (count_word (text, "he"), ==, 2);
  g_assert_cmpuint (count_word (text, "not"), ==, 2);
}

/* Streams that end right on a word, one of them shorter than a step. */
static void
test_last_word_is_kept (void)
{
  static const struct {
    const gchar *properties;
    guint length_ms;
    const gchar *word;
  } cases[] = { { "", 2780, "man" }, { "", 1000, "not" }, { "latency=30000", 1000, "not" } };
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new_playing (cases[i].properties, FALSE);

    rig_push (rig, speech->samples, cases[i].length_ms * SPEECH_RATE / 1000);
    rig_finish (rig);

    g_autofree gchar *text = rig_get_text (rig, " ");

    g_test_message ("heard: %s", text);
    g_assert_cmpuint (count_word (text, cases[i].word), ==, 1);
  }
}

/* Unbroken speech that is longer than the model's window of 30 s. */
static void
test_no_doubled_words (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  for (guint i = 0; i < 7; i++)
    rig_push_sentence (rig, i % STENO_TEST_N_SENTENCES);
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "0123401");

  g_autofree gchar *transcript = rig_get_transcript (rig);
  g_auto (GStrv) words = steno_test_split_words (transcript);
  g_autofree gchar *joined = g_strjoinv (" ", words);

  /* No word or phrase of up to twelve words follows itself. */
  g_assert_false (g_regex_match_simple ("(^| )(\\S+( \\S+){0,11}) \\2( |$)", joined, 0, 0));
}

/* Synthetic Mandarin. What the model makes of it does not matter, only how that is cut. */
static void
test_script_without_spaces (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *command = g_strdup_printf (
      "espeak-ng -v cmn-latn-pinyin -s 140 -w %s/speech.wav 'jin1 tian1 tian1 qi4 hen3 hao3 wo3 "
      "men5 yi4 qi3 qu4 gong1 yuan2 san4 bu4 xie4 xie5 da4 jia1'",
      folder);

  if (!g_spawn_command_line_sync (command, NULL, NULL, NULL, NULL)) {
    g_test_skip ("espeak-ng is not installed");
    return;
  }

  g_autoptr (Rig) rig = rig_new_pipeline ("filesrc location=%s/speech.wav ! wavparse ! TRANSCRIBER "
                                          "name=t language-code=zh-CN latency=4000 ! fakesink",
      folder);
  guint n_wide = 0;

  rig_finish (rig);
  rig_check_timeline (rig);

  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);

  for (guint i = 0; i < buffers->len; i++) {
    g_autofree gchar *text = get_buffer_text (buffers->pdata[i]);

    g_test_message ("heard: %s", text);
    g_assert_null (strstr (text, "\xEF\xBF\xBD"));
    if (g_unichar_iswide (g_utf8_get_char (text))) {
      g_assert_cmpint (g_utf8_strlen (text, -1), <=, 10);
      n_wide++;
    }
  }
  g_assert_cmpuint (n_wide, >, 1);
}

static void
test_times_do_not_drift (void)
{
  static const guint pauses_s[] = { 75, 2, 3, 1200 };
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  GstClockTime starts[G_N_ELEMENTS (pauses_s)];

  for (guint i = 0; i < G_N_ELEMENTS (pauses_s); i++) {
    rig_push_silence (rig, pauses_s[i] * GST_SECOND + 7 * MS);
    starts[i] = rig_push_sentence (rig, SHORT_SENTENCE);
  }
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autoptr (GArray) words = rig_get_words (rig);

  for (guint i = 0; i < G_N_ELEMENTS (pauses_s); i++)
    check_sentence_time (words, find_word (words, starts[i] - GST_SECOND), starts[i]);
}

/* No Vulkan driver can be found, and the element runs all the same. */
static void
test_starts_without_a_gpu (void)
{
  g_setenv ("VK_ICD_FILENAMES", "/no/such/driver.json", TRUE);

  g_autoptr (Rig) rig = rig_new_playing ("backend-mask=all latency=4000", FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);
}

void
add_speech_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (variants); i++) {
    g_autofree gchar *path = g_strconcat ("/variants/", variants[i].name, NULL);

    g_test_add_data_func (path, &variants[i], test_variant);
  }
  g_test_add_func ("/pitfalls/no-invented-words", test_no_invented_words);
  g_test_add_func ("/pitfalls/missed-time", test_missed_time);
  g_test_add_func ("/pitfalls/first-word-is-kept", test_first_word_is_kept);
  g_test_add_func ("/pitfalls/last-word-is-kept", test_last_word_is_kept);
  g_test_add_func ("/pitfalls/no-doubled-words", test_no_doubled_words);
  g_test_add_func ("/pitfalls/script-without-spaces", test_script_without_spaces);
  g_test_add_func ("/pitfalls/times-do-not-drift", test_times_do_not_drift);
  g_test_add_func ("/pitfalls/starts-without-a-gpu", test_starts_without_a_gpu);
}

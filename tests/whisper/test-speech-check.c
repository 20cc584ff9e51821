/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The rules on speech, language and level, with made-up detections.
 */
#include "models/whisper/languages.h"
#include "models/whisper/speech-check.h"

#define STEP 20
#define ENGLISH 0
#define GERMAN 2
#define FRENCH 6

static StenoWhisperDetection
make_detection (float no_speech, guint language, float probability)
{
  StenoWhisperDetection detection = { no_speech, language };

  detection.languages[ENGLISH] = 1 - probability;
  detection.languages[language] = probability;
  return detection;
}

/* The frames until the check lets a window be decoded, when a @sound_share of them are sound. */
static gint64
count_held_frames (StenoSpeechCheck *check, StenoWhisperDetection detection, double sound_share)
{
  gint64 n_frames = STEP;

  while (n_frames < 1000 &&
      !steno_speech_check_admit (
          check, &detection, STEP, (gint64) (sound_share * (double) n_frames), FALSE))
    n_frames += STEP;
  return n_frames;
}

static void
test_language_is_awaited (void)
{
  StenoSpeechCheck check;

  steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.1f, GERMAN, 0.9f), 1), ==, 60);
  g_assert_cmpint (check.language, ==, GERMAN);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.1f, GERMAN, 0.4f), 1), ==, STEP);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.1f, FRENCH, 0.9f), 1), ==, 60);
  g_assert_cmpint (check.language, ==, FRENCH);

  steno_speech_check_init (&check, ENGLISH);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.1f, GERMAN, 1), 1), ==, STEP);
  g_assert_cmpint (check.language, ==, ENGLISH);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.7f, ENGLISH, 1), 1), ==, 1000);
}

/* Halting speech has little sound, and must not wait any longer for that. */
static void
test_doubt_runs_out (void)
{
  const StenoWhisperDetection french = make_detection (0.1f, FRENCH, 0.85f);
  const StenoWhisperDetection german = make_detection (0.1f, GERMAN, 0.85f);
  StenoSpeechCheck check;

  steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (count_held_frames (&check, make_detection (0.1f, GERMAN, 0.5f), 0.1), ==, 140);
  g_assert_cmpint (check.language, ==, GERMAN);
  g_assert_true (steno_speech_check_reconsider (&check, &french, 100));
  g_assert_true (steno_speech_check_reconsider (&check, &german, 100));
  g_assert_cmpint (check.language, ==, GERMAN);
}

/* An accent can make the first second sound surely like another language. */
static void
test_first_choice_is_provisional (void)
{
  const StenoWhisperDetection german = make_detection (0.1f, GERMAN, 0.6f);
  const StenoWhisperDetection french = make_detection (0.1f, FRENCH, 0.9f);
  const StenoWhisperDetection certain = make_detection (0.1f, FRENCH, 0.99f);
  StenoSpeechCheck check;

  steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (count_held_frames (&check, french, 1), ==, 60);
  g_assert_false (steno_speech_check_reconsider (&check, &german, 150));
  g_assert_true (steno_speech_check_reconsider (&check, &german, 300));
  g_assert_false (steno_speech_check_reconsider (&check, &german, 300));
  g_assert_false (check.is_in_doubt);
  g_assert_false (steno_speech_check_reconsider (&check, &french, 1000));
  g_assert_true (steno_speech_check_reconsider (&check, &certain, 100));
}

static gboolean
believes (float no_speech, float level_log10, const StenoToken *tokens, guint n_tokens)
{
  StenoWhisperDetection detection = make_detection (no_speech, ENGLISH, 0.5f);
  StenoSpeechCheck check;

  steno_speech_check_init (&check, ENGLISH);
  steno_speech_check_get_level (&check, level_log10, FALSE);
  return steno_speech_check_admit (&check, &detection, STEP, STEP, FALSE) &&
      steno_speech_check_accepts (&check, tokens, n_tokens);
}

static void
test_first_words_need_proof (void)
{
  const StenoToken clear[] = { { 1, .unbanned = 0.6f }, { 2, .unbanned = 0.99f },
    { 3, .unbanned = 0.99f } };
  const StenoToken barking[] = { { 1, .unbanned = 0.2f }, { 1, .unbanned = 0.99f },
    { 1, .unbanned = 0.99f } };
  const StenoToken tag[] = { { 1, .unbanned = 0.05f }, { 2, .unbanned = 1, .is_mark = TRUE } };
  StenoToken robotic[10];

  for (guint i = 0; i < G_N_ELEMENTS (robotic); i++)
    robotic[i] = (StenoToken){ i, .unbanned = 0.3f };
  g_assert_true (believes (0.5f, 1, robotic, G_N_ELEMENTS (robotic)));
  g_assert_false (believes (0.5f, 1, robotic, 3));
  g_assert_false (believes (0.3f, -3, robotic, G_N_ELEMENTS (robotic)));
  g_assert_true (believes (0.3f, -3, clear, G_N_ELEMENTS (clear)));
  g_assert_true (believes (0.6f, 1, clear, G_N_ELEMENTS (clear)));
  g_assert_false (believes (0.5f, 1, barking, G_N_ELEMENTS (barking)));
  g_assert_true (believes (0.3f, 1, barking, G_N_ELEMENTS (barking)));
  g_assert_false (believes (0.05f, 1, tag, G_N_ELEMENTS (tag)));
}

static void
test_faint_sound_earns_its_gain (void)
{
  StenoSpeechCheck check;

  steno_speech_check_init (&check, ENGLISH);
  g_assert_cmpfloat (steno_speech_check_get_level (&check, 2, FALSE), ==, 2);
  g_assert_cmpfloat (steno_speech_check_get_level (&check, -3, FALSE), ==, 0);
  g_assert_cmpfloat (steno_speech_check_get_level (&check, -3, TRUE), ==, -3);
  g_assert_cmpfloat (steno_speech_check_get_level (&check, -5, FALSE), ==, -3);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/speech-check/language-is-awaited", test_language_is_awaited);
  g_test_add_func ("/speech-check/doubt-runs-out", test_doubt_runs_out);
  g_test_add_func ("/speech-check/first-choice-is-provisional", test_first_choice_is_provisional);
  g_test_add_func ("/speech-check/first-words-need-proof", test_first_words_need_proof);
  g_test_add_func ("/speech-check/faint-sound-earns-its-gain", test_faint_sound_earns_its_gain);
  return g_test_run ();
}

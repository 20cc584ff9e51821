/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The rules on speech, language and level, with made-up impressions.
 */
#include "models/whisper/languages.h"
#include "models/whisper/speech-check.h"

#define STEP 20
#define ENGLISH 0
#define GERMAN 2
#define FRENCH 6

static StenoImpression
make_impression (float no_speech, guint language, float probability)
{
  StenoImpression impression = { no_speech, language };

  impression.languages[ENGLISH] = 1 - probability;
  impression.languages[language] = probability;
  return impression;
}

/* The frames until the speaker lets a window be decoded, when a @sound_share of them are sound. */
static gint64
count_held_frames (StenoSpeaker *speaker, StenoImpression impression, double sound_share)
{
  gint64 n_frames = STEP;

  while (n_frames < 1000 &&
      !steno_speaker_listen (
          speaker, &impression, STEP, (gint64) (sound_share * (double) n_frames), FALSE))
    n_frames += STEP;
  return n_frames;
}

static void
test_language_is_awaited (void)
{
  StenoSpeaker speaker;

  steno_speaker_init (&speaker, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (count_held_frames (&speaker, make_impression (0.1f, GERMAN, 0.9f), 1), ==, 60);
  g_assert_cmpint (speaker.language, ==, GERMAN);
  g_assert_cmpint (count_held_frames (&speaker, make_impression (0.1f, GERMAN, 0.4f), 1), ==, STEP);
  g_assert_cmpint (count_held_frames (&speaker, make_impression (0.1f, FRENCH, 0.9f), 1), ==, 60);
  g_assert_cmpint (speaker.language, ==, FRENCH);

  steno_speaker_init (&speaker, ENGLISH);
  g_assert_cmpint (count_held_frames (&speaker, make_impression (0.1f, GERMAN, 1), 1), ==, STEP);
  g_assert_cmpint (speaker.language, ==, ENGLISH);
  g_assert_cmpint (count_held_frames (&speaker, make_impression (0.7f, ENGLISH, 1), 1), ==, 1000);
}

/* Halting speech has little sound, and must not wait any longer for that. */
static void
test_doubt_runs_out (void)
{
  const StenoImpression french = make_impression (0.1f, FRENCH, 0.85f);
  const StenoImpression german = make_impression (0.1f, GERMAN, 0.85f);
  StenoSpeaker speaker;

  steno_speaker_init (&speaker, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (
      count_held_frames (&speaker, make_impression (0.1f, GERMAN, 0.5f), 0.1), ==, 140);
  g_assert_cmpint (speaker.language, ==, GERMAN);
  g_assert_true (steno_speaker_reconsider (&speaker, &french, 100));
  g_assert_true (steno_speaker_reconsider (&speaker, &german, 100));
  g_assert_cmpint (speaker.language, ==, GERMAN);
}

/* An accent can make the first second sound surely like another language. */
static void
test_first_choice_is_provisional (void)
{
  const StenoImpression german = make_impression (0.1f, GERMAN, 0.6f);
  const StenoImpression french = make_impression (0.1f, FRENCH, 0.9f);
  const StenoImpression certain = make_impression (0.1f, FRENCH, 0.99f);
  StenoSpeaker speaker;

  steno_speaker_init (&speaker, STENO_LANGUAGE_AUTO);
  g_assert_cmpint (count_held_frames (&speaker, french, 1), ==, 60);
  g_assert_false (steno_speaker_reconsider (&speaker, &german, 150));
  g_assert_true (steno_speaker_reconsider (&speaker, &german, 300));
  g_assert_false (steno_speaker_reconsider (&speaker, &german, 300));
  g_assert_false (speaker.is_in_doubt);
  g_assert_false (steno_speaker_reconsider (&speaker, &french, 1000));
  g_assert_true (steno_speaker_reconsider (&speaker, &certain, 100));
}

static gboolean
believes (float no_speech, float level_log10, const StenoToken *tokens, guint n_tokens)
{
  StenoImpression impression = make_impression (no_speech, ENGLISH, 0.5f);
  StenoSpeaker speaker;

  steno_speaker_init (&speaker, ENGLISH);
  steno_speaker_get_level (&speaker, level_log10, FALSE);
  return steno_speaker_listen (&speaker, &impression, STEP, STEP, FALSE) &&
      steno_speaker_believes (&speaker, tokens, n_tokens);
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
  StenoSpeaker speaker;

  steno_speaker_init (&speaker, ENGLISH);
  g_assert_cmpfloat (steno_speaker_get_level (&speaker, 2, FALSE), ==, 2);
  g_assert_cmpfloat (steno_speaker_get_level (&speaker, -3, FALSE), ==, 0);
  g_assert_cmpfloat (steno_speaker_get_level (&speaker, -3, TRUE), ==, -3);
  g_assert_cmpfloat (steno_speaker_get_level (&speaker, -5, FALSE), ==, -3);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/speaker/language-is-awaited", test_language_is_awaited);
  g_test_add_func ("/speaker/doubt-runs-out", test_doubt_runs_out);
  g_test_add_func ("/speaker/first-choice-is-provisional", test_first_choice_is_provisional);
  g_test_add_func ("/speaker/first-words-need-proof", test_first_words_need_proof);
  g_test_add_func ("/speaker/faint-sound-earns-its-gain", test_faint_sound_earns_its_gain);
  return g_test_run ();
}

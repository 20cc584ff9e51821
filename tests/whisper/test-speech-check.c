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

/* An accented greeting may be any of several languages. A file has the time to hear more. */
static void
test_file_awaits_a_leading_language (void)
{
  StenoWhisperDetection open = make_detection (0.1f, GERMAN, 0.3f);
  StenoSpeechCheck check;

  open.languages[ENGLISH] = 0.1f;
  for (gboolean can_wait = FALSE; can_wait <= TRUE; can_wait++) {
    steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
    check.can_wait = can_wait;
    g_assert_cmpint (count_held_frames (&check, open, 1), ==, can_wait ? 400 : 140);
  }
  g_assert_true (steno_speech_check_admit (&check, &open, STEP, STEP, TRUE));
}

static void
test_spoken_language_returns (void)
{
  StenoSpeechCheck check;

  steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
  count_held_frames (&check, make_detection (0.1f, FRENCH, 0.99f), 1);
  count_held_frames (&check, make_detection (0.1f, ENGLISH, 0.99f), 1);
  count_held_frames (&check, make_detection (0.1f, GERMAN, 0.65f), 1);
  g_assert_cmpint (check.language, ==, ENGLISH);
  count_held_frames (&check, make_detection (0.1f, FRENCH, 0.65f), 1);
  g_assert_cmpint (check.language, ==, FRENCH);
  /* It is not French, and German hardly leads English. */
  count_held_frames (&check, make_detection (0.1f, GERMAN, 0.65f), 1);
  g_assert_cmpint (check.language, ==, ENGLISH);
}

static void
test_accent_is_suspected_once (void)
{
  const StenoWhisperDetection german = make_detection (0.1f, GERMAN, 0.3f);
  const StenoWhisperDetection french = make_detection (0.1f, FRENCH, 0.3f);
  StenoWhisperDetection vague = make_detection (0.1f, ENGLISH, 0.8f);
  StenoSpeechCheck check;

  vague.languages[GERMAN] = vague.languages[FRENCH] = 0.05f;
  steno_speech_check_init (&check, STENO_LANGUAGE_AUTO);
  count_held_frames (&check, make_detection (0.1f, ENGLISH, 0.99f), 1);
  g_assert_false (steno_speech_check_suspects_turns (&check, &vague));
  g_assert_true (steno_speech_check_suspects_turns (&check, &german));
  g_assert_false (steno_speech_check_suspects_turns (&check, &german));
  g_assert_true (steno_speech_check_suspects_turns (&check, &french));

  /* This time it was a turn, so there may be more. */
  count_held_frames (&check, make_detection (0.1f, FRENCH, 0.99f), 1);
  count_held_frames (&check, make_detection (0.1f, ENGLISH, 0.99f), 1);
  g_assert_true (steno_speech_check_suspects_turns (&check, &french));
}

typedef struct {
  float no_speech;
  gboolean has_pitch;
  gboolean is_tag;    /* the model wanted to begin with a sound tag */
  float faint_snr_db; /* 0 for a sound that is not faint */
  const gchar *text;  /* a token a letter; NULL for any */
  gboolean has_ended;
  gboolean is_retry;
} Sound;

/* @unbanned ends with 0. */
static gboolean
believes (Sound sound, const float *unbanned)
{
  StenoWhisperDetection detection = make_detection (sound.no_speech, ENGLISH, 0.5f);
  StenoToken tokens[16] = { 0 };
  StenoSpeechCheck check;
  guint n;

  for (n = 0; unbanned[n] > 0; n++) {
    tokens[n] = (StenoToken){ .bytes = (const guint8 *) (sound.text ? sound.text : "abcdefghi") + n,
      .size = 1,
      .unbanned = unbanned[n],
      .probability = unbanned[n] };
    steno_token_classify (&tokens[n], n > 0 ? &tokens[n - 1] : NULL);
  }
  tokens[0].probability *= sound.is_tag ? 1.5f : 1.1f;
  steno_speech_check_init (&check, ENGLISH);
  steno_speech_check_note_level (&check, sound.faint_snr_db > 0 ? -3 : 1, FALSE);
  check.clarity_log10 = sound.faint_snr_db / 10;
  check.n_pitch_frames = sound.has_pitch ? STEP / 2 : 0;
  check.is_retry = sound.is_retry;
  return steno_speech_check_admit (&check, &detection, STEP, STEP, sound.has_ended) &&
      steno_speech_check_accepts (&check, tokens, n);
}

static const float clear[16] = { 0.6f, 0.99f, 0.99f }, unsure[16] = { 0.1f }, wild[16] = { 0.02f };
static const float robotic[16] = { 0.25f, 0.25f, 0.25f, 0.25f, 0.25f, 0.25f, 0.25f, 0.25f, 0.25f };

static void
test_first_words_need_proof (void)
{
  /* A lone word, and digits. */
  g_assert_true (believes ((Sound){ 0.5f }, unsure));
  g_assert_false (believes ((Sound){ 0.5f, TRUE }, wild));
  g_assert_true (believes ((Sound){ 0.85f, TRUE }, clear));
  g_assert_false (believes ((Sound){ 0.85f, TRUE }, unsure));
  g_assert_false (believes ((Sound){ 0.85f }, clear));
  g_assert_false (believes ((Sound){ 0.5f, TRUE, .is_retry = TRUE }, robotic));
  g_assert_true (believes ((Sound){ 0.5f, TRUE, .is_retry = TRUE }, clear));

  g_assert_false (believes ((Sound){ 0.85f, TRUE, .is_tag = TRUE }, clear));
  g_assert_false (believes ((Sound){ 0.05f, TRUE, .is_tag = TRUE }, unsure));
  g_assert_true (believes ((Sound){ 0.5f, TRUE, .is_tag = TRUE }, robotic));
  g_assert_false (believes ((Sound){ 0.5f, TRUE, .is_tag = TRUE }, robotic + 6));
  g_assert_false (believes ((Sound){ 0.5f, .is_tag = TRUE }, robotic));
}

static void
test_phrase_needs_vowels (void)
{
  const float crackle[16] = { 0.16f, 0.07f, 0.5f, 0.09f };

  g_assert_false (believes ((Sound){ 0.5f, .text = "1.5%" }, crackle));
  g_assert_true (believes ((Sound){ 0.5f, TRUE, .text = "1.5%" }, crackle));
  g_assert_false (believes ((Sound){ 0.5f, .text = "1,5!" }, crackle));
  g_assert_true (believes ((Sound){ 0.5f, .text = "a,b!" }, crackle));
  /* Whispers. */
  g_assert_true (believes ((Sound){ 0.5f }, clear));
  g_assert_true (believes ((Sound){ 0.5f }, robotic));
}

static void
test_faint_sound_needs_more (void)
{
  const float halting[16] = { 0.45f, 0.45f, 0.45f, 0.45f };

  /* Talk in the background. */
  g_assert_false (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 25 }, halting));
  g_assert_false (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 25 }, unsure));
  g_assert_false (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 50 }, robotic));
  /* A quiet microphone. */
  g_assert_true (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 50 }, halting));
  g_assert_true (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 50 }, unsure));
  g_assert_true (believes ((Sound){ 0.1f, TRUE, .faint_snr_db = 25 }, halting));
  g_assert_true (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 25 }, clear));
  /* A reply, and a knock. */
  g_assert_true (believes ((Sound){ 0.35f, TRUE, .faint_snr_db = 25, .has_ended = TRUE }, unsure));
  g_assert_false (believes ((Sound){ 0.35f, .faint_snr_db = 25, .has_ended = TRUE }, unsure));
}

static void
test_quiet_speaker_is_not_faint_again (void)
{
  StenoSpeechCheck check;

  steno_speech_check_init (&check, ENGLISH);
  steno_speech_check_note_level (&check, -3, FALSE);
  g_assert_true (check.is_faint);
  steno_speech_check_note_level (&check, -3, TRUE);
  steno_speech_check_note_level (&check, -3.5f, FALSE);
  g_assert_false (check.is_faint);
  steno_speech_check_note_level (&check, -5, FALSE);
  g_assert_true (check.is_faint);
}

static void
test_script_is_primed (void)
{
  static const gchar *const simplified[] = { "zh-CN", "zh-Hans", "zh_SG.UTF-8", "zh-Hans-TW" };
  static const gchar *const traditional[] = { "zh-TW", "ZH-hant", "zh_HK", "zh-Hant-CN" };
  static const gchar *const others[] = { "zh", "en-SG", "auto", NULL };

  for (gsize i = 0; i < G_N_ELEMENTS (others); i++) {
    g_assert_nonnull (strstr (steno_whisper_language_get_primer (simplified[i]), "简体"));
    g_assert_nonnull (strstr (steno_whisper_language_get_primer (traditional[i]), "繁體"));
    g_assert_cmpstr (steno_whisper_language_get_primer (others[i]), ==, "");
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/speech-check/language-is-awaited", test_language_is_awaited);
  g_test_add_func ("/speech-check/doubt-runs-out", test_doubt_runs_out);
  g_test_add_func ("/speech-check/first-choice-is-provisional", test_first_choice_is_provisional);
  g_test_add_func (
      "/speech-check/file-awaits-a-leading-language", test_file_awaits_a_leading_language);
  g_test_add_func ("/speech-check/spoken-language-returns", test_spoken_language_returns);
  g_test_add_func ("/speech-check/accent-is-suspected-once", test_accent_is_suspected_once);
  g_test_add_func ("/speech-check/first-words-need-proof", test_first_words_need_proof);
  g_test_add_func ("/speech-check/phrase-needs-vowels", test_phrase_needs_vowels);
  g_test_add_func ("/speech-check/faint-sound-needs-more", test_faint_sound_needs_more);
  g_test_add_func (
      "/speech-check/quiet-speaker-is-not-faint-again", test_quiet_speaker_is_not_faint_again);
  g_test_add_func ("/speech-check/script-is-primed", test_script_is_primed);
  return g_test_run ();
}

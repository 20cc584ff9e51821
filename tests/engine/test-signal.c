/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The signal gate, the level, syllables and turns, with no model.
 */
#include "audio/speech.h"
#include "support.h"

#include <math.h>
#include <string.h>

#define RATE STENO_SAMPLE_RATE

static StenoMel *mel;

typedef struct {
  double sound_share; /* of the frames */
  float level_log10;  /* at the end */
} Summary;

static Summary
analyse (const float *samples, gsize n_samples)
{
  StenoFrames *frames = steno_frames_new (mel, 1);
  gint64 n_sound = 0;
  Summary summary = { 0 };

  steno_frames_feed (frames, samples, n_samples);
  while (steno_frames_advance (frames)) {
    n_sound += frames->sound_end == frames->end;
    summary.level_log10 = steno_frames_get_level_log10 (frames, frames->end - 1, frames->end);
    steno_frames_drop_before (frames, frames->end);
  }
  summary.sound_share = (double) n_sound / (double) frames->end;
  steno_frames_free (frames);
  return summary;
}

/* Hiss, reddened by a @pole between 0 and 1, with the mains' hum at @hum. */
static void
add_noise (float *samples, gsize n_samples, double hiss, double pole, double hum)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (2);
  double state = 0;

  for (gsize i = 0; i < n_samples; i++) {
    double phase = 2 * G_PI * 60 * (double) i / RATE;

    state = state * pole + g_rand_double_range (rand, -hiss, hiss) * sqrt (1 - pole * pole);
    samples[i] += (float) (state + hum * (sin (phase) + sin (2 * phase) / 2 + sin (3 * phase) / 3));
  }
}

static void
test_steady_noise_is_no_sound (void)
{
  static const double cases[][3] = { { 0, 0, 0 }, { 1e-4, 0, 0 }, { 1e-2, 0, 0 }, { 0.5, 0, 0 },
    { 1e-2, 0.9, 0 }, { 0.1, 0.995, 0 }, { 0, 0, 0.1 }, { 1e-3, 0, 0.3 } };
  const gsize n_samples = 30 * RATE;

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree float *samples = g_new0 (float, n_samples);

    add_noise (samples, n_samples, cases[i][0], cases[i][1], cases[i][2]);
    g_assert_cmpfloat (analyse (samples, n_samples).sound_share, ==, 0);
  }
}

static void
test_speech_is_sound (void)
{
  /* Gain, hiss and the least share: plain, at -50 dB, and about as loud as the hiss. */
  static const double cases[][3] = { { 1, 0, 0.6 }, { 0.003, 0, 0.4 }, { 1, 0.1, 0.15 } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);

    for (gsize j = 0; j < speech->n_samples; j++)
      speech->samples[j] *= (float) cases[i][0];
    add_noise (speech->samples, speech->n_samples, cases[i][1], 0, 0);
    g_assert_cmpfloat (analyse (speech->samples, speech->n_samples).sound_share, >, cases[i][2]);
  }
}

static void
test_level_survives_damage (void)
{
  static const float damage[] = { 1, 1e30f, INFINITY, NAN };
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);
  float plain;

  for (gsize i = 0; i < speech->n_samples; i++)
    speech->samples[i] *= 0.01f;
  plain = analyse (speech->samples, speech->n_samples).level_log10;

  for (gsize i = 0; i < G_N_ELEMENTS (damage); i++) {
    g_autofree float *samples = g_memdup2 (speech->samples, speech->n_samples * sizeof (float));

    /* A bang of 300 ms, and a click in the last half second. */
    for (gsize j = 0; j < RATE * 3 / 10; j++)
      samples[RATE + j] = j % 16 < 8 ? damage[i] : -damage[i];
    samples[speech->n_samples - RATE / 2] = damage[i];
    g_assert_cmpfloat_with_epsilon (analyse (samples, speech->n_samples).level_log10, plain, 0.5);
  }
}

static void
test_level_follows_a_quieter_speaker (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, STENO_TEST_N_SENTENCES, 0);
  const float plain = analyse (speech->samples, speech->n_samples).level_log10;

  for (gsize i = 7 * RATE; i < speech->n_samples; i++)
    speech->samples[i] = speech->samples[i] * 0.01f + 0.2f;
  g_assert_cmpfloat_with_epsilon (
      analyse (speech->samples, speech->n_samples).level_log10, plain - 4, 0.3);
}

/* @sound has a character for each 0.1 s: V is a vowel, v one at -30 dB, m a dip between two, t a
 * weak burst, h a breath and . silence. */
static StenoFrames
draw (const gchar *sound)
{
  static const gchar kinds[] = "Vvmth.";
  static const float powers[] = { 1, 1e-3f, 0.1f, 0.03f, 1e-3f, 1e-7f };
  const StenoFrames frames = { .end = 5 * (gint64) strlen (sound),
    .items = g_new (StenoFrame, 5 * strlen (sound)) };

  for (gint64 i = 0; i < frames.end; i++) {
    const gchar kind = sound[i / 5];
    const float power = powers[strchr (kinds, kind) - kinds];

    frames.items[i] = (StenoFrame){ .is_sound = kind != '.',
      .is_voice = kind != '.',
      .has_pitch = strchr ("Vvm", kind) != NULL,
      .level = 1,
      .peak = power,
      .loudness = power };
  }
  return frames;
}

static void
test_syllables (void)
{
  static const struct {
    const gchar *sound;
    gint64 earliest, found;
  } cases[] = { { "VVmVV", 0, 15 }, { "VV..V", 0, 20 }, { "VmVmV", 12, 20 }, { "VVVVV", 0, 25 },
    { "VV.t.", 0, 25 }, { "tVVm.", 0, 25 } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    const StenoFrames frames = draw (cases[i].sound);

    g_assert_cmpint (
        steno_speech_find_syllable (&frames, 0, cases[i].earliest, frames.end), ==, cases[i].found);
    g_free (frames.items);
  }
}

static void
test_click_is_no_syllable (void)
{
  const StenoFrames frames = draw ("VV...");

  frames.items[15] = frames.items[16] = frames.items[0];
  g_assert_cmpint (steno_speech_find_syllable (&frames, 0, 0, frames.end), ==, frames.end);
  g_free (frames.items);
}

/* Between a first word, and one that starts with the last vowel. */
static void
test_false_starts (void)
{
  static const struct {
    const gchar *sound;
    gboolean is_found;
  } cases[] = { { "VV.VmVVmV", TRUE }, { "VV.VVVVmV", FALSE }, { "VV.VmV..V", FALSE },
    { "VV.h.h.hV", FALSE } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    const StenoFrames frames = draw (cases[i].sound);

    g_assert_cmpint (steno_speech_runs_into (&frames, 0, 15, 43, 38), ==, cases[i].is_found);
    g_free (frames.items);
  }
}

static void
test_quiet_voices (void)
{
  static const struct {
    const gchar *sound;
    gint64 start, end; /* 0 for none */
  } cases[] = { { "VV...vv.....", 15, 60 }, { "VV..v..v..V.", 10, 46 }, { "VV..V..v....", 25, 60 },
    { "VV...hh....." }, { "VV...VV....." }, { "VV.vv......." }, { "VV........vv" } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    const StenoFrames frames = draw (cases[i].sound);
    gint64 start, end;

    g_test_message ("%s", cases[i].sound);
    g_assert_cmpint (
        steno_speech_find_quiet_voice (&frames, 0, frames.end, &start, &end), ==, cases[i].end > 0);
    g_assert_true (cases[i].end == 0 || (start == cases[i].start && end == cases[i].end));
    g_free (frames.items);
  }
}

int
main (int argc, char **argv)
{
  gint status;

  g_test_init (&argc, &argv, NULL);
  mel = steno_mel_new (&(StenoMelSpec){ .n_bands = 80, .n_points = STENO_MEL_SPAN });
  g_test_add_func ("/signal/steady-noise-is-no-sound", test_steady_noise_is_no_sound);
  g_test_add_func ("/signal/speech-is-sound", test_speech_is_sound);
  g_test_add_func ("/signal/syllables", test_syllables);
  g_test_add_func ("/signal/click-is-no-syllable", test_click_is_no_syllable);
  g_test_add_func ("/signal/false-starts", test_false_starts);
  g_test_add_func ("/signal/quiet-voices", test_quiet_voices);
  g_test_add_func ("/signal/level-survives-damage", test_level_survives_damage);
  g_test_add_func ("/signal/level-follows-a-quieter-speaker", test_level_follows_a_quieter_speaker);
  status = g_test_run ();
  steno_mel_free (mel);
  return status;
}

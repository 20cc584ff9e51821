/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Conversion to the engine's samples, the downmix, and the map back to timestamps.
 */
#include "logic.h"

#include "gst/input/converter.h"
#include "gst/worker/time-map.h"

#include <math.h>

#define TONE_HZ 440
/* The ends of a tone ring in the resampler. */
#define EDGE_SAMPLES 200

static gfloat
tone (gsize frame, gint rate)
{
  return 0.5 * sin (2 * G_PI * TONE_HZ * (gdouble) frame / rate);
}

/* A second of the tone, times each channel's gain. */
static gfloat *
make_frames (gint rate, gint n_channels, const gfloat *gains)
{
  gfloat *frames = g_new (gfloat, rate * n_channels);

  for (gint i = 0; i < rate * n_channels; i++)
    frames[i] = gains[i % n_channels] * tone (i / n_channels, rate);
  return frames;
}

/* Converts a second of audio in pieces of 1 to @largest frames. */
static GArray *
convert (gfloat *frames, gint rate, gint n_channels, gint largest)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (largest);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (gfloat));
  GstAudioBuffer audio = { .n_planes = 1, .planes = (gpointer *) &frames };
  GstAudioInfo info;

  gst_audio_info_set_format (&info, GST_AUDIO_FORMAT_F32, rate, n_channels, NULL);

  g_autoptr (StenoConverter) converter = steno_converter_new (&info);

  for (gint first = 0, n_frames = 1; n_frames > 0; first += n_frames) {
    n_frames = g_rand_int_range (random, 1, largest + 1);
    n_frames = MIN (n_frames, rate - first);

    g_autoptr (GArray) samples = n_frames > 0
        ? steno_converter_process (converter, &audio, first, n_frames)
        : steno_converter_drain (converter);

    g_array_append_vals (all, samples->data, samples->len);
  }
  return all;
}

/* From sample @first on; the sign of the whole does not matter. */
static gdouble
get_largest_error (const GArray *samples, guint first)
{
  gdouble same = 0, inverted = 0;

  for (guint i = first; i < samples->len - EDGE_SAMPLES; i++) {
    gfloat sample = g_array_index (samples, gfloat, i);

    g_assert_true (isfinite (sample));
    same = MAX (same, fabsf (sample - tone (i, STENO_SAMPLE_RATE)));
    inverted = MAX (inverted, fabsf (sample + tone (i, STENO_SAMPLE_RATE)));
  }
  return MIN (same, inverted);
}

/* An error of 0.043 in this tone is a shift of half a sample. */
static void
test_rates (void)
{
  static const gint rates[] = { 4000, 8000, 11025, 16000, 22050, 44100, 47999, 48000, 96000, 192000,
    384000 };

  for (guint i = 0; i < G_N_ELEMENTS (rates); i++) {
    g_autofree gfloat *frames = make_frames (rates[i], 2, (gfloat[]){ 1, 1 });
    g_autoptr (GArray) whole = convert (frames, rates[i], 2, rates[i]);
    g_autoptr (GArray) crumbs = convert (frames, rates[i], 2, 5);

    g_assert_cmpuint (whole->len, ==, STENO_SAMPLE_RATE);
    g_assert_cmpfloat (get_largest_error (whole, EDGE_SAMPLES), <, 0.045);
    g_assert_cmpmem (
        whole->data, whole->len * sizeof (gfloat), crumbs->data, crumbs->len * sizeof (gfloat));
  }
}

static void
test_downmix (void)
{
  static const struct {
    gint n_channels;
    gfloat gains[64];
  } cases[] = {
    { 2, { 1, 0 } },
    { 2, { 0, 1 } },
    { 2, { 1, -1 } },
    { 2, { -0.5f, 1 } },
    { 6, { 0, 0, 1 } },
    { 8, { [7] = 1 } },
    { 64, { [40] = 1 } },
    { 8, { 1, -1, 1, -1, 1, -1, 1, -1 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gfloat *frames = make_frames (48000, cases[i].n_channels, cases[i].gains);
    g_autoptr (GArray) samples = convert (frames, 48000, cases[i].n_channels, 1000);

    g_assert_cmpfloat (get_largest_error (samples, STENO_SAMPLE_RATE / 40), <, 0.01);
  }
}

/* The click is in phase where the tone is not, so it argues for the wrong sign. */
static void
test_poison (void)
{
  static const gfloat poisons[] = { NAN, INFINITY, -INFINITY, 1e30f, 1 };

  for (guint i = 0; i < G_N_ELEMENTS (poisons); i++) {
    g_autofree gfloat *frames = make_frames (48000, 2, (gfloat[]){ 1, -1 });

    for (guint k = 9600; k < 9700; k++)
      frames[k] = poisons[i];

    g_autoptr (GArray) samples = convert (frames, 48000, 2, 1000);

    g_assert_cmpfloat (get_largest_error (samples, STENO_SAMPLE_RATE / 4), <, 0.01);
  }
}

/* Three hours from a clock 200 ppm fast, with timestamps rounded to milliseconds. */
static void
test_drift (void)
{
  StenoTimeMap map;

  steno_time_map_init (&map);
  for (guint64 sample_ns = 0; sample_ns < 3 * 3600 * GST_SECOND; sample_ns += 64 * GST_MSECOND) {
    GstClockTime truth = GST_SECOND + sample_ns + sample_ns / 5000;

    steno_time_map_add (&map, sample_ns, truth / GST_MSECOND * GST_MSECOND);

    GstClockTime mapped = steno_time_map_lookup (&map, sample_ns);

    g_assert_cmpint (ABS (GST_CLOCK_DIFF (mapped, truth)), <=, 3 * GST_MSECOND);
    steno_time_map_pass (&map, sample_ns - MIN (sample_ns, GST_SECOND), 0);
    g_assert_cmpuint (map.anchors->len, <=, 2);
  }
  steno_time_map_clear (&map);
}

static void
test_jitter (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  GstClockTime previous = 0;
  StenoTimeMap map;

  steno_time_map_init (&map);
  for (guint64 sample_ns = 0; sample_ns < 60 * GST_SECOND; sample_ns += 10 * GST_MSECOND) {
    steno_time_map_add (
        &map, sample_ns, sample_ns + g_rand_int_range (random, 0, 80) * GST_MSECOND);

    GstClockTime mapped = steno_time_map_lookup (&map, sample_ns);

    g_assert_cmpuint (mapped, >=, previous);
    g_assert_cmpint (ABS (GST_CLOCK_DIFF (mapped, sample_ns)), <=, 82 * GST_MSECOND);
    steno_time_map_pass (&map, sample_ns, mapped);
    previous = mapped;
  }
  steno_time_map_clear (&map);
}

void
add_converter_tests (void)
{
  g_test_add_func ("/converter/rates", test_rates);
  g_test_add_func ("/converter/downmix", test_downmix);
  g_test_add_func ("/converter/poison", test_poison);
  g_test_add_func ("/time-map/drift", test_drift);
  g_test_add_func ("/time-map/jitter", test_jitter);
}

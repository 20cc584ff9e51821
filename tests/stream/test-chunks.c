/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The chunked stream against the serial one, with a scripted family on mock cards.
 */
#include "audio/pause.h"
#include "rig.h"
#include "scripted-family.h"

#include <math.h>

#define SECOND ((gsize) STENO_SAMPLE_RATE)
#define SECOND_NS G_GUINT64_CONSTANT (1000000000)
#define LONG_LATENCY_MS 3600000

typedef struct {
  MockCard *cards;
  StenoContext *context;
  StenoStreamOptions options;
  RigWarnings warnings;
  StenoStream *stream;
  GRand *rand;
  GArray *audio;
  gsize n_fed;
  guint n_bursts;
  GString *text; /* each word's letter and start, with turns in brackets */
  guint n_words;
  guint64 settled_ns;
} Fixture;

static void
set_up (Fixture *f, gconstpointer unused)
{
  *f = (Fixture){
    .cards = rig_reset_cards (),
    .context = steno_context_new (),
    .rand = g_rand_new_with_seed (18),
    .audio = g_array_new (FALSE, TRUE, sizeof (float)),
    .text = g_string_new (NULL),
  };
  rig_options_init (&f->options, STENO_BACKEND_OTHER, &f->warnings);
  script = (Script){ .step = 200, .longest = 300 };
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  steno_stream_free (f->stream);
  steno_context_unref (f->context);
  g_rand_free (f->rand);
  g_array_unref (f->audio);
  g_string_free (f->text, TRUE);
}

static void
add_frames (Fixture *f, gint n_frames, gdouble amplitude)
{
  const guint first = f->audio->len;

  g_array_set_size (f->audio, first + n_frames * STENO_FRAME_SAMPLES);
  for (guint i = first; amplitude > 0 && i < f->audio->len; i++)
    g_array_index (f->audio, float, i) = (float) (g_rand_double_range (f->rand, -1, 1) * amplitude);
}

/* Bursts with short gaps, up to @end_s. One gap in ten lasts @n_pause_frames. */
static void
talk_until (Fixture *f, gsize end_s, gint n_pause_frames)
{
  while (f->audio->len < end_s * SECOND) {
    add_frames (f, f->n_bursts++ % 10 ? g_rand_int_range (f->rand, 10, 30) : n_pause_frames, 0);
    add_frames (f, 10, 0.2);
  }
}

static void
start_over (Fixture *f)
{
  g_string_truncate (f->text, 0);
  f->n_fed = f->n_words = f->settled_ns = 0;
}

static void
open_stream (Fixture *f, guint latency_ms)
{
  g_autoptr (GError) error = NULL;

  steno_stream_free (f->stream);
  f->options.latency_ms = latency_ms;
  f->stream = steno_stream_new_for_model (f->context, scripted_model (), &f->options, NULL, &error);
  g_assert_no_error (error);
  start_over (f);
}

static gboolean
drain (Fixture *f, GError **error)
{
  const StenoResult *result;

  while (steno_stream_update (f->stream, &result, NULL, error)) {
    if (!result)
      return TRUE;
    g_string_append (f->text, result->speech_started ? " [" : "");
    for (guint i = 0; i < result->n_final; i++, f->n_words++) {
      const StenoWord *word = &result->words[i];

      g_assert_cmpuint (word->start_ns, >=, f->settled_ns);
      g_string_append_printf (f->text, " %c%.2f", word->text[0], (gdouble) word->start_ns / 1e9);
    }
    g_string_append (f->text, result->turn_ended ? " ]" : "");
    g_assert_cmpuint (result->settled_ns, >=, f->settled_ns);
    g_assert_cmpuint (result->settled_ns, <=, result->heard_ns);
    f->settled_ns = result->settled_ns;
  }
  return FALSE;
}

static void
feed (Fixture *f, gsize n_samples)
{
  n_samples = MIN (n_samples, f->audio->len - f->n_fed);
  steno_stream_feed (f->stream, &g_array_index (f->audio, float, f->n_fed), n_samples);
  f->n_fed += n_samples;
}

static void
transcribe_rest (Fixture *f, gint largest_feed)
{
  while (f->n_fed < f->audio->len) {
    feed (f, g_rand_int_range (f->rand, 1, largest_feed));
    g_assert_true (drain (f, NULL));
    g_assert_cmpuint (
        f->n_fed * SECOND_NS / SECOND, <=, f->settled_ns + f->options.latency_ms * (guint64) 1e6);
  }
  steno_stream_finish (f->stream);
  g_assert_true (drain (f, NULL));
}

static void
test_pause_is_the_longest (Fixture *f, gconstpointer unused)
{
  for (guint round = 0; round < 20; round++) {
    const gint n_frames = g_rand_int_range (f->rand, 35, 60);
    gsize start;

    g_array_set_size (f->audio, 0);
    talk_until (f, g_rand_int_range (f->rand, 1, 5), 10);
    start = f->audio->len;
    add_frames (f, n_frames, 1e-4);
    add_frames (f, 40, 0.2);
    talk_until (f, 8, 10);
    for (guint i = 0; i < f->audio->len; i++)
      g_array_index (f->audio, float, i) += 0.3f + (float) g_rand_double_range (f->rand, 0, 1e-3);
    g_array_index (f->audio, float, start / 2) = round % 2 ? NAN : INFINITY;
    start += 5 * STENO_FRAME_SAMPLES;
    g_assert_cmpuint (steno_find_pause ((float *) f->audio->data, f->audio->len) - start, <=,
        (n_frames - 10) * STENO_FRAME_SAMPLES);
  }
}

/* The first cut lies within a turn, the second between two, and the third in a silence. */
static void
test_same_as_serial (Fixture *f, gconstpointer unused)
{
  g_autofree gchar *expected = NULL;
  StenoStats stats;

  talk_until (f, 140, 50);
  talk_until (f, 270, 130);
  add_frames (f, 50 * 130, 0);
  talk_until (f, 405, 50);
  open_stream (f, 30000);
  transcribe_rest (f, SECOND);
  g_assert_cmpuint (f->n_words, ==, f->n_bursts);
  expected = g_strdup (f->text->str);

  script.n_restores = 0;
  open_stream (f, STENO_CHUNKED_LATENCY_MS);
  transcribe_rest (f, SECOND);
  g_assert_cmpstr (f->text->str, ==, expected);
  g_assert_cmpuint (script.n_restores, ==, 1);

  script.n_restores = 0;
  open_stream (f, LONG_LATENCY_MS);
  feed (f, G_MAXSIZE);
  transcribe_rest (f, 0);
  g_assert_cmpstr (f->text->str, ==, expected);
  g_assert_cmpuint (script.n_restores, >, 1);
  steno_stream_get_stats (f->stream, &stats);
  g_assert_cmpuint (stats.audio_ns, ==, f->n_fed * SECOND_NS / SECOND);
}

/* Both come while audio is held for the search. */
static void
test_turn_ends_and_options_change (Fixture *f, gconstpointer unused)
{
  guint n_before;

  open_stream (f, LONG_LATENCY_MS);
  talk_until (f, 105, 50);
  add_frames (f, 5, 0);
  feed (f, G_MAXSIZE);
  steno_stream_end_turn (f->stream);
  g_assert_true (drain (f, NULL));
  g_assert_cmpuint (f->n_words, ==, f->n_bursts);
  g_assert_true (g_str_has_suffix (f->text->str, " ]"));

  n_before = f->text->len;
  g_assert_false (steno_stream_configure (f->stream, "xx", "y", STENO_TASK_TRANSCRIBE, NULL));
  g_assert_true (steno_stream_configure (f->stream, "en", "x", STENO_TASK_TRANSCRIBE, NULL));
  talk_until (f, 145, 50);
  transcribe_rest (f, SECOND);
  g_assert_cmpuint (f->n_words, ==, f->n_bursts);
  g_assert_null (memchr (f->text->str, 'x', n_before));
  g_assert_null (strpbrk (f->text->str + n_before, "wy"));
}

static void
test_cancel_and_reset (Fixture *f, gconstpointer unused)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  open_stream (f, LONG_LATENCY_MS);
  talk_until (f, 135, 50);
  feed (f, G_MAXSIZE);
  steno_stream_finish (f->stream);
  g_assert_true (steno_stream_update (f->stream, &result, cancellable, NULL));
  g_cancellable_cancel (cancellable);
  g_assert_false (steno_stream_update (f->stream, &result, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  steno_stream_reset (f->stream);
  g_array_set_size (f->audio, f->n_bursts = 0);
  start_over (f);
  talk_until (f, 5, 50);
  transcribe_rest (f, SECOND);
  g_assert_cmpuint (f->n_words, ==, f->n_bursts);

  /* It is freed at work. */
  steno_stream_reset (f->stream);
  start_over (f);
  feed (f, G_MAXSIZE);
}

static void
test_lost_cards (Fixture *f, gconstpointer unused)
{
  g_autoptr (GError) error = NULL;

  open_stream (f, LONG_LATENCY_MS);
  talk_until (f, 20, 50);
  for (guint i = 0; i < MOCK_MAX_CARDS; i++)
    g_atomic_int_set (&f->cards[i].runs_until_lost, 2);
  feed (f, G_MAXSIZE);
  steno_stream_finish (f->stream);
  g_assert_false (drain (f, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  g_assert_cmpuint (f->n_words, >, 0);
  g_assert_cmpuint (f->warnings.count, ==, MOCK_MAX_CARDS - 1);
}

#define ADD(name, test) g_test_add ("/chunks/" name, Fixture, NULL, set_up, test, tear_down)

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  ADD ("pause-is-the-longest", test_pause_is_the_longest);
  ADD ("same-as-serial", test_same_as_serial);
  ADD ("turn-ends-and-options-change", test_turn_ends_and_options_change);
  ADD ("cancel-and-reset", test_cancel_and_reset);
  ADD ("lost-cards", test_lost_cards);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The rules that every family shares, against a scripted one on mock cards.
 */
#include "rig.h"
#include "scripted-family.h"

#define BURST_FRAMES 10

typedef struct {
  MockCard *cards;
  StenoContext *context;
  StenoStreamOptions options;
  RigWarnings warnings;
  StenoStream *stream;
  GRand *rand;
  GString *text;
  GString *expected;
  guint n_bursts;
  guint64 settled_ns;
  gboolean shows_turns; /* as brackets in the text */
  StenoResult turn_end;
} Fixture;

static void
set_up (Fixture *f, gconstpointer unused)
{
  *f = (Fixture){
    .cards = rig_reset_cards (),
    .context = steno_context_new (),
    .rand = g_rand_new_with_seed (1),
    .text = g_string_new (NULL),
    .expected = g_string_new (NULL),
  };
  rig_options_init (&f->options, STENO_BACKEND_OTHER, &f->warnings);
  script = (Script){ .step = 20, .longest = 300 };
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  steno_stream_free (f->stream);
  steno_context_unref (f->context);
  g_rand_free (f->rand);
  g_string_free (f->text, TRUE);
  g_string_free (f->expected, TRUE);
}

static StenoStream *
new_stream (Fixture *f)
{
  g_autoptr (GError) error = NULL;
  StenoStream *stream =
      steno_stream_new_for_model (f->context, scripted_model (), &f->options, NULL, &error);

  g_assert_no_error (error);
  return stream;
}

static void
start_over (Fixture *f)
{
  steno_stream_reset (f->stream);
  g_string_truncate (f->text, 0);
  g_string_truncate (f->expected, 0);
  f->settled_ns = f->n_bursts = 0;
}

static void
feed (Fixture *f, gint n_frames, gdouble amplitude)
{
  float samples[STENO_FRAME_SAMPLES];

  for (; n_frames > 0; n_frames--) {
    for (gsize i = 0; i < G_N_ELEMENTS (samples); i++)
      samples[i] = (float) (g_rand_double_range (f->rand, -1, 1) * amplitude);
    steno_stream_feed (f->stream, samples, G_N_ELEMENTS (samples));
  }
}

/* A word, after a silence. */
static void
say (Fixture *f, gint n_silent_frames)
{
  feed (f, n_silent_frames, 0);
  feed (f, BURST_FRAMES, 0.2);
  g_string_append_printf (f->expected, " w%u", ++f->n_bursts);
}

static void
drain (Fixture *f)
{
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  while (steno_stream_update (f->stream, &result, NULL, &error) && result) {
    if (f->shows_turns && result->speech_started)
      g_string_append (f->text, " [");
    for (guint i = 0; i < result->n_final; i++) {
      g_assert_cmpuint (result->words[i].start_ns, >=, f->settled_ns);
      g_string_append_printf (f->text, " %s", result->words[i].text);
    }
    if (f->shows_turns && result->turn_ended) {
      g_string_append (f->text, " ]");
      f->turn_end = *result;
    }
    g_assert_cmpuint (result->settled_ns, >=, f->settled_ns);
    g_assert_cmpuint (result->settled_ns, <=, result->heard_ns);
    f->settled_ns = result->settled_ns;
  }
  g_assert_no_error (error);
}

static void
finish (Fixture *f)
{
  steno_stream_finish (f->stream);
  drain (f);
  g_assert_cmpstr (f->text->str, ==, f->expected->str);
}

static guint
get_card (Fixture *f)
{
  StenoStats stats;

  steno_stream_get_stats (f->stream, &stats);
  return rig_card_number (stats.device);
}

static void
test_every_word_comes_once (Fixture *f, gconstpointer unused)
{
  f->stream = new_stream (f);
  for (guint seed = 0; seed < 20; seed++) {
    g_rand_set_seed (f->rand, seed);
    script.step = g_rand_int_range (f->rand, 1, 600);
    script.longest = g_rand_int_range (f->rand, 50, 500);
    steno_stream_set_live (f->stream, g_rand_boolean (f->rand));
    for (guint i = 0; i < 25; i++) {
      say (f, g_rand_int_range (f->rand, 10, i % 4 ? 30 : 200));
      if (g_rand_boolean (f->rand))
        drain (f);
    }
    finish (f);
    start_over (f);
  }
  g_assert_cmpuint (script.n_restores, ==, 1);
}

static void
test_silence_is_free_and_closes (Fixture *f, gconstpointer unused)
{
  guint n_updates;

  f->stream = new_stream (f);
  feed (f, 200, 0);
  drain (f);
  g_assert_cmpuint (script.n_updates, ==, 0);
  g_assert_cmpuint (f->settled_ns, >=, 150 * STENO_FRAME_NS);

  say (f, 0);
  feed (f, 150, 0);
  drain (f);
  n_updates = script.n_updates;
  feed (f, 200, 0);
  drain (f);
  g_assert_cmpuint (script.n_updates, ==, n_updates);
  say (f, 0);
  finish (f);
  g_assert_cmpuint (script.n_opens, ==, 2);
}

static void
test_live_stream_catches_up (Fixture *f, gconstpointer unused)
{
  f->stream = new_stream (f);
  for (gboolean live = FALSE; live <= TRUE; live++) {
    script.n_updates = 0;
    steno_stream_set_live (f->stream, live);
    for (guint i = 0; i < 10; i++)
      say (f, 10);
    drain (f);
    g_assert_cmpuint (script.n_updates, ==, live ? 1 : 9);
    start_over (f);
  }
}

static void
test_refused_options_open_no_device (Fixture *f, gconstpointer unused)
{
  g_autoptr (GError) error = NULL;

  f->options.language = "xx";
  g_assert_null (
      steno_stream_new_for_model (f->context, scripted_model (), &f->options, NULL, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_LANGUAGE);
  g_assert_cmpint (f->cards[0].n_weight_loads, ==, 0);
}

static void
test_fail_over (Fixture *f, gconstpointer unused)
{
  f->stream = new_stream (f);
  for (guint i = 0; i < 15; i++) {
    say (f, 15);
    if (i == 5 || i == 10)
      f->cards[get_card (f)].runs_until_lost = 1;
    drain (f);
  }
  finish (f);
  g_assert_cmpuint (f->warnings.count, ==, 2);
  g_assert_cmpuint (script.n_restores, ==, 3);
}

/* A seek comes while the caches are being filled on the new device. */
static void
test_cancelled_fail_over_is_made_up (Fixture *f, gconstpointer unused)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  f->stream = new_stream (f);
  f->cards[get_card (f)].runs_until_lost = 1;
  script.cancel_in_restore = cancellable;
  say (f, 15);
  say (f, 15);
  while (steno_stream_update (f->stream, &result, cancellable, &error))
    g_assert_nonnull (result);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  start_over (f);
  say (f, 15);
  finish (f);
  g_assert_cmpuint (script.n_restores, ==, 3);
}

static void
test_moves_only_when_it_can (Fixture *f, gconstpointer unused)
{
  g_autoptr (StenoStream) neighbour = NULL;
  StenoStream *stream;

  /* An update takes longer than the 20 ms that it covers, and the other cards are full for now. */
  script.step = 1;
  f->cards[0].delay_us = f->cards[1].delay_us = f->cards[2].delay_us = 50000;
  f->cards[1].free_bytes = f->cards[2].free_bytes = 0;
  stream = new_stream (f);
  neighbour = new_stream (f);
  f->cards[1].free_bytes = G_MAXUINT64;
  steno_device_unref (steno_device_open_index (STENO_BACKEND_OTHER, 1, NULL, NULL));

  steno_stream_set_live (stream, TRUE);
  steno_stream_set_live (neighbour, TRUE);
  for (guint i = 0; i < 20; i++) {
    for (guint turn = 0; turn < 2; turn++) {
      const StenoResult *result;

      f->stream = turn ? stream : neighbour;
      g_assert_cmpuint (get_card (f), ==, 0);
      script.can_move = turn && i == 19;
      feed (f, 1, i < 6 ? 0 : 0.2);
      while (steno_stream_update (f->stream, &result, NULL, NULL) && result)
        ;
    }
  }
  g_assert_cmpuint (get_card (f), ==, 1);
  g_assert_cmpuint (script.n_restores, ==, 2);
  script.can_move = FALSE;
  g_string_assign (f->expected, " w1");
  finish (f);
  g_assert_cmpuint (script.n_restores, ==, 3);
}

static void
test_silence_ends_a_turn (Fixture *f, gconstpointer unused)
{
  static const guint silences_ms[] = { 200, 500, 3000 };

  f->stream = new_stream (f);
  f->shows_turns = TRUE;
  for (gsize i = 0; i < G_N_ELEMENTS (silences_ms); i++) {
    const gint n_frames = (gint) silences_ms[i] / 20;
    const gint64 end_ns = (15 + 2 * BURST_FRAMES + n_frames - 2) * STENO_FRAME_NS;

    steno_stream_set_end_of_turn (f->stream, silences_ms[i]);
    say (f, 15);
    say (f, n_frames - 2);
    say (f, n_frames + 6);
    drain (f);
    g_assert_cmpfloat_with_epsilon (f->turn_end.speech_end_ns, end_ns, 3.5 * STENO_FRAME_NS);
    g_assert_cmpuint (
        f->turn_end.heard_ns - f->turn_end.speech_end_ns, ==, n_frames * STENO_FRAME_NS);
    g_string_assign (f->expected, " [ w1 w2 ] [ w3 ]");
    finish (f);
    start_over (f);
  }
}

static void
test_caller_ends_turns (Fixture *f, gconstpointer unused)
{
  f->stream = new_stream (f);
  f->shows_turns = TRUE;
  say (f, 15);
  feed (f, 4, 0);
  steno_stream_end_turn (f->stream);
  steno_stream_end_turn (f->stream);
  say (f, 5);
  steno_stream_end_turn (f->stream);
  drain (f);
  g_assert_cmpstr (f->text->str, ==, " [ w1 ] ] [ w2 ]");
  g_assert_cmpuint (f->turn_end.heard_ns, ==, (24 + 2 * BURST_FRAMES) * STENO_FRAME_NS);
}

static void
test_options_change_at_a_pause (Fixture *f, gconstpointer unused)
{
  g_autoptr (GError) error = NULL;

  f->stream = new_stream (f);
  say (f, 15);
  drain (f);
  g_assert_true (steno_stream_configure (f->stream, NULL, "x", STENO_TASK_TRANSCRIBE, NULL));
  g_assert_false (steno_stream_configure (f->stream, "xx", "y", STENO_TASK_TRANSCRIBE, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_LANGUAGE);
  say (f, 5);
  say (f, 20);
  say (f, 5);
  g_string_assign (f->expected, " w1 w2 x3 x4");
  finish (f);
}

#define ADD(name, test) g_test_add ("/rules/" name, Fixture, NULL, set_up, test, tear_down)

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  ADD ("every-word-comes-once", test_every_word_comes_once);
  ADD ("silence-is-free-and-closes", test_silence_is_free_and_closes);
  ADD ("live-stream-catches-up", test_live_stream_catches_up);
  ADD ("refused-options-open-no-device", test_refused_options_open_no_device);
  ADD ("fail-over", test_fail_over);
  ADD ("cancelled-fail-over-is-made-up", test_cancelled_fail_over_is_made_up);
  ADD ("moves-only-when-it-can", test_moves_only_when_it_can);
  ADD ("silence-ends-a-turn", test_silence_ends_a_turn);
  ADD ("caller-ends-turns", test_caller_ends_turns);
  ADD ("options-change-at-a-pause", test_options_change_at_a_pause);
  return g_test_run ();
}

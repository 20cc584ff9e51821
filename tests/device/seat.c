/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Seats on mock cards: placement, the plan cache, fail-over and moves.
 */
#include "rig.h"

#include <string.h>

#define MS ((guint64) 1000 * 1000)

static GPtrArray *
new_seats (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) steno_seat_free);
}

static void
assert_on (StenoSeat *seat, const gchar *prefix)
{
  StenoStats stats = toy_seat_get_stats (seat);

  stats.device[strlen (prefix)] = '\0';
  g_assert_cmpstr (stats.device, ==, prefix);
}

static gboolean
update (StenoSeat *seat, gboolean live, guint64 audio_ns, GError **error)
{
  ToyJob toy;
  gboolean ok;

  toy_job_init (&toy, TOY_ENCODER, 4, 0, 0);
  steno_seat_begin_update (seat, live, 0);
  ok = steno_seat_run (seat, &toy.job, NULL, error);
  steno_seat_end_update (seat, audio_ns);
  return ok;
}

/* Adds a seat for each card number in @expected. */
static void
assert_places (StenoContext *context, const StenoStreamOptions *options, GPtrArray *seats,
    const gchar *expected)
{
  gchar got[16] = "";

  for (guint i = 0; expected[i]; i++) {
    StenoSeat *seat = toy_seat_new (context, options);

    g_ptr_array_add (seats, seat);
    got[i] = (gchar) ('0' + rig_card_number (toy_seat_get_stats (seat).device));
  }
  g_assert_cmpstr (got, ==, expected);
}

static void
test_speed_is_measured (void)
{
  MockCard *cards = rig_reset_cards ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GPtrArray) seats = new_seats ();
  StenoStreamOptions options;

  cards[0].delay_us = cards[2].delay_us = 60000;
  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  options.device.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  assert_places (context, &options, seats, "111");
  g_assert_cmpint (cards[0].n_open + cards[2].n_open, ==, 0);

  cards[0].n_runs = cards[0].n_weight_loads = 0;
  options.device.distribution = STENO_DISTRIBUTION_ROUND_ROBIN;
  assert_places (context, &options, seats, "020202102");
  g_assert_cmpint (cards[0].n_runs, ==, 0);
  g_assert_cmpint (cards[0].n_weight_loads, ==, 1);
}

static void
test_data_local (void)
{
  MockCard *cards = rig_reset_cards ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GPtrArray) seats = new_seats ();
  StenoStreamOptions options;

  cards[0].free_bytes = cards[1].free_bytes = 1000;
  cards[2].delay_us = 20000;
  rig_options_init (&options, STENO_BACKEND_OTHER, NULL);
  options.device.distribution = STENO_DISTRIBUTION_DATA_LOCAL;
  assert_places (context, &options, seats, "2");
  g_ptr_array_set_size (seats, 0);

  /* The context still holds the model there, though another card now has room. */
  cards[0].free_bytes = G_MAXUINT64;
  steno_device_unref (steno_device_open_index (STENO_BACKEND_OTHER, 0, NULL, NULL));
  assert_places (context, &options, seats, "222");
  cards[2].free_bytes = 0;
  assert_places (context, &options, seats, "00");
}

static void
test_twins_count_once (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GPtrArray) seats = new_seats ();
  Mock *rocm = rig_get_mock (STENO_BACKEND_ROCM), *metal = rig_get_mock (STENO_BACKEND_METAL);
  RigWarnings warnings = { 0 };
  StenoStreamOptions options;

  /* Two of one back end count as two even with one UUID. */
  rocm->n_cards = 2;
  rocm->cards[0].uuid = metal->cards[0].uuid = 7;
  rocm->cards[1] = rocm->cards[0];
  rig_options_init (&options, STENO_BACKEND_AUTO, &warnings);
  options.device.mask = STENO_BACKEND_MASK_ROCM | STENO_BACKEND_MASK_METAL;
  options.device.distribution = STENO_DISTRIBUTION_ROUND_ROBIN;
  assert_places (context, &options, seats, "010101");
  g_assert_cmpint (metal->cards[0].n_runs, ==, 0);
  g_ptr_array_set_size (seats, 0);

  /* The twin is the way out when the first back end cannot drive the card. */
  rocm->cards[0].no_states = rocm->cards[1].no_states = TRUE;
  assert_places (context, &options, seats, "0");
  assert_on (seats->pdata[0], "metal:0");
  g_assert_cmpuint (warnings.count, ==, 1);
}

static void
test_plans_are_shared_and_freed (void)
{
  MockCard *cards = rig_reset_cards ();
  StenoContext *context = steno_context_new ();
  StenoStreamOptions options;
  StenoSeat *seat;
  StenoStats stats;
  ToyJob large;

  cards[1].free_bytes = cards[2].free_bytes = 0;
  rig_options_init (&options, STENO_BACKEND_OTHER, NULL);
  for (guint i = 0; i < 3; i++) {
    options.profile.fusion = i < 2;
    seat = toy_seat_new (context, &options);
    g_assert_true (update (seat, FALSE, MS, NULL) && update (seat, FALSE, MS, NULL));
    stats = toy_seat_get_stats (seat);
    g_assert_cmpuint (stats.plans_compiled, ==, i != 1);
    g_assert_cmpuint (stats.plans_compiled + stats.plan_cache_hits, ==, 2);
    g_assert_cmpint (stats.precision, ==, STENO_PRECISION_INT8);
    steno_seat_free (seat);
  }

  seat = toy_seat_new (context, &options);
  steno_context_unref (context);
  toy_job_init (&large, TOY_ENCODER, TOY_MAX_ROWS, 0, 0);
  large.job.once = TRUE;
  g_assert_true (steno_seat_run (seat, &large.job, NULL, NULL));
  g_assert_cmpfloat (large.output[0], !=, 0);
  g_assert_cmpint (cards[0].n_plans, ==, 2);
  steno_seat_free (seat);
  g_assert_cmpint (cards[0].n_plans + cards[0].n_open, ==, 0);
}

static void
test_unusable_cards (void)
{
  static const struct {
    MockCard card;
    StenoError code;
    const gchar *pattern;
  } cases[] = {
    { .card = { .n_lanes = 1, .wrong = TRUE },
        .code = STENO_ERROR_DEVICE_FAILED,
        .pattern = "other:? mock: *known-answer*" },
    { .card = { .n_lanes = 1, .lost = TRUE },
        .code = STENO_ERROR_DEVICE_FAILED,
        .pattern = "other:? mock: card lost*" },
    { .card = { .n_lanes = 1, .no_states = TRUE },
        .code = STENO_ERROR_OUT_OF_MEMORY,
        .pattern = "other:? mock: full*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    MockCard *cards = rig_reset_cards ();
    g_autoptr (StenoContext) context = steno_context_new ();
    g_autoptr (StenoSeat) seat = NULL;
    g_autoptr (GError) error = NULL;
    RigWarnings warnings = { 0 };
    StenoStreamOptions options;

    cards[0] = cards[1] = cards[2] = cases[i].card;
    rig_options_init (&options, STENO_BACKEND_OTHER, NULL);
    g_assert_null (steno_seat_new (context, &toy_network, &options, NULL, &error));
    rig_assert_error (error, cases[i].code, cases[i].pattern);

    rig_reset_cards ();
    cards[0] = cards[1] = cards[2] = cases[i].card;
    rig_options_init (&options, STENO_BACKEND_AUTO, &warnings);
    seat = toy_seat_new (context, &options);
    assert_on (seat, "cpu:0");
    g_assert_cmpuint (warnings.count, ==, 1);
    g_assert_true (g_pattern_match_simple (cases[i].pattern, warnings.last));
  }
}

/* Loses the seat's card, and tries to move on. */
static gboolean
lose_card (MockCard *cards, StenoSeat *seat, GError **error)
{
  g_autoptr (GError) cause = NULL;

  cards[rig_card_number (toy_seat_get_stats (seat).device)].lost = TRUE;
  g_assert_false (update (seat, TRUE, MS, &cause));
  return steno_seat_fail_over (seat, cause, NULL, error) && update (seat, TRUE, MS, error);
}

static void
test_fail_over (gconstpointer kind)
{
  MockCard *cards = rig_reset_cards ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoSeat) seat = NULL, later = NULL;
  g_autoptr (GError) error = NULL;
  RigWarnings warnings = { 0 };
  StenoStreamOptions options;

  rig_options_init (&options, GPOINTER_TO_INT (kind), &warnings);
  options.device.distribution = STENO_DISTRIBUTION_ROUND_ROBIN;
  seat = toy_seat_new (context, &options);
  g_assert_true (lose_card (cards, seat, NULL));
  assert_on (seat, "other:1");
  g_assert_cmpuint (warnings.count, ==, 1);
  g_assert_cmpstr (warnings.last, ==, "other:0 mock: card lost. Going on with other:1 mock");
  g_assert_cmpint (cards[0].n_open, ==, 0);
  g_assert_true (lose_card (cards, seat, NULL));

  if (options.device.backend == STENO_BACKEND_AUTO) {
    g_assert_true (lose_card (cards, seat, NULL));
    assert_on (seat, "cpu:0");
  } else {
    g_assert_false (lose_card (cards, seat, &error));
    rig_assert_error (error, STENO_ERROR_DEVICE_FAILED, "other:2 mock: card lost");
    g_assert_false (update (seat, TRUE, MS, NULL));
  }

  /* A card that comes back is left alone for a minute. Then it is checked again, and used. */
  cards[1].lost = cards[1].n_runs = 0;
  g_clear_error (&error);
  warnings.count = 0;
  later = steno_seat_new (context, &toy_network, &options, NULL, &error);
  if (options.device.backend == STENO_BACKEND_AUTO)
    assert_on (later, "cpu:0");
  else
    rig_assert_error (
        error, STENO_ERROR_DEVICE_FAILED, "*card lost. It is not tried again for * s");
  g_assert_cmpint (cards[1].n_open + cards[1].n_runs + (gint) warnings.count, ==, 0);
  g_clear_pointer (&later, steno_seat_free);
  g_assert_cmpint (rig_get_card (1)->back_off_us, ==, G_TIME_SPAN_MINUTE);
  rig_get_card (1)->retry_at_us = g_get_monotonic_time ();
  later = toy_seat_new (context, &options);
  assert_on (later, "other:1");
  g_assert_cmpint (cards[1].n_runs, >, 0);
  lose_card (cards, later, NULL);
  g_assert_cmpint (rig_get_card (1)->back_off_us, ==, 4 * G_TIME_SPAN_MINUTE);
}

static void
test_other_errors_do_not_move_a_seat (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoSeat) seat = NULL;
  g_autoptr (GError) cause = NULL, error = NULL;
  StenoStreamOptions options;
  StenoJob too_large = { .stage = TOY_ENCODER, .n_rows = TOY_MAX_ROWS + 1 };

  rig_reset_cards ();
  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  seat = toy_seat_new (context, &options);
  g_assert_false (steno_seat_run (seat, &too_large, NULL, &cause));
  g_assert_false (steno_seat_fail_over (seat, cause, NULL, &error));
  rig_assert_error (error, STENO_ERROR_INVALID_ARGUMENT, "*65 rows*");
}

/* A run takes at least 5 ms, which is 5 times the audio in the second case and, with a minute of
 * audio, next to nothing in the first. */
static void
test_load_and_rebalance (void)
{
  MockCard *cards = rig_reset_cards ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GPtrArray) seats = new_seats ();
  StenoStreamOptions options;

  cards[0].delay_us = cards[1].delay_us = cards[2].delay_us = 5000;
  cards[1].free_bytes = cards[2].free_bytes = 0;
  rig_options_init (&options, STENO_BACKEND_OTHER, NULL);
  options.model = g_test_get_path (); /* so that no other test's costs count */
  assert_places (context, &options, seats, "00000");
  cards[1].free_bytes = G_MAXUINT64;
  steno_device_unref (steno_device_open_index (STENO_BACKEND_OTHER, 1, NULL, NULL));
  g_assert_cmpfloat (steno_get_load (&options.device), ==, 0);

  update (seats->pdata[0], FALSE, MS, NULL);
  update (seats->pdata[0], FALSE, MS, NULL);
  g_assert_cmpfloat (steno_get_load (&options.device), ==, 0);
  update (seats->pdata[1], TRUE, 60000 * MS, NULL);
  g_assert_cmpfloat (steno_get_load (&options.device), >, 0);
  g_assert_cmpfloat (steno_get_load (&options.device), <, 0.1);
  g_assert_false (steno_seat_rebalance (seats->pdata[1], NULL));

  update (seats->pdata[2], TRUE, MS, NULL);
  options.device.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  g_assert_cmpfloat (steno_get_load (&options.device), >=, 5);
  g_assert_false (steno_seat_rebalance (seats->pdata[0], NULL));
  g_assert_true (steno_seat_rebalance (seats->pdata[1], NULL));
  assert_on (seats->pdata[1], "other:1");
  g_assert_true (update (seats->pdata[1], TRUE, 60000 * MS, NULL));
  g_assert_false (steno_seat_rebalance (seats->pdata[1], NULL));

  g_ptr_array_set_size (seats, 0);
  g_assert_cmpfloat (steno_get_load (&options.device), ==, 0);
}

static gpointer
new_seat_in (gpointer context)
{
  StenoStreamOptions options;

  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  options.device.distribution = STENO_DISTRIBUTION_ROUND_ROBIN;
  return toy_seat_new (context, &options);
}

static void
test_streams_that_start_together (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GPtrArray) seats = new_seats ();
  guint counts[MOCK_MAX_CARDS] = { 0 };
  GThread *threads[4 * MOCK_MAX_CARDS];

  rig_reset_cards ();
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("start", new_seat_in, context);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++) {
    g_ptr_array_add (seats, g_thread_join (threads[i]));
    counts[rig_card_number (toy_seat_get_stats (seats->pdata[i]).device)]++;
  }
  for (guint i = 0; i < MOCK_MAX_CARDS; i++)
    g_assert_cmpuint (counts[i], ==, 4);
}

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  g_test_add_func ("/seat/speed-is-measured", test_speed_is_measured);
  g_test_add_func ("/seat/data-local", test_data_local);
  g_test_add_func ("/seat/twins-count-once", test_twins_count_once);
  g_test_add_func ("/seat/plans-are-shared-and-freed", test_plans_are_shared_and_freed);
  g_test_add_func ("/seat/unusable-cards", test_unusable_cards);
  g_test_add_data_func (
      "/seat/fail-over/auto", GINT_TO_POINTER (STENO_BACKEND_AUTO), test_fail_over);
  g_test_add_data_func (
      "/seat/fail-over/named", GINT_TO_POINTER (STENO_BACKEND_OTHER), test_fail_over);
  g_test_add_func ("/seat/other-errors-do-not-move-it", test_other_errors_do_not_move_a_seat);
  g_test_add_func ("/seat/load-and-rebalance", test_load_and_rebalance);
  g_test_add_func ("/seat/streams-that-start-together", test_streams_that_start_together);
  return g_test_run ();
}

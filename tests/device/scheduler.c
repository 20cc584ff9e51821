/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The scheduler, on a mock card whose runs can be held up while jobs gather behind them.
 */
#include "device/scheduler.h"
#include "rig.h"

#include <string.h>

#define N_CALLERS 16
#define NO_LIMIT G_MAXINT

/* A stream that runs one job on a thread of its own. */
typedef struct {
  StenoSeat *seat;
  ToyJob toy;
  gboolean live;
  gint64 deadline_us;
  GCancellable *cancellable;
  GThread *thread;
  GError *error;
} Caller;

static MockCard *card;
static StenoContext *context;
static StenoDevice *device;
static Caller callers[N_CALLERS];

/* A run's entry is its segments' rows, as in "3+4 ". Runs beyond the allowed number wait. */
static GMutex log_lock;
static gchar run_log[256];
static GThread *last_runner;
static gint n_started, n_allowed;

static gboolean
log_and_hold (const StenoRun *run, GError **error)
{
  gint number;

  g_mutex_lock (&log_lock);
  for (guint i = 0; i < run->n_segments; i++) {
    gsize used = strlen (run_log);

    g_snprintf (run_log + used, sizeof run_log - used, "%u%c", run->segments[i].n_rows,
        i + 1 < run->n_segments ? '+' : ' ');
  }
  last_runner = g_thread_self ();
  number = g_atomic_int_add (&n_started, 1);
  g_mutex_unlock (&log_lock);
  RIG_WAIT_UNTIL (
      number < g_atomic_int_get (&n_allowed) || g_cancellable_is_cancelled (run->cancellable));
  return !g_cancellable_set_error_if_cancelled (run->cancellable, error);
}

static void
run_toy (StenoSeat *seat, ToyJob *toy)
{
  g_autoptr (GError) error = NULL;

  steno_seat_run (seat, &toy->job, NULL, &error);
  g_assert_no_error (error);
}

static StenoSeat *
seat_new (StenoBackendKind kind)
{
  StenoStreamOptions options;
  StenoSeat *seat;
  ToyJob toy;

  rig_options_init (&options, kind, NULL);
  options.device.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  seat = toy_seat_new (context, &options);
  for (guint stage = TOY_ENCODER; stage <= TOY_DECODER; stage++) {
    toy_job_init (&toy, stage, 1, 0, 0);
    run_toy (seat, &toy);
  }
  return seat;
}

static void
set_up_as (StenoDeviceType type, guint n_lanes)
{
  MockCard *cards = rig_reset_cards ();

  rig_keep_only_first_card ();
  rig_get_card (0)->info.type = type;
  card = &cards[0];
  card->n_lanes = n_lanes;
  context = steno_context_new ();
  for (guint i = 0; i < N_CALLERS; i++)
    callers[i] =
        (Caller){ .seat = seat_new (STENO_BACKEND_OTHER), .cancellable = g_cancellable_new () };
  device = steno_device_open_index (STENO_BACKEND_OTHER, 0, NULL, NULL);
  card->on_run = log_and_hold;
  run_log[0] = '\0';
  n_started = n_allowed = 0;
}

static void
set_up (guint n_lanes)
{
  set_up_as (STENO_DEVICE_DISCRETE, n_lanes);
}

static void
tear_down (void)
{
  for (guint i = 0; i < N_CALLERS; i++) {
    g_clear_pointer (&callers[i].seat, steno_seat_free);
    g_object_unref (callers[i].cancellable);
    g_assert_no_error (callers[i].error);
  }
  steno_device_unref (device);
  steno_context_unref (context);
}

static gpointer
call (gpointer data)
{
  Caller *caller = data;

  steno_seat_begin_update (caller->seat, caller->live, caller->deadline_us);
  steno_seat_run (caller->seat, &caller->toy.job, caller->cancellable, &caller->error);
  steno_seat_end_update (caller->seat, 1);
  return NULL;
}

static guint
count_arrived (void)
{
  return steno_scheduler_count_waiting (device->scheduler) + (guint) g_atomic_int_get (&n_started);
}

/* Returns once the job is waiting or running. */
static Caller *
submit (guint stage, guint n_rows, guint n_picks, gboolean live, gint64 deadline_us)
{
  Caller *caller = callers;
  guint n_before = count_arrived ();

  while (caller->thread)
    caller++;
  toy_job_init (&caller->toy, stage, n_rows, n_picks, n_rows);
  caller->live = live;
  caller->deadline_us = deadline_us;
  caller->thread = g_thread_new ("caller", call, caller);
  RIG_WAIT_UNTIL (count_arrived () > n_before);
  return caller;
}

static Caller *
submit_file (guint n_rows)
{
  return submit (TOY_ENCODER, n_rows, 0, FALSE, 0);
}

/* Takes the lane with a run of one row, so that what follows has to wait. */
static void
block_lane (void)
{
  submit_file (1);
  RIG_WAIT_UNTIL (g_atomic_int_get (&n_started) == 1);
}

static void
join (Caller *caller)
{
  if (caller->thread)
    g_thread_join (g_steal_pointer (&caller->thread));
}

static void
finish (const gchar *expected_log)
{
  g_atomic_int_set (&n_allowed, NO_LIMIT);
  for (guint i = 0; i < N_CALLERS; i++)
    join (&callers[i]);
  if (!g_pattern_match_simple (expected_log, run_log))
    g_error ("The runs were '%s', not '%s'", run_log, expected_log);
}

static void
test_lone_stream_runs_on_its_thread (void)
{
  set_up (1);
  n_allowed = NO_LIMIT;
  toy_job_init (&callers[0].toy, TOY_ENCODER, 5, 0, 0);
  call (&callers[0]);
  g_assert_true (last_runner == g_thread_self ());
  tear_down ();
}

static void
test_batches_fit_their_plan (void)
{
  set_up (1);
  block_lane ();
  submit_file (30);
  submit_file (31);
  submit_file (20);
  submit_file (3);
  finish ("1 30+31+3 20 ");

  /* A run's 100 dispatches are shared by rows, and each seat has run alone twice. */
  g_assert_cmpuint (toy_seat_get_stats (callers[1].seat).dispatches, ==, 200 + 46);
  g_assert_cmpuint (toy_seat_get_stats (callers[2].seat).dispatches, ==, 200 + 49);
  g_assert_cmpuint (toy_seat_get_stats (callers[4].seat).dispatches, ==, 200 + 5);
  tear_down ();

  set_up (1);
  block_lane ();
  submit (TOY_DECODER, 7, 7, FALSE, 0);
  submit (TOY_DECODER, 6, 6, FALSE, 0);
  submit (TOY_DECODER, 8, 5, FALSE, 0);
  finish ("1 7+8 6 ");
  tear_down ();
}

static void
test_live_first_then_by_deadline (void)
{
  set_up (1);
  block_lane ();
  submit (TOY_ENCODER, 40, 0, FALSE, 2);
  submit (TOY_ENCODER, 41, 0, FALSE, 1);
  submit (TOY_ENCODER, 42, 0, TRUE, 30);
  submit (TOY_DECODER, 43, 1, TRUE, 20);
  submit (TOY_ENCODER, 44, 0, TRUE, 10);
  finish ("1 44 43 42 41 40 ");
  tear_down ();
}

static void
test_larger_group_of_files_first (void)
{
  set_up (1);
  block_lane ();
  submit (TOY_DECODER, 2, 1, FALSE, 0);
  submit_file (3);
  submit_file (4);
  finish ("1 3+4 2 ");
  tear_down ();
}

/* The held run makes a row seem slow, so that two jobs would exceed the slice. */
static void
test_files_run_singly_beside_live_streams (void)
{
  set_up (1);
  steno_seat_begin_update (callers[N_CALLERS - 1].seat, TRUE, 0);
  steno_seat_end_update (callers[N_CALLERS - 1].seat, 1);
  block_lane ();
  submit_file (10);
  submit_file (11);
  g_usleep (50 * G_TIME_SPAN_MILLISECOND);
  finish ("1 10 11 ");
  tear_down ();
}

/* Three streams never bring the job that they announced. The clock stops after @waited_us. */
static void
check_stuck_streams (gboolean live, gint waited_us)
{
  set_up (1);
  steno_scheduler_set_clock (device->scheduler, rig_read_clock);
  steno_seat_begin_update (callers[N_CALLERS - 1].seat, TRUE, 0);
  steno_seat_begin_update (callers[N_CALLERS - 2].seat, FALSE, 0);
  steno_seat_begin_update (callers[N_CALLERS - 3].seat, FALSE, 0);
  steno_seat_end_update (callers[N_CALLERS - 3].seat, 1);
  submit (TOY_ENCODER, 2, 0, live, 0);
  g_assert_cmpuint (steno_scheduler_count_waiting (device->scheduler), ==, 1);
  rig_advance_clock (waited_us);
  RIG_WAIT_UNTIL (g_atomic_int_get (&n_started) == 1);
  finish ("2 ");
  tear_down ();
}

static void
test_stuck_streams_delay_others_briefly (void)
{
  check_stuck_streams (TRUE, 2000);
  check_stuck_streams (FALSE, 40000);
}

static void
test_live_takes_a_second_lane (void)
{
  set_up (4);
  block_lane ();
  submit_file (2);
  submit_file (3);
  submit (TOY_DECODER, 4, 1, TRUE, 0);
  RIG_WAIT_UNTIL (g_atomic_int_get (&n_started) == 2);
  g_assert_cmpuint (steno_scheduler_count_waiting (device->scheduler), ==, 2);
  /* Whether the two fit in one slice beside a live stream depends on how long the lane was held. */
  finish ("1 4 2?3 ");
  tear_down ();
}

static void
test_cpu_lanes_never_idle (void)
{
  set_up_as (STENO_DEVICE_CPU, 2);
  block_lane ();
  submit_file (2);
  RIG_WAIT_UNTIL (g_atomic_int_get (&n_started) == 2);
  submit_file (3);
  submit_file (4);
  finish ("1 2 3+4 ");
  tear_down ();
}

static void
cancel_and_join (Caller *caller)
{
  g_cancellable_cancel (caller->cancellable);
  join (caller);
  g_assert_error (caller->error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&caller->error);
}

static void
test_cancel_a_waiting_job (void)
{
  set_up (1);
  block_lane ();
  submit_file (2);
  submit_file (3);
  cancel_and_join (&callers[1]);
  cancel_and_join (&callers[0]);
  finish ("1 3 ");
  tear_down ();
}

static void
assert_output_as_alone (const Caller *caller)
{
  g_autoptr (StenoSeat) seat = seat_new (STENO_BACKEND_CPU);
  const StenoJob *job = &caller->toy.job;
  ToyJob alone;

  toy_job_init (&alone, job->stage, job->n_rows, job->n_picks, job->n_rows);
  run_toy (seat, &alone);
  g_assert_cmpfloat (alone.output[0], !=, 0);
  g_assert_cmpmem (caller->toy.output, sizeof alone.output, alone.output, sizeof alone.output);
}

/* The first of the batch leads it, and the second follows. */
static void
test_cancel_spares_batch_mates (void)
{
  for (guint victim = 1; victim <= 2; victim++) {
    set_up (1);
    block_lane ();
    submit_file (2);
    submit_file (3);
    submit_file (4);
    g_atomic_int_set (&n_allowed, 1);
    RIG_WAIT_UNTIL (g_atomic_int_get (&n_started) == 2);
    cancel_and_join (&callers[victim]);
    finish (victim == 1 ? "1 2+3+4 3+4 " : "1 2+3+4 2+4 ");
    assert_output_as_alone (&callers[3 - victim]);
    assert_output_as_alone (&callers[3]);
    tear_down ();
  }
}

static void
test_batch_shrinks_while_memory_is_short (void)
{
  set_up (1);
  card->max_rows = 16;
  block_lane ();
  submit_file (10);
  submit_file (11);
  finish ("1 10 11 ");

  /* The memory comes back, and some hundred runs later so do the large batches. */
  card->max_rows = 0;
  card->on_run = NULL;
  for (guint i = 0; i < 300; i++)
    run_toy (callers[0].seat, &callers[0].toy);
  card->on_run = log_and_hold;
  run_log[0] = '\0';
  n_started = n_allowed = 0;
  block_lane ();
  submit_file (10);
  submit_file (11);
  finish ("1 10+11 ");
  tear_down ();
}

static void
test_failure_reaches_every_client (void)
{
  set_up (1);
  block_lane ();
  submit_file (2);
  submit_file (3);
  g_atomic_int_set (&card->runs_until_lost, 1);
  finish ("1 2+3 ");
  for (guint i = 1; i <= 2; i++) {
    rig_assert_error (callers[i].error, STENO_ERROR_DEVICE_FAILED, "other:0 mock: card lost");
    g_clear_error (&callers[i].error);
  }
  tear_down ();
}

static gdouble last_slack;

static gboolean
note_slack (const StenoRun *run, GError **error)
{
  last_slack = run->slack;
  return TRUE;
}

/* The most of several runs, since the first ones and a stalled one seem long. */
static gdouble
find_slack (StenoSeat *seat, gboolean live, gint n_spent_us)
{
  gdouble most = 0;

  for (guint i = 0; i < 30; i++) {
    steno_seat_begin_update (seat, live, 0);
    rig_advance_clock (n_spent_us);
    g_assert_true (steno_seat_run (seat, &callers[0].toy.job, NULL, NULL));
    steno_seat_end_update (seat, 1);
    most = MAX (most, last_slack);
  }
  return most;
}

static void
test_only_a_lone_live_stream_has_slack (void)
{
  set_up (1);
  card->on_run = note_slack;
  steno_scheduler_set_clock (device->scheduler, rig_read_clock);
  toy_job_init (&callers[0].toy, TOY_ENCODER, 1, 0, 0);
  for (guint i = 2; i < N_CALLERS; i++)
    g_clear_pointer (&callers[i].seat, steno_seat_free);
  g_assert_cmpfloat (find_slack (callers[0].seat, TRUE, 0), ==, 0);
  g_clear_pointer (&callers[1].seat, steno_seat_free);
  g_assert_cmpfloat (find_slack (callers[0].seat, TRUE, 0), >, 0);
  g_assert_cmpfloat (find_slack (callers[0].seat, TRUE, 40000), ==, 0);
  g_assert_cmpfloat (find_slack (callers[0].seat, FALSE, 0), ==, 0);
  tear_down ();
}

/* Many streams with random jobs, pauses and cancellations, against each one alone. */

typedef struct {
  Caller *caller;
  guint seed;
  guint32 digest;
} Script;

static void
run_and_digest (Script *script, ToyJob *toy)
{
  Caller *caller = script->caller;

  while (!steno_seat_run (caller->seat, &toy->job, caller->cancellable, &caller->error)) {
    g_assert_error (caller->error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    g_clear_error (&caller->error);
    g_cancellable_reset (caller->cancellable);
  }
  for (gsize i = 0; i < sizeof toy->output; i++)
    script->digest = script->digest * 31 + ((const guint8 *) toy->output)[i];
}

static gpointer
play (gpointer data)
{
  Script *script = data;
  Caller *caller = script->caller;
  g_autoptr (GRand) rand = g_rand_new_with_seed (script->seed);

  for (guint update = 0; update < 25; update++) {
    steno_seat_begin_update (caller->seat, script->seed % 4 == 0, g_rand_int (rand));
    toy_job_init (&caller->toy, TOY_ENCODER, g_rand_int_range (rand, 1, 20), 0, g_rand_int (rand));
    run_and_digest (script, &caller->toy);
    for (gint pass = g_rand_int_range (rand, 0, 4); pass > 0; pass--) {
      gint n_rows = g_rand_int_range (rand, 1, 8), n_picks = g_rand_int_range (rand, 0, n_rows + 1);

      toy_job_init (&caller->toy, TOY_DECODER, n_rows, n_picks, g_rand_int (rand));
      run_and_digest (script, &caller->toy);
    }
    steno_seat_end_update (caller->seat, 1);
    if (update % 8 == script->seed % 8)
      g_cancellable_cancel (callers[(script->seed + 1) % N_CALLERS].cancellable);
  }
  return NULL;
}

static void
test_results_do_not_depend_on_company (gconstpointer n_lanes)
{
  Script alone[N_CALLERS], together[N_CALLERS];
  gint n_runs_alone;

  set_up (GPOINTER_TO_UINT (n_lanes));
  card->on_run = NULL;
  card->n_runs = 0;
  for (guint i = 0; i < N_CALLERS; i++) {
    alone[i] = together[i] = (Script){ .caller = &callers[i], .seed = i };
    play (&alone[i]);
  }
  n_runs_alone = card->n_runs;
  card->delay_us = 300;
  for (guint i = 0; i < N_CALLERS; i++)
    callers[i].thread = g_thread_new ("player", play, &together[i]);
  for (guint i = 0; i < N_CALLERS; i++) {
    join (&callers[i]);
    g_assert_cmphex (together[i].digest, ==, alone[i].digest);
  }
  g_test_message ("%d runs alone, %d together", n_runs_alone, card->n_runs - n_runs_alone);
  g_assert_cmpint (card->n_runs - n_runs_alone, <, n_runs_alone);
  tear_down ();
}

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  g_test_add_func (
      "/scheduler/lone-stream-runs-on-its-thread", test_lone_stream_runs_on_its_thread);
  g_test_add_func ("/scheduler/batches-fit-their-plan", test_batches_fit_their_plan);
  g_test_add_func ("/scheduler/live-first-then-by-deadline", test_live_first_then_by_deadline);
  g_test_add_func ("/scheduler/larger-group-of-files-first", test_larger_group_of_files_first);
  g_test_add_func (
      "/scheduler/files-run-singly-beside-live-streams", test_files_run_singly_beside_live_streams);
  g_test_add_func (
      "/scheduler/stuck-streams-delay-others-briefly", test_stuck_streams_delay_others_briefly);
  g_test_add_func ("/scheduler/live-takes-a-second-lane", test_live_takes_a_second_lane);
  g_test_add_func (
      "/scheduler/only-a-lone-live-stream-has-slack", test_only_a_lone_live_stream_has_slack);
  g_test_add_func ("/scheduler/cpu-lanes-never-idle", test_cpu_lanes_never_idle);
  g_test_add_func ("/scheduler/cancel-a-waiting-job", test_cancel_a_waiting_job);
  g_test_add_func ("/scheduler/cancel-spares-batch-mates", test_cancel_spares_batch_mates);
  g_test_add_func (
      "/scheduler/batch-shrinks-while-memory-is-short", test_batch_shrinks_while_memory_is_short);
  g_test_add_func ("/scheduler/failure-reaches-every-client", test_failure_reaches_every_client);
  g_test_add_data_func (
      "/scheduler/company/one-lane", GUINT_TO_POINTER (1), test_results_do_not_depend_on_company);
  g_test_add_data_func ("/scheduler/company/three-lanes", GUINT_TO_POINTER (3),
      test_results_do_not_depend_on_company);
  return g_test_run ();
}

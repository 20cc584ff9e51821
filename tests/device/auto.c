/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What auto makes of GPUs that are slower and faster than the CPU, and how many streams fit.
 */
#include "device/speed.h"
#include "device/workload.h"
#include "listener.h"

#define MS ((guint64) 1000 * 1000)
/* Far longer than a pass of the toy network takes on any machine. */
#define SLOW_US 20000

static const StenoBackend *real_cpu;
static gulong cpu_delay_us;
static gint n_cpu_runs;

static gboolean
run_on_delayed_cpu (gpointer device, gpointer plan, const StenoRun *run, GError **error)
{
  g_atomic_int_inc (&n_cpu_runs);
  g_usleep (cpu_delay_us);
  return real_cpu->run (device, plan, run, error);
}

/* One mock GPU. A new name for the CPU keeps it from earlier tests' results on disk. */
static MockCard *
set_up (gulong gpu_delay_us, gulong delay_us)
{
  static StenoBackend table;
  static gchar name[32];
  static guint n_tests;
  MockCard *cards = rig_reset_cards ();
  StenoCard *cpu = steno_registry_get_cpu ();

  real_cpu = steno_cpu_backend_get_table ();
  table = *real_cpu;
  table.run = run_on_delayed_cpu;
  if (cpu->name != name)
    g_free (cpu->name);
  g_snprintf (name, sizeof name, "cpu:0 number %u", n_tests++);
  cpu->name = name;
  cpu->backend = &table;
  cpu_delay_us = delay_us;
  rig_keep_only_first_card ();
  rig_get_card (0)->info.driver[0] = '\0';
  cards->delay_us = gpu_delay_us;
  return cards;
}

static StenoStreamOptions
get_options (void)
{
  StenoStreamOptions options;

  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  options.device.n_threads = 1;
  options.model = g_test_get_path ();
  return options;
}

static void
assert_takes (const gchar *prefix)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoStreamOptions options = get_options ();
  g_autoptr (StenoSeat) seat = toy_seat_new (context, &options);
  StenoStats stats = toy_seat_get_stats (seat);

  stats.device[strlen (prefix)] = '\0';
  g_assert_cmpstr (stats.device, ==, prefix);
}

static void
test_takes_the_faster (void)
{
  MockCard *card = set_up (SLOW_US, 0);

  assert_takes ("cpu:0");
  g_assert_cmpint (card->n_open, ==, 0);
  set_up (0, SLOW_US);
  assert_takes ("other:0");
}

static void
test_remembers_by_driver (void)
{
  MockCard *card = set_up (SLOW_US, 0);
  StenoDeviceInfo *info = &rig_get_card (0)->info;

  g_strlcpy (info->driver, "1", sizeof info->driver);
  assert_takes ("cpu:0");

  /* As in a later process. The loser is not even opened, which would fail and warn. */
  steno_speed_forget_all ();
  n_cpu_runs = 0;
  card->lost = TRUE;
  assert_takes ("cpu:0");
  g_assert_cmpint (n_cpu_runs, ==, 0);

  card->lost = card->n_runs = 0;
  g_strlcpy (info->driver, "2", sizeof info->driver);
  assert_takes ("cpu:0");
  g_assert_cmpint (card->n_runs, >, 0);
  g_assert_cmpint (n_cpu_runs, ==, 0);
}

/* The GPU wins when it is timed, and then takes longer than the speech lasts. */
static void
test_spills_with_its_words_whole (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (1, 1, 2500);
  g_autoptr (StenoContext) context = steno_context_new ();
  g_auto (Listener) alone = { 0 }, moved = { 0 };
  MockCard *card = set_up (0, 0);
  StenoStreamOptions options = get_options ();
  const gchar *names[2] = { "other:0", "cpu:0" };

  options.model = steno_test_get_tiny_model ();
  options.device.backend = STENO_BACKEND_CPU;
  listener_open (&alone, context, &options, speech->samples, speech->n_samples);
  listener_transcribe (&alone);

  options.device.backend = STENO_BACKEND_AUTO;
  cpu_delay_us = 300000;
  listener_open (&moved, context, &options, speech->samples, speech->n_samples);
  cpu_delay_us = 0;
  steno_stream_set_live (moved.stream, TRUE);
  /* The CPU's speed was a pretence, by which no stream could ever fit there. */
  steno_workload_set_speed (
      steno_workload_obtain (&options), steno_registry_get_cpu (), 100 * rig_get_card (0)->speed);
  card->delay_us = 300000;
  for (guint i = 0; i < G_N_ELEMENTS (names); i++) {
    g_assert_true (g_str_has_prefix (listener_get_stats (&moved).device, names[i]));
    listener_transcribe (&moved);
    g_assert_cmpuint (steno_test_count_word_errors (alone.text, moved.text), ==, 0);
  }
}

static void
charge (const StenoStreamOptions *options, StenoCard *card, guint n_updates, guint64 busy_ms)
{
  gboolean was_unusual = FALSE;

  for (guint i = 0; i < n_updates; i++)
    steno_workload_charge (
        steno_workload_obtain (options), card, busy_ms * MS, 500 * MS, &was_unusual);
}

static void
test_capacity_survives_a_freeze (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoStreamOptions options = get_options (), other = options;

  set_up (SLOW_US, 0);
  steno_seat_free (toy_seat_new (context, &options));
  g_assert_cmpfloat (steno_get_capacity (&options), ==, 0);
  charge (&options, steno_registry_get_cpu (), 8, 25);
  g_assert_cmpfloat_with_epsilon (steno_get_capacity (&options), 20, 0.01);
  other.latency_ms = 30000;
  g_assert_cmpfloat (steno_get_capacity (&other), ==, 0);

  charge (&options, steno_registry_get_cpu (), 1, 8000);
  g_assert_cmpfloat (steno_get_capacity (&options), >, 14);
  /* A lasting slowness is believed. */
  charge (&options, steno_registry_get_cpu (), 100, 250);
  g_assert_cmpfloat (steno_get_capacity (&options), <, 2.5);
}

static void
test_capacity_leaves_out_silence (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoStreamOptions options = get_options ();
  g_autoptr (StenoSeat) seat = NULL;
  ToyJob toy;

  set_up (0, SLOW_US);
  options.device.backend = STENO_BACKEND_CPU;
  seat = toy_seat_new (context, &options);
  toy_job_init (&toy, TOY_ENCODER, 4, 0, 0);
  for (guint i = 0; i < 100; i++) {
    steno_seat_begin_update (seat, FALSE, 0);
    g_assert_true (i >= 3 || steno_seat_run (seat, &toy.job, NULL, NULL));
    steno_seat_end_update (seat, 500 * MS);
  }
  g_clear_pointer (&seat, steno_seat_free);
  g_assert_cmpfloat (steno_get_capacity (&options), >, 0);
  g_assert_cmpfloat (steno_get_capacity (&options), <=, 500000.0 / SLOW_US);
}

static void
test_capacity_of_working_devices (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoStreamOptions options[] = { get_options (), get_options () };

  set_up (0, SLOW_US);
  options[1].device.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  for (guint i = 0; i < G_N_ELEMENTS (options); i++) {
    steno_seat_free (toy_seat_new (context, &options[i]));
    charge (&options[i], rig_get_card (0), 8, 5);
    g_assert_cmpfloat_with_epsilon (steno_get_capacity (&options[i]), 100, 0.01);
    charge (&options[i], steno_registry_get_cpu (), 8, 50);
    g_assert_cmpfloat_with_epsilon (steno_get_capacity (&options[i]), (i == 0 ? 110 : 100), 0.01);
  }
  steno_card_back_off (rig_get_card (0), "card lost");
  for (guint i = 0; i < G_N_ELEMENTS (options); i++)
    g_assert_cmpfloat_with_epsilon (steno_get_capacity (&options[i]), 10, 0.01);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();

  rig_init (&argc, &argv);
  g_unsetenv ("STENO_AUTO_PREFER_GPU");
  g_test_add_func ("/toy/takes-the-faster", test_takes_the_faster);
  g_test_add_func ("/toy/remembers-by-driver", test_remembers_by_driver);
  g_test_add_func ("/toy/capacity/survives-a-freeze", test_capacity_survives_a_freeze);
  g_test_add_func ("/toy/capacity/leaves-out-silence", test_capacity_leaves_out_silence);
  g_test_add_func ("/toy/capacity/of-working-devices", test_capacity_of_working_devices);
  g_test_add_func ("/speech/spills-with-its-words-whole", test_spills_with_its_words_whole);
  return g_test_run ();
}

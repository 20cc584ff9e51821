/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The cases of tests/card/check that are not the op harness. A run does one, and aborts if it
 * fails.
 */
#include "device/known-answers.h"
#include "device/mask.h"
#include "device/trial.h"
#include "models/family.h"
#include "tests/device/listener.h"

#define USAGE                                                                                      \
  "Usage: cases fetch MODEL\n"                                                                     \
  "       cases list KIND\n"                                                                       \
  "       cases reopen KIND N_TIMES\n"                                                             \
  "       cases time KIND MODEL\n"                                                                 \
  "       cases words KIND MODEL WAV N_STREAMS\n"
#define EXIT_SKIPPED 77
#define WAV_HEADER_BYTES 44
#define TIMING_US (G_TIME_SPAN_SECOND / 2)

static int
fetch (const gchar *model)
{
  g_autoptr (GError) error = NULL;
  g_autofree gchar *folder = steno_model_fetch (model, NULL, NULL, NULL, &error);

  g_assert_no_error (error);
  g_print ("%s\n", folder);
  return 0;
}

/* Having no device is a reason to skip, and having a broken one a failure. */
static int
list (StenoBackendKind kind)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();
  g_autoptr (GError) error = NULL;

  if (!steno_registry_find_cards (kind, STENO_BACKEND_MASK_ALL, FALSE, cards, &error)) {
    g_print ("%s\n", error->message);
    return error->code == STENO_ERROR_NO_DEVICE ? EXIT_SKIPPED : 1;
  }
  for (guint i = 0; i < cards->len; i++) {
    const StenoCard *card = cards->pdata[i];

    g_print ("%s, %s, %u MiB, driver %s\n", card->name,
        card->info.type == STENO_DEVICE_SOFTWARE ? "software" : "hardware",
        (guint) (card->info.memory_bytes >> 20), card->info.driver);
  }
  return 0;
}

static StenoDevice *
open_first (StenoBackendKind kind)
{
  g_autoptr (GError) error = NULL;
  StenoDevice *device = steno_device_open_index (kind, 0, NULL, &error);

  g_assert_no_error (error);
  return device;
}

/* Other programs use the card too, so its free memory is reported and not judged. */
static int
reopen (StenoBackendKind kind, guint n_times)
{
  guint64 first_bytes = 0, last_bytes = 0;

  for (guint i = 0; i < n_times; i++) {
    g_autoptr (StenoDevice) device = open_first (kind);
    g_autoptr (GError) error = NULL;

    last_bytes = device->empty_free_bytes;
    first_bytes = i == 0 ? last_bytes : first_bytes;
    steno_suite_check (i % STENO_N_SUITES, device, STENO_PRECISION_F16, NULL, &error);
    g_assert_no_error (error);
  }
  g_print ("= %u MiB free at the first opening, %u at the last\n", (guint) (first_bytes >> 20),
      (guint) (last_bytes >> 20));
  return 0;
}

/* From the host's input to the host's output. The first run records the plan, and is left out. */
static void
time_pass (StenoTrial *trial, const StenoNetwork *network, guint index, guint n_rows)
{
  const StenoStage *stage = &network->stages[index];
  StenoGraph *graph = stage->build (network, n_rows, MIN (n_rows, stage->max_picks));
  const StenoSegment segment = steno_trial_choose_segment (graph);
  g_autoptr (GError) error = NULL;
  StenoRunCounters counters = { 0 };
  gint64 began_us, took_us = 0;
  guint n_runs = 0;

  if (steno_trial_prepare (
          trial, graph, &segment, 1, MIN (graph->n_picks, segment.n_rows), 1, NULL, &error))
    steno_plan_run (trial->plan, &trial->run, &error);
  g_assert_no_error (error);
  trial->run.counters = &counters;
  for (began_us = g_get_monotonic_time (); took_us < TIMING_US; n_runs++) {
    steno_plan_run (trial->plan, &trial->run, &error);
    g_assert_no_error (error);
    took_us = g_get_monotonic_time () - began_us;
  }
  trial->run.counters = NULL;
  g_print ("= stage %u, %4u rows: %9.3f ms, %u kernels\n", index, segment.n_rows,
      (gdouble) took_us / 1e3 / n_runs, (guint) (counters.dispatches / n_runs));
}

/* Each stage at the size of a live update, and at its largest. */
static int
time_passes (StenoBackendKind kind, const gchar *folder)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoDevice) device = open_first (kind);
  g_auto (StenoTrial) trial = { 0 };
  StenoModel model = { .family = steno_family_find (folder, &error) };

  if (model.family && model.family->obtain (context, folder, &model, NULL, &error))
    steno_trial_init (&trial, device, STENO_PRECISION_AUTO, &model.network->weights,
        model.network->caches, model.network->n_caches, 1, NULL, &error);
  g_assert_no_error (error);
  g_assert (model.network);
  for (guint i = 0; i < model.network->n_stages; i++) {
    const StenoStage *stage = &model.network->stages[i];

    time_pass (&trial, model.network, i, stage->buckets[0]);
    if (stage->n_buckets > 1)
      time_pass (&trial, model.network, i, stage->buckets[stage->n_buckets - 1]);
  }
  return 0;
}

static float *
read_samples (const gchar *path, gsize *n_samples)
{
  g_autofree gchar *wav = NULL;
  float *samples;

  g_assert_true (
      g_file_get_contents (path, &wav, n_samples, NULL) && *n_samples > WAV_HEADER_BYTES);
  *n_samples = (*n_samples - WAV_HEADER_BYTES) / 2;
  samples = g_new (float, *n_samples);
  for (gsize i = 0; i < *n_samples; i++)
    samples[i] = (float) ((gint8) wav[WAV_HEADER_BYTES + 2 * i + 1] * 256 +
                     (guint8) wav[WAV_HEADER_BYTES + 2 * i]) /
        32768;
  return samples;
}

/* Any warning aborts, so no stream has quietly gone on with another device. */
static int
compare_words (StenoBackendKind kind, const gchar *model, const gchar *wav, guint n_streams)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autofree Listener *listeners = g_new0 (Listener, n_streams);
  g_auto (Listener) cpu = { 0 };
  StenoStreamOptions options;
  gsize n_samples;
  g_autofree float *samples = read_samples (wav, &n_samples);
  gint64 began_us;

  /* These open first, or they would take the model's padding from the CPU. */
  rig_options_init (&options, kind, NULL);
  options.model = model;
  options.device.mask = STENO_BACKEND_MASK_ALL;
  for (guint i = 0; i < n_streams; i++)
    listener_open (&listeners[i], context, &options, samples, n_samples);

  options.device.backend = STENO_BACKEND_CPU;
  options.profile.precision = STENO_PRECISION_F32;
  listener_open (&cpu, NULL, &options, samples, n_samples);
  listener_transcribe (&cpu);
  g_print ("The CPU:%s\n", cpu.text);
  g_assert_cmpuint (steno_test_count_words (cpu.text), >=, 6);

  began_us = g_get_monotonic_time ();
  listeners_transcribe (listeners, n_streams);
  g_print ("= %s, %.1f times real time in all:%s\n", listener_get_stats (listeners).device,
      (gdouble) (n_streams * n_samples) / STENO_SAMPLE_RATE * 1e6 /
          (gdouble) (g_get_monotonic_time () - began_us),
      listeners->text);
  for (guint i = 0; i < n_streams; i++) {
    if (steno_test_count_word_errors (cpu.text, listeners[i].text) > 0)
      g_error ("Stream %u heard:%s", i, listeners[i].text);
    listener_close (&listeners[i]);
  }
  return 0;
}

static guint
parse_count (const gchar *text)
{
  return MAX ((guint) g_ascii_strtoull (text, NULL, 10), 1);
}

int
main (int argc, char **argv)
{
  StenoBackendKind kind = STENO_BACKEND_AUTO;

  if (argc == 3 && g_str_equal (argv[1], "fetch"))
    return fetch (argv[2]);
  while (argc > 2 && kind < STENO_N_BACKEND_KINDS &&
      !g_str_equal (argv[2], steno_backend_kind_get_name (kind)))
    kind++;
  if (argc > 2 && kind < STENO_N_BACKEND_KINDS) {
    if (argc == 3 && g_str_equal (argv[1], "list"))
      return list (kind);
    if (argc == 4 && g_str_equal (argv[1], "reopen"))
      return reopen (kind, parse_count (argv[3]));
    if (argc == 4 && g_str_equal (argv[1], "time"))
      return time_passes (kind, argv[3]);
    if (argc == 6 && g_str_equal (argv[1], "words"))
      return compare_words (kind, argv[3], argv[4], parse_count (argv[5]));
  }
  g_printerr (USAGE);
  return 2;
}

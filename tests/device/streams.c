/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Real speech through whole streams: batching, fail-over, plan reuse and the steady state.
 */
#include "backends/cpu/cpu.h"
#include "device/scheduler.h"
#include "listener.h"

#define N_STREAMS 8

static StenoTestSpeech *sentences[STENO_TEST_N_SENTENCES];
static gint n_allocations;
static guint n_threads = 1;

/* The sanitizers bring a malloc of their own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define COUNTS_ALLOCATIONS 1
#define COUNTED(name, parameters, arguments)                                                       \
  void *libc_##name parameters __asm__("__libc_" #name);                                           \
  void *name parameters                                                                            \
  {                                                                                                \
    g_atomic_int_add (&n_allocations, listener_is_busy);                                           \
    return libc_##name arguments;                                                                  \
  }
COUNTED (malloc, (size_t size), (size))
COUNTED (calloc, (size_t nmemb, size_t size), (nmemb, size))
COUNTED (realloc, (void *ptr, size_t size), (ptr, size))
#else
#define COUNTS_ALLOCATIONS 0
#endif

static void
open_on (Listener *listener, StenoContext *context, StenoBackendKind kind, RigWarnings *warnings,
    guint sentence, gsize skipped)
{
  const StenoTestSpeech *speech = sentences[sentence];
  StenoStreamOptions options;

  rig_options_init (&options, kind, warnings);
  options.model = steno_test_get_tiny_model ();
  options.device.n_threads = n_threads;
  listener_open (
      listener, context, &options, speech->samples + skipped, speech->n_samples - skipped);
}

static void
check_company_changes_no_word (guint n_lanes)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  Listener listeners[N_STREAMS], alone[N_STREAMS];

  for (guint i = 0; i < N_STREAMS; i++) {
    /* By default the two shortest, each stream from another start. */
    const guint sentence = 1 + (g_test_thorough () ? i % 4 : i % 2 * 3);

    open_on (&listeners[i], context, STENO_BACKEND_CPU, NULL, sentence, (gsize) i * 300);
    listener_transcribe (&listeners[i]);
    alone[i] = listeners[i];
  }
  listeners_transcribe (listeners, N_STREAMS);
  for (guint i = 0; i < N_STREAMS; i++) {
    g_assert_cmpuint (steno_test_count_words (alone[i].text), >=, 6);
    g_assert_cmpstr (listeners[i].text, ==, alone[i].text);
    g_assert_cmphex (listeners[i].digest, ==, alone[i].digest);
    g_assert_cmpuint (listener_get_stats (&listeners[i]).n_lanes, ==, n_lanes);
    listener_close (&listeners[i]);
  }
}

static void
test_company_changes_no_word (void)
{
  check_company_changes_no_word (1);
}

static void
test_lanes_change_no_word (void)
{
  n_threads = 0;
  steno_cpu_backend_assume_cpus (12);
  check_company_changes_no_word (2);
  steno_cpu_backend_assume_cpus (0);
  n_threads = 1;
}

/* Returns its number of passes. It leaves at once, or the others would wait for it for ever. */
static gpointer
transcribe_and_close (gpointer listener)
{
  StenoStats stats;

  listener_transcribe (listener);
  stats = listener_get_stats (listener);
  listener_close (listener);
  return GSIZE_TO_POINTER (stats.encoder_passes + stats.decoder_passes);
}

/* Different speech needs different numbers of decoder passes, which random weights do not show.
 * The scheduler's clock stands still, so no batch gives up on a thread that the machine delays. */
static void
test_sixteen_streams_need_few_runs (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  MockCard *cards = rig_reset_cards ();
  Listener listeners[2 * N_STREAMS];
  const guint n_streams = G_N_ELEMENTS (listeners);
  GThread *threads[G_N_ELEMENTS (listeners)];
  g_autoptr (StenoDevice) device = NULL;
  guint64 n_passes = 0;

  rig_keep_only_first_card ();
  for (guint i = 0; i < n_streams; i++) {
    open_on (&listeners[i], context, STENO_BACKEND_OTHER, NULL, i % STENO_TEST_N_SENTENCES,
        (gsize) i * 900);
    listeners[i].n_samples = (gsize) 2 * STENO_SAMPLE_RATE;
  }
  cards[0].n_runs = 0;
  device = steno_device_open_index (STENO_BACKEND_OTHER, 0, NULL, NULL);
  steno_scheduler_set_clock (device->scheduler, rig_read_clock);
  for (guint i = 0; i < n_streams; i++)
    threads[i] = g_thread_new ("listener", transcribe_and_close, &listeners[i]);
  for (guint i = 0; i < n_streams; i++)
    n_passes += GPOINTER_TO_SIZE (g_thread_join (threads[i]));
  g_test_message ("%.2f times the runs of one", cards[0].n_runs / ((gdouble) n_passes / n_streams));
  g_assert_cmpuint ((guint64) cards[0].n_runs * n_streams, <=, 2 * n_passes);
}

static void
test_plans_are_reused (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_auto (Listener) first = { 0 }, second = { 0 };
  StenoStats before, after;

  open_on (&first, context, STENO_BACKEND_CPU, NULL, 1, 0);
  listener_transcribe (&first);
  before = listener_get_stats (&first);
  g_assert_cmpuint (before.plans_compiled, >=, 2);
  listener_transcribe (&first);
  after = listener_get_stats (&first);
  g_assert_cmpuint (after.plans_compiled, ==, before.plans_compiled);
  g_assert_cmpuint (after.plan_cache_hits, >, before.plan_cache_hits);

  listener_close (&first);
  open_on (&second, context, STENO_BACKEND_CPU, NULL, 1, 0);
  listener_transcribe (&second);
  after = listener_get_stats (&second);
  g_assert_cmpuint (after.plans_compiled, ==, 0);
  g_assert_cmpuint (after.plan_cache_hits, ==, after.encoder_passes + after.decoder_passes);
}

static gint
count_allocations (Listener *listeners, guint n_listeners)
{
  n_allocations = 0;
  listeners_transcribe (listeners, n_listeners);
  return n_allocations;
}

static void
test_steady_state_allocates_nothing (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  Listener listeners[3];

  if (!COUNTS_ALLOCATIONS) {
    g_test_skip ("malloc cannot be counted under a sanitizer");
    return;
  }
  for (guint i = 0; i < G_N_ELEMENTS (listeners); i++)
    open_on (&listeners[i], context, STENO_BACKEND_CPU, NULL, 4, STENO_SAMPLE_RATE);
  g_assert_cmpint (count_allocations (listeners, 1), >, 0);
  g_assert_cmpint (count_allocations (listeners, 1), ==, 0);

  /* Which sizes of batch arise depends on timing, but there are only a few. */
  for (guint round = 0; count_allocations (listeners, G_N_ELEMENTS (listeners)) > 0; round++)
    g_assert_cmpuint (round, <, 8);
  for (guint i = 0; i < G_N_ELEMENTS (listeners); i++)
    listener_close (&listeners[i]);
}

/* The card goes at runs spread over the sentence, among them encoder and decoder passes. */
static void
test_card_lost_in_mid_sentence (void)
{
  g_auto (Listener) unharmed = { 0 };
  StenoStats stats;
  gint n_runs;

  open_on (&unharmed, NULL, STENO_BACKEND_CPU, NULL, 4, 0);
  listener_transcribe (&unharmed);
  stats = listener_get_stats (&unharmed);
  n_runs = (gint) (stats.encoder_passes + stats.decoder_passes);

  for (gint lost_at = 1; lost_at <= n_runs; lost_at += g_test_thorough () ? 1 : 7) {
    MockCard *cards = rig_reset_cards ();
    g_auto (Listener) listener = { 0 };
    RigWarnings warnings = { 0 };

    cards[1].free_bytes = 0;
    cards[2].free_bytes = 0;
    open_on (&listener, NULL, STENO_BACKEND_AUTO, &warnings, 4, 0);
    cards[0].runs_until_lost = lost_at;
    cards[1].lost = cards[2].lost = lost_at % 2;
    listener_transcribe (&listener);

    g_assert_cmpuint (warnings.count, ==, 1);
    g_assert_true (
        g_str_has_prefix (listener_get_stats (&listener).device, lost_at % 2 ? "cpu" : "other"));
    g_assert_cmpuint (steno_test_count_word_errors (unharmed.text, listener.text), ==, 0);
  }
}

int
main (int argc, char **argv)
{
  int status;

  rig_init (&argc, &argv);
  for (guint i = 0; i < STENO_TEST_N_SENTENCES; i++)
    sentences[i] = steno_test_speech_load (i);
  g_test_add_func ("/streams/company-changes-no-word", test_company_changes_no_word);
  g_test_add_func ("/streams/lanes-change-no-word", test_lanes_change_no_word);
  g_test_add_func ("/streams/sixteen-need-few-runs", test_sixteen_streams_need_few_runs);
  g_test_add_func ("/streams/plans-are-reused", test_plans_are_reused);
  g_test_add_func ("/streams/steady-state-allocates-nothing", test_steady_state_allocates_nothing);
  g_test_add_func ("/streams/card-lost-in-mid-sentence", test_card_lost_in_mid_sentence);
  status = g_test_run ();
  for (guint i = 0; i < STENO_TEST_N_SENTENCES; i++)
    steno_test_speech_free (sentences[i]);
  return status;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whole streams on generated checkpoints. With an argument, vulkan or cuda, it compares that back
 * end with the CPU instead.
 */
#include "parakeet.h"
#include "tests/device/listener.h"

#define N_STREAMS 5

static const guint latencies_ms[] = { STENO_DEFAULT_LATENCY_MS, 30000 };
static StenoTestSpeech *speech;

static StenoTestFolder *
write_model (const gchar *name, gboolean is_local)
{
  StenoTestFolder *folder = steno_test_folder_new ();
  StenoTestParakeet shape;

  g_assert_true (steno_test_parakeet_init (&shape, name));
  shape.is_local = is_local;
  shape.sureness = 3;
  steno_test_parakeet_write (&shape, folder);
  return folder;
}

static StenoStreamOptions
make_options (const gchar *folder, StenoBackendKind kind, guint latency_ms, RigWarnings *warnings)
{
  StenoStreamOptions options;

  rig_options_init (&options, kind, warnings);
  options.model = folder;
  options.language = "auto";
  options.latency_ms = latency_ms;
  options.device.n_threads = 1;
  return options;
}

static void
assert_same (const Listener *listener, const Listener *other)
{
  g_assert_cmpuint (steno_test_count_words (other->text), >=, 6);
  g_assert_cmpstr (listener->text, ==, other->text);
  g_assert_cmphex (listener->digest, ==, other->digest);
}

static void
test_company_changes_no_word (void)
{
  g_autoptr (StenoTestFolder) folder = write_model ("parakeet-mini", FALSE);
  g_autoptr (StenoContext) context = steno_context_new ();
  Listener listeners[N_STREAMS], alone[N_STREAMS];

  for (guint i = 0; i < N_STREAMS; i++) {
    const StenoStreamOptions options =
        make_options (folder, STENO_BACKEND_CPU, latencies_ms[i == 0], NULL);

    listener_open (&listeners[i], context, &options, speech->samples + (gsize) i * 7000, 64000);
    listener_transcribe (&listeners[i]);
    alone[i] = listeners[i];
    g_assert_true (i == 0 || !g_str_equal (alone[i].text, alone[i - 1].text));
  }
  listeners_transcribe (listeners, N_STREAMS);
  for (guint i = 0; i < N_STREAMS; i++) {
    assert_same (&listeners[i], &alone[i]);
    listener_close (&listeners[i]);
  }
}

/* Returns the final words with their times and confidences. It may leave the stream in mid-speech.
 */
static gchar *
feed_in_pieces (StenoStream *stream, gsize first, gsize end, gint max_piece, gboolean finishes)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (max_piece);
  GString *text = g_string_new (NULL);
  const StenoResult *result;

  steno_stream_reset (stream);
  for (gsize at = first, size; at < end; at += size) {
    size = g_rand_int_range (rand, max_piece / 4, max_piece);
    size = MIN (size, end - at);
    steno_stream_feed (stream, speech->samples + at, size);
    if (finishes && at + size == end)
      steno_stream_finish (stream);
    do {
      g_assert_true (steno_stream_update (stream, &result, NULL, NULL));
      for (guint i = 0; result && i < result->n_final; i++)
        g_string_append_printf (text, "%s %g %g %a\n", result->words[i].text,
            (gdouble) result->words[i].start_ns, (gdouble) result->words[i].end_ns,
            result->words[i].confidence);
    } while (result);
  }
  return g_string_free (text, FALSE);
}

/* The speech has a long pause. In between, the stream is reset in the middle of other speech. */
static void
test_words_depend_on_the_audio_alone (void)
{
  static const gint max_pieces[] = { 3, 5000, 4000000 };
  g_autoptr (StenoTestFolder) folder = write_model ("parakeet-mini-64", FALSE);
  const gsize end = (gsize) 12 * STENO_SAMPLE_RATE;

  for (gsize i = 0; i < G_N_ELEMENTS (latencies_ms); i++) {
    const StenoStreamOptions options =
        make_options (folder, STENO_BACKEND_CPU, latencies_ms[i], NULL);
    g_autoptr (StenoStream) stream = steno_stream_new (NULL, &options, NULL, NULL);
    g_autofree gchar *first = feed_in_pieces (stream, 0, end, 1600, TRUE);

    g_assert_cmpuint (strlen (first), >, 500);
    for (gsize j = 0; j < G_N_ELEMENTS (max_pieces); j++) {
      g_autofree gchar *other = feed_in_pieces (stream, 9000, 30000 + 30000 * j, 1600, j == 0);
      g_autofree gchar *again = feed_in_pieces (stream, 0, end, max_pieces[j], TRUE);

      g_assert_cmpstr (again, ==, first);
    }
  }
}

typedef struct {
  guint latency_ms;
  guint speech_ms;
  gboolean freezes_rows;
} Loss;

/* The card is lost after @lost_at runs, and the stream goes to another, or to the CPU. */
static void
listen_through_loss (
    Listener *listener, const gchar *folder, const Loss *loss, gint lost_at, gboolean to_cpu)
{
  RigWarnings warnings = { 0 };
  const StenoStreamOptions options =
      make_options (folder, STENO_BACKEND_AUTO, loss->latency_ms, &warnings);
  MockCard *cards = rig_reset_cards ();

  cards[1].free_bytes = cards[2].free_bytes = 0;
  listener_open (listener, NULL, &options, speech->samples,
      (gsize) loss->speech_ms * STENO_SAMPLE_RATE / 1000);
  cards[0].runs_until_lost = lost_at;
  cards[1].lost = cards[2].lost = to_cpu;
  listener_transcribe (listener);
  g_assert_cmpuint (warnings.count, ==, 1);
  g_assert_true (g_str_has_prefix (listener_get_stats (listener).device, to_cpu ? "cpu" : "other"));
  listener_close (listener);
}

/* A move costs the frozen past. This model has no use for one, so its words stay the same, unless
 * rows that its lower layers had frozen are encoded again with newer statistics. */
static void
test_card_lost_in_mid_sentence (gconstpointer data)
{
  const Loss *loss = data;
  g_autoptr (StenoTestFolder) folder = write_model ("parakeet-mini-64", TRUE);
  const StenoStreamOptions options =
      make_options (folder, STENO_BACKEND_AUTO, loss->latency_ms, NULL);
  MockCard *cards = rig_reset_cards ();
  Listener unharmed, on_card, on_cpu;
  gint n_runs;

  cards[1].free_bytes = cards[2].free_bytes = 0;
  listener_open (&unharmed, NULL, &options, speech->samples,
      (gsize) loss->speech_ms * STENO_SAMPLE_RATE / 1000);
  cards[0].n_runs = 0;
  listener_transcribe (&unharmed);
  n_runs = cards[0].n_runs;
  listener_close (&unharmed);
  g_assert_cmpint (n_runs, >, 20);
  g_assert_cmpuint (steno_test_count_words (unharmed.text), >=, 5);

  for (gint lost_at = n_runs; lost_at > 0; lost_at -= g_test_thorough () ? 1 : n_runs / 4) {
    listen_through_loss (&on_card, folder, loss, lost_at, FALSE);
    listen_through_loss (&on_cpu, folder, loss, lost_at, TRUE);
    g_assert_cmpstr (on_cpu.text, ==, on_card.text);
    g_assert_cmpuint (on_cpu.end_ns + 1000000000, >, unharmed.end_ns);
    if (!loss->freezes_rows)
      g_assert_cmpstr (on_cpu.text, ==, unharmed.text);
  }
}

/* Half of the speech goes on without a pause. A new plan or a longer guess costs memory once, but a
 * leak does so in every minute. */
static void
test_memory_is_flat (void)
{
  g_autoptr (StenoTestFolder) folder = write_model ("parakeet-mini-64", FALSE);
  const StenoStreamOptions options =
      make_options (folder, STENO_BACKEND_CPU, STENO_DEFAULT_LATENCY_MS, NULL);
  g_autoptr (StenoStream) stream = steno_stream_new (NULL, &options, NULL, NULL);
  const gsize piece = STENO_SAMPLE_RATE / 2;
  const StenoResult *result;
  gssize last_bytes = 0, least_growth = G_MAXSSIZE;
  guint n_words = 0;

  for (guint i = 0; i <= 480; i++) {
    steno_stream_feed (stream, speech->samples + i % (i / 60 % 2 ? 14 : 24) * piece, piece);
    while (steno_stream_update (stream, &result, NULL, NULL) && result)
      n_words += result->n_final;
    if (i % 120 == 0) {
      const gssize bytes = (gssize) steno_test_get_heap_bytes ();

      g_test_message ("%" G_GSSIZE_FORMAT " bytes", bytes);
      least_growth = MIN (least_growth, bytes - last_bytes);
      last_bytes = bytes;
    }
  }
  g_assert_cmpuint (n_words, >, 200);
  g_assert_cmpint (least_growth, <, 8192);
}

/* It is long enough for rows to be frozen. */
static void
test_gpu_says_the_same (gconstpointer kind)
{
  g_autoptr (StenoTestFolder) folder = write_model ("parakeet-mini", FALSE);
  StenoStreamOptions options = make_options (folder, STENO_BACKEND_CPU, 2000, NULL);
  g_auto (Listener) on_cpu = { 0 }, on_gpu = { 0 };

  options.profile.precision = STENO_PRECISION_F32;
  options.device.mask = STENO_BACKEND_MASK_ALL;
  listener_open (&on_cpu, NULL, &options, speech->samples, 60000);
  options.device.backend = GPOINTER_TO_INT (kind);
  listener_open (&on_gpu, NULL, &options, speech->samples, 60000);
  listener_transcribe (&on_cpu);
  listener_transcribe (&on_gpu);
  g_assert_true (g_str_has_prefix (
      listener_get_stats (&on_gpu).device, steno_backend_kind_get_name (options.device.backend)));
  g_assert_cmpuint (steno_test_count_words (on_cpu.text), >=, 6);
  g_assert_cmpstr (on_gpu.text, ==, on_cpu.text);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestSpeech) sentences = speech = steno_test_speech_join (0, 2, 2600);

  if (g_strcmp0 (argv[1], "vulkan") == 0 || g_strcmp0 (argv[1], "cuda") == 0) {
    g_test_init (&argc, &argv, NULL);
    g_test_add_data_func ("/streams/gpu-says-the-same",
        GINT_TO_POINTER (g_str_equal (argv[1], "cuda") ? STENO_BACKEND_CUDA : STENO_BACKEND_VULKAN),
        test_gpu_says_the_same);
    return g_test_run ();
  }
  rig_init (&argc, &argv);
  g_test_add_func ("/streams/company-changes-no-word", test_company_changes_no_word);
  g_test_add_func (
      "/streams/words-depend-on-the-audio-alone", test_words_depend_on_the_audio_alone);
  g_test_add_data_func ("/streams/card-lost/warming-up",
      &(Loss){ .latency_ms = STENO_DEFAULT_LATENCY_MS, .speech_ms = 2400 },
      test_card_lost_in_mid_sentence);
  g_test_add_data_func ("/streams/card-lost/live",
      &(Loss){ .latency_ms = STENO_DEFAULT_LATENCY_MS, .speech_ms = 5000, .freezes_rows = TRUE },
      test_card_lost_in_mid_sentence);
  g_test_add_data_func ("/streams/card-lost/file",
      &(Loss){ .latency_ms = 30000, .speech_ms = 5000 }, test_card_lost_in_mid_sentence);
  g_test_add_func ("/streams/memory-is-flat", test_memory_is_flat);
  return g_test_run ();
}

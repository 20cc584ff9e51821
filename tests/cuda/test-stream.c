/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Streams on the stand-in, through the public interface: real words, and bad input. A process lists
 * its cards once, so each kind of driver gets a subprocess.
 */
#include "generator.h"
#include "steno.h"
#include "support.h"

#define SENTENCE 4

typedef struct {
  StenoStreamOptions options;
  StenoStream *stream;
  GString *text;
  guint n_warnings;
  gchar *warning;
  guint n_words_before_warning;
} Listener;

static void
on_warning (const GError *warning, gpointer data)
{
  Listener *listener = data;

  listener->n_warnings++;
  listener->n_words_before_warning = steno_test_count_words (listener->text->str);
  g_free (listener->warning);
  listener->warning = g_strdup (warning->message);
}

static Listener *
listener_new (const gchar *model, StenoBackendKind backend, StenoPrecision precision)
{
  Listener *listener = g_new0 (Listener, 1);

  steno_stream_options_init (&listener->options);
  listener->options.model = model;
  listener->options.language = "en";
  listener->options.device.mask = STENO_BACKEND_MASK_CUDA;
  listener->options.device.backend = backend;
  listener->options.profile.precision = precision;
  listener->options.warning = on_warning;
  listener->options.user_data = listener;
  listener->text = g_string_new ("");
  return listener;
}

static void
listener_free (Listener *listener)
{
  g_clear_pointer (&listener->stream, steno_stream_free);
  g_string_free (listener->text, TRUE);
  g_free (listener->warning);
  g_free (listener);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Listener, listener_free)

/* Starts a stream and gives it the sentence's first @max_samples. */
static gboolean
hear (Listener *listener, StenoContext *context, gsize max_samples, GError **error)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SENTENCE);
  const StenoResult *result;

  listener->stream = steno_stream_new (context, &listener->options, NULL, error);
  if (!listener->stream)
    return FALSE;
  steno_stream_feed (listener->stream, speech->samples, MIN (speech->n_samples, max_samples));
  steno_stream_finish (listener->stream);
  while (steno_stream_update (listener->stream, &result, NULL, error)) {
    if (!result)
      return TRUE;
    for (guint i = 0; i < result->n_final; i++)
      g_string_append_printf (
          listener->text, "%s%s", result->words[i].space_before ? " " : "", result->words[i].text);
  }
  return FALSE;
}

static StenoStats
hear_on (Listener *listener, StenoContext *context, gsize max_samples, const gchar *device)
{
  g_autoptr (GError) error = NULL;
  StenoStats stats;

  hear (listener, context, max_samples, &error);
  g_assert_no_error (error);
  steno_stream_get_stats (listener->stream, &stats);
  g_assert_true (g_str_has_prefix (stats.device, device));
  return stats;
}

/* This also leaves the model's padding in the cache, which would take the stand-in long. */
static Listener *
hear_on_cpu (const gchar *model, gsize max_samples)
{
  Listener *cpu = listener_new (model, STENO_BACKEND_CPU, STENO_PRECISION_F32);

  hear_on (cpu, NULL, max_samples, "cpu:");
  return cpu;
}

/* Returns TRUE in a subprocess with these cards. An empty file there hides the library @broken. */
static gboolean
in_subprocess (const gchar *cards, const gchar *broken)
{
  g_autofree gchar *path = g_strdup (g_getenv ("LD_LIBRARY_PATH"));
  g_autoptr (StenoTestFolder) folder = NULL;

  if (g_test_subprocess ())
    return TRUE;
  if (broken) {
    folder = steno_test_folder_new ();

    g_autofree gchar *file = g_build_filename (folder, broken, NULL);
    g_autofree gchar *longer = g_strconcat (folder, ":", path, NULL);

    g_assert_true (g_file_set_contents (file, "", 0, NULL));
    g_setenv ("LD_LIBRARY_PATH", longer, TRUE);
  }
  g_setenv ("STAND_IN_CUDA", cards, TRUE);
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_setenv ("LD_LIBRARY_PATH", path, TRUE);
  g_test_trap_assert_passed ();
  return FALSE;
}

static void
test_words (void)
{
  if (!in_subprocess ("", NULL))
    return;

  const gchar *tiny = steno_test_get_tiny_model ();
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SENTENCE);
  g_autoptr (Listener) cpu = hear_on_cpu (tiny, G_MAXSIZE);
  g_autoptr (Listener) card = listener_new (tiny, STENO_BACKEND_AUTO, STENO_PRECISION_AUTO);
  StenoStats stats = hear_on (card, NULL, G_MAXSIZE, "cuda:0");

  g_assert_cmpuint (steno_test_count_word_errors (speech->text, cpu->text->str), <=, 2);
  g_assert_cmpstr (card->text->str, ==, cpu->text->str);
  g_assert_cmpuint (card->n_warnings, ==, 0);
  g_assert_cmpint (stats.precision, ==, STENO_PRECISION_F16);
  g_assert_cmpuint (stats.captures, ==, stats.plans_compiled);
  g_assert_cmpuint (stats.replays, ==, stats.encoder_passes + stats.decoder_passes);
}

static void
check_failure_in_mid_sentence (const gchar *card, const gchar *cause)
{
  if (!in_subprocess (card, NULL))
    return;

  const gchar *tiny = steno_test_get_tiny_model ();
  g_autoptr (Listener) cpu = hear_on_cpu (tiny, G_MAXSIZE);
  g_autoptr (Listener) moved = listener_new (tiny, STENO_BACKEND_AUTO, STENO_PRECISION_F32);

  hear_on (moved, NULL, G_MAXSIZE, "cpu:");
  g_assert_cmpuint (moved->n_warnings, ==, 1);
  g_assert_nonnull (strstr (moved->warning, cause));
  g_assert_cmpuint (moved->n_words_before_warning, >, 0);
  g_assert_cmpuint (moved->n_words_before_warning, <, steno_test_count_words (cpu->text->str));
  g_assert_cmpuint (steno_test_count_word_errors (cpu->text->str, moved->text->str), ==, 0);
}

static void
test_error_in_mid_sentence (void)
{
  check_failure_in_mid_sentence ("fail=cuGraphLaunch,after=13", "CUDA_ERROR_LAUNCH_FAILED");
}

static void
test_hang_in_mid_sentence (void)
{
  if (g_test_subprocess ())
    g_setenv ("STENO_CUDA_DEADLINE_MS", "2000", TRUE);
  check_failure_in_mid_sentence ("hang=cuGraphLaunch,after=13", "did not answer within 2 s");
}

static const gchar *
mini_model (void)
{
  return g_getenv ("STENO_TEST_MINI");
}

static void
test_configurations_share_a_context (void)
{
  if (!in_subprocess ("", NULL))
    return;

  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (Listener) usual =
      listener_new (mini_model (), STENO_BACKEND_CUDA, STENO_PRECISION_INT8);
  g_autoptr (Listener) direct =
      listener_new (mini_model (), STENO_BACKEND_CUDA, STENO_PRECISION_F16);
  StenoStats with_graphs, without;

  direct->options.device.cuda.enable_cuda_graphs = FALSE;
  with_graphs = hear_on (usual, context, STENO_SAMPLE_RATE, "cuda:0");
  without = hear_on (direct, context, STENO_SAMPLE_RATE, "cuda:0");
  g_assert_cmpint (with_graphs.precision, ==, STENO_PRECISION_F16);
  g_assert_cmpuint (with_graphs.replays, >, 0);
  g_assert_cmpuint (without.replays, ==, 0);
  g_assert_cmpuint (without.dispatches, ==, with_graphs.dispatches);
}

/* The build's own cuBLAS is hidden, and the stand-in poses as that of another toolkit. */
static void
test_cublas_12_in_its_toolkit (void)
{
  g_autoptr (StenoTestFolder) toolkit = NULL;
  g_autoptr (Listener) listener = NULL;
  g_autofree gchar *real = NULL, *folder = NULL, *link = NULL;

  if (!in_subprocess ("", CUBLAS_LIBRARY))
    return;
  toolkit = steno_test_folder_new ();
  real = g_build_filename (g_getenv ("CUDA_HOME"), CUBLAS_LIBRARY, NULL);
  folder = g_build_filename (toolkit, "lib64", NULL);
  link = g_build_filename (folder, "libcublas.so.12", NULL);
  g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
  g_assert_no_errno (symlink (real, link));
  g_setenv ("CUDA_HOME", toolkit, TRUE);
  listener = listener_new (mini_model (), STENO_BACKEND_CUDA, STENO_PRECISION_F32);
  hear_on (listener, NULL, STENO_SAMPLE_RATE, "cuda:0");
}

typedef struct {
  const gchar *name;
  const gchar *cards;
  const gchar *broken_library;
  gint device_id;
  StenoError code;
  const gchar *cause; /* a pattern */
} Fault;

static const Fault faults[] = {
  { "no-driver", "", "libcuda.so.1", -1, STENO_ERROR_NO_DEVICE,
      "*libcuda.so.1*install the NVIDIA driver*" },
  { "no-card", "none", NULL, -1, STENO_ERROR_NO_DEVICE, "*CUDA_ERROR_NO_DEVICE*" },
  { "old-driver", "version=10020", NULL, -1, STENO_ERROR_DEVICE_FAILED, "*too old*10.2*update*" },
  { "broken-driver", "fail=cuInit,code=803,times=9", NULL, -1, STENO_ERROR_DEVICE_FAILED,
      "*cuInit*803*" },
  { "no-cublas", "", CUBLAS_LIBRARY, -1, STENO_ERROR_DEVICE_FAILED, "*install cuBLAS*" },
  { "no-code", "arch=70,fail=cuDevicePrimaryCtxRetain", NULL, -1, STENO_ERROR_NO_DEVICE,
      "*no code for the card*7.5*" },
  { "wrong-device-id", ";", NULL, 2, STENO_ERROR_NO_DEVICE, "*device-id*" },
  { "out-of-memory", "memory-mib=8", NULL, -1, STENO_ERROR_OUT_OF_MEMORY, "*out of memory*" },
  { "mid-stream", "fail=cuGraphLaunch,after=3,times=1000", NULL, -1, STENO_ERROR_DEVICE_FAILED,
      "*cuGraphLaunch*CUDA_ERROR_LAUNCH_FAILED*" },
};

static void
assert_cause (const Fault *fault, const gchar *message)
{
  if (!g_pattern_match_simple (fault->cause, message))
    g_error ("\"%s\" does not match \"%s\"", message, fault->cause);
}

static void
test_fault (const Fault *fault, StenoBackendKind backend)
{
  if (!in_subprocess (fault->cards, fault->broken_library))
    return;

  g_autoptr (Listener) listener = listener_new (mini_model (), backend, STENO_PRECISION_F32);
  g_autoptr (GError) error = NULL;

  listener->options.device.cuda.device_id = fault->device_id;
  if (backend == STENO_BACKEND_CUDA) {
    g_assert_false (hear (listener, NULL, STENO_SAMPLE_RATE, &error));
    g_assert_error (error, STENO_ERROR, (gint) fault->code);
    assert_cause (fault, error->message);
    return;
  }
  hear_on (listener, NULL, STENO_SAMPLE_RATE, "cpu:");
  g_assert_cmpuint (listener->n_warnings, ==, 1);
  assert_cause (fault, listener->warning);
}

static void
test_fault_with_auto (gconstpointer fault)
{
  test_fault (fault, STENO_BACKEND_AUTO);
}

static void
test_fault_with_cuda (gconstpointer fault)
{
  test_fault (fault, STENO_BACKEND_CUDA);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) folder = NULL;
  StenoTestCheckpoint mini;

  g_test_init (&argc, &argv, NULL);
  if (!g_test_subprocess ()) {
    folder = steno_test_use_private_cache ();
    steno_test_checkpoint_init (&mini, "mini");
    steno_test_checkpoint_write (&mini, folder);
    g_setenv ("STENO_TEST_MINI", folder, TRUE);
    listener_free (hear_on_cpu (folder, STENO_SAMPLE_RATE));
  }

  g_test_add_func ("/tiny/words", test_words);
  g_test_add_func ("/tiny/hang-in-mid-sentence", test_hang_in_mid_sentence);
  if (g_test_thorough () || g_test_subprocess ())
    g_test_add_func ("/tiny/error-in-mid-sentence", test_error_in_mid_sentence);
  g_test_add_func ("/mini/configurations-share-a-context", test_configurations_share_a_context);
  g_test_add_func ("/mini/cublas-12-in-its-toolkit", test_cublas_12_in_its_toolkit);
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++) {
    g_autofree gchar *with_auto = g_strconcat ("/mini/auto-", faults[i].name, NULL);
    g_autofree gchar *with_cuda = g_strconcat ("/mini/cuda-", faults[i].name, NULL);

    g_test_add_data_func (with_auto, &faults[i], test_fault_with_auto);
    g_test_add_data_func (with_cuda, &faults[i], test_fault_with_cuda);
  }
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whole streams on Vulkan: their words, their steady state, and what becomes of them when the
 * device is missing or fails.
 */
#include "generator.h"
#include "rig.h"
#include "steno.h"
#include "support.h"

#define SHORT_SENTENCE 1
#define FILE_LATENCY_MS 30000

typedef struct {
  StenoStream *stream;
  GString *text;
  GString *warnings;
  StenoStats stats;
  GError *error;
} Listener;

static void
listener_clear (Listener *listener)
{
  g_clear_pointer (&listener->stream, steno_stream_free);
  g_string_free (listener->text, TRUE);
  g_string_free (listener->warnings, TRUE);
  g_clear_error (&listener->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Listener, listener_clear)

static void
on_warning (const GError *warning, gpointer listener)
{
  g_string_append_printf (((Listener *) listener)->warnings, "%s\n", warning->message);
}

static gboolean
listener_open (Listener *listener, const gchar *model, StenoBackendKind backend, guint latency_ms)
{
  StenoStreamOptions options;

  *listener =
      (Listener){ .stream = NULL, .text = g_string_new (NULL), .warnings = g_string_new (NULL) };
  steno_stream_options_init (&options);
  options.model = model;
  options.language = "en";
  options.latency_ms = latency_ms;
  options.profile.precision = STENO_PRECISION_F32;
  options.device.backend = backend;
  options.device.mask = steno_backend_mask_for_backend (STENO_BACKEND_VULKAN);
  options.warning = on_warning;
  options.user_data = listener;
  listener->stream = steno_stream_new (NULL, &options, NULL, &listener->error);
  return listener->stream != NULL;
}

/* Runs updates until there are @n_words or more, or no more updates. */
static gboolean
listener_drain (Listener *listener, guint n_words)
{
  const StenoResult *result = NULL;

  while (steno_test_count_words (listener->text->str) < n_words &&
      steno_stream_update (listener->stream, &result, NULL, &listener->error) && result) {
    for (guint i = 0; i < result->n_final; i++)
      g_string_append_printf (
          listener->text, "%s%s", result->words[i].space_before ? " " : "", result->words[i].text);
  }
  steno_stream_get_stats (listener->stream, &listener->stats);
  return listener->error == NULL;
}

static void
listener_feed (Listener *listener)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  steno_stream_feed (listener->stream, speech->samples, speech->n_samples);
  steno_stream_finish (listener->stream);
}

static gboolean
listener_hear (Listener *listener)
{
  listener_feed (listener);
  return listener_drain (listener, G_MAXUINT);
}

/* The process remembers its devices, so each test has one of its own. */
static gboolean
in_own_process (void)
{
  if (g_test_subprocess ())
    return TRUE;
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
  return FALSE;
}

static void
assert_contains (const gchar *text, const gchar *part)
{
  if (!strstr (text, part))
    g_error ("\"%s\" is not in \"%s\"", part, text);
}

/* It also leaves the model's padding in the disk cache, which would take lavapipe long. */
static gchar *
words_on_cpu (guint latency_ms)
{
  g_auto (Listener) cpu;

  g_assert_true (listener_open (&cpu, steno_test_get_tiny_model (), STENO_BACKEND_CPU, latency_ms));
  g_assert_true (listener_hear (&cpu));
  g_assert_cmpuint (steno_test_count_words (cpu.text->str), >=, 7);
  return g_strdup (cpu.text->str);
}

static void
test_words (void)
{
  if (!in_own_process ())
    return;

  g_autofree gchar *expected = words_on_cpu (FILE_LATENCY_MS);
  g_auto (Listener) gpu;

  g_assert_true (
      listener_open (&gpu, steno_test_get_tiny_model (), STENO_BACKEND_VULKAN, FILE_LATENCY_MS));
  g_assert_true (listener_hear (&gpu));
  assert_contains (gpu.stats.device, "vulkan");
  g_assert_cmpstr (gpu.warnings->str, ==, "");
  g_assert_cmpstr (gpu.text->str, ==, expected);
}

static void
test_lost_device_with_auto (void)
{
  if (!in_own_process ())
    return;

  StandIn *controls = reset_stand_in ();
  g_autofree gchar *expected = words_on_cpu (STENO_DEFAULT_LATENCY_MS);
  g_auto (Listener) gpu;

  g_assert_true (listener_open (
      &gpu, steno_test_get_tiny_model (), STENO_BACKEND_AUTO, STENO_DEFAULT_LATENCY_MS));
  listener_feed (&gpu);
  g_assert_true (listener_drain (&gpu, 1));
  assert_contains (gpu.stats.device, "vulkan");

  /* In the next update's first decoder pass. */
  controls->lose_at_submit = controls->n_submits + 2;
  g_assert_true (listener_drain (&gpu, G_MAXUINT));
  assert_contains (gpu.warnings->str, "device was lost");
  assert_contains (gpu.stats.device, "cpu");
  g_assert_cmpuint (steno_test_count_word_errors (expected, gpu.text->str), ==, 0);
}

/* A generated checkpoint, whose words do not matter, with its padding computed. */
static StenoTestFolder *
make_mini_model (void)
{
  StenoTestFolder *folder = steno_test_use_private_cache ();
  StenoTestCheckpoint checkpoint;
  g_auto (Listener) cpu;

  steno_test_checkpoint_init (&checkpoint, "mini");
  steno_test_checkpoint_write (&checkpoint, folder);
  g_assert_true (listener_open (&cpu, folder, STENO_BACKEND_CPU, FILE_LATENCY_MS));
  return folder;
}

static void
test_steady_state (void)
{
  if (!in_own_process ())
    return;

  StandIn *controls = reset_stand_in ();
  g_autoptr (StenoTestFolder) model = make_mini_model ();
  g_auto (Listener) gpu;

  g_assert_true (listener_open (&gpu, model, STENO_BACKEND_VULKAN, STENO_DEFAULT_LATENCY_MS));
  g_assert_true (listener_hear (&gpu));

  StenoStats before = gpu.stats;

  steno_stream_reset (gpu.stream);
  controls->n_requests = controls->n_submits = 0;
  g_assert_true (listener_hear (&gpu));

  guint64 n_encoder = gpu.stats.encoder_passes - before.encoder_passes;
  guint64 n_decoder = gpu.stats.decoder_passes - before.decoder_passes;

  g_assert_cmpuint (n_encoder, >, 3);
  g_assert_cmpuint (n_decoder, >, 3);
  g_assert_cmpuint (controls->n_submits, ==, n_encoder + n_decoder);
  g_assert_cmpuint (controls->n_requests, ==, 0);
  g_assert_cmpuint (gpu.stats.plans_compiled, ==, before.plans_compiled);
  g_assert_cmpuint (gpu.stats.captures, ==, before.captures);
  g_assert_cmpuint (gpu.stats.replays - before.replays, ==, n_encoder + n_decoder);
}

typedef struct {
  const gchar *name;
  StenoError code;
  const gchar *message;
  StandIn controls;
  const gchar *variable; /* to point at a folder whose only file is an empty libvulkan.so.1 */
} Fault;

static const Fault faults[] = {
  { .name = "no-loader",
      .code = STENO_ERROR_NO_DEVICE,
      .message = "No Vulkan loader",
      .variable = "LD_LIBRARY_PATH" },
  { .name = "no-driver",
      .code = STENO_ERROR_NO_DEVICE,
      .message = "finds no driver",
      .variable = "VK_ICD_FILENAMES" },
  { .name = "no-device",
      .code = STENO_ERROR_NO_DEVICE,
      .message = "find no card",
      .controls = { .no_cards = TRUE } },
  { .name = "old-device",
      .code = STENO_ERROR_NO_DEVICE,
      .message = "bufferDeviceAddress",
      .controls = { .no_addresses = TRUE } },
  { .name = "little-memory",
      .code = STENO_ERROR_OUT_OF_MEMORY,
      .message = "out of memory",
      .controls = { .heap_bytes = 2 << 20 } },
  { .name = "small-limit",
      .code = STENO_ERROR_NO_DEVICE,
      .message = "maxStorageBufferRange",
      .controls = { .storage_range = 100000 } },
  { .name = "wrong-answer",
      .code = STENO_ERROR_DEVICE_FAILED,
      .message = "known-answer",
      .controls = { .skip_attention = TRUE } },
  { .name = "lost-loading",
      .code = STENO_ERROR_DEVICE_FAILED,
      .message = "device was lost",
      .controls = { .lose_at_submit = 15 } },
};

static void
arm (const Fault *fault)
{
  if (!fault->variable) {
    StandIn *controls = reset_stand_in ();

    *controls = fault->controls;
    controls->card = CARD_DISCRETE;
  }
}

static void
check_fault (const Fault *fault)
{
  g_autoptr (StenoTestFolder) model = make_mini_model ();

  for (gint named = 0; named < 2; named++) {
    g_auto (Listener) listener;

    arm (fault);
    if (listener_open (
            &listener, model, named ? STENO_BACKEND_VULKAN : STENO_BACKEND_AUTO, FILE_LATENCY_MS))
      listener_hear (&listener);
    if (named) {
      g_assert_error (listener.error, STENO_ERROR, (gint) fault->code);
      assert_contains (listener.error->message, fault->message);
    } else {
      g_assert_no_error (listener.error);
      assert_contains (listener.stats.device, "cpu");
      g_assert_cmpuint (listener.stats.decoder_passes, >, 0);
      assert_contains (listener.warnings->str, fault->message);
    }
  }
}

static void
test_fault (gconstpointer data)
{
  const Fault *fault = data;

  if (g_test_subprocess ()) {
    check_fault (fault);
  } else if (!fault->variable) {
    in_own_process ();
  } else {
    g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
    g_autofree gchar *usual = g_strdup (g_getenv (fault->variable));

    steno_test_write_file (folder, "libvulkan.so.1", "", 0);
    g_setenv (fault->variable, folder, TRUE);
    in_own_process ();
    g_setenv (fault->variable, usual, TRUE);
  }
}

static void
test_lost_device_by_name (void)
{
  if (!in_own_process ())
    return;

  StandIn *controls = reset_stand_in ();
  g_autoptr (StenoTestFolder) model = make_mini_model ();
  g_auto (Listener) gpu;

  g_assert_true (listener_open (&gpu, model, STENO_BACKEND_VULKAN, FILE_LATENCY_MS));
  controls->lose_at_submit = controls->n_submits + 2;
  g_assert_false (listener_hear (&gpu));
  g_assert_error (gpu.error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  assert_contains (gpu.error->message, "device was lost");
}

static void
test_listing (void)
{
  g_autoptr (GPtrArray) devices = steno_list_devices (STENO_BACKEND_MASK_VULKAN);
  g_autofree gchar *maps = NULL;
  guint n_found = 0;

  for (guint i = 0; i < devices->len; i++) {
    const StenoDeviceDescription *device = devices->pdata[i];

    if (device->kind == STENO_BACKEND_VULKAN) {
      g_assert_cmpstr (device->name, ==, "vulkan:0 llvmpipe");
      g_assert_cmpstr (device->type, ==, "software");
      n_found++;
    }
  }
  g_assert_cmpuint (n_found, ==, 1);
  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  g_assert_null (strstr (maps, "libvulkan_lvp"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  /* This machine may have no GPU's device node, without which auto starts no driver. */
  g_setenv ("STENO_AUTO_SOFTWARE", "1", TRUE);
  g_test_add_func ("/listing-unloads-the-driver", test_listing);
  g_test_add_func ("/words", test_words);
  g_test_add_func ("/steady-state", test_steady_state);
  g_test_add_func ("/fault/lost-with-auto", test_lost_device_with_auto);
  g_test_add_func ("/fault/lost-by-name", test_lost_device_by_name);
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++) {
    g_autofree gchar *path = g_strconcat ("/fault/", faults[i].name, NULL);

    g_test_add_data_func (path, &faults[i], test_fault);
  }
  return g_test_run ();
}

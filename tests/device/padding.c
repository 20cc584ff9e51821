/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's padding when a GPU computes it: how it is read back, and what is kept on disk.
 */
#include "listener.h"
#include "models/whisper/model.h"
#include "tests/support/generator.h"

static StenoTestCheckpoint mini;
static StenoTestFolder *model;

/* The one saved padding, or NULL. It leaves the disk. */
static GBytes *
take_saved_padding (void)
{
  g_autofree gchar *folder = g_build_filename (g_getenv ("XDG_CACHE_HOME"), "steno", NULL);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  GBytes *saved = NULL;

  for (const gchar *name; (name = g_dir_read_name (dir));) {
    g_autoptr (GFile) file = g_file_new_build_filename (folder, name, NULL);

    if (!g_str_has_prefix (name, "padding-"))
      continue;
    g_assert_null (saved);
    saved = g_file_load_bytes (file, NULL, NULL, NULL);
    g_assert_true (g_file_delete (file, NULL, NULL));
  }
  return saved;
}

static StenoStreamOptions
get_options (StenoBackendKind kind, RigWarnings *warnings)
{
  StenoStreamOptions options;

  rig_options_init (&options, kind, warnings);
  options.model = model;
  options.device.n_threads = 1;
  return options;
}

/* A card that has passed the known answers. */
static MockCard *
set_up (void)
{
  MockCard *card = rig_reset_cards ();

  rig_keep_only_first_card ();
  rig_get_card (0)->trusted = G_MAXUINT;
  return card;
}

static GBytes *
compute_on (StenoBackendKind kind)
{
  const StenoStreamOptions options = get_options (kind, NULL);
  g_auto (Listener) listener = { 0 };

  listener_open (&listener, NULL, &options, NULL, 0);
  return take_saved_padding ();
}

/* The mock computes exactly as the CPU does. A file's key follows its data. */
static void
test_one_read_a_cache (void)
{
  MockCard *card = set_up ();
  const guint n_caches = mini.n_encoder_layers + mini.n_decoder_layers;
  const gsize size = sizeof (float) * n_caches * STENO_WHISPER_N_PADDING_ROWS * 2 * mini.width;
  g_autoptr (GBytes) on_cpu = compute_on (STENO_BACKEND_CPU);
  g_autoptr (GBytes) on_card = compute_on (STENO_BACKEND_OTHER);

  g_assert_cmpint (card->n_cache_reads, ==, n_caches);
  g_assert_cmpuint (g_bytes_get_size (on_card), >, size);
  g_assert_cmpmem (g_bytes_get_data (on_card, NULL), size, g_bytes_get_data (on_cpu, NULL), size);
}

static void
test_nan_is_refused (void)
{
  RigWarnings warnings = { 0 };
  StenoStreamOptions options = get_options (STENO_BACKEND_OTHER, &warnings);
  g_autoptr (GError) error = NULL;
  g_auto (Listener) listener = { 0 };

  set_up ()->nan_caches = TRUE;
  g_assert_null (steno_stream_new (NULL, &options, NULL, &error));
  rig_assert_error (error, STENO_ERROR_DEVICE_FAILED, "other:0*not finite*");
  g_assert_null (take_saved_padding ());

  options = get_options (STENO_BACKEND_AUTO, &warnings);
  listener_open (&listener, NULL, &options, NULL, 0);
  g_assert_true (g_str_has_prefix (listener_get_stats (&listener).device, "cpu:"));
  g_assert_cmpuint (warnings.count, ==, 1);
  g_assert_nonnull (strstr (warnings.last, "not finite"));
  g_bytes_unref (take_saved_padding ());
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) folder = steno_test_use_private_cache ();

  rig_init (&argc, &argv);
  model = folder;
  steno_test_checkpoint_init (&mini, "mini");
  mini.n_encoder_layers = mini.n_decoder_layers = 1;
  steno_test_checkpoint_write (&mini, model);
  g_test_add_func ("/padding/one-read-a-cache", test_one_read_a_cache);
  g_test_add_func ("/padding/nan-is-refused", test_nan_is_refused);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Every wait on a hung card ends. A hung card stays so, and each test therefore has its own.
 */
#include "rig.h"
#include "stand-in.h"
#include "support.h"

static const StenoWhisper *model;

static RigSetup
on_next_card (void)
{
  static guint n_used;
  RigSetup setup = rig_setup ();

  setup.card = n_used++;
  setup.options.cuda.enable_memory_pools = FALSE;
  stand_in_set ((int) setup.card, "arch=86");
  return setup;
}

static void
assert_hung (GError **error)
{
  g_assert_error (*error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  g_assert_true (g_pattern_match_simple ("*did not answer*restarted*", (*error)->message));
  g_clear_error (error);
}

static gint64
count (RigSetup setup, const gchar *name)
{
  return stand_in_count ((int) setup.card, name);
}

static void
test_pass (void)
{
  RigSetup setup = on_next_card (), other_setup = setup;
  g_autoptr (GError) error = NULL;
  Rig *rig = rig_new (model, setup, NULL), *other;
  gint64 n_calls = count (setup, "cuStreamQuery");

  other_setup.options.cuda.max_streams = 1;
  other = rig_new (model, other_setup, NULL);
  g_assert_true (other->device != rig->device);
  stand_in_set ((int) setup.card, "hang=cuGraphLaunch");
  g_assert_false (rig_encode (rig, &error));
  assert_hung (&error);
  /* Spinning until the deadline would take millions. */
  g_assert_cmpint (count (setup, "cuStreamQuery") - n_calls, <, 50000);

  /* Neither another opening, nor closing, nor a new opening goes near the card. */
  n_calls = count (setup, "cuCtxPushCurrent");
  g_assert_false (rig_encode (other, &error));
  assert_hung (&error);
  rig_free (other);
  rig_free (rig);
  g_assert_null (rig_new (model, setup, &error));
  assert_hung (&error);
  g_assert_cmpint (count (setup, "cuCtxPushCurrent"), ==, n_calls);
  g_assert_cmpint (count (setup, "blocked"), ==, 0);
}

static void
test_loading (gconstpointer setting)
{
  RigSetup setup = on_next_card ();
  g_autoptr (GError) error = NULL;

  stand_in_set ((int) setup.card, setting);
  g_assert_null (rig_new (model, setup, &error));
  assert_hung (&error);
  g_assert_cmpint (count (setup, "blocked"), ==, 0);
}

static void
test_reading (void)
{
  RigSetup setup = on_next_card ();
  g_autoptr (GError) error = NULL;
  g_autoptr (Rig) rig = rig_new (model, setup, NULL);
  float row[2 * STENO_HEAD_SIZE];

  stand_in_set ((int) setup.card, "hang=cuMemcpyDtoHAsync");
  g_assert_false (rig->device->backend->read_cache (
      rig->device->handle, rig->state->handle, 0, 0, 1, row, &error));
  assert_hung (&error);
  g_assert_cmpint (count (setup, "blocked"), ==, 0);
}

/* As when a stream ends while another's pass hangs, before that has met its deadline. */
static void
test_freeing (gconstpointer setting)
{
  RigSetup setup = on_next_card ();
  g_autoptr (GError) error = NULL;
  Rig *rig = rig_new (model, setup, NULL);

  g_assert_true (rig_decode (rig, 1, NULL));
  stand_in_set ((int) setup.card, setting);
  rig_free (rig);
  while (count (setup, "blocked") == 0)
    g_usleep (1000);
  g_assert_null (rig_new (model, setup, &error));
  assert_hung (&error);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) folder = steno_test_use_private_cache ();
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoTestCheckpoint mini;

  g_test_init (&argc, &argv, NULL);
  g_setenv ("STENO_CUDA_DEADLINE_MS", "1000", TRUE);
  steno_test_checkpoint_init (&mini, "mini");
  mini.n_encoder_layers = mini.n_decoder_layers = 1;
  model = rig_generate_model (context, &mini, folder);

  g_test_add_func ("/hang/pass", test_pass);
  g_test_add_data_func ("/hang/zeroing", "hang=cuMemsetD8Async", test_loading);
  g_test_add_data_func ("/hang/upload", "hang=cuMemcpyHtoDAsync,after=3", test_loading);
  g_test_add_func ("/hang/download", test_reading);
  g_test_add_data_func ("/hang/free", "hang=cuMemFree", test_freeing);
  g_test_add_data_func ("/hang/close", "hang=cublasDestroy", test_freeing);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The known-answer check runs every kernel that a model does, and notices a wrong value in each.
 */
#include "device/known-answers.h"
#include "device/plan.h"
#include "generator.h"
#include "models/family.h"
#include "parakeet.h"
#include "rig.h"
#include "support.h"

static StandIn *controls;

static StenoDevice *
open_card (Card card)
{
  controls = reset_stand_in ();
  controls->card = card;
  return steno_device_open_index (STENO_BACKEND_VULKAN, 0, NULL, NULL);
}

static gboolean
passes (StenoDevice *device, StenoSuite suite)
{
  g_autoptr (GError) error = NULL;

  if (steno_suite_check (suite, device, STENO_PRECISION_F16, NULL, &error))
    return TRUE;
  g_assert_nonnull (strstr (error->message, "known-answer"));
  return FALSE;
}

static void
test_each_kernel_spoiled (void)
{
  g_autoptr (StenoDevice) device = open_card (CARD_DISCRETE);
  guint n_kernels = 0;

  /* A device builds a kernel once, so each suite is tried on those that it adds. */
  for (StenoSuite suite = 0; suite < STENO_N_SUITES; suite++) {
    controls->kernels_built = controls->spoiled_kernel = 0;
    g_assert_true (passes (device, suite));
    while (++controls->spoiled_kernel < 64) {
      if (!(controls->kernels_built >> controls->spoiled_kernel & 1))
        continue;
      n_kernels++;
      if (passes (device, suite))
        g_test_fail_printf ("Suite %d misses kernel %u", suite, controls->spoiled_kernel);
    }
  }
  g_test_message ("%u kernels", n_kernels);
  g_assert_cmpuint (n_kernels, >=, 14);
}

/* A kernel that the check has not run shows as one more to build. */
static void
assert_covered (const gchar *folder)
{
  const StenoProfile profile = { .precision = STENO_PRECISION_F16, .fusion = TRUE };
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoModel model = { .family = steno_family_find (folder, NULL) };
  const StenoNetwork *network;

  g_assert_true (model.family->obtain (context, folder, &model, NULL, NULL));
  network = model.network;
  for (Card card = CARD_DISCRETE; card <= CARD_CRAMPED; card++) {
    g_autoptr (StenoDevice) device = open_card (card);
    g_autoptr (StenoDeviceWeights) weights =
        steno_device_weights_load (device, &network->weights, profile.precision, NULL, NULL);

    for (StenoSuite suite = 0; suite < STENO_N_SUITES; suite++)
      g_assert_true (!steno_suite_is_needed (suite, network) || passes (device, suite));
    controls->kernels_built = 0;
    for (const StenoStage *stage = network->stages; stage < network->stages + network->n_stages;
         stage++) {
      for (const guint *n_rows = stage->buckets; n_rows < stage->buckets + stage->n_buckets;
           n_rows++) {
        g_autoptr (StenoPlan) plan =
            steno_plan_compile (stage->build (network, *n_rows, MIN (*n_rows, stage->max_picks)),
                device, weights, &profile, NULL, NULL);

        g_assert_nonnull (plan);
        g_assert_cmphex (controls->kernels_built, ==, 0);
      }
    }
  }
}

/* Both have real widths, but only one layer. */

static void
test_covers_whisper (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  StenoTestCheckpoint base;

  steno_test_checkpoint_init (&base, "base");
  base.n_encoder_layers = base.n_decoder_layers = 1;
  base.n_text_tokens = 8192;
  base.no_alignment_heads = TRUE;
  steno_test_checkpoint_write (&base, folder);
  assert_covered (folder);
}

static void
test_covers_parakeet (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  StenoTestParakeet parakeet;

  steno_test_parakeet_init (&parakeet, "parakeet");
  parakeet.n_layers = 1;
  parakeet.n_hidden = 2048;
  steno_test_parakeet_write (&parakeet, folder);
  assert_covered (folder);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/each-kernel-spoiled", test_each_kernel_spoiled);
  g_test_add_func ("/covers/whisper", test_covers_whisper);
  g_test_add_func ("/covers/parakeet", test_covers_parakeet);
  return g_test_run ();
}

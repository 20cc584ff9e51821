/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * For tests/card/check: compares a card's encoder and decoder passes on a generated checkpoint with
 * the CPU's, under each configuration field and from several threads. Usage: check-passes SHAPE
 * [GLib's test options]
 */
#include "rig.h"
#include "support.h"

#include <math.h>

#define N_THREADS 3

static const StenoWhisper *model;
static RigOutput on_cpu;

/* The worst difference, as a share of the largest value. NaN stays. */
static double
deviation (const float *got, const float *want, guint n_rows, guint n_cols, guint first_col)
{
  double worst = 0, largest = 0;

  for (guint i = 0; i < n_rows * n_cols; i++) {
    double difference = fabs ((double) got[i] - want[i]);

    if (i % n_cols >= first_col) {
      worst = isnan (difference) || difference > worst ? difference : worst;
      largest = fmax (largest, fabsf (want[i]));
    }
  }
  return worst / largest;
}

/* Random weights leave near ties, so the best token's logit is compared, and not its number. */
static void
check_setup (RigSetup setup)
{
  g_autoptr (Rig) rig = rig_new_updated (model, setup);
  double tolerance = setup.profile.precision == STENO_PRECISION_F32 ? 0.003 : 0.015;
  double logits = deviation (rig->output.picks, on_cpu.picks, RIG_TOKENS,
      STENO_PICK_RAW + model->n_specials, STENO_PICK_LOGIT);
  double alignment =
      deviation (rig->output.alignment, on_cpu.alignment, RIG_TOKENS, STENO_WHISPER_N_POSITIONS, 0);

  g_print ("# %s: logits off by %.1e, alignment by %.1e\n", steno_device_get_name (rig->device),
      logits, alignment);
  g_assert_cmpfloat (logits, <, tolerance);
  g_assert_cmpfloat (alignment, <, tolerance);
  g_assert_cmpuint (rig->counters.replays, ==, setup.options.cuda.enable_cuda_graphs ? 2 : 0);
}

static void
test_precision (gconstpointer precision)
{
  for (gboolean fusion = FALSE; fusion <= TRUE; fusion++) {
    RigSetup setup = rig_setup ();

    setup.profile.precision = GPOINTER_TO_INT (precision);
    setup.profile.fusion = fusion;
    check_setup (setup);
  }
}

static void
test_field (gconstpointer name)
{
  RigSetup setup = rig_setup ();

  rig_switch_field (&setup, name);
  check_setup (setup);
}

/* A configuration of its own makes each thread open, capture, free and close by itself. */
static gpointer
come_and_go (gpointer index)
{
  RigSetup setup = rig_setup ();

  setup.options.cuda.max_streams = 1 + GPOINTER_TO_UINT (index);
  for (guint round = 0; round < 2; round++)
    check_setup (setup);
  return NULL;
}

static void
test_threads (void)
{
  GThread *threads[N_THREADS];

  for (guint i = 0; i < N_THREADS; i++)
    threads[i] = g_thread_new ("rig", come_and_go, GUINT_TO_POINTER (i));
  for (guint i = 0; i < N_THREADS; i++)
    g_thread_join (threads[i]);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) folder = steno_test_use_private_cache ();
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoTestCheckpoint checkpoint;
  RigSetup cpu = rig_setup ();

  g_test_init (&argc, &argv, NULL);
  if (argc != 2 || !steno_test_checkpoint_init (&checkpoint, argv[1])) {
    g_printerr ("Usage: %s SHAPE [-p /answers | /fields]\n", argv[0]);
    return 2;
  }
  model = rig_generate_model (context, &checkpoint, folder);
  cpu.options.backend = STENO_BACKEND_CPU;
  cpu.profile.precision = STENO_PRECISION_F32;
  rig_compute (model, cpu, &on_cpu);

  g_test_add_data_func ("/answers/f16", GINT_TO_POINTER (STENO_PRECISION_F16), test_precision);
  g_test_add_data_func ("/answers/f32", GINT_TO_POINTER (STENO_PRECISION_F32), test_precision);
  g_test_add_func ("/answers/threads", test_threads);
  for (const gchar *const *name = rig_fields; *name; name++) {
    g_autofree gchar *path = g_strconcat ("/fields/", *name, NULL);

    g_test_add_data_func (path, *name, test_field);
  }
  return g_test_run ();
}

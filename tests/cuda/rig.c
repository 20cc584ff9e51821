/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs Whisper's stages on seeded input.
 */
#include "rig.h"

#define N_PAST_TOKENS 9

const gchar *const rig_fields[] = { "device-id", "enable-memory-pools", "pool-growth-size",
  "enable-async-ops", "enable-mapped-memory", "enable-unified-memory", "enable-cuda-graphs",
  "enable-cooperative-groups", "max-streams", NULL };

void
rig_switch_field (RigSetup *setup, const gchar *name)
{
  StenoCudaConfig *config = &setup->options.cuda;

  if (g_str_equal (name, "device-id"))
    config->device_id = (gint) setup->card;
  else if (g_str_equal (name, "enable-memory-pools"))
    config->enable_memory_pools = FALSE;
  else if (g_str_equal (name, "pool-growth-size"))
    config->pool_growth_size = 100 << 20;
  else if (g_str_equal (name, "enable-async-ops"))
    config->enable_async_ops = FALSE;
  else if (g_str_equal (name, "enable-mapped-memory"))
    config->enable_mapped_memory = FALSE;
  else if (g_str_equal (name, "enable-unified-memory"))
    config->enable_unified_memory = TRUE;
  else if (g_str_equal (name, "enable-cuda-graphs"))
    config->enable_cuda_graphs = FALSE;
  else if (g_str_equal (name, "enable-cooperative-groups"))
    config->enable_cooperative_groups = TRUE;
  else if (g_str_equal (name, "max-streams"))
    config->max_streams = 2;
  else
    g_assert_not_reached ();
}

const StenoWhisper *
rig_generate_model (
    StenoContext *context, const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_autoptr (GError) error = NULL;
  const StenoWhisper *model;

  steno_test_checkpoint_write (checkpoint, folder);
  model = steno_whisper_obtain (context, folder, NULL, &error);
  g_assert_no_error (error);
  return model;
}

RigSetup
rig_setup (void)
{
  RigSetup setup = { .n_past_frames = 10 };

  steno_device_options_init (&setup.options);
  setup.options.backend = STENO_BACKEND_CUDA;
  steno_profile_init (&setup.profile);
  setup.profile.precision = STENO_PRECISION_F16;
  return setup;
}

static float *
new_noise (guint32 seed, gsize n_floats)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  float *noise = g_new (float, n_floats);

  for (gsize i = 0; i < n_floats; i++)
    noise[i] = (float) g_rand_int_range (rand, -256, 256) / 256;
  return noise;
}

static gboolean
fill_cache (Rig *rig, guint cache, guint first_row, guint n_rows, GError **error)
{
  g_autofree float *rows = new_noise (
      cache + first_row, (gsize) n_rows * 2 * rig->model->caches[cache].n_heads * STENO_HEAD_SIZE);

  return rig->device->backend->write_cache (
      rig->device->handle, rig->state->handle, cache, first_row, n_rows, rows, error);
}

static gboolean
fill_past (Rig *rig, GError **error)
{
  gboolean ok = TRUE;

  for (guint i = 0; ok && i < rig->model->network.n_caches; i++) {
    if (i < rig->model->n_audio_caches)
      ok = fill_cache (rig, i, 0, rig->setup.n_past_frames, error) &&
          fill_cache (rig, i, STENO_WHISPER_PADDING_ROW, STENO_WHISPER_N_PADDING_ROWS, error);
    else
      ok = fill_cache (rig, i, 0, N_PAST_TOKENS, error);
  }
  return ok;
}

static gboolean
compile (Rig *rig, StenoWhisperStage which, GError **error)
{
  const StenoNetwork *network = &rig->model->network;
  const StenoStage *stage = &network->stages[which];
  StenoGraph *graph =
      stage->build (network, stage->buckets[0], MIN (stage->buckets[0], stage->max_picks));

  rig->plans[which] =
      steno_plan_compile (graph, rig->device, rig->weights, &rig->setup.profile, NULL, error);
  return rig->plans[which] != NULL;
}

Rig *
rig_new (const StenoWhisper *model, RigSetup setup, GError **error)
{
  const StenoNetwork *network = &model->network;
  StenoPrecision precision = setup.profile.precision;
  g_autoptr (Rig) rig = g_new0 (Rig, 1);

  rig->model = model;
  rig->setup = setup;
  rig->frames = new_noise (1, (gsize) (2 * RIG_FRAMES + 3) * model->config->n_mels);
  rig->device = steno_device_open_index (setup.options.backend, setup.card, &setup.options, error);
  if (rig->device)
    rig->weights =
        steno_device_weights_load (rig->device, &network->weights, precision, NULL, error);
  if (rig->weights)
    rig->state =
        steno_device_state_new (rig->device, network->caches, network->n_caches, precision, error);
  if (rig->state && fill_past (rig, error) && compile (rig, STENO_WHISPER_ENCODER, error) &&
      compile (rig, STENO_WHISPER_DECODER, error))
    return g_steal_pointer (&rig);
  return NULL;
}

void
rig_free (Rig *rig)
{
  for (guint i = 0; i < G_N_ELEMENTS (rig->plans); i++)
    g_clear_pointer (&rig->plans[i], steno_plan_free);
  g_clear_pointer (&rig->state, steno_device_state_free);
  g_clear_pointer (&rig->weights, steno_device_weights_free);
  g_clear_pointer (&rig->device, steno_device_unref);
  g_clear_error (&rig->warning);
  g_free (rig->frames);
  g_free (rig);
}

static gboolean
run_stage (Rig *rig, StenoWhisperStage stage, guint position, StenoRun run, GError **error)
{
  StenoSegment segment = {
    .state = rig->state->handle,
    .first_row = 0,
    .n_rows = run.n_rows,
    .position = position,
    .n_keys = rig->setup.n_past_frames + RIG_FRAMES,
  };

  run.lane = rig->lane;
  run.segments = &segment;
  run.n_segments = 1;
  run.counters = &rig->counters;
  run.warning = &rig->warning;
  return steno_plan_run (rig->plans[stage], &run, error);
}

gboolean
rig_encode (Rig *rig, GError **error)
{
  StenoRun run = { .n_rows = RIG_FRAMES, .inputs = { rig->frames } };

  return run_stage (rig, STENO_WHISPER_ENCODER, rig->setup.n_past_frames, run, error);
}

gboolean
rig_decode (Rig *rig, guint n_tokens, GError **error)
{
  static const gint32 tokens[RIG_TOKENS] = { 200, 3, 77, 150 };
  static const guint32 picks[RIG_TOKENS] = { 0, 1, 2, 3 };
  StenoRun run = {
    .n_rows = n_tokens,
    .picks = picks,
    .n_picks = n_tokens,
    .inputs = { tokens },
    .outputs = { rig->output.picks, rig->output.alignment },
  };

  return run_stage (rig, STENO_WHISPER_DECODER, N_PAST_TOKENS, run, error);
}

gboolean
rig_update (Rig *rig, GError **error)
{
  memset (&rig->output, 0, sizeof rig->output);
  return rig_encode (rig, error) && rig_decode (rig, RIG_TOKENS, error);
}

Rig *
rig_new_updated (const StenoWhisper *model, RigSetup setup)
{
  g_autoptr (GError) error = NULL;
  Rig *rig = rig_new (model, setup, &error);

  g_assert_no_error (error);
  rig_update (rig, &error);
  g_assert_no_error (error);
  g_assert_no_error (rig->warning);
  return rig;
}

void
rig_compute (const StenoWhisper *model, RigSetup setup, RigOutput *output)
{
  g_autoptr (Rig) rig = rig_new_updated (model, setup);

  *output = rig->output;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The Vulkan back end's table.
 */
#include "plan.h"
#include "state.h"
#include "transfer.h"

/* Hung devices, which cannot be destroyed. */
static GSList *abandoned;
G_LOCK_DEFINE_STATIC (abandoned);

static void
close_device (gpointer device)
{
  StenoVkGpu *gpu = device;

  steno_capture_state_free (gpu->capture);
  if (steno_vk_gpu_is_hung (gpu)) {
    G_LOCK (abandoned);
    abandoned = g_slist_prepend (abandoned, gpu);
    G_UNLOCK (abandoned);
    return;
  }
  g_clear_pointer (&gpu->pipelines, steno_vk_pipelines_free);
  g_clear_pointer (&gpu->transfer, steno_vk_transfer_free);
  steno_vk_memory_free (gpu->memory);
  steno_vk_gpu_free (gpu);
}

static gpointer
open_device (guint index, const StenoDeviceOptions *options, StenoCaptureRecord *record,
    guint *n_lanes, GError **error)
{
  StenoVkGpu *gpu = steno_vk_gpu_new (index, error);

  if (!gpu)
    return NULL;
  *n_lanes = 1;
  gpu->capture = steno_capture_record_stream (record);
  gpu->memory = steno_vk_memory_new (gpu);
  gpu->transfer = steno_vk_transfer_new (gpu, error);
  if (gpu->transfer)
    gpu->pipelines = steno_vk_pipelines_new (gpu, error);
  if (!gpu->pipelines)
    g_clear_pointer (&gpu, close_device);
  return gpu;
}

static guint64
get_free_bytes (gpointer device)
{
  return steno_vk_memory_get_free_bytes (((StenoVkGpu *) device)->memory);
}

static StenoPrecision
resolve_precision (gpointer device, StenoPrecision wanted)
{
  return wanted == STENO_PRECISION_F32 ? STENO_PRECISION_F32 : STENO_PRECISION_F16;
}

static gpointer
load_weights (gpointer device, const StenoWeights *weights, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  return steno_vk_weights_load (device, weights, precision, cancellable, error);
}

static void
free_weights (gpointer device, gpointer weights)
{
  steno_vk_weights_free (device, weights);
}

static gpointer
new_state (gpointer device, const StenoCacheShape *caches, guint n_caches, StenoPrecision precision,
    GError **error)
{
  return steno_vk_state_new (device, caches, n_caches, precision, error);
}

static void
free_state (gpointer device, gpointer state)
{
  steno_vk_state_free (device, state);
}

static gboolean
read_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    float *rows, GError **error)
{
  return steno_vk_state_read (device, state, cache, first_row, n_rows, rows, error);
}

static gboolean
write_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    const float *rows, GError **error)
{
  return steno_vk_state_write (device, state, cache, first_row, n_rows, rows, error);
}

static gpointer
compile (gpointer device, const StenoGraph *graph, gpointer weights, const StenoProfile *profile,
    GError **error)
{
  return steno_vk_plan_new (device, graph, weights, profile, error);
}

static void
free_plan (gpointer device, gpointer plan)
{
  steno_vk_plan_free (plan);
}

static gboolean
run_plan (gpointer device, gpointer plan, const StenoRun *run, GError **error)
{
  return steno_vk_plan_run (plan, run, error);
}

const StenoBackend *
steno_backend_get_table (void)
{
  static const StenoBackend table = {
    .abi = STENO_BACKEND_ABI,
    .enumerate = steno_vk_loader_enumerate,
    .open = open_device,
    .close = close_device,
    .get_free_bytes = get_free_bytes,
    .resolve_precision = resolve_precision,
    .load_weights = load_weights,
    .free_weights = free_weights,
    .new_state = new_state,
    .free_state = free_state,
    .read_cache = read_cache,
    .write_cache = write_cache,
    .compile = compile,
    .free_plan = free_plan,
    .run = run_plan,
    .sees_hardware = steno_vk_loader_sees_hardware,
  };

  return &table;
}

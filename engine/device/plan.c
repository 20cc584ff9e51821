/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Compiling and running plans through a back end's table.
 */
#include "device/plan.h"

#include "graph/compiler.h"

StenoPrecision
steno_device_resolve_precision (StenoDevice *device, StenoPrecision wanted)
{
  return device->backend->resolve_precision (device->handle, wanted);
}

gboolean
steno_profile_validate (const StenoProfile *profile, GError **error)
{
  if ((guint) profile->precision <= STENO_PRECISION_INT8)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "The profile's precision is %d, which is not a StenoPrecision", (gint) profile->precision);
  return FALSE;
}

gboolean
steno_card_supports (const StenoCard *card, const StenoGraph *graph, GError **error)
{
  if (!card->backend->supports || card->backend->supports (graph, error))
    return TRUE;
  g_prefix_error (error, "%s: ", card->name);
  return FALSE;
}

StenoDeviceWeights *
steno_device_weights_load (StenoDevice *device, const StenoWeights *weights,
    StenoPrecision precision, GCancellable *cancellable, GError **error)
{
  GError *cause = NULL;
  StenoDeviceWeights loaded = {
    .device = device,
    .handle = device->backend->load_weights (device->handle, weights,
        steno_device_resolve_precision (device, precision), cancellable, &cause),
  };

  if (!loaded.handle) {
    steno_device_report (device, cause, error);
    return NULL;
  }
  return g_memdup2 (&loaded, sizeof loaded);
}

void
steno_device_weights_free (StenoDeviceWeights *weights)
{
  weights->device->backend->free_weights (weights->device->handle, weights->handle);
  g_free (weights);
}

StenoDeviceState *
steno_device_state_new (StenoDevice *device, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error)
{
  GError *cause = NULL;
  StenoDeviceState state = {
    .device = device,
    .handle = device->backend->new_state (device->handle, caches, n_caches,
        steno_device_resolve_precision (device, precision), &cause),
  };

  if (!state.handle) {
    steno_device_report (device, cause, error);
    return NULL;
  }
  return g_memdup2 (&state, sizeof state);
}

void
steno_device_state_free (StenoDeviceState *state)
{
  state->device->backend->free_state (state->device->handle, state->handle);
  g_free (state);
}

StenoPlan *
steno_plan_compile (StenoGraph *graph, StenoDevice *device, StenoDeviceWeights *weights,
    const StenoProfile *profile, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoGraph) owned = graph;
  StenoProfile resolved = *profile;
  StenoPlan plan = { .device = device };
  GError *cause = NULL;
  StenoTurn turn;

  resolved.precision = steno_device_resolve_precision (device, profile->precision);
  if (!steno_card_supports (device->card, graph, error))
    return NULL;
  steno_graph_optimize (graph, profile->fusion);
  if (!steno_device_begin_turn (device, &turn, STENO_ALL_LANES, cancellable, error))
    return NULL;
  plan.handle = device->backend->compile (
      device->handle, graph, weights ? weights->handle : NULL, &resolved, &cause);
  steno_device_end_turn (device, &turn);
  if (!plan.handle) {
    steno_device_report (device, cause, error);
    return NULL;
  }

  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);

    if (value->input != STENO_NONE)
      plan.inputs[value->input] = value;
    if (value->output != STENO_NONE)
      plan.outputs[value->output] = value;
  }
  plan.graph = g_steal_pointer (&owned);
  return g_memdup2 (&plan, sizeof plan);
}

void
steno_plan_free (StenoPlan *plan)
{
  StenoDevice *device = plan->device;
  StenoTurn turn;

  steno_device_begin_turn (device, &turn, STENO_ALL_LANES, NULL, NULL);
  device->backend->free_plan (device->handle, plan->handle);
  steno_device_end_turn (device, &turn);
  steno_graph_free (plan->graph);
  g_free (plan);
}

gboolean
steno_plan_run (StenoPlan *plan, const StenoRun *run, GError **error)
{
  StenoDevice *device = plan->device;
  StenoRunCounters unwanted = { 0 };
  StenoRun counted = *run;
  GError *cause = NULL;
  StenoTurn turn;
  gboolean ok;

  if (!counted.counters)
    counted.counters = &unwanted;
  if (!steno_device_begin_turn (device, &turn, run->lane, run->cancellable, error))
    return FALSE;
  ok = device->backend->run (device->handle, plan->handle, &counted, &cause);
  steno_device_end_turn (device, &turn);
  return ok || steno_device_report (device, cause, error);
}

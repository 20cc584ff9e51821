/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Generated data for checking and timing a device.
 */
#include "device/trial.h"

#include <math.h>

/* Where a pass starts if no cache or table limits it. */
#define DEFAULT_POSITION 1000

/* Repeatable values in [-1, 1). */
static float
noise (guint32 seed, guint32 index)
{
  guint32 bits = (index + 1) * 0x9E3779B1u + seed * 0x85EBCA77u;

  bits = (bits ^ (bits >> 15)) * 0x2C1B3C6Du;
  bits = (bits ^ (bits >> 13)) * 0x297A2D39u;
  return (float) (bits >> 8) / (float) (1 << 23) - 1;
}

static float *
new_noise (guint32 seed, gsize n_floats)
{
  float *floats = g_new (float, n_floats);

  for (gsize i = 0; i < n_floats; i++)
    floats[i] = noise (seed, (guint32) i);
  return floats;
}

gboolean
steno_trial_read_noise (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  gboolean is_matrix = weight->role == STENO_WEIGHT_MATRIX ||
      weight->role == STENO_WEIGHT_PRECISE || weight->role == STENO_WEIGHT_VOCABULARY;
  float scale = is_matrix ? sqrtf (3 / (float) weight->n_cols) : 1;
  guint32 seed = g_str_hash (weight->name);

  for (guint i = 0; i < n_rows * weight->n_cols; i++)
    out[i] = scale * noise (seed, first_row * weight->n_cols + i);
  return TRUE;
}

gboolean
steno_trial_read_bans (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint i = 0; i < weight->n_cols; i++)
    out[i] = (float) (i % 4 == 1);
  return TRUE;
}

static gboolean
fill_cache (const StenoDeviceState *state, const StenoCacheShape *caches, guint index, guint seed,
    GError **error)
{
  StenoDevice *device = state->device;
  g_autofree float *rows =
      new_noise (seed, caches[index].n_rows * steno_cache_row_floats (&caches[index]));
  GError *cause = NULL;

  return device->backend->write_cache (
             device->handle, state->handle, index, 0, caches[index].n_rows, rows, &cause) ||
      steno_device_report (device, cause, error);
}

gboolean
steno_trial_init (StenoTrial *trial, StenoDevice *device, StenoPrecision precision,
    const StenoWeights *weights, const StenoCacheShape *caches, guint n_caches, guint n_states,
    GCancellable *cancellable, GError **error)
{
  trial->profile = (StenoProfile){ .precision = precision, .fusion = TRUE };
  trial->weights = steno_device_weights_load (device, weights, precision, cancellable, error);
  if (!trial->weights)
    return FALSE;
  for (guint s = 0; s < n_states && n_caches > 0; s++) {
    trial->states[s] = steno_device_state_new (device, caches, n_caches, precision, error);
    if (!trial->states[s])
      return FALSE;
    for (guint i = 0; i < n_caches; i++)
      if (!fill_cache (trial->states[s], caches, i, s * n_caches + i, error))
        return FALSE;
  }
  return TRUE;
}

static void
clear_pass (StenoTrial *trial)
{
  g_clear_pointer (&trial->plan, steno_plan_free);
  g_free ((gpointer) trial->run.picks);
  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    g_free ((gpointer) trial->run.inputs[port]);
    g_free (trial->run.outputs[port]);
  }
  trial->run = (StenoRun){ 0 };
}

static gpointer
new_input (const StenoValue *value, guint n_tokens)
{
  guint32 *indices;

  if (!value->is_index)
    return new_noise (1000 + (guint32) value->input, (gsize) value->n_rows * value->n_cols);
  indices = g_new (guint32, value->n_rows);
  for (guint i = 0; i < value->n_rows; i++)
    indices[i] = i * 37 % n_tokens;
  return indices;
}

gboolean
steno_trial_prepare (StenoTrial *trial, StenoGraph *graph, const StenoSegment *segments,
    guint n_segments, guint n_picks, guint n_tokens, GCancellable *cancellable, GError **error)
{
  StenoRun *run = &trial->run;
  guint32 *picks;

  clear_pass (trial);
  trial->plan = steno_plan_compile (
      graph, trial->weights->device, trial->weights, &trial->profile, cancellable, error);
  if (!trial->plan)
    return FALSE;

  picks = g_new (guint32, n_picks);
  *run = (StenoRun){
    .segments = trial->segments,
    .n_segments = n_segments,
    .picks = picks,
    .n_picks = n_picks,
    .cancellable = cancellable,
  };
  for (guint s = 0; s < n_segments; s++) {
    trial->segments[s] = segments[s];
    trial->segments[s].state = trial->states[s] ? trial->states[s]->handle : NULL;
    trial->segments[s].first_row = run->n_rows;
    run->n_rows += segments[s].n_rows;
  }
  for (guint i = 0; i < n_picks; i++)
    picks[i] = (i + 1) * run->n_rows / n_picks - 1;
  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    const StenoValue *input = trial->plan->inputs[port], *output = trial->plan->outputs[port];

    if (input)
      run->inputs[port] = new_input (input, n_tokens);
    if (output)
      run->outputs[port] = g_malloc0_n (output->n_rows, output->n_cols * sizeof (float));
  }
  return TRUE;
}

StenoSegment
steno_trial_choose_segment (const StenoGraph *graph)
{
  guint n_positions = 4 * DEFAULT_POSITION, n_keys = n_positions, n_rows = graph->n_rows;

  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);
    gboolean attends = op->code == STENO_OP_ATTENTION || op->code == STENO_OP_ALIGN;

    if (op->positions != STENO_NONE)
      n_positions = MIN (n_positions, graph->weights->items[op->positions].n_rows);
    else if (op->code == STENO_OP_STORE || (attends && op->keys.causal))
      n_positions = MIN (n_positions, graph->caches[op->cache].n_rows);
    else if (attends)
      n_keys = MIN (n_keys, graph->caches[op->cache].n_rows);
    else if (op->code == STENO_OP_RELATIVE_ATTENTION)
      n_rows = MIN (n_rows, op->relative.zero_row + 1);
  }
  return (StenoSegment){
    .n_rows = MIN (n_rows, n_positions - n_positions / 4),
    .position = n_positions / 4,
    .n_keys = MAX (n_keys / 4, 1),
  };
}

void
steno_trial_clear (StenoTrial *trial)
{
  clear_pass (trial);
  for (guint s = 0; s < STENO_TRIAL_MAX_SEGMENTS; s++)
    g_clear_pointer (&trial->states[s], steno_device_state_free);
  g_clear_pointer (&trial->weights, steno_device_weights_free);
}

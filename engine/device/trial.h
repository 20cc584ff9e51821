/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs graphs on generated weights, caches and inputs, which are the same on every device.
 */
#pragma once

#include "device/plan.h"

#define STENO_TRIAL_MAX_SEGMENTS 2

/* Readers for StenoWeight. Noise is scaled so that a product is about as large as its input. */
gboolean steno_trial_read_noise (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error);
gboolean steno_trial_read_bans (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error);

/* Start from zeros. */
typedef struct {
  StenoProfile profile;
  StenoDeviceWeights *weights;
  StenoDeviceState *states[STENO_TRIAL_MAX_SEGMENTS];

  /* The pass at hand. */
  StenoPlan *plan;
  StenoSegment segments[STENO_TRIAL_MAX_SEGMENTS];
  StenoRun run;
} StenoTrial;

/* Loads @weights, which like @caches must outlive the trial, and fills the states with noise. */
gboolean steno_trial_init (StenoTrial *trial, StenoDevice *device, StenoPrecision precision,
    const StenoWeights *weights, const StenoCacheShape *caches, guint n_caches, guint n_states,
    GCancellable *cancellable, GError **error);
/* Takes @graph, and sets up the plan and the run. @segments need no state or first row. The picks
 * are spread over the rows, and indices are below @n_tokens. */
gboolean steno_trial_prepare (StenoTrial *trial, StenoGraph *graph, const StenoSegment *segments,
    guint n_segments, guint n_picks, guint n_tokens, GCancellable *cancellable, GError **error);
/* As many rows as the graph allows, a quarter of the way through its caches. */
StenoSegment steno_trial_choose_segment (const StenoGraph *graph);
void steno_trial_clear (StenoTrial *trial);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoTrial, steno_trial_clear)

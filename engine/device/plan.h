/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A graph compiled for a device and a profile, with the weights and states that it runs on.
 * Errors name the device. The device and the weights must outlive what is made from them.
 */
#pragma once

#include "device/device.h"

typedef struct {
  StenoDevice *device;
  gpointer handle;
} StenoDeviceWeights;

typedef struct {
  StenoDevice *device;
  gpointer handle; /* for StenoSegment.state */
} StenoDeviceState;

typedef struct {
  StenoDevice *device;
  StenoGraph *graph;
  gpointer handle;
  /* The graph's ports; NULL where it has none. */
  const StenoValue *inputs[STENO_MAX_PORTS];
  const StenoValue *outputs[STENO_MAX_PORTS];
} StenoPlan;

StenoPrecision steno_device_resolve_precision (StenoDevice *device, StenoPrecision wanted);
gboolean steno_profile_validate (const StenoProfile *profile, GError **error);
/* Whether @card's back end can run @graph, as built. */
gboolean steno_card_supports (const StenoCard *card, const StenoGraph *graph, GError **error);

StenoDeviceWeights *steno_device_weights_load (StenoDevice *device, const StenoWeights *weights,
    StenoPrecision precision, GCancellable *cancellable, GError **error);
void steno_device_weights_free (StenoDeviceWeights *weights);

StenoDeviceState *steno_device_state_new (StenoDevice *device, const StenoCacheShape *caches,
    guint n_caches, StenoPrecision precision, GError **error);
void steno_device_state_free (StenoDeviceState *state);

/* Takes @graph, as built, also on failure. @weights is NULL if it uses none. */
StenoPlan *steno_plan_compile (StenoGraph *graph, StenoDevice *device, StenoDeviceWeights *weights,
    const StenoProfile *profile, GCancellable *cancellable, GError **error);
void steno_plan_free (StenoPlan *plan);
/* Waits for the run's lane. Its counters may be NULL. */
gboolean steno_plan_run (StenoPlan *plan, const StenoRun *run, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoDeviceWeights, steno_device_weights_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoDeviceState, steno_device_state_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoPlan, steno_plan_free)

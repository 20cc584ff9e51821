/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A network on one device with one profile: its weights there, and a plan for each stage and
 * bucket that has been needed. The context keeps it.
 */
#pragma once

#include "device/load.h"
#include "device/plan.h"
#include "graph/network.h"
#include "graph/progress.h"

typedef struct {
  StenoPlan **plans; /* by bucket; read atomically */
  /* What the scheduler has learnt, under its lock. */
  guint max_batch_rows;
  gdouble us_per_row;
} StenoCachedStage;

typedef struct {
  const StenoNetwork *network;
  StenoDevice *device;
  StenoProfile profile; /* resolved */
  StenoCachedStage *stages;

  /* Private. */
  StenoDeviceWeights *weights;
  StenoLoadEntry load_entry;
  GMutex lock;
  GCond compiled;
  gboolean compiling;
  guint n_users;
} StenoPlanCache;

/* Loads the weights unless @context has them. The result is usable until it is left. */
StenoPlanCache *steno_plan_cache_join (StenoContext *context, const StenoNetwork *network,
    StenoDevice *device, const StenoProfile *profile, StenoProgress progress,
    GCancellable *cancellable, GError **error);
/* The last to leave a failed device frees all that the cache has there. */
void steno_plan_cache_leave (StenoPlanCache *cache);

/* The plan of the smallest bucket that holds @n_rows, or NULL if it is not compiled yet. */
StenoPlan *steno_plan_cache_lookup (StenoPlanCache *cache, guint stage, guint n_rows);
/* Makes that lookup succeed. Sets @compiled if this call did the work. */
gboolean steno_plan_cache_fill (StenoPlanCache *cache, guint stage, guint n_rows,
    gboolean *compiled, GCancellable *cancellable, GError **error);
/* Compiles the same plan for the caller to own. */
StenoPlan *steno_plan_cache_compile (
    StenoPlanCache *cache, guint stage, guint n_rows, GCancellable *cancellable, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A graph compiled for a card, and its lowering to steps.
 */
#pragma once

#include "layout.h"
#include "storage.h"

typedef struct StenoCudaInstance StenoCudaInstance;

typedef struct {
  const StenoGraph *graph;
  const StenoCudaWeights *weights;
  StenoProfile profile;
  StenoCudaLayout layout;
  StenoCudaInstance **instances; /* one a lane, made by its first run there */
} StenoCudaPlan;

/* Appends to @steps the kernels and products of @plan, laid out from @memory. Inputs and outputs
 * are in the exchange at @exchange, which may be the same. */
void steno_cuda_lower (const StenoCudaDevice *device, const StenoCudaPlan *plan,
    StenoCudaAddress memory, StenoCudaAddress exchange, GArray *steps);

gpointer steno_cuda_compile (gpointer opened, const StenoGraph *graph, gpointer weights,
    const StenoProfile *profile, GError **error);
void steno_cuda_free_plan (gpointer opened, gpointer compiled);
gboolean steno_cuda_run (gpointer opened, gpointer compiled, const StenoRun *run, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A graph as a list of dispatches, with no Vulkan object in it.
 */
#pragma once

#include "pipelines.h"
#include "weights.h"

typedef struct {
  StenoVkKernel kernel;
  StenoVkArgs args;
  gint x; /* values, or STENO_NONE */
  gint y;
  gint out;
  gint cache;           /* written with STENO_VK_FLAG_STORE, and otherwise read */
  guint64 n_workgroups; /* 0 for attention, whose grid follows each run */
  guint64 n_macs;       /* at full capacity, roughly */
} StenoVkStep;

/* Returns StenoVkStep items in running order. */
GArray *steno_vk_steps_from_graph (const StenoVkGpu *gpu, const StenoGraph *graph,
    const StenoVkWeights *weights, const StenoProfile *profile);
/* The most rows in one attention tile of @graph. */
guint steno_vk_steps_tile_rows (const StenoGraph *graph);

static inline guint
steno_vk_value_quads (const StenoValue *value)
{
  return steno_vk_divide_up (value->n_cols, 4);
}

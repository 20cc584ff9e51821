/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A compiled graph: its dispatches, their memory, and the command buffers that replay them.
 */
#pragma once

#include "steps.h"

/* Device memory that plans take turns with. A plan keeps the one that it was compiled with, so a
 * larger plan makes a new one without undoing any recording. */
struct StenoVkScratch {
  StenoVkSpan span;
  guint n_plans;
};

/* An input or output, in mapped memory. Shaders use it there, and so move only its valid rows,
 * unless they read it over and over: then it is staged, and the whole is copied. */
typedef struct {
  const StenoValue *value; /* NULL if the port is unused */
  StenoVkSpan host;
  StenoVkSpan staged; /* or all zeros */
} StenoVkPort;

typedef struct {
  StenoVkGpu *gpu;
  const StenoGraph *graph;
  GArray *steps;         /* StenoVkStep */
  GArray *grids;         /* StenoVkArgs: the kinds of attention, each with a grid in the table */
  VkPipeline *pipelines; /* a step */

  StenoVkPort inputs[STENO_MAX_PORTS];
  StenoVkPort outputs[STENO_MAX_PORTS];
  StenoVkPort table; /* always staged */
  StenoVkScratch *scratch;
  StenoVkSpan partials; /* both within the scratch */
  StenoVkSpan arrivals;

  VkDescriptorPool descriptor_pool;
  VkDescriptorSet *sets; /* a step */
  GArray *pieces;        /* StenoVkCommands, a submission each; empty until recorded */
  guint64 copied_bytes;  /* by one replay's copy commands */
} StenoVkPlan;

/* plan.c */
StenoVkPlan *steno_vk_plan_new (StenoVkGpu *gpu, const StenoGraph *graph,
    const StenoVkWeights *weights, const StenoProfile *profile, GError **error);
void steno_vk_plan_free (StenoVkPlan *plan);
/* What @step's shader sees at each binding. Those that it does not use are all zeros. */
void steno_vk_plan_get_bindings (
    const StenoVkPlan *plan, const StenoVkStep *step, StenoVkSpan bindings[STENO_VK_N_BINDINGS]);
/* The index in plan->grids for an attention step, or their number if it has none yet. */
guint steno_vk_plan_find_grid (const StenoVkPlan *plan, const StenoVkStep *step);
/* Where grid @index lies in the table. The grids follow the entries. */
gsize steno_vk_plan_grid_offset (const StenoVkPlan *plan, guint index);

/* record.c */
gboolean steno_vk_plan_record (StenoVkPlan *plan, GError **error);
void steno_vk_plan_forget_recording (StenoVkPlan *plan);

/* run.c */
gboolean steno_vk_plan_run (StenoVkPlan *plan, const StenoRun *run, GError **error);

typedef struct {
  guint32 n_valid[STENO_VK_N_ROW_KINDS];
  StenoVkEntry entries[];
} StenoVkTable;

static inline gsize
steno_vk_value_bytes (const StenoValue *value, gsize n_rows)
{
  return n_rows * steno_vk_value_quads (value) * 4 * sizeof (float);
}

static inline const StenoVkStep *
steno_vk_plan_step (const StenoVkPlan *plan, guint index)
{
  return &g_array_index (plan->steps, StenoVkStep, index);
}

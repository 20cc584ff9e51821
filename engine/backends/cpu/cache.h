/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stream's caches: rings, and keys and values as operands of the products that attention runs.
 */
#pragma once

#include "backends/cpu/strips.h"
#include "graph/graph.h"

typedef struct StenoCpuState StenoCpuState;

typedef struct {
  gboolean is_quantised;
  gsize n_rows; /* whole blocks */
  /* Quantised: panels and the layout of StenoCpuMix, with a scale a row each.
   * Otherwise: floats [64, n_rows] and [n_rows, 64]. */
  gpointer keys;
  gpointer values;
  float *key_scales;
  float *value_scales;
} StenoCpuHead;

StenoCpuState *steno_cpu_state_new (
    const StenoCacheShape *caches, guint n_caches, StenoPrecision precision, GError **error);
void steno_cpu_state_free (StenoCpuState *state);
guint steno_cpu_state_count_heads (const StenoCpuState *state, guint index);
StenoCpuHead steno_cpu_state_get_head (const StenoCpuState *state, guint index, guint head);
/* With no columns, if the cache is not a ring. */
StenoCpuStrips steno_cpu_state_get_ring (const StenoCpuState *state, guint index);

/* Starts to fetch rows that are about to be written. */
void steno_cpu_head_prefetch (const StenoCpuHead *head, gsize first_row, gsize n_rows);
void steno_cpu_head_write (const StenoCpuKernels *kernels, const StenoCpuHead *head, gsize row,
    const float *key, const float *value);
void steno_cpu_head_read (
    const StenoCpuKernels *kernels, const StenoCpuHead *head, gsize row, float *key, float *value);

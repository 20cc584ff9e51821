/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What outlasts a run on the card: weights, and the caches of streams.
 */
#pragma once

#include "device.h"

typedef struct {
  CUdeviceptr memory;
  StenoCudaMatrix items[]; /* each followed by rows of zeros, up to steno_cuda_padded_rows */
} StenoCudaWeights;

typedef struct {
  CUdeviceptr memory;
  StenoPrecision precision; /* of the rings */
  StenoCacheShape shapes[];
} StenoCudaState;

static inline gboolean
steno_cuda_is_matrix (const StenoWeight *weight)
{
  return weight->role == STENO_WEIGHT_MATRIX || weight->role == STENO_WEIGHT_PRECISE ||
      weight->role == STENO_WEIGHT_VOCABULARY;
}

/* cuBLAS is several times slower when a product's width is odd, as Whisper's vocabulary is. */
static inline guint
steno_cuda_padded_rows (const StenoWeight *weight)
{
  return (guint) steno_cuda_round_up (weight->n_rows, steno_cuda_is_matrix (weight) ? 8 : 1);
}

/* Where cache @index lies in every state of these shapes. */
StenoCudaCache steno_cuda_locate_cache (
    const StenoCacheShape *shapes, guint index, StenoPrecision precision);
StenoCudaRing steno_cuda_locate_ring (
    const StenoCacheShape *shapes, guint index, StenoPrecision precision, guint n_past);

gpointer steno_cuda_load_weights (gpointer opened, const StenoWeights *weights,
    StenoPrecision precision, GCancellable *cancellable, GError **error);
void steno_cuda_free_weights (gpointer opened, gpointer loaded);
gpointer steno_cuda_new_state (gpointer opened, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error);
void steno_cuda_free_state (gpointer opened, gpointer state);
gboolean steno_cuda_read_cache (gpointer opened, gpointer state, guint cache, guint first_row,
    guint n_rows, float *rows, GError **error);
gboolean steno_cuda_write_cache (gpointer opened, gpointer state, guint cache, guint first_row,
    guint n_rows, const float *rows, GError **error);

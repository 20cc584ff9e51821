/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A model's weights, packed in device memory.
 */
#pragma once

#include "memory.h"

typedef struct {
  StenoVkSpan span;
  guint32 format;
} StenoVkWeight;

typedef struct {
  guint n_items;
  StenoVkWeight items[];
} StenoVkWeights;

StenoVkWeights *steno_vk_weights_load (StenoVkGpu *gpu, const StenoWeights *source,
    StenoPrecision precision, GCancellable *cancellable, GError **error);
void steno_vk_weights_free (StenoVkGpu *gpu, StenoVkWeights *weights);

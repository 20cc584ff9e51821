/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stream's caches, end to end in device memory, each as cache.glsl or ring.glsl describes.
 */
#pragma once

#include "memory.h"

typedef struct {
  StenoVkSpan span;
  StenoPrecision precision; /* of the rings */
  StenoCacheShape shapes[];
} StenoVkState;

/* Where cache @index starts in a state; with the number of caches, the state's size. */
VkDeviceSize steno_vk_state_offset (
    const StenoCacheShape *shapes, guint index, StenoPrecision precision);

StenoVkState *steno_vk_state_new (StenoVkGpu *gpu, const StenoCacheShape *shapes, guint n_caches,
    StenoPrecision precision, GError **error);
void steno_vk_state_free (StenoVkGpu *gpu, StenoVkState *state);
gboolean steno_vk_state_read (StenoVkGpu *gpu, const StenoVkState *state, guint cache,
    guint first_row, guint n_rows, float *rows, GError **error);
gboolean steno_vk_state_write (StenoVkGpu *gpu, const StenoVkState *state, guint cache,
    guint first_row, guint n_rows, const float *rows, GError **error);

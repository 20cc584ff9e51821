/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The tensors of a checkpoint folder, in one safetensors file or in shards.
 */
#pragma once

#include "steno.h"

typedef struct StenoTensorSet StenoTensorSet;
typedef struct StenoTensor StenoTensor;

StenoTensorSet *steno_tensor_set_open (const gchar *folder, GError **error);
void steno_tensor_set_free (StenoTensorSet *set);
/* NULL if absent. */
const StenoTensor *steno_tensor_set_find (const StenoTensorSet *set, const gchar *name);

/* Converts @count elements, from element @first on, to f32. Fails on a value that is not finite.
 * It reads rather than maps, so a checkpoint never counts as resident memory. Thread-safe. */
gboolean steno_tensor_read (
    const StenoTensor *tensor, gsize first, gsize count, float *out, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The tensors of a checkpoint folder, in one safetensors file or in shards.
 */
#pragma once

#include "steno.h"

#define STENO_WEIGHTS_FILE "model.safetensors"
#define STENO_SHARD_INDEX_FILE "model.safetensors.index.json"

typedef struct StenoTensorSet StenoTensorSet;
typedef struct StenoTensor StenoTensor;

StenoTensorSet *steno_tensor_set_open (const gchar *folder, GError **error);
void steno_tensor_set_free (StenoTensorSet *set);
/* NULL if absent. */
const StenoTensor *steno_tensor_set_find (const StenoTensorSet *set, const gchar *name);
/* A hash that changes when any of the set's files does, or of those in @folder with these @names.
 */
gchar *steno_tensor_set_fingerprint (
    const StenoTensorSet *set, const gchar *folder, const gchar *const *names);
/* The shards that @folder's index names, sorted. Each is a plain file name. */
GStrv steno_tensor_set_list_shards (const gchar *folder, GError **error);

/* Fails unless @tensor can be read and has this @shape, which ends with a 0. */
gboolean steno_tensor_check (const StenoTensor *tensor, const guint *shape, GError **error);
/* Converts @count elements, from element @first on, to f32. Fails on a value that is not finite.
 * It reads rather than maps, so a checkpoint never counts as resident memory. Thread-safe. */
gboolean steno_tensor_read (
    const StenoTensor *tensor, gsize first, gsize count, float *out, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTensorSet, steno_tensor_set_free)

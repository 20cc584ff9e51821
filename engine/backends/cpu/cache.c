/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lays the caches out in one mapping, of which only the rows in use become resident.
 */
#include "backends/cpu/cache.h"

#include "backends/cpu/memory.h"

#include <string.h>

G_STATIC_ASSERT (STENO_HEAD_SIZE == STENO_CPU_BLOCK);

typedef struct {
  gsize offset_bytes;
  gsize n_rows;
  guint n_heads;
  StenoCpuStrips ring; /* without its data */
} Cache;

struct StenoCpuState {
  StenoCpuMemory memory;
  gboolean is_quantised;
  Cache caches[];
};

/* Of one head's keys, or of its values. */
static gsize
half_head_bytes (const StenoCpuState *state, const Cache *cache)
{
  return cache->n_rows *
      (state->is_quantised ? STENO_HEAD_SIZE + sizeof (float) : STENO_HEAD_SIZE * sizeof (float));
}

StenoCpuState *
steno_cpu_state_new (
    const StenoCacheShape *caches, guint n_caches, StenoPrecision precision, GError **error)
{
  g_autofree StenoCpuState *state = g_malloc0 (sizeof (StenoCpuState) + n_caches * sizeof (Cache));
  gsize size = 0;

  state->is_quantised = precision == STENO_PRECISION_INT8;
  for (guint i = 0; i < n_caches; i++) {
    Cache *cache = &state->caches[i];

    *cache = (Cache){
      .offset_bytes = size,
      .n_rows = steno_cpu_whole_blocks (caches[i].n_rows),
      .n_heads = caches[i].n_heads,
      .ring = { .n_rows = caches[i].n_rows,
          .n_cols = caches[i].n_cols,
          .is_half = state->is_quantised },
    };
    size += 2 * half_head_bytes (state, cache) * cache->n_heads +
        steno_cpu_strips_count_bytes (&cache->ring);
  }
  if (!steno_cpu_memory_resize (
          &state->memory, size, state->is_quantised, "a stream's caches", error))
    return NULL;
  return g_steal_pointer (&state);
}

void
steno_cpu_state_free (StenoCpuState *state)
{
  steno_cpu_memory_clear (&state->memory);
  g_free (state);
}

guint
steno_cpu_state_count_heads (const StenoCpuState *state, guint index)
{
  return state->caches[index].n_heads;
}

StenoCpuHead
steno_cpu_state_get_head (const StenoCpuState *state, guint index, guint head)
{
  const Cache *cache = &state->caches[index];
  gsize half_bytes = half_head_bytes (state, cache),
        scales_offset = cache->n_rows * STENO_HEAD_SIZE;
  guint8 *keys = state->memory.data + cache->offset_bytes + 2 * half_bytes * head;
  guint8 *values = keys + half_bytes;

  return (StenoCpuHead){ state->is_quantised, cache->n_rows, keys, values,
    (float *) (keys + scales_offset), (float *) (values + scales_offset) };
}

StenoCpuStrips
steno_cpu_state_get_ring (const StenoCpuState *state, guint index)
{
  StenoCpuStrips ring = state->caches[index].ring;

  ring.data = state->memory.data + state->caches[index].offset_bytes;
  return ring;
}

void
steno_cpu_head_prefetch (const StenoCpuHead *head, gsize first_row, gsize n_rows)
{
  gsize first = first_row / STENO_CPU_BLOCK * STENO_CPU_BLOCK;
  gsize n = steno_cpu_whole_blocks (first_row + n_rows) - first;

  if (!head->is_quantised)
    return;
  steno_cpu_prefetch (head->key_scales + first, n * sizeof (float));
  steno_cpu_prefetch (head->value_scales + first, n * sizeof (float));
  steno_cpu_prefetch ((guint8 *) head->keys + first * STENO_HEAD_SIZE, n * STENO_HEAD_SIZE);
  steno_cpu_prefetch ((guint8 *) head->values + first * STENO_HEAD_SIZE, n * STENO_HEAD_SIZE);
}

void
steno_cpu_head_write (const StenoCpuKernels *kernels, const StenoCpuHead *head, gsize row,
    const float *key, const float *value)
{
  if (head->is_quantised) {
    float work[STENO_HEAD_SIZE];

    head->key_scales[row] =
        steno_cpu_pack_column (kernels, key, STENO_HEAD_SIZE, work, head->keys, row);
    head->value_scales[row] = steno_cpu_pack_value (kernels, value, head->values, row);
    return;
  }
  for (gsize i = 0; i < STENO_HEAD_SIZE; i++)
    ((float *) head->keys)[i * head->n_rows + row] = key[i];
  memcpy ((float *) head->values + row * STENO_HEAD_SIZE, value, STENO_HEAD_SIZE * sizeof (float));
}

void
steno_cpu_head_read (
    const StenoCpuKernels *kernels, const StenoCpuHead *head, gsize row, float *key, float *value)
{
  if (head->is_quantised) {
    steno_cpu_unpack_column (kernels, head->keys, row, head->key_scales[row], STENO_HEAD_SIZE, key);
    steno_cpu_unpack_value (kernels, head->values, row, head->value_scales[row], value);
    return;
  }
  for (gsize i = 0; i < STENO_HEAD_SIZE; i++)
    key[i] = ((float *) head->keys)[i * head->n_rows + row];
  memcpy (value, (float *) head->values + row * STENO_HEAD_SIZE, STENO_HEAD_SIZE * sizeof (float));
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Makes a stream's caches, and moves their rows to and from the host.
 */
#include "state.h"

#include "base/half.h"
#include "transfer.h"

#define KEY_PLANES 8 /* a head; its values are one plane */

static gsize
halves_a_row (const StenoCacheShape *shape)
{
  return (gsize) 2 * shape->n_heads * STENO_HEAD_SIZE;
}

VkDeviceSize
steno_vk_state_offset (const StenoCacheShape *shapes, guint index)
{
  VkDeviceSize offset = 0;

  for (guint i = 0; i < index; i++)
    offset += shapes[i].n_rows * halves_a_row (&shapes[i]) * sizeof (guint16);
  return offset;
}

StenoVkState *
steno_vk_state_new (StenoVkGpu *gpu, const StenoCacheShape *shapes, guint n_caches, GError **error)
{
  StenoVkState *state = g_malloc (sizeof *state + n_caches * sizeof *shapes);

  for (guint i = 0; i < n_caches; i++)
    state->shapes[i] = shapes[i];
  if (!steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_DEVICE,
          steno_vk_state_offset (shapes, n_caches), &state->span, error))
    g_clear_pointer (&state, g_free);
  return state;
}

void
steno_vk_state_free (StenoVkGpu *gpu, StenoVkState *state)
{
  steno_vk_memory_release (gpu->memory, &state->span);
  g_free (state);
}

/* A cache is a list of planes [row, width], each a run of a row's columns. */
static gsize
plane_width (const StenoCacheShape *shape, gsize column)
{
  return column < halves_a_row (shape) / 2 ? STENO_HEAD_SIZE / KEY_PLANES : STENO_HEAD_SIZE;
}

/* The index of @column of @row, in a cache of @n_rows. */
static gsize
locate (const StenoCacheShape *shape, gsize n_rows, gsize row, gsize column)
{
  gsize width = plane_width (shape, column), within = column & (width - 1);

  return (column - within) * n_rows + row * width + within;
}

/* @halves is laid out as a cache of @n_rows. */
static gboolean
copy_rows (StenoVkGpu *gpu, StenoVkDirection direction, const StenoVkState *state, guint cache,
    guint first_row, guint n_rows, guint16 *halves, GError **error)
{
  const StenoCacheShape *shape = &state->shapes[cache];
  VkDeviceSize start = steno_vk_state_offset (state->shapes, cache);
  StenoVkPiece pieces[(KEY_PLANES + 1) * STENO_MAX_HEADS];
  guint n_pieces = 0;

  for (gsize column = 0; column < halves_a_row (shape); column += plane_width (shape, column))
    pieces[n_pieces++] =
        (StenoVkPiece){ start + locate (shape, shape->n_rows, first_row, column) * sizeof *halves,
          n_rows * plane_width (shape, column) * sizeof *halves };
  return steno_vk_transfer_copy (
      gpu->transfer, direction, halves, &state->span, pieces, n_pieces, error);
}

static guint16 *
new_halves (const StenoCacheShape *shape, guint n_rows, GError **error)
{
  guint16 *halves = g_try_new (guint16, MAX (n_rows, 1) * halves_a_row (shape));

  if (!halves)
    steno_vk_check (VK_ERROR_OUT_OF_HOST_MEMORY, "copying a cache", error);
  return halves;
}

gboolean
steno_vk_state_read (StenoVkGpu *gpu, const StenoVkState *state, guint cache, guint first_row,
    guint n_rows, float *rows, GError **error)
{
  const StenoCacheShape *shape = &state->shapes[cache];
  g_autofree guint16 *halves = new_halves (shape, n_rows, error);

  if (!halves ||
      !copy_rows (gpu, STENO_VK_DOWNLOAD, state, cache, first_row, n_rows, halves, error))
    return FALSE;
  for (gsize row = 0; row < n_rows; row++) {
    for (gsize column = 0; column < halves_a_row (shape); column++)
      *rows++ = steno_half_to_float (halves[locate (shape, n_rows, row, column)]);
  }
  return TRUE;
}

gboolean
steno_vk_state_write (StenoVkGpu *gpu, const StenoVkState *state, guint cache, guint first_row,
    guint n_rows, const float *rows, GError **error)
{
  const StenoCacheShape *shape = &state->shapes[cache];
  g_autofree guint16 *halves = new_halves (shape, n_rows, error);

  if (!halves)
    return FALSE;
  for (gsize row = 0; row < n_rows; row++) {
    for (gsize column = 0; column < halves_a_row (shape); column++)
      halves[locate (shape, n_rows, row, column)] = steno_half_from_float (*rows++);
  }
  return copy_rows (gpu, STENO_VK_UPLOAD, state, cache, first_row, n_rows, halves, error);
}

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

static gsize
row_bytes (const StenoCacheShape *shape, StenoPrecision precision)
{
  gboolean is_f32 = shape->n_cols > 0 && precision == STENO_PRECISION_F32;

  return steno_vk_round_up (steno_cache_row_floats (shape), 4) * (is_f32 ? 4 : 2);
}

VkDeviceSize
steno_vk_state_offset (const StenoCacheShape *shapes, guint index, StenoPrecision precision)
{
  VkDeviceSize offset = 0;

  for (guint i = 0; i < index; i++)
    offset += steno_vk_round_up (shapes[i].n_rows * row_bytes (&shapes[i], precision), 16);
  return offset;
}

StenoVkState *
steno_vk_state_new (StenoVkGpu *gpu, const StenoCacheShape *shapes, guint n_caches,
    StenoPrecision precision, GError **error)
{
  StenoVkState *state = g_malloc (sizeof *state + n_caches * sizeof *shapes);

  state->precision = precision;
  for (guint i = 0; i < n_caches; i++)
    state->shapes[i] = shapes[i];
  if (!steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_DEVICE,
          steno_vk_state_offset (shapes, n_caches, precision), &state->span, error))
    g_clear_pointer (&state, g_free);
  return state;
}

void
steno_vk_state_free (StenoVkGpu *gpu, StenoVkState *state)
{
  steno_vk_memory_release (gpu->memory, &state->span);
  g_free (state);
}

/* A cache of keys and values is a list of planes [row, width], each a run of a row's columns. */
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
  VkDeviceSize start = steno_vk_state_offset (state->shapes, cache, state->precision);
  StenoVkPiece pieces[(KEY_PLANES + 1) * STENO_MAX_HEADS];
  guint n_pieces = 0;

  for (gsize column = 0; column < halves_a_row (shape); column += plane_width (shape, column))
    pieces[n_pieces++] = (StenoVkPiece){
      .device_offset = start + locate (shape, shape->n_rows, first_row, column) * sizeof *halves,
      .size = n_rows * plane_width (shape, column) * sizeof *halves,
    };
  return steno_vk_transfer_copy (
      gpu->transfer, direction, halves, &state->span, pieces, n_pieces, error);
}

static gboolean
copy_ring_rows (StenoVkGpu *gpu, StenoVkDirection direction, const StenoVkState *state, guint cache,
    guint first_row, guint n_rows, gpointer packed, GError **error)
{
  gsize n_bytes = row_bytes (&state->shapes[cache], state->precision);
  const StenoVkPiece piece = {
    .device_offset =
        steno_vk_state_offset (state->shapes, cache, state->precision) + first_row * n_bytes,
    .size = n_rows * n_bytes,
  };

  return steno_vk_transfer_copy (gpu->transfer, direction, packed, &state->span, &piece, 1, error);
}

/* Converts between plain @rows and the same as they lie on the device. */
static void
convert_rows (const StenoVkState *state, guint cache, StenoVkDirection direction, guint n_rows,
    float *rows, gpointer packed)
{
  const StenoCacheShape *shape = &state->shapes[cache];
  const gsize n_cols = steno_cache_row_floats (shape), stride = steno_vk_round_up (n_cols, 4);
  const gboolean is_f32 = row_bytes (shape, state->precision) == stride * sizeof (float);
  guint16 *halves = packed;
  float *floats = packed;

  for (gsize row = 0; row < n_rows; row++) {
    for (gsize column = 0; column < n_cols; column++, rows++) {
      gsize at = shape->n_cols ? row * stride + column : locate (shape, n_rows, row, column);

      if (direction == STENO_VK_DOWNLOAD)
        *rows = is_f32 ? floats[at] : steno_half_to_float (halves[at]);
      else if (is_f32)
        floats[at] = *rows;
      else
        halves[at] = steno_half_from_float (*rows);
    }
  }
}

static gboolean
move_rows (StenoVkGpu *gpu, StenoVkDirection direction, const StenoVkState *state, guint cache,
    guint first_row, guint n_rows, float *rows, GError **error)
{
  const StenoCacheShape *shape = &state->shapes[cache];
  g_autofree gpointer packed =
      g_try_malloc0_n (MAX (n_rows, 1), row_bytes (shape, state->precision));

  if (!packed)
    return steno_vk_check (VK_ERROR_OUT_OF_HOST_MEMORY, "copying a cache", error);
  if (direction == STENO_VK_UPLOAD)
    convert_rows (state, cache, direction, n_rows, rows, packed);
  if (!(shape->n_cols
              ? copy_ring_rows (gpu, direction, state, cache, first_row, n_rows, packed, error)
              : copy_rows (gpu, direction, state, cache, first_row, n_rows, packed, error)))
    return FALSE;
  if (direction == STENO_VK_DOWNLOAD)
    convert_rows (state, cache, direction, n_rows, rows, packed);
  return TRUE;
}

gboolean
steno_vk_state_read (StenoVkGpu *gpu, const StenoVkState *state, guint cache, guint first_row,
    guint n_rows, float *rows, GError **error)
{
  return move_rows (gpu, STENO_VK_DOWNLOAD, state, cache, first_row, n_rows, rows, error);
}

gboolean
steno_vk_state_write (StenoVkGpu *gpu, const StenoVkState *state, guint cache, guint first_row,
    guint n_rows, const float *rows, GError **error)
{
  return move_rows (gpu, STENO_VK_UPLOAD, state, cache, first_row, n_rows, (float *) rows, error);
}

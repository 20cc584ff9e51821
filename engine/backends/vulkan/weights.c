/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Packs weights as interface.h describes and uploads them, a few MB at a time.
 */
#include "weights.h"

#include "base/half.h"
#include "kernels/vulkan/interface.h"
#include "transfer.h"

static guint32
choose_format (const StenoWeight *weight, StenoPrecision precision)
{
  if (weight->role == STENO_WEIGHT_TABLE || weight->role == STENO_WEIGHT_VECTOR ||
      weight->role == STENO_WEIGHT_DISTANCES)
    return STENO_VK_FORMAT_ROWS;
  return precision == STENO_PRECISION_F32 ? STENO_VK_FORMAT_PANELS_F32 : STENO_VK_FORMAT_PANELS_F16;
}

static gsize
packed_bytes (guint32 format, gsize n_rows, gsize n_cols)
{
  if (format != STENO_VK_FORMAT_ROWS)
    n_rows = steno_vk_round_up (n_rows, STENO_VK_PANEL);
  return n_rows * steno_vk_round_up (n_cols, 4) * (format == STENO_VK_FORMAT_PANELS_F16 ? 2 : 4);
}

static void
pack_row (guint32 format, const float *values, gsize row, gsize n_cols, gpointer packed)
{
  gsize stride = steno_vk_round_up (n_cols, 4), lane = row % STENO_VK_PANEL;
  gsize panel = (row - lane) * stride;

  if (format == STENO_VK_FORMAT_ROWS) {
    memcpy ((float *) packed + row * stride, values, n_cols * sizeof (float));
  } else if (format == STENO_VK_FORMAT_PANELS_F32) {
    for (gsize k = 0; k < n_cols; k++)
      ((float *) packed)[panel + k * STENO_VK_PANEL + lane] = values[k];
  } else {
    guint16 *halves = (guint16 *) packed + panel + lane / 4 * 8 + lane % 4;

    for (gsize k = 0; k < n_cols; k++)
      halves[k / 2 * 2 * STENO_VK_PANEL + k % 2 * 4] = steno_half_from_float (values[k]);
  }
}

static gboolean
upload (StenoVkGpu *gpu, const StenoWeight *source, const StenoVkWeight *weight,
    GCancellable *cancellable, GError **error)
{
  gsize n_cols = source->n_cols,
        panel_bytes = packed_bytes (weight->format, STENO_VK_PANEL, n_cols);
  gsize step = MIN (MAX (STENO_VK_STAGING_BYTES / panel_bytes, 1) * STENO_VK_PANEL, source->n_rows);
  g_autofree float *rows = g_try_new (float, step *n_cols);
  g_autofree guint8 *packed = g_try_malloc (packed_bytes (weight->format, step, n_cols));

  if (!rows || !packed)
    return steno_vk_check (VK_ERROR_OUT_OF_HOST_MEMORY, "packing weights", error);

  for (gsize first = 0; first < source->n_rows; first += step) {
    gsize n_rows = MIN (step, source->n_rows - first);
    const StenoVkPiece piece = {
      .device_offset = packed_bytes (weight->format, first, n_cols),
      .size = packed_bytes (weight->format, n_rows, n_cols),
    };

    if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
        !source->read (source, first, n_rows, rows, error))
      return FALSE;
    memset (packed, 0, piece.size);
    for (gsize row = 0; row < n_rows; row++)
      pack_row (weight->format, rows + row * n_cols, row, n_cols, packed);
    if (!steno_vk_transfer_copy (
            gpu->transfer, STENO_VK_UPLOAD, packed, &weight->span, &piece, 1, error))
      return FALSE;
  }
  return TRUE;
}

StenoVkWeights *
steno_vk_weights_load (StenoVkGpu *gpu, const StenoWeights *source, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  StenoVkWeights *weights = g_malloc0 (sizeof *weights + source->n_items * sizeof (StenoVkWeight));
  gboolean ok = TRUE;

  /* All the memory first, so that a model that does not fit fails before anything is read. */
  weights->n_items = source->n_items;
  for (guint i = 0; ok && i < source->n_items; i++) {
    const StenoWeight *item = &source->items[i];
    StenoVkWeight *weight = &weights->items[i];

    weight->format = choose_format (item, precision);
    ok = steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_DEVICE,
        packed_bytes (weight->format, item->n_rows, item->n_cols), &weight->span, error);
  }
  for (guint i = 0; ok && i < source->n_items; i++)
    ok = upload (gpu, &source->items[i], &weights->items[i], cancellable, error);
  if (ok)
    return weights;
  steno_vk_weights_free (gpu, weights);
  return NULL;
}

void
steno_vk_weights_free (StenoVkGpu *gpu, StenoVkWeights *weights)
{
  for (guint i = 0; i < weights->n_items; i++)
    steno_vk_memory_release (gpu->memory, &weights->items[i].span);
  g_free (weights);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Packs weights a few rows at a time, through the disk cache.
 */
#include "backends/cpu/weights.h"

#include "base/cache-file.h"

#include <string.h>

/* Raise it with any change to the packed bytes. */
#define LAYOUT_VERSION 2
#define READ_FLOATS (256 * 1024)
#define MEAN_SAMPLES 1024

typedef struct {
  const StenoCpuKernels *kernels;
  const StenoWeights *source;
  StenoPrecision precision;
  GCancellable *cancellable;
  StenoCpuTensor *tensors;
  gsize size;
  guint n_packed;
} Packer;

static StenoCpuForm
choose_form (StenoWeightRole role, StenoPrecision precision)
{
  if (role == STENO_WEIGHT_DISTANCES)
    return STENO_CPU_FORM_STRIPS;
  if (role == STENO_WEIGHT_TABLE || role == STENO_WEIGHT_VECTOR)
    return STENO_CPU_FORM_ROWS;
  if (role == STENO_WEIGHT_PRECISE || precision != STENO_PRECISION_INT8)
    return STENO_CPU_FORM_COLUMNS;
  return role == STENO_WEIGHT_VOCABULARY ? STENO_CPU_FORM_NIBBLES : STENO_CPU_FORM_BYTES;
}

/* Points the tensors into @data, unless that is NULL. Returns the size of the whole. */
static gsize
lay_out (const Packer *packer, guint8 *data)
{
  gsize size = 0;

  for (guint i = 0; i < packer->source->n_items; i++) {
    const StenoWeight *weight = &packer->source->items[i];
    StenoCpuTensor *tensor = &packer->tensors[i];
    gsize n_padded_rows = steno_cpu_whole_blocks (weight->n_rows), n_floats, n_panel_bytes = 0;

    *tensor = (StenoCpuTensor){
      .form = choose_form (weight->role, packer->precision),
      .n_rows = weight->n_rows,
      .n_cols = weight->n_cols,
    };
    if (tensor->form == STENO_CPU_FORM_ROWS) {
      tensor->stride = weight->n_cols;
      n_floats = (gsize) weight->n_rows * weight->n_cols;
    } else if (tensor->form == STENO_CPU_FORM_COLUMNS) {
      /* An odd number of cache lines keeps a column's floats out of each other's cache sets. */
      tensor->stride = n_padded_rows + 16;
      n_floats = tensor->stride * weight->n_cols;
    } else if (tensor->form == STENO_CPU_FORM_STRIPS) {
      tensor->strips = (StenoCpuStrips){
        .data = data ? data + size : NULL,
        .n_rows = weight->n_rows,
        .n_cols = weight->n_cols,
        .is_half = packer->precision == STENO_PRECISION_INT8,
      };
      n_floats = steno_cpu_strips_count_bytes (&tensor->strips) / sizeof (float);
    } else {
      tensor->stride = steno_cpu_whole_blocks (weight->n_cols);
      n_floats = n_padded_rows + (tensor->form == STENO_CPU_FORM_NIBBLES ? 2 * tensor->stride : 0);
      n_panel_bytes = n_padded_rows * tensor->stride;
    }
    gsize n_float_bytes = steno_cpu_whole_blocks (n_floats) * sizeof (float);
    if (data) {
      tensor->floats = (float *) (data + size);
      tensor->panels[STENO_CPU_PLANE_HIGH] = data + size + n_float_bytes;
      tensor->panels[STENO_CPU_PLANE_LOW] = data + size + n_float_bytes + n_panel_bytes / 2;
      tensor->mean = tensor->floats + n_padded_rows;
    }
    size += n_float_bytes + n_panel_bytes;
  }
  return MAX (size, 1);
}

static void
write_row (const StenoCpuKernels *kernels, const StenoCpuTensor *tensor, guint row, const float *x,
    float *work)
{
  switch (tensor->form) {
    case STENO_CPU_FORM_ROWS:
      memcpy (tensor->floats + row * tensor->stride, x, tensor->n_cols * sizeof (float));
      break;
    case STENO_CPU_FORM_COLUMNS:
      for (guint k = 0; k < tensor->n_cols; k++)
        tensor->floats[k * tensor->stride + row] = x[k];
      break;
    case STENO_CPU_FORM_BYTES:
      tensor->floats[row] =
          steno_cpu_pack_column (kernels, x, tensor->n_cols, work, tensor->panels[0], row);
      break;
    case STENO_CPU_FORM_STRIPS:
      steno_cpu_strips_write_row (kernels, &tensor->strips, tensor->n_rows - 1 - row, x);
      break;
    case STENO_CPU_FORM_NIBBLES:
      for (guint k = 0; k < tensor->n_cols; k++)
        work[k] = x[k] - tensor->mean[k];
      tensor->floats[row] =
          steno_cpu_pack_nibbles (kernels, work, tensor->n_cols, work, tensor->panels, row);
  }
}

void
steno_cpu_tensor_read_row (
    const StenoCpuKernels *kernels, const StenoCpuTensor *tensor, guint row, float *out)
{
  switch (tensor->form) {
    case STENO_CPU_FORM_ROWS:
      memcpy (out, tensor->floats + row * tensor->stride, tensor->n_cols * sizeof (float));
      break;
    case STENO_CPU_FORM_COLUMNS:
      for (guint k = 0; k < tensor->n_cols; k++)
        out[k] = tensor->floats[k * tensor->stride + row];
      break;
    case STENO_CPU_FORM_BYTES:
      steno_cpu_unpack_column (
          kernels, tensor->panels[0], row, tensor->floats[row], tensor->n_cols, out);
      break;
    case STENO_CPU_FORM_STRIPS:
      steno_cpu_strips_read_row (kernels, &tensor->strips, tensor->n_rows - 1 - row, out);
      break;
    case STENO_CPU_FORM_NIBBLES:
      steno_cpu_unpack_nibbles (
          kernels, tensor->panels, row, tensor->floats[row], tensor->n_cols, out);
      for (guint k = 0; k < tensor->n_cols; k++)
        out[k] += tensor->mean[k];
  }
}

/* Any vector would give the right product, so a sample of the rows will do. */
static gboolean
find_mean (const Packer *packer, guint index, float *row, GError **error)
{
  const StenoWeight *weight = &packer->source->items[index];
  const StenoCpuTensor *tensor = &packer->tensors[index];
  guint n_samples = MIN (weight->n_rows, MEAN_SAMPLES);

  for (guint64 i = 0; i < n_samples; i++) {
    if (!weight->read (weight, (guint) (i * weight->n_rows / n_samples), 1, row, error))
      return FALSE;
    for (guint k = 0; k < weight->n_cols; k++)
      tensor->mean[k] += row[k] / (float) n_samples;
  }
  packer->kernels->rotate (tensor->mean, tensor->stride, FALSE, tensor->mean + tensor->stride);
  return TRUE;
}

static gboolean
pack_tensor (const Packer *packer, guint index, GError **error)
{
  const StenoWeight *weight = &packer->source->items[index];
  gsize n_cols = weight->n_cols;
  guint n_chunk_rows = CLAMP (READ_FLOATS / weight->n_cols, 1, weight->n_rows);
  g_autofree float *rows = g_new (float, n_chunk_rows *n_cols);
  g_autofree float *work = g_new (float, steno_cpu_whole_blocks (n_cols));

  if (packer->tensors[index].form == STENO_CPU_FORM_NIBBLES &&
      !find_mean (packer, index, rows, error))
    return FALSE;
  for (guint first = 0; first < weight->n_rows; first += n_chunk_rows) {
    guint n_rows = MIN (n_chunk_rows, weight->n_rows - first);

    if (g_cancellable_set_error_if_cancelled (packer->cancellable, error) ||
        !weight->read (weight, first, n_rows, rows, error))
      return FALSE;
    for (guint r = 0; r < n_rows; r++)
      write_row (packer->kernels, &packer->tensors[index], first + r, rows + r * n_cols, work);
  }
  return TRUE;
}

/* A tensor starts with its floats. */
static gboolean
pack_next (gpointer data, gsize *n_filled, gpointer user_data, GError **error)
{
  Packer *packer = user_data;
  const guint n_items = packer->source->n_items;

  if (*n_filled == 0) {
    lay_out (packer, data);
    packer->n_packed = 0;
  }
  if (packer->n_packed < n_items && !pack_tensor (packer, packer->n_packed++, error))
    return FALSE;
  *n_filled = packer->n_packed < n_items
      ? (gsize) ((guint8 *) packer->tensors[packer->n_packed].floats - (guint8 *) data)
      : packer->size;
  return TRUE;
}

/* The fingerprint covers the contents; this adds all that decides where they lie. */
static gchar *
make_key (const Packer *packer)
{
  const StenoWeights *source = packer->source;
  g_autoptr (GChecksum) shapes = g_checksum_new (G_CHECKSUM_SHA256);

  for (guint i = 0; i < source->n_items; i++) {
    const StenoCpuTensor *tensor = &packer->tensors[i];
    const guint shape[] = { tensor->form, tensor->n_rows, tensor->n_cols, tensor->strips.is_half };

    g_checksum_update (shapes, (const guchar *) shape, sizeof shape);
  }
  return g_strdup_printf ("%s layout=%d zero=%d short-sums=%d panel=%zu shapes=%s",
      source->fingerprint, LAYOUT_VERSION, STENO_CPU_PACKED_ZERO, packer->kernels->has_short_sums,
      packer->kernels->panel_cols, g_checksum_get_string (shapes));
}

StenoCpuWeights *
steno_cpu_weights_load (const StenoCpuKernels *kernels, const StenoWeights *source,
    StenoPrecision precision, GCancellable *cancellable, GError **error)
{
  g_autofree StenoCpuWeights *weights =
      g_malloc0 (sizeof (StenoCpuWeights) + source->n_items * sizeof (StenoCpuTensor));
  Packer packer = {
    .kernels = kernels,
    .source = source,
    .precision = precision,
    .cancellable = cancellable,
    .tensors = weights->tensors,
  };
  g_autofree gchar *key = NULL;

  packer.size = lay_out (&packer, NULL);
  key = source->fingerprint ? make_key (&packer) : NULL;
  weights->bytes = steno_cache_file_obtain_in_parts (
      "cpu-weights", key, packer.size, pack_next, &packer, cancellable, error);
  if (!weights->bytes)
    return NULL;
  lay_out (&packer, (guint8 *) g_bytes_get_data (weights->bytes, NULL));
  return g_steal_pointer (&weights);
}

void
steno_cpu_weights_free (StenoCpuWeights *weights)
{
  g_bytes_unref (weights->bytes);
  g_free (weights);
}

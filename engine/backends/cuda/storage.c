/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Moves weights and cache rows. They cross the bus as f32, and kernels convert them on the card.
 * Each piece takes a turn on lane 0, so that loading needs no stream beyond max-streams.
 */
#include "storage.h"

#include "pool.h"
#include "step.h"

#define PIECE_FLOATS (1u << 20)
#define BOUNCE_BYTES ((gsize) 1 << 20)

static gboolean
copy_through_bounce (StenoCudaDevice *device, StenoCudaLane *lane, StenoCudaStepKind kind,
    StenoCudaCopy copy, GError **error)
{
  CUdeviceptr mapped;

  if (!device->bounce)
    device->bounce = steno_cuda_alloc_pinned (device, BOUNCE_BYTES, &mapped, error);
  if (!device->bounce)
    return FALSE;
  for (gsize at = 0; at < copy.n_bytes; at += BOUNCE_BYTES) {
    const gsize n_bytes = MIN (copy.n_bytes - at, BOUNCE_BYTES);
    const StenoCudaStep step = {
      .kind = kind,
      .args.copy = { .host = device->bounce, .card = copy.card + at, .n_bytes = n_bytes },
    };

    if (kind == STENO_CUDA_STEP_UPLOAD)
      memcpy (device->bounce, (guint8 *) copy.host + at, n_bytes);
    if (!steno_cuda_steps_run (device, lane, &step, 1, error))
      return FALSE;
    if (kind == STENO_CUDA_STEP_DOWNLOAD)
      memcpy ((guint8 *) copy.host + at, device->bounce, n_bytes);
  }
  return TRUE;
}

/* Uploads and then converts, or converts and then downloads. @copy's host memory may be any. */
static gboolean
transfer (StenoCudaDevice *device, StenoCudaStepKind kind, StenoCudaCopy copy,
    const StenoCudaStep *convert, GError **error)
{
  g_autoptr (StenoCudaLane) lane = steno_cuda_lane_take (device, 0, error);

  if (!lane)
    return FALSE;
  if (kind == STENO_CUDA_STEP_UPLOAD)
    return copy_through_bounce (device, lane, kind, copy, error) &&
        steno_cuda_steps_run (device, lane, convert, 1, error);
  return steno_cuda_steps_run (device, lane, convert, 1, error) &&
      copy_through_bounce (device, lane, kind, copy, error);
}

static gboolean
is_half (const StenoWeight *weight, StenoPrecision precision)
{
  return precision == STENO_PRECISION_F16 && steno_cuda_is_matrix (weight);
}

static gsize
row_bytes (const StenoCudaMatrix *matrix)
{
  return (gsize) matrix->n_cols * (matrix->is_half ? 2 : 4);
}

/* Converts @n_elements between two dense stretches of the card's memory. */
static StenoCudaStep
new_conversion (StenoCudaMatrix from, StenoCudaMatrix to, guint n_elements)
{
  return STENO_CUDA_LAUNCH (map, 1, steno_cuda_column_blocks (n_elements), STENO_CUDA_THREADS, 0,
      { .source = { .base.x = from, .n_cols = n_elements }, .out = to });
}

/* @staging has room for @piece_floats on both sides, which is at least a row. */
static gboolean
upload_weight (StenoCudaDevice *device, const StenoWeight *weight, const StenoCudaMatrix *matrix,
    StenoCudaCopy staging, guint piece_floats, GCancellable *cancellable, GError **error)
{
  guint piece_rows = piece_floats / weight->n_cols;

  for (guint row = 0; row < weight->n_rows; row += piece_rows) {
    guint n_rows = MIN (piece_rows, weight->n_rows - row), n_floats = n_rows * weight->n_cols;
    StenoCudaStep convert = new_conversion ((StenoCudaMatrix){ .data = staging.card },
        (StenoCudaMatrix){
            .data = matrix->data + row * row_bytes (matrix), .is_half = matrix->is_half },
        n_floats);

    staging.n_bytes = n_floats * sizeof (float);
    if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
        !weight->read (weight, row, n_rows, staging.host, error) ||
        !transfer (device, STENO_CUDA_STEP_UPLOAD, staging, &convert, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
upload_weights (StenoCudaDevice *device, const StenoWeights *weights,
    const StenoCudaWeights *loaded, GCancellable *cancellable, GError **error)
{
  guint piece_floats = PIECE_FLOATS;
  g_autofree float *host = NULL;
  CUdeviceptr card;
  gboolean ok;

  for (guint i = 0; i < weights->n_items; i++)
    piece_floats = MAX (piece_floats, weights->items[i].n_cols);
  host = g_try_new (float, piece_floats);
  if (!host) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY, "Out of memory to read weights");
    return FALSE;
  }
  card = steno_cuda_alloc (device, piece_floats * sizeof (float), error);
  ok = card != 0;
  for (guint i = 0; ok && i < weights->n_items; i++)
    ok = upload_weight (device, &weights->items[i], &loaded->items[i],
        (StenoCudaCopy){ .host = host, .card = card }, piece_floats, cancellable, error);
  steno_cuda_free (device, card);
  return ok;
}

/* Gives every weight its place in one zeroed allocation. */
static gboolean
place_weights (StenoCudaDevice *device, const StenoWeights *weights, StenoPrecision precision,
    StenoCudaWeights *loaded, GError **error)
{
  gboolean managed = device->config.enable_unified_memory;
  gsize n_bytes = 0;

  for (guint i = 0; i < weights->n_items; i++) {
    const StenoWeight *weight = &weights->items[i];
    StenoCudaMatrix *matrix = &loaded->items[i];

    n_bytes = steno_cuda_round_up (n_bytes, STENO_CUDA_ALIGNMENT);
    *matrix = (StenoCudaMatrix){
      .data = n_bytes, .n_cols = weight->n_cols, .is_half = is_half (weight, precision)
    };
    n_bytes += steno_cuda_padded_rows (weight) * row_bytes (matrix);
  }
  n_bytes = MAX (n_bytes, 1);
  loaded->memory = managed ? steno_cuda_alloc_managed (device, n_bytes, error)
                           : steno_cuda_alloc (device, n_bytes, error);
  for (guint i = 0; i < weights->n_items; i++)
    loaded->items[i].data += loaded->memory;
  return loaded->memory && (managed || steno_cuda_zero (device, loaded->memory, n_bytes, error));
}

gpointer
steno_cuda_load_weights (gpointer opened, const StenoWeights *weights, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (opened, error);
  StenoCudaWeights *loaded =
      g_malloc0 (sizeof (StenoCudaWeights) + weights->n_items * sizeof (StenoCudaMatrix));

  if (scope && place_weights (opened, weights, precision, loaded, error) &&
      upload_weights (opened, weights, loaded, cancellable, error))
    return loaded;
  steno_cuda_free_weights (opened, loaded);
  return NULL;
}

void
steno_cuda_free_weights (gpointer opened, gpointer loaded)
{
  steno_cuda_free (opened, ((StenoCudaWeights *) loaded)->memory);
  g_free (loaded);
}

static gsize
cache_row_bytes (const StenoCacheShape *shape, StenoPrecision precision)
{
  gboolean is_f32 = shape->n_cols > 0 && precision == STENO_PRECISION_F32;

  return steno_cache_row_floats (shape) * (is_f32 ? 4 : 2);
}

static gsize
caches_bytes (const StenoCacheShape *shapes, guint n_caches, StenoPrecision precision)
{
  gsize n_bytes = 0;

  for (guint i = 0; i < n_caches; i++)
    n_bytes += steno_cuda_round_up (
        shapes[i].n_rows * cache_row_bytes (&shapes[i], precision), STENO_CUDA_ALIGNMENT);
  return n_bytes;
}

StenoCudaCache
steno_cuda_locate_cache (const StenoCacheShape *shapes, guint index, StenoPrecision precision)
{
  return (StenoCudaCache){
    .offset_bytes = caches_bytes (shapes, index, precision),
    .n_rows = shapes[index].n_rows,
    .n_heads = shapes[index].n_heads,
  };
}

StenoCudaRing
steno_cuda_locate_ring (
    const StenoCacheShape *shapes, guint index, StenoPrecision precision, guint n_past)
{
  return (StenoCudaRing){
    .offset_bytes = caches_bytes (shapes, index, precision),
    .n_rows = shapes[index].n_rows,
    .n_cols = shapes[index].n_cols,
    .is_half = precision != STENO_PRECISION_F32,
    .n_past = n_past,
  };
}

gpointer
steno_cuda_new_state (gpointer opened, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error)
{
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (opened, error);
  CUdeviceptr memory =
      scope ? steno_cuda_alloc (opened, caches_bytes (caches, n_caches, precision), error) : 0;
  StenoCudaState *state;

  if (!memory)
    return NULL;
  state = g_malloc (sizeof (StenoCudaState) + n_caches * sizeof (StenoCacheShape));
  state->memory = memory;
  state->precision = precision;
  for (guint i = 0; i < n_caches; i++)
    state->shapes[i] = caches[i];
  return state;
}

void
steno_cuda_free_state (gpointer opened, gpointer state)
{
  steno_cuda_free (opened, ((StenoCudaState *) state)->memory);
  g_free (state);
}

static StenoCudaStep
convert_cache_rows (const StenoCudaState *state, guint index, guint first_row, guint n_rows,
    CUdeviceptr staging, gboolean into_cache)
{
  const StenoCacheShape *shape = &state->shapes[index];
  StenoCudaMatrix plain = { .data = staging };
  StenoCudaMatrix ring = {
    .data = state->memory + caches_bytes (state->shapes, index, state->precision) +
        first_row * cache_row_bytes (shape, state->precision),
    .is_half = state->precision != STENO_PRECISION_F32,
  };

  if (shape->n_cols > 0)
    return new_conversion (
        into_cache ? plain : ring, into_cache ? ring : plain, n_rows * shape->n_cols);
  return STENO_CUDA_LAUNCH (copy_cache, n_rows, 1, STENO_CUDA_THREADS, 0,
      { .cache = steno_cuda_locate_cache (state->shapes, index, state->precision),
          .state = state->memory,
          .plain = staging,
          .first_row = first_row,
          .into_cache = into_cache });
}

static gboolean
copy_cache (StenoCudaDevice *device, const StenoCudaState *state, guint index, guint first_row,
    guint n_rows, gpointer rows, gboolean into_cache, GError **error)
{
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (device, error);
  gsize n_bytes = n_rows * steno_cache_row_floats (&state->shapes[index]) * sizeof (float);
  CUdeviceptr staging = scope ? steno_cuda_alloc (device, n_bytes, error) : 0;
  StenoCudaCopy copy = { .host = rows, .card = staging, .n_bytes = n_bytes };
  StenoCudaStep convert = convert_cache_rows (state, index, first_row, n_rows, staging, into_cache);
  gboolean ok = staging != 0;

  if (ok && n_rows > 0)
    ok = transfer (device, into_cache ? STENO_CUDA_STEP_UPLOAD : STENO_CUDA_STEP_DOWNLOAD, copy,
        &convert, error);
  steno_cuda_free (device, staging);
  return ok;
}

gboolean
steno_cuda_read_cache (gpointer opened, gpointer state, guint cache, guint first_row, guint n_rows,
    float *rows, GError **error)
{
  return copy_cache (opened, state, cache, first_row, n_rows, rows, FALSE, error);
}

gboolean
steno_cuda_write_cache (gpointer opened, gpointer state, guint cache, guint first_row, guint n_rows,
    const float *rows, GError **error)
{
  return copy_cache (opened, state, cache, first_row, n_rows, (gpointer) rows, TRUE, error);
}

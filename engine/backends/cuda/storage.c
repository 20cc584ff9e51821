/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Moves weights and cache rows. They cross the bus as f32, and kernels convert them on the card.
 * Each piece takes a turn on lane 0, so that loading needs no stream beyond max-streams.
 */
#include "storage.h"

#include "pool.h"
#include "step.h"

#define PIECE_FLOATS (1u << 20)

static gboolean
run_pair (StenoCudaDevice *device, StenoCudaStep first, StenoCudaStep second, GError **error)
{
  g_autoptr (StenoCudaLane) lane = steno_cuda_lane_take (device, 0, error);
  const StenoCudaStep steps[] = { first, second };

  return lane && steno_cuda_steps_run (device, lane, steps, G_N_ELEMENTS (steps), error);
}

static gboolean
is_half (const StenoWeight *weight, StenoPrecision precision)
{
  return precision == STENO_PRECISION_F16 && weight->role != STENO_WEIGHT_TABLE &&
      weight->role != STENO_WEIGHT_VECTOR;
}

static gsize
row_bytes (const StenoCudaMatrix *matrix)
{
  return (gsize) matrix->n_cols * (matrix->is_half ? 2 : 4);
}

/* @staging has room for @piece_floats on both sides, which is at least a row. */
static gboolean
upload_weight (StenoCudaDevice *device, const StenoWeight *weight, const StenoCudaMatrix *matrix,
    StenoCudaCopy staging, guint piece_floats, GCancellable *cancellable, GError **error)
{
  guint piece_rows = piece_floats / weight->n_cols;

  for (guint row = 0; row < weight->n_rows; row += piece_rows) {
    guint n_rows = MIN (piece_rows, weight->n_rows - row), n_floats = n_rows * weight->n_cols;
    /* The piece is converted as one long row. */
    StenoCudaStep convert =
        STENO_CUDA_LAUNCH (map, 1, steno_cuda_column_blocks (n_floats), STENO_CUDA_THREADS, 0,
            { .source = { .base.x = { staging.card, n_floats }, .n_cols = n_floats },
                .out = { matrix->data + row * row_bytes (matrix), n_floats, matrix->is_half } });

    staging.n_bytes = n_floats * sizeof (float);
    if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
        !weight->read (weight, row, n_rows, staging.host, error) ||
        !run_pair (device, (StenoCudaStep){ STENO_CUDA_STEP_UPLOAD, .args.copy = staging }, convert,
            error))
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
        (StenoCudaCopy){ host, card }, piece_floats, cancellable, error);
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
    *matrix = (StenoCudaMatrix){ n_bytes, weight->n_cols, is_half (weight, precision) };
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
cache_elements (guint n_rows, guint n_heads)
{
  return (gsize) n_rows * 2 * n_heads * STENO_HEAD_SIZE;
}

static gsize
caches_bytes (const StenoCacheShape *shapes, guint n_caches)
{
  gsize n_halves = 0;

  for (guint i = 0; i < n_caches; i++)
    n_halves += cache_elements (shapes[i].n_rows, shapes[i].n_heads);
  return 2 * n_halves;
}

StenoCudaCache
steno_cuda_locate_cache (const StenoCacheShape *shapes, guint index)
{
  return (
      StenoCudaCache){ caches_bytes (shapes, index), shapes[index].n_rows, shapes[index].n_heads };
}

gpointer
steno_cuda_new_state (gpointer opened, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error)
{
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (opened, error);
  CUdeviceptr memory =
      scope ? steno_cuda_alloc (opened, caches_bytes (caches, n_caches), error) : 0;
  StenoCudaState *state;

  if (!memory)
    return NULL;
  state = g_malloc (sizeof (StenoCudaState) + n_caches * sizeof (StenoCacheShape));
  state->memory = memory;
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

static gboolean
copy_cache (StenoCudaDevice *device, const StenoCudaState *state, guint index, guint first_row,
    guint n_rows, gpointer rows, gboolean into_cache, GError **error)
{
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (device, error);
  StenoCudaCache cache = steno_cuda_locate_cache (state->shapes, index);
  gsize n_bytes = cache_elements (n_rows, cache.n_heads) * sizeof (float);
  CUdeviceptr staging = scope ? steno_cuda_alloc (device, n_bytes, error) : 0;
  StenoCudaStep copy = { into_cache ? STENO_CUDA_STEP_UPLOAD : STENO_CUDA_STEP_DOWNLOAD,
    .args.copy = { rows, staging, n_bytes } };
  StenoCudaStep convert = STENO_CUDA_LAUNCH (copy_cache, n_rows, 1, STENO_CUDA_THREADS, 0,
      { cache, state->memory, staging, first_row, into_cache });
  gboolean ok = staging != 0;

  if (ok && n_rows > 0)
    ok = run_pair (device, into_cache ? copy : convert, into_cache ? convert : copy, error);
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

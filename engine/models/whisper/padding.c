/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The keys and values of a window that holds only padding, thinned to every 16th position. They
 * depend on the model and the device's arithmetic alone, so they are computed once and kept on
 * disk.
 */
#include "models/whisper/runner.h"

#include "base/cache-file.h"
#include "base/context.h"

#define CACHE_KIND "padding"
#define FORMAT_VERSION 2
/* What the CPU computes at f32 is exact to rounding, so it serves the GPUs as well. */
#define REFERENCE "reference"

typedef struct {
  StenoWhisperRunner *runner;
  GCancellable *cancellable;
} Job;

/* The floats in one row of a cache. */
static gsize
row_size (const StenoWhisper *model, guint cache)
{
  return (gsize) 2 * model->caches[cache].n_heads * STENO_HEAD_SIZE;
}

static gchar *
make_key (const StenoWhisper *model, const gchar *arithmetic)
{
  return g_strdup_printf (
      "padding-%d-%s-%s", FORMAT_VERSION, arithmetic, model->network.weights.fingerprint);
}

static gboolean
compute (gpointer data, gpointer user_data, GError **error)
{
  const Job *job = user_data;
  const StenoWhisper *model = job->runner->model;
  float *row = data;

  if (!steno_whisper_runner_encode (
          job->runner, NULL, 0, 0, 0, STENO_WHISPER_N_POSITIONS, job->cancellable, error))
    return FALSE;
  for (guint cache = 0; cache < model->n_audio_caches; cache++) {
    for (guint i = 0; i < STENO_WHISPER_N_PADDING_ROWS; i++, row += row_size (model, cache)) {
      if (!steno_seat_read_cache (
              job->runner->seat, cache, i * STENO_WHISPER_PADDING_STRIDE, 1, row, error))
        return FALSE;
    }
  }
  return TRUE;
}

static gpointer
load (gpointer runner_data, GCancellable *cancellable, GError **error)
{
  Job job = { .runner = runner_data, .cancellable = cancellable };
  const StenoWhisper *model = job.runner->model;
  const StenoPrecision precision = steno_seat_get_precision (job.runner->seat);
  const gchar *arithmetic = steno_seat_get_arithmetic (job.runner->seat);
  const gboolean is_reference =
      precision == STENO_PRECISION_F32 && g_str_has_prefix (arithmetic, "cpu");
  g_autofree gchar *key = make_key (model, is_reference ? REFERENCE : arithmetic);
  gsize size = 0;

  for (guint cache = 0; cache < model->n_audio_caches; cache++)
    size += row_size (model, cache) * STENO_WHISPER_N_PADDING_ROWS * sizeof (float);

  if (precision != STENO_PRECISION_INT8 && !is_reference) {
    g_autofree gchar *exact_key = make_key (model, REFERENCE);
    g_autoptr (GBytes) exact = steno_cache_file_load (CACHE_KIND, exact_key);

    if (exact && g_bytes_get_size (exact) == size)
      return g_steal_pointer (&exact);
  }
  return steno_cache_file_obtain (CACHE_KIND, key, size, compute, &job, cancellable, error);
}

gboolean
steno_whisper_runner_load_padding (
    StenoWhisperRunner *runner, GCancellable *cancellable, GError **error)
{
  const StenoWhisper *model = runner->model;
  g_autofree gchar *key = make_key (model, steno_seat_get_arithmetic (runner->seat));
  GBytes *padding = steno_context_obtain (
      runner->context, key, load, runner, (GDestroyNotify) g_bytes_unref, cancellable, error);
  const float *rows;

  if (!padding)
    return FALSE;
  rows = g_bytes_get_data (padding, NULL);
  for (guint cache = 0; cache < model->n_audio_caches; cache++) {
    if (!steno_seat_write_cache (runner->seat, cache, STENO_WHISPER_PADDING_ROW,
            STENO_WHISPER_N_PADDING_ROWS, rows, error))
      return FALSE;
    rows += row_size (model, cache) * STENO_WHISPER_N_PADDING_ROWS;
  }
  return TRUE;
}

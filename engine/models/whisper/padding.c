/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The keys and values of a window that holds only padding, thinned to every 16th position. They
 * depend on the model and the device's arithmetic alone, so they are computed once and kept on
 * disk.
 */
#include "models/whisper/runner.h"

#include "base/cache-file.h"
#include "base/context.h"

#include <math.h>

#define CACHE_KIND "padding"
#define FORMAT_VERSION 3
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
is_on_cpu (const StenoWhisperRunner *runner)
{
  return g_str_has_prefix (steno_seat_get_arithmetic (runner->seat), "cpu");
}

/* Each read of a GPU's cache is a round trip, so it is read whole and thinned here. */
static gboolean
read_thinned (const StenoWhisperRunner *runner, guint cache, float *out, GError **error)
{
  const gsize n_floats = row_size (runner->model, cache);
  const guint n_kept = is_on_cpu (runner) ? 1 : STENO_WHISPER_N_PADDING_ROWS;
  const guint n_read = (n_kept - 1) * STENO_WHISPER_PADDING_STRIDE + 1;
  g_autofree float *rows = g_new (float, n_read *n_floats);

  for (guint first = 0; first < STENO_WHISPER_N_PADDING_ROWS; first += n_kept) {
    if (!steno_seat_read_cache (
            runner->seat, cache, first * STENO_WHISPER_PADDING_STRIDE, n_read, rows, error))
      return FALSE;
    for (guint i = 0; i < n_kept; i++, out += n_floats)
      memcpy (out, rows + n_floats * i * STENO_WHISPER_PADDING_STRIDE, n_floats * sizeof *out);
  }
  return TRUE;
}

static gboolean
check_finite (const StenoWhisperRunner *runner, const float *values, gsize n_values, GError **error)
{
  StenoStats stats;

  for (gsize i = 0; i < n_values; i++) {
    if (isfinite (values[i]))
      continue;
    steno_seat_get_stats (runner->seat, &stats);
    g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
        "%s: the encoder gave values that are not finite; update the driver, or try "
        "precision=f32 or backend=cpu",
        stats.device);
    return FALSE;
  }
  return TRUE;
}

static gboolean
compute (gpointer data, gpointer user_data, GError **error)
{
  const Job *job = user_data;
  const StenoWhisper *model = job->runner->model;
  float *rows = data;

  if (!steno_whisper_runner_encode (
          job->runner, NULL, 0, 0, 0, STENO_WHISPER_N_POSITIONS, job->cancellable, error))
    return FALSE;
  for (guint cache = 0; cache < model->n_audio_caches; cache++) {
    const gsize n_floats = row_size (model, cache) * STENO_WHISPER_N_PADDING_ROWS;

    if (!read_thinned (job->runner, cache, rows, error) ||
        (!is_on_cpu (job->runner) && !check_finite (job->runner, rows, n_floats, error)))
      return FALSE;
    rows += n_floats;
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
  const gboolean is_reference = precision == STENO_PRECISION_F32 && is_on_cpu (job.runner);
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

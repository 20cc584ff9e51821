/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stream for long files. It cuts the audio at pauses into chunks, which are transcribed side by
 * side. The cuts depend on the audio alone and no chunk on another, so the words are the same
 * however many run at once.
 */
#include "audio/pause.h"
#include "stream/workers.h"

#define SAMPLE_NS ((guint64) 1000000000 / STENO_SAMPLE_RATE)
/* A chunk lasts this long, and then up to the best pause in the search that follows. */
#define LEAST_SAMPLES ((guint64) 100 * STENO_SAMPLE_RATE)
#define SEARCH_SAMPLES ((gsize) 30 * STENO_SAMPLE_RATE)
#define LONGEST_CHUNK_NS ((LEAST_SAMPLES + SEARCH_SAMPLES) * SAMPLE_NS)

typedef struct {
  StenoStream parent;
  StenoWorkers *workers;
  StenoChunkOptions options;
  guint64 lead_ns; /* how far the audio may run ahead of the results */

  gboolean has_chunk;
  guint64 chunk_start; /* the newest one's first sample */
  guint64 n_sent;      /* samples that the workers have been given */
  GArray *held;        /* float: those after them, which are searched for a pause */
  gboolean is_awaited; /* the caller has ended a turn, and wants its words now */

  StenoJoiner joiner;
  StenoChunkResult *next; /* it waits behind a result of the joiner's */
  StenoChunkResult *given;
} Chunked;

static void
open_chunk (Chunked *stream)
{
  if (stream->has_chunk)
    return;
  stream->has_chunk = TRUE;
  stream->chunk_start = stream->n_sent;
  steno_workers_open_chunk (stream->workers, stream->n_sent * SAMPLE_NS);
  steno_workers_configure (stream->workers, &stream->options);
}

static void
send_samples (Chunked *stream, const float *samples, gsize n_samples)
{
  open_chunk (stream);
  steno_workers_feed (stream->workers, samples, n_samples);
  stream->n_sent += n_samples;
}

static void
send_held (Chunked *stream, guint n_samples)
{
  send_samples (stream, (const float *) stream->held->data, n_samples);
  g_array_remove_range (stream->held, 0, n_samples);
}

static void
close_chunk (Chunked *stream, guint n_held_samples, StenoChunkEnd end)
{
  send_held (stream, n_held_samples);
  steno_workers_close_chunk (stream->workers, end);
  stream->has_chunk = FALSE;
}

static void
chunked_feed (gpointer self, const float *samples, gsize n_samples)
{
  Chunked *stream = self;
  GArray *held = stream->held;

  for (gsize n; n_samples > 0; samples += n, n_samples -= n) {
    const guint64 search_start = stream->chunk_start + LEAST_SAMPLES;

    if (stream->n_sent < search_start) {
      n = MIN (n_samples, search_start - stream->n_sent);
      send_samples (stream, samples, n);
      continue;
    }
    n = MIN (n_samples, SEARCH_SAMPLES - held->len);
    g_array_append_vals (held, samples, n);
    if (held->len == SEARCH_SAMPLES) {
      close_chunk (
          stream, steno_find_pause ((const float *) held->data, held->len), STENO_CHUNK_CUT);
      send_held (stream, held->len);
    }
  }
}

/* A change applies where the audio has got to, so the search for a pause starts again there. */
static void
send_options (Chunked *stream)
{
  if (!stream->has_chunk)
    return;
  send_held (stream, stream->held->len);
  steno_workers_configure (stream->workers, &stream->options);
}

static void
chunked_configure (gpointer self, const StenoRecognizerOptions *options)
{
  Chunked *stream = self;

  g_free (stream->options.language);
  g_free (stream->options.prompt);
  stream->options.language = g_strdup (options->language);
  stream->options.prompt = g_strdup (options->prompt);
  stream->options.task = options->task;
  send_options (stream);
}

static void
chunked_set_end_of_turn (gpointer self, guint silence_ms)
{
  Chunked *stream = self;

  stream->options.end_of_turn_ms = silence_ms;
  send_options (stream);
}

static void
chunked_end_turn (gpointer self)
{
  Chunked *stream = self;

  send_held (stream, stream->held->len);
  steno_workers_end_turn (stream->workers);
  stream->is_awaited = TRUE;
}

static void
chunked_finish (gpointer self)
{
  Chunked *stream = self;

  close_chunk (stream, stream->held->len, STENO_CHUNK_LAST);
}

static gboolean
chunked_update (
    gpointer self, const StenoResult **result, GCancellable *cancellable, GError **error)
{
  Chunked *stream = self;
  const gboolean wait = stream->parent.is_finished || stream->is_awaited ||
      (stream->n_sent + stream->held->len) * SAMPLE_NS >=
          stream->joiner.last.heard_ns + stream->lead_ns;

  *result = NULL;
  g_clear_pointer (&stream->given, g_free);
  if (!stream->next &&
      !steno_workers_take (stream->workers, wait, &stream->next, cancellable, error))
    return FALSE;
  if (!stream->next) {
    stream->is_awaited = FALSE;
    return TRUE;
  }
  *result = steno_joiner_add (&stream->joiner, stream->next);
  if (*result == &stream->next->result)
    stream->given = g_steal_pointer (&stream->next);
  return TRUE;
}

static void
chunked_reset (gpointer self)
{
  Chunked *stream = self;

  steno_workers_reset (stream->workers);
  stream->has_chunk = stream->is_awaited = FALSE;
  stream->chunk_start = stream->n_sent = 0;
  g_array_set_size (stream->held, 0);
  stream->joiner = (StenoJoiner){ 0 };
  g_clear_pointer (&stream->next, g_free);
  g_clear_pointer (&stream->given, g_free);
}

static void
chunked_free (gpointer self)
{
  Chunked *stream = self;

  g_clear_pointer (&stream->workers, steno_workers_free);
  g_array_unref (stream->held);
  g_free (stream->options.language);
  g_free (stream->options.prompt);
  g_free (stream->next);
  g_free (stream->given);
  g_free (stream);
}

static void
chunked_set_live (gpointer self, gboolean live)
{
  steno_workers_set_live (((Chunked *) self)->workers, live);
}

static guint64
chunked_get_step_ns (gpointer self)
{
  return steno_workers_get_step_ns (((Chunked *) self)->workers);
}

static void
chunked_get_stats (gpointer self, StenoStats *stats)
{
  steno_workers_get_stats (((Chunked *) self)->workers, stats);
}

StenoStream *
steno_chunked_stream_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  static const StenoStreamClass class = STENO_STREAM_CLASS (chunked);
  /* The rest of the latency is for the words that a chunk still holds. */
  const guint64 most_lead_ns = options->latency_ms * (guint64) 1000000 * 3 / 4;
  Chunked *stream = g_new0 (Chunked, 1);

  stream->parent = (StenoStream){ .class = &class, .model = *model };
  stream->held = g_array_sized_new (FALSE, FALSE, sizeof (float), SEARCH_SAMPLES);
  stream->workers = steno_workers_new (context, &stream->parent.model, options,
      (guint) (most_lead_ns / LONGEST_CHUNK_NS), cancellable, error);
  if (!stream->workers) {
    chunked_free (stream);
    return NULL;
  }
  /* One chunk more than there are workers, so that none waits for the oldest. */
  stream->lead_ns =
      MIN ((steno_workers_get_limit (stream->workers) + 1) * LONGEST_CHUNK_NS, most_lead_ns);
  steno_stream_apply_options (&stream->parent, options);
  return &stream->parent;
}

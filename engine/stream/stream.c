/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public stream: decides when an update is due, and carries on when a device fails. What an
 * update does is up to the model's family.
 */
#include "stream/stream.h"

/* Lengths are frames of 20 ms. */

#define LEAD_IN 25 /* kept before the sound that opens the recognizer */
#define PAUSE 100  /* silence that closes it */
#define MAX_LIVE_STEP 500

struct StenoStream {
  StenoModel model;
  StenoRecognizerHost host; /* the stream owns all that it points to */
  StenoRecognizer recognizer;
  StenoTranscript transcript;
  StenoStats running_stats;

  gboolean is_live;
  gboolean is_open; /* the recognizer is listening to a sound */
  gboolean is_finished;
  gboolean is_drained;
  gboolean needs_restore; /* the seat is new or has moved, and its caches are empty */
  gint64 updated;         /* the newest frame at the last update */

  GMutex stats_lock;
  StenoStats stats;
};

typedef enum {
  DUE_NOTHING,
  DUE_REPORT, /* time has passed, with nothing for the model to hear yet */
  DUE_UPDATE,
  DUE_CLOSING,
} Due;

void
steno_stream_options_init (StenoStreamOptions *options)
{
  *options = (StenoStreamOptions){
    .model = STENO_DEFAULT_MODEL,
    .language = "auto",
    .latency_ms = STENO_DEFAULT_LATENCY_MS,
  };
  steno_profile_init (&options->profile);
  steno_device_options_init (&options->device);
}

static StenoRecognizerStatus
get_status (const StenoStream *stream)
{
  return stream->model.family->get_status (stream->recognizer);
}

/* Brings the caches up to date, and then runs the update that is @due, if any. */
static gboolean
try_model (StenoStream *stream, Due due, GCancellable *cancellable, GError **error)
{
  const StenoFamily *family = stream->model.family;

  if (stream->needs_restore && !family->restore (stream->recognizer, cancellable, error))
    return FALSE;
  stream->needs_restore = FALSE;
  return due == DUE_NOTHING ||
      family->update (stream->recognizer, due == DUE_CLOSING, cancellable, error);
}

/* Moves on from device to device until one does the work, or there is none left. */
static gboolean
run_model (StenoStream *stream, Due due, GCancellable *cancellable, GError **error)
{
  for (;;) {
    g_autoptr (GError) cause = NULL;

    if (try_model (stream, due, cancellable, &cause))
      return TRUE;
    if (!steno_seat_fail_over (stream->host.seat, cause, cancellable, error))
      return FALSE;
    stream->needs_restore = TRUE;
  }
}

static gboolean
check_prompt (const gchar *prompt, GError **error)
{
  if (!prompt || g_utf8_validate (prompt, -1, NULL))
    return TRUE;
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "The initial prompt is not valid UTF-8; convert it first");
  return FALSE;
}

StenoStream *
steno_stream_new_for_model (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  const StenoRecognizerOptions wanted = {
    .language = options->language,
    .prompt = options->initial_prompt,
  };
  g_autoptr (StenoStream) stream = NULL;
  StenoSeat *seat;

  if (!model->family->check_options (model, &wanted, error))
    return NULL;
  seat = steno_seat_new (context, model->network, options, cancellable, error);
  if (!seat)
    return NULL;

  stream = g_new0 (StenoStream, 1);
  stream->model = *model;
  stream->host = (StenoRecognizerHost){
    .model = &stream->model,
    .context = steno_context_ref (context),
    .seat = seat,
    .frames = steno_frames_new (model->mel, model->max_frames),
    .transcript = &stream->transcript,
    .stats = &stream->running_stats,
    .latency_ms = options->latency_ms,
  };
  g_mutex_init (&stream->stats_lock);
  steno_transcript_init (&stream->transcript);
  stream->recognizer = model->family->create (&stream->host, &wanted);
  stream->needs_restore = TRUE;

  return run_model (stream, DUE_NOTHING, cancellable, error) ? g_steal_pointer (&stream) : NULL;
}

StenoStream *
steno_stream_new (StenoContext *shared, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoContext) context = shared ? steno_context_ref (shared) : steno_context_new ();
  g_autofree gchar *folder = NULL;
  StenoModel model = { 0 };

  g_return_val_if_fail (options != NULL, NULL);

  if (!check_prompt (options->initial_prompt, error))
    return NULL;
  folder =
      steno_model_fetch (options->model, options->progress, options->user_data, cancellable, error);
  model.family = folder ? steno_family_find (folder, error) : NULL;
  if (!model.family || !model.family->obtain (context, folder, &model, cancellable, error))
    return NULL;
  return steno_stream_new_for_model (context, &model, options, cancellable, error);
}

void
steno_stream_free (StenoStream *stream)
{
  if (!stream)
    return;
  stream->model.family->destroy (stream->recognizer);
  steno_frames_free (stream->host.frames);
  steno_seat_free (stream->host.seat);
  steno_transcript_clear (&stream->transcript);
  g_mutex_clear (&stream->stats_lock);
  steno_context_unref (stream->host.context);
  g_free (stream);
}

void
steno_stream_set_live (StenoStream *stream, gboolean live)
{
  stream->is_live = live;
}

guint64
steno_stream_get_step_ns (StenoStream *stream)
{
  return get_status (stream).step * STENO_FRAME_NS;
}

void
steno_stream_feed (StenoStream *stream, const float *samples, gsize n_samples)
{
  g_return_if_fail (!stream->is_finished);
  steno_frames_feed (stream->host.frames, samples, n_samples);
}

void
steno_stream_finish (StenoStream *stream)
{
  if (!stream->is_finished)
    steno_frames_finish (stream->host.frames);
  stream->is_finished = TRUE;
}

void
steno_stream_reset (StenoStream *stream)
{
  stream->model.family->reset (stream->recognizer);
  steno_frames_reset (stream->host.frames);
  steno_transcript_clear (&stream->transcript);
  steno_transcript_init (&stream->transcript);
  stream->is_open = stream->is_finished = stream->is_drained = FALSE;
  stream->updated = 0;
}

/* Makes frames of the queued audio until something is due. Unless the stream is live, that depends
 * on the frames alone. */
static Due
advance (StenoStream *stream)
{
  StenoFrames *frames = stream->host.frames;
  const StenoRecognizerStatus status = get_status (stream);
  const gint64 longest_step = stream->is_live ? MAX (status.step, MAX_LIVE_STEP) : status.step;

  while (steno_frames_advance (frames)) {
    const gint64 now = frames->end;

    if (!stream->is_open && frames->sound_end == now) {
      stream->model.family->open (stream->recognizer, now - LEAD_IN);
      stream->is_open = TRUE;
      return DUE_REPORT;
    }
    if (!stream->is_open)
      steno_frames_drop_before (frames, now - LEAD_IN);
    else if (now - frames->sound_end >= PAUSE)
      return DUE_CLOSING;
    if (now - stream->updated >= longest_step || (stream->is_open && now >= status.due_by))
      return DUE_UPDATE;
  }

  if (stream->is_finished && !stream->is_drained) {
    stream->is_drained = TRUE;
    return DUE_CLOSING;
  }
  return frames->end - stream->updated >= status.step ? DUE_UPDATE : DUE_NOTHING;
}

static void
publish_stats (StenoStream *stream, guint64 audio_ns)
{
  stream->running_stats.audio_ns += audio_ns;
  g_mutex_lock (&stream->stats_lock);
  stream->stats = stream->running_stats;
  g_mutex_unlock (&stream->stats_lock);
}

static gboolean
serve (StenoStream *stream, Due due, GCancellable *cancellable, GError **error)
{
  StenoSeat *seat = stream->host.seat;
  const guint64 heard_ns = steno_frames_get_heard_ns (stream->host.frames);
  const guint64 audio_ns = heard_ns - stream->transcript.heard_ns;
  const gboolean needs_model = stream->is_open && due != DUE_REPORT;
  StenoRecognizerStatus status;
  gboolean is_ok;

  steno_transcript_begin (&stream->transcript, heard_ns);
  steno_seat_begin_update (seat, stream->is_live,
      g_get_monotonic_time () + (gint64) steno_stream_get_step_ns (stream) / 1000);
  is_ok = !needs_model || run_model (stream, due, cancellable, error);
  steno_seat_end_update (seat, audio_ns);
  publish_stats (stream, audio_ns);
  if (!is_ok)
    return FALSE;

  status = get_status (stream);
  stream->is_open &= due != DUE_CLOSING;
  if (needs_model && !stream->is_drained && (!stream->is_open || status.can_move) &&
      steno_seat_rebalance (seat, cancellable))
    stream->needs_restore = TRUE;

  stream->updated = stream->host.frames->end;
  steno_transcript_end (&stream->transcript,
      stream->is_drained ? heard_ns : (guint64) status.settled * STENO_FRAME_NS, status.language);
  return TRUE;
}

gboolean
steno_stream_update (
    StenoStream *stream, const StenoResult **result, GCancellable *cancellable, GError **error)
{
  Due due;

  *result = steno_transcript_read (&stream->transcript);
  if (*result)
    return TRUE;
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;

  due = advance (stream);
  if (due != DUE_NOTHING && !serve (stream, due, cancellable, error))
    return FALSE;
  *result = steno_transcript_read (&stream->transcript);
  return TRUE;
}

void
steno_stream_get_stats (StenoStream *stream, StenoStats *stats)
{
  g_mutex_lock (&stream->stats_lock);
  *stats = stream->stats;
  g_mutex_unlock (&stream->stats_lock);
  steno_seat_get_stats (stream->host.seat, stats);
}

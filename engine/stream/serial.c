/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stream that hears its audio in order, on the caller's thread. It decides when an update is
 * due, and carries on when a device fails. What an update does is up to the model's family.
 */
#include "stream/stream.h"

#include "stream/missed.h"

/* Lengths are frames of 20 ms. */

#define LEAD_IN 25                  /* kept before the sound that opens the recognizer */
#define PAUSE (STENO_PAUSE_MS / 20) /* silence that closes it */
#define BREATH 12                   /* silence that is enough to change the options in */
#define MAX_LIVE_STEP 500
/* No model hears more than this at once. */
#define LONGEST_LATENCY_MS 30000

typedef struct {
  StenoStream parent;
  StenoRecognizerHost host; /* the stream owns all that it points to */
  StenoRecognizer recognizer;
  StenoTranscript transcript;
  StenoMissed missed;
  StenoStats running_stats;

  gboolean is_live;
  gboolean is_open; /* the recognizer is listening to a sound */
  gboolean is_drained;
  gboolean needs_restore; /* the seat is new or has moved, and its caches are empty */
  gint64 updated;         /* the newest frame at the last update */

  gint64 end_of_turn; /* frames of silence; 0 for a PAUSE */
  GArray *turn_ends;  /* gint64: the frames at which the caller has ended turns, still to come */
  gboolean was_cut;   /* the recognizer was last closed sooner than a PAUSE would have */

  gboolean has_new_options;
  gchar *language;
  gchar *prompt;
  StenoTask task;

  GMutex stats_lock;
  StenoStats stats;
} Serial;

typedef enum {
  DUE_NOTHING,
  DUE_REPORT, /* time has passed, with nothing for the model to hear yet */
  DUE_UPDATE,
  DUE_CLOSING,
  DUE_TURN_END, /* a closing that the caller asked for */
} Due;

static StenoRecognizerStatus
get_status (const Serial *stream)
{
  return stream->parent.model.family->get_status (stream->recognizer);
}

/* Brings the caches up to date, and then runs the update that is @due, if any. */
static gboolean
try_model (Serial *stream, Due due, GCancellable *cancellable, GError **error)
{
  const StenoFamily *family = stream->parent.model.family;

  if (stream->needs_restore && !family->restore (stream->recognizer, cancellable, error))
    return FALSE;
  stream->needs_restore = FALSE;
  return due == DUE_NOTHING ||
      family->update (stream->recognizer, due >= DUE_CLOSING, cancellable, error);
}

/* Moves on from device to device until one does the work, or there is none left. */
static gboolean
run_model (Serial *stream, Due due, GCancellable *cancellable, GError **error)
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

static void
apply_options (Serial *stream)
{
  const StenoRecognizerOptions options = {
    .language = stream->language,
    .prompt = stream->prompt,
    .task = stream->task,
  };

  if (stream->has_new_options)
    stream->parent.model.family->configure (stream->recognizer, &options);
  stream->has_new_options = FALSE;
}

static void
serial_configure (gpointer self, const StenoRecognizerOptions *options)
{
  Serial *stream = self;

  g_free (stream->language);
  g_free (stream->prompt);
  stream->language = g_strdup (options->language);
  stream->prompt = g_strdup (options->prompt);
  stream->task = options->task;
  stream->has_new_options = TRUE;
  if (!stream->is_open)
    apply_options (stream);
}

static void
serial_free (gpointer self)
{
  Serial *stream = self;

  stream->parent.model.family->destroy (stream->recognizer);
  steno_frames_free (stream->host.frames);
  steno_seat_free (stream->host.seat);
  steno_transcript_clear (&stream->transcript);
  steno_missed_clear (&stream->missed);
  g_mutex_clear (&stream->stats_lock);
  steno_context_unref (stream->host.context);
  g_array_unref (stream->turn_ends);
  g_free (stream->language);
  g_free (stream->prompt);
  g_free (stream);
}

static void
serial_set_live (gpointer self, gboolean live)
{
  Serial *stream = self;

  stream->is_live = live;
}

static void
serial_set_end_of_turn (gpointer self, guint silence_ms)
{
  Serial *stream = self;

  stream->end_of_turn = (silence_ms * (gint64) 1000000 + STENO_FRAME_NS - 1) / STENO_FRAME_NS;
}

static guint64
serial_get_step_ns (gpointer self)
{
  Serial *stream = self;

  return get_status (stream).step * STENO_FRAME_NS;
}

static void
serial_feed (gpointer self, const float *samples, gsize n_samples)
{
  Serial *stream = self;

  steno_frames_feed (stream->host.frames, samples, n_samples);
}

static void
serial_end_turn (gpointer self)
{
  Serial *stream = self;
  const gint64 frame = (gint64) stream->host.frames->n_fed_samples / (gint64) STENO_FRAME_SAMPLES;

  g_array_append_val (stream->turn_ends, frame);
}

static void
serial_finish (gpointer self)
{
  Serial *stream = self;

  steno_frames_finish (stream->host.frames);
}

static void
serial_reset (gpointer self)
{
  Serial *stream = self;

  stream->parent.model.family->reset (stream->recognizer);
  steno_frames_reset (stream->host.frames);
  steno_transcript_clear (&stream->transcript);
  steno_transcript_init (&stream->transcript);
  steno_missed_reset (&stream->missed);
  stream->is_open = stream->is_drained = stream->was_cut = FALSE;
  stream->updated = 0;
  g_array_set_size (stream->turn_ends, 0);
  apply_options (stream);
}

static gboolean
take_turn_end (Serial *stream)
{
  if (stream->turn_ends->len == 0 ||
      g_array_index (stream->turn_ends, gint64, 0) > stream->host.frames->end)
    return FALSE;
  g_array_remove_index (stream->turn_ends, 0);
  return TRUE;
}

static gboolean
is_time_to_close (const Serial *stream)
{
  const StenoFrames *frames = stream->host.frames;
  const gint64 silence = frames->end - frames->voice_end;

  return frames->end - frames->sound_end >= PAUSE ||
      (stream->end_of_turn > 0 && silence >= stream->end_of_turn) ||
      (stream->has_new_options && silence >= BREATH);
}

/* Silence ends a turn once the recognizer has closed. Under music, the want of words must do. */
static gboolean
is_turn_over (const Serial *stream)
{
  const StenoFrames *frames = stream->host.frames;
  const StenoTranscript *transcript = &stream->transcript;

  if (!stream->is_open)
    return frames->end - frames->voice_end >= (stream->end_of_turn ? stream->end_of_turn : PAUSE);
  return transcript->words->len == 0 &&
      transcript->heard_ns >= MAX (transcript->last_end_ns, transcript->result.speech_start_ns) +
          MAX (stream->end_of_turn, PAUSE) * STENO_FRAME_NS;
}

static Due
get_due_without_audio (Serial *stream, gint64 step)
{
  if (stream->parent.is_finished && !stream->is_drained) {
    stream->is_drained = TRUE;
    return DUE_CLOSING;
  }
  return stream->host.frames->end - stream->updated >= step ? DUE_UPDATE : DUE_NOTHING;
}

/* Makes frames of the queued audio until something is due. Unless the stream is live, that depends
 * on the frames alone. */
static Due
advance (Serial *stream)
{
  StenoFrames *frames = stream->host.frames;
  const StenoRecognizerStatus status = get_status (stream);
  const gint64 longest_step = stream->is_live ? MAX (status.step, MAX_LIVE_STEP) : status.step;

  while (!take_turn_end (stream)) {
    gint64 now;

    if (!steno_frames_advance (frames))
      return get_due_without_audio (stream, status.step);
    steno_missed_push (&stream->missed, frames);
    now = frames->end;
    if (!stream->is_open && (stream->was_cut ? frames->voice_end : frames->sound_end) == now) {
      stream->parent.model.family->open (stream->recognizer, now - LEAD_IN);
      stream->is_open = TRUE;
      return DUE_REPORT;
    }
    if (stream->is_open && is_time_to_close (stream))
      return DUE_CLOSING;
    if (!stream->is_open)
      steno_frames_drop_before (frames, now - LEAD_IN);
    if (now - stream->updated >= longest_step ||
        (stream->is_open ? now >= status.due_by
                         : stream->transcript.in_turn && is_turn_over (stream)))
      return DUE_UPDATE;
  }
  return DUE_TURN_END;
}

static void
publish_stats (Serial *stream, guint64 audio_ns)
{
  stream->running_stats.audio_ns += audio_ns;
  g_mutex_lock (&stream->stats_lock);
  stream->stats = stream->running_stats;
  g_mutex_unlock (&stream->stats_lock);
}

static void
close_recognizer (Serial *stream)
{
  StenoFrames *frames = stream->host.frames;

  stream->is_open = FALSE;
  stream->was_cut = frames->end - frames->sound_end < PAUSE;
  /* Otherwise the next lead-in would reach back into words that are out already. */
  if (stream->was_cut)
    steno_frames_drop_before (frames, frames->end);
}

static gboolean
serve (Serial *stream, Due due, GCancellable *cancellable, GError **error)
{
  StenoSeat *seat = stream->host.seat;
  const guint64 heard_ns = steno_frames_get_heard_ns (stream->host.frames);
  const guint64 audio_ns = heard_ns - stream->transcript.heard_ns;
  const gboolean needs_model = stream->is_open && due != DUE_REPORT;
  StenoRecognizerStatus status;
  gboolean is_ok;

  steno_transcript_begin (&stream->transcript, heard_ns);
  steno_seat_begin_update (
      seat, stream->is_live, g_get_monotonic_time () + (gint64) serial_get_step_ns (stream) / 1000);
  is_ok = !needs_model || run_model (stream, due, cancellable, error);
  steno_seat_end_update (seat, audio_ns);
  publish_stats (stream, audio_ns);
  if (!is_ok)
    return FALSE;

  if (needs_model && due >= DUE_CLOSING)
    close_recognizer (stream);
  if (needs_model && !stream->is_drained && (!stream->is_open || get_status (stream).can_move)) {
    apply_options (stream);
    stream->needs_restore = steno_seat_rebalance (seat, cancellable);
  }
  if (due == DUE_TURN_END || stream->is_drained || is_turn_over (stream))
    steno_transcript_end_turn (&stream->transcript,
        stream->is_open ? stream->transcript.last_end_ns
                        : MIN (heard_ns, (guint64) stream->host.frames->voice_end * STENO_FRAME_NS),
        due == DUE_TURN_END);

  stream->updated = stream->host.frames->end;
  status = get_status (stream);
  steno_transcript_end (&stream->transcript,
      stream->is_drained ? heard_ns : (guint64) status.settled * STENO_FRAME_NS, status.language);
  stream->running_stats.missed_ns += steno_missed_settle (&stream->missed, &stream->transcript);
  publish_stats (stream, 0);
  return TRUE;
}

static gboolean
serial_update (gpointer self, const StenoResult **result, GCancellable *cancellable, GError **error)
{
  Serial *stream = self;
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

static void
serial_get_stats (gpointer self, StenoStats *stats)
{
  Serial *stream = self;

  g_mutex_lock (&stream->stats_lock);
  *stats = stream->stats;
  g_mutex_unlock (&stream->stats_lock);
  steno_seat_get_stats (stream->host.seat, stats);
}

StenoStream *
steno_serial_stream_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  static const StenoStreamClass class = STENO_STREAM_CLASS (serial);
  StenoSeat *seat = steno_seat_new (context, model->network, options, cancellable, error);
  Serial *stream;

  if (!seat)
    return NULL;
  if (model->caveat && options->warning) {
    g_autoptr (GError) warning =
        g_error_new_literal (STENO_ERROR, STENO_ERROR_BAD_MODEL, model->caveat);

    options->warning (warning, options->user_data);
  }

  stream = g_new0 (Serial, 1);
  stream->parent = (StenoStream){ .class = &class, .model = *model };
  stream->host = (StenoRecognizerHost){
    .model = &stream->parent.model,
    .context = steno_context_ref (context),
    .seat = seat,
    .frames = steno_frames_new (model->mel, model->max_frames),
    .transcript = &stream->transcript,
    .stats = &stream->running_stats,
    .latency_ms = MIN (options->latency_ms, LONGEST_LATENCY_MS),
    .warning = options->warning,
    .user_data = options->user_data,
  };
  g_mutex_init (&stream->stats_lock);
  steno_transcript_init (&stream->transcript);
  steno_missed_init (&stream->missed);
  stream->recognizer = model->family->create (&stream->host);
  stream->turn_ends = g_array_new (FALSE, FALSE, sizeof (gint64));
  steno_stream_apply_options (&stream->parent, options);
  stream->needs_restore = TRUE;
  if (run_model (stream, DUE_NOTHING, cancellable, error))
    return &stream->parent;
  serial_free (stream);
  return NULL;
}

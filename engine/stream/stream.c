/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public stream: decides when an update is due, and carries on when a device fails.
 */
#include "models/whisper/languages.h"
#include "models/whisper/window.h"

/* Lengths are frames of 20 ms. */

#define LEAD_IN 25 /* kept before the sound that opens a window */
#define PAUSE 100  /* silence that closes one */
#define MAX_LIVE_STEP 500

struct StenoStream {
  StenoContext *context;
  StenoWindow window;
  StenoTranscript transcript;
  gboolean is_live;
  gboolean is_finished;
  gboolean is_drained;
  gint64 updated; /* the newest frame at the last update */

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

/* Takes @cause. Moves on until a device accepts the padding, or there is none left. */
static gboolean
fail_over (StenoStream *stream, GError *cause, GCancellable *cancellable, GError **error)
{
  StenoWhisperRunner *runner = stream->window.runner;

  do {
    gboolean has_moved = steno_seat_fail_over (runner->seat, cause, cancellable, error);

    g_clear_error (&cause);
    if (!has_moved)
      return FALSE;
  } while (!steno_whisper_runner_load_padding (runner, cancellable, &cause));
  steno_window_invalidate (&stream->window);
  return TRUE;
}

static gboolean
load_padding (StenoStream *stream, GCancellable *cancellable, GError **error)
{
  GError *cause = NULL;

  return steno_whisper_runner_load_padding (stream->window.runner, cancellable, &cause) ||
      fail_over (stream, cause, cancellable, error);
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

static const StenoWhisper *
obtain_model (StenoContext *context, const StenoStreamOptions *options, GCancellable *cancellable,
    GError **error)
{
  g_autofree gchar *folder =
      steno_model_fetch (options->model ? options->model : STENO_DEFAULT_MODEL, options->progress,
          options->user_data, cancellable, error);

  return folder ? steno_whisper_obtain (context, folder, cancellable, error) : NULL;
}

StenoStream *
steno_stream_new (StenoContext *shared, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoContext) context = shared ? steno_context_ref (shared) : steno_context_new ();
  g_autoptr (StenoStream) stream = NULL;
  const StenoWhisper *model;
  StenoWhisperRunner *runner;
  gint language;

  g_return_val_if_fail (options != NULL, NULL);

  if (!check_prompt (options->initial_prompt, error))
    return NULL;
  model = obtain_model (context, options, cancellable, error);
  if (!model || !steno_whisper_language_parse (model->config, options->language, &language, error))
    return NULL;
  runner = steno_whisper_runner_new (context, model, options, cancellable, error);
  if (!runner)
    return NULL;

  stream = g_new0 (StenoStream, 1);
  stream->context = g_steal_pointer (&context);
  g_mutex_init (&stream->stats_lock);
  steno_transcript_init (&stream->transcript);
  stream->window.runner = runner;
  stream->window.frames = steno_frames_new (model);
  stream->window.transcript = &stream->transcript;
  stream->window.latency_ms = options->latency_ms;
  stream->window.policy = steno_whisper_policy_for_latency (options->latency_ms, TRUE);
  steno_speech_check_init (&stream->window.check, model->config->n_languages > 0 ? language : 0);
  steno_hypothesis_init (&stream->window.hypothesis, runner, options->initial_prompt);

  return load_padding (stream, cancellable, error) ? g_steal_pointer (&stream) : NULL;
}

void
steno_stream_free (StenoStream *stream)
{
  if (!stream)
    return;
  steno_frames_free (stream->window.frames);
  steno_whisper_runner_free (stream->window.runner);
  steno_transcript_clear (&stream->transcript);
  g_mutex_clear (&stream->stats_lock);
  steno_context_unref (stream->context);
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
  return stream->window.policy.step * STENO_FRAME_NS;
}

void
steno_stream_feed (StenoStream *stream, const float *samples, gsize n_samples)
{
  g_return_if_fail (!stream->is_finished);
  steno_frames_feed (stream->window.frames, samples, n_samples);
}

void
steno_stream_finish (StenoStream *stream)
{
  if (!stream->is_finished)
    steno_frames_finish (stream->window.frames);
  stream->is_finished = TRUE;
}

void
steno_stream_reset (StenoStream *stream)
{
  steno_window_drop (&stream->window);
  steno_frames_reset (stream->window.frames);
  steno_speech_check_init (&stream->window.check, stream->window.check.wanted);
  steno_transcript_clear (&stream->transcript);
  steno_transcript_init (&stream->transcript);
  stream->is_finished = stream->is_drained = FALSE;
  stream->updated = 0;
}

/* Makes frames of the queued audio until something is due. Unless the stream is live, that depends
 * on the frames alone. */
static Due
advance (StenoStream *stream)
{
  StenoWindow *window = &stream->window;
  StenoFrames *frames = window->frames;
  const gint64 step = window->policy.step;
  const gint64 longest_step = stream->is_live ? MAX (step, MAX_LIVE_STEP) : step;

  while (steno_frames_advance (frames)) {
    const gint64 now = frames->end;

    if (!window->is_open && frames->sound_end == now) {
      steno_window_open (window, now - LEAD_IN);
      return DUE_REPORT;
    }
    if (!window->is_open)
      steno_frames_drop_before (frames, now - LEAD_IN);
    else if (now - frames->sound_end >= PAUSE)
      return DUE_CLOSING;
    if (now - stream->updated >= longest_step ||
        (window->is_open && now - window->start >= window->policy.window))
      return DUE_UPDATE;
  }

  if (stream->is_finished && !stream->is_drained) {
    stream->is_drained = TRUE;
    return DUE_CLOSING;
  }
  return frames->end - stream->updated >= step ? DUE_UPDATE : DUE_NOTHING;
}

static gboolean
run_model (StenoStream *stream, gboolean closing, GCancellable *cancellable, GError **error)
{
  GError *cause = NULL;

  while (!steno_window_update (&stream->window, closing, cancellable, &cause)) {
    if (!fail_over (stream, g_steal_pointer (&cause), cancellable, error))
      return FALSE;
  }
  return TRUE;
}

/* Between two windows the caches hold nothing of worth, so the stream can move at no cost. */
static gboolean
rebalance (StenoStream *stream, GCancellable *cancellable, GError **error)
{
  const StenoWindow *window = &stream->window;

  if (stream->is_drained || (window->is_open && !window->needs_detection) ||
      !steno_seat_rebalance (window->runner->seat, cancellable))
    return TRUE;
  return load_padding (stream, cancellable, error);
}

static void
publish_stats (StenoStream *stream, guint64 audio_ns)
{
  const StenoWhisperRunner *runner = stream->window.runner;

  g_mutex_lock (&stream->stats_lock);
  stream->stats.audio_ns += audio_ns;
  stream->stats.encoder_passes = runner->n_passes[STENO_WHISPER_ENCODER];
  stream->stats.encoder_rows = runner->n_rows[STENO_WHISPER_ENCODER];
  stream->stats.decoder_passes = runner->n_passes[STENO_WHISPER_DECODER];
  stream->stats.decoder_rows = runner->n_rows[STENO_WHISPER_DECODER];
  g_mutex_unlock (&stream->stats_lock);
}

static gboolean
serve (StenoStream *stream, Due due, GCancellable *cancellable, GError **error)
{
  const StenoWindow *window = &stream->window;
  const guint64 heard_ns = steno_frames_get_heard_ns (window->frames);
  const guint64 audio_ns = heard_ns - stream->transcript.heard_ns;
  const gboolean needs_model = window->is_open && due != DUE_REPORT;
  gboolean is_ok;
  gint language;

  steno_transcript_begin (&stream->transcript, heard_ns);
  steno_seat_begin_update (window->runner->seat, stream->is_live,
      g_get_monotonic_time () + (gint64) steno_stream_get_step_ns (stream) / 1000);
  is_ok = !needs_model || run_model (stream, due == DUE_CLOSING, cancellable, error);
  steno_seat_end_update (window->runner->seat, audio_ns);
  publish_stats (stream, audio_ns);
  if (!is_ok || (needs_model && !rebalance (stream, cancellable, error)))
    return FALSE;

  stream->updated = window->frames->end;
  language = window->check.language;
  steno_transcript_end (&stream->transcript,
      stream->is_drained ? heard_ns : (guint64) window->frames->first * STENO_FRAME_NS,
      language == STENO_LANGUAGE_AUTO ? NULL : steno_whisper_language_get_code (language));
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
  steno_seat_get_stats (stream->window.runner->seat, stats);
}

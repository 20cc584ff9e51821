/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scripted-family.h"

#include "rig.h"

#define MAX_FRAMES 600
#define LOUD 1e-2f

typedef struct {
  StenoRecognizerHost host;
  gchar restored_on[128]; /* the device whose caches are filled */
  gboolean is_open;
  gboolean in_burst;
  gint64 heard;
  gint64 burst_start;
  guint n_words;
  gchar letter;
} Recognizer;

Script script;

static gboolean
check_options (const StenoModel *model, const StenoRecognizerOptions *options, GError **error)
{
  if (g_strcmp0 (options->language, "xx") != 0)
    return TRUE;
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_LANGUAGE, "No such language");
  return FALSE;
}

static StenoRecognizer
create (const StenoRecognizerHost *host)
{
  Recognizer *self = g_new0 (Recognizer, 1);

  self->host = *host;
  return self;
}

static void
configure (StenoRecognizer data, const StenoRecognizerOptions *options)
{
  Recognizer *self = data;

  g_assert_true (!self->is_open || script.can_move);
  self->letter = options->prompt ? options->prompt[0] : 'w';
}

static gboolean
restore (StenoRecognizer data, GCancellable *cancellable, GError **error)
{
  Recognizer *self = data;

  g_atomic_int_inc (&script.n_restores);
  if (script.cancel_in_restore)
    g_cancellable_cancel (g_steal_pointer (&script.cancel_in_restore));
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;
  g_strlcpy (
      self->restored_on, toy_seat_get_stats (self->host.seat).device, sizeof self->restored_on);
  return TRUE;
}

static void
open_recognizer (StenoRecognizer data, gint64 start)
{
  Recognizer *self = data;

  g_assert_false (self->is_open);
  self->is_open = TRUE;
  self->heard = MAX (start, self->host.frames->first);
  g_atomic_int_inc (&script.n_opens);
}

static void
end_burst (Recognizer *self)
{
  g_autofree gchar *text = g_strdup_printf (" %c%u", self->letter, ++self->n_words);
  StenoToken token = { .bytes = (const guint8 *) text, .size = strlen (text), .probability = 1 };

  steno_token_classify (&token, NULL);
  steno_transcript_add (self->host.transcript, &token, 1, self->burst_start * STENO_FRAME_NS,
      self->heard * STENO_FRAME_NS, TRUE);
  self->in_burst = FALSE;
}

static gboolean
update (StenoRecognizer data, gboolean closing, GCancellable *cancellable, GError **error)
{
  Recognizer *self = data;
  StenoFrames *frames = self->host.frames;
  const StenoStats stats = toy_seat_get_stats (self->host.seat);
  ToyJob toy;

  g_assert_true (self->is_open);
  g_assert_cmpstr (self->restored_on, ==, stats.device);
  g_assert_cmpint (frames->first, <=, self->heard);
  g_assert_cmpint (frames->end, <=, self->heard + script.longest);
  toy_job_init (&toy, TOY_ENCODER, 1, 0, 0);
  if (!steno_seat_run (self->host.seat, &toy.job, cancellable, error))
    return FALSE;

  g_atomic_int_inc (&script.n_updates);
  for (; self->heard < frames->end; self->heard++) {
    const gboolean is_loud = frames->items[self->heard - frames->first].loudness > LOUD;

    if (is_loud && !self->in_burst)
      self->burst_start = self->heard;
    if (!is_loud && self->in_burst)
      end_burst (self);
    self->in_burst = is_loud;
  }
  if (closing && self->in_burst)
    end_burst (self);
  if (!closing)
    steno_frames_drop_before (frames, self->heard);
  self->is_open = !closing;
  return TRUE;
}

static void
reset (StenoRecognizer data)
{
  Recognizer *self = data;

  self->is_open = self->in_burst = FALSE;
  self->n_words = 0;
}

static StenoRecognizerStatus
get_status (StenoRecognizer data)
{
  const Recognizer *self = data;

  return (StenoRecognizerStatus){
    .step = script.step,
    .due_by = self->heard + script.longest,
    .settled = self->in_burst ? self->burst_start : self->host.frames->first,
    .can_move = script.can_move,
  };
}

const StenoModel *
scripted_model (void)
{
  static const StenoFamily family = {
    .check_options = check_options,
    .create = create,
    .destroy = g_free,
    .configure = configure,
    .restore = restore,
    .open = open_recognizer,
    .update = update,
    .reset = reset,
    .get_status = get_status,
  };
  static StenoModel model = {
    .family = &family, .network = &toy_network, .max_frames = MAX_FRAMES
  };

  if (!model.mel)
    model.mel = steno_mel_new (&(StenoMelSpec){ .n_bands = 80, .n_points = STENO_MEL_SPAN });
  return &model;
}

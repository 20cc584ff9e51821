/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Holds audio back and attaches the words that start in each buffer.
 */
#include "gst/pads/audio-pad.h"

/* Audio that could leave may pile up this far before upstream waits. It exceeds the usual cue, by
 * which the text can trail, so that one muxer can take both pads without queues. */
#define SLACK (10 * GST_SECOND)
/* Events take no time, so they are bounded by number. */
#define EVENT_LIMIT 1024

typedef struct {
  GstMiniObject *object; /* a buffer or an event */
  StenoAudioSpan span;   /* of a buffer */
} Item;

typedef struct {
  guint64 run;
  GArray *words;
  gchar *speaker;
} Batch;

/* One for each pad that is requested, since a released pad's task may outlast the next request. */
typedef struct {
  StenoSrcTask src_task;

  /* Under the task's lock. */
  gboolean primed;        /* the input's sticky events have been queued */
  guint n_events_at_tail; /* since the last buffer was queued */
  GstClockTime max_backlog;
  GstClockTime queued;
  GQueue batches; /* words that wait for their buffer */
  const gchar *language;
  guint64 settled_run;
  GstClockTime settled; /* GST_CLOCK_TIME_NONE once that run has ended */

  /* The task's own. */
  GstSegment segment;
  gboolean opened;
  gchar *speaker; /* of the last word sent */
} Delay;

struct StenoAudioPad {
  StenoLatency *latency;
  StenoEosFunc before_eos;

  GMutex lock;
  GstClockTime max_backlog;
  GstPad *pad; /* NULL unless requested */
};

static void
free_item (gpointer data)
{
  Item *item = data;

  gst_clear_mini_object (&item->object);
  g_free (item);
}

static void
free_batch (gpointer data)
{
  Batch *batch = data;

  g_array_unref (batch->words);
  g_free (batch->speaker);
  g_free (batch);
}

static gboolean
is_settled (Delay *self, guint64 run, GstClockTime time)
{
  return run == 0 || run < self->settled_run || (run == self->settled_run && time <= self->settled);
}

static gboolean
has_run_ended (Delay *self, guint64 run)
{
  return is_settled (self, run, GST_CLOCK_TIME_NONE);
}

static gboolean
is_last_before_eos (Delay *self)
{
  GList *link = self->src_task.queue.head->next;

  for (; link != NULL && GST_IS_EVENT (((Item *) link->data)->object); link = link->next) {
    if (GST_EVENT_TYPE (((Item *) link->data)->object) == GST_EVENT_EOS)
      return TRUE;
  }
  return FALSE;
}

/* Live audio beyond this has been skipped, so no words will come for it. */
static GstClockTime
get_live_limit (Delay *self)
{
  return steno_latency_get_own (self->src_task.latency) + self->max_backlog + SLACK;
}

/* How long the buffer at the head has to wait: 0 or less if it can go, or GST_CLOCK_STIME_NONE if
 * it is not a matter of time. */
static GstClockTimeDiff
get_time_left (Delay *self, const StenoAudioSpan *span)
{
  GstClockTime behind = self->queued - (span->end - span->start);

  if (has_run_ended (self, span->run))
    return 0;
  if (is_settled (self, span->run, span->end) &&
      behind >= steno_latency_get_own (self->src_task.latency))
    return 0;
  /* Late words need a buffer to ride on. */
  if (!steno_latency_is_live (self->src_task.latency) || is_last_before_eos (self))
    return GST_CLOCK_STIME_NONE;
  if (behind >= get_live_limit (self))
    return 0;
  return steno_latency_get_time_left (self->src_task.latency, &self->segment, span->start);
}

/* The words that start before @end in @run, or in an earlier run. A record has one speaker, so the
 * next one's words wait, unless @end is GST_CLOCK_TIME_NONE. */
static GArray *
take_words (Delay *self, guint64 run, GstClockTime end)
{
  GArray *words = steno_words_new ();
  Batch *batch;

  while ((batch = g_queue_peek_head (&self->batches)) != NULL && batch->run <= run) {
    const StenoTimedWord *word = steno_words_at (batch->words, 0);

    if (batch->run == run && word->start >= end)
      break;
    if (g_strcmp0 (batch->speaker, self->speaker) != 0) {
      if (words->len > 0 && GST_CLOCK_TIME_IS_VALID (end))
        break;
      g_free (self->speaker);
      self->speaker = g_strdup (batch->speaker);
    }
    steno_words_extend (words, word);
    if (g_array_remove_index (batch->words, 0)->len == 0)
      free_batch (g_queue_pop_head (&self->batches));
  }
  return words;
}

static void
send_buffer (Delay *self)
{
  StenoSrcTask *src_task = &self->src_task;
  gboolean last = is_last_before_eos (self);
  g_autofree Item *item = g_queue_pop_head (&src_task->queue);
  g_autoptr (GArray) words =
      take_words (self, item->span.run, last ? GST_CLOCK_TIME_NONE : item->span.end);
  StenoRecord record = { .words = words,
    .final = TRUE,
    .language = self->language,
    .speaker = self->speaker,
    .segment = &self->segment,
    .position = item->span.start };

  self->queued -= item->span.end - item->span.start;
  g_cond_signal (&src_task->room);
  g_mutex_unlock (&src_task->lock);

  GstBuffer *buffer = gst_buffer_make_writable (GST_BUFFER (item->object));

  steno_record_attach (&record, buffer);
  steno_src_task_push_buffer (src_task, buffer);
  g_mutex_lock (&src_task->lock);
}

static void
send_event (Delay *self)
{
  StenoSrcTask *src_task = &self->src_task;
  g_autofree Item *item = g_queue_pop_head (&src_task->queue);
  GstEvent *event = GST_EVENT (item->object);
  gboolean is_segment = GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT;

  self->n_events_at_tail = MIN (self->n_events_at_tail, src_task->queue.length);
  g_cond_signal (&src_task->room);
  g_mutex_unlock (&src_task->lock);
  if (is_segment)
    gst_event_copy_segment (event, &self->segment);
  steno_src_task_push_event (src_task, event);
  /* The first buffer waits for the model, and the sink's preroll must not. */
  if (is_segment && !self->opened && gst_pad_has_current_caps (src_task->pad)) {
    self->opened = TRUE;
    steno_src_task_push_gap (src_task, steno_segment_get_origin (&self->segment), 0);
  }
  g_mutex_lock (&src_task->lock);
}

static void
iterate (StenoSrcTask *src_task)
{
  Delay *self = (Delay *) src_task;
  Item *item = g_queue_peek_head (&src_task->queue);

  if (item != NULL && GST_IS_EVENT (item->object)) {
    send_event (self);
    return;
  }

  GstClockTimeDiff left = item ? get_time_left (self, &item->span) : GST_CLOCK_STIME_NONE;

  if (GST_CLOCK_STIME_IS_VALID (left) && left <= 0)
    send_buffer (self);
  else
    steno_src_task_wait (src_task, left);
}

static void
reset (StenoSrcTask *src_task)
{
  Delay *self = (Delay *) src_task;

  g_queue_clear_full (&src_task->queue, free_item);
  g_queue_clear_full (&self->batches, free_batch);
  g_clear_pointer (&self->speaker, g_free);
  gst_segment_init (&self->segment, GST_FORMAT_TIME);
  self->primed = self->opened = FALSE;
  self->n_events_at_tail = 0;
  self->queued = self->settled = self->settled_run = 0;
  self->language = STENO_LANGUAGE_UNKNOWN;
}

/* Whether the queue is long and only downstream keeps it so. */
static gboolean
is_full (Delay *self)
{
  const Item *head = g_queue_peek_head (&self->src_task.queue);

  if (head == NULL)
    return FALSE;
  if (self->n_events_at_tail >= EVENT_LIMIT && GST_IS_EVENT (head->object))
    return TRUE;

  GstClockTime behind = self->queued - (head->span.end - head->span.start);

  if (steno_latency_is_live (self->src_task.latency))
    return behind >= get_live_limit (self) + SLACK;
  return behind >= steno_latency_get_own (self->src_task.latency) + SLACK &&
      is_settled (self, head->span.run, head->span.end + SLACK);
}

static void
enqueue (Delay *self, gpointer object, const StenoAudioSpan *span)
{
  Item *item = g_new0 (Item, 1);

  item->object = object;
  if (span != NULL)
    item->span = *span;
  self->n_events_at_tail = span ? 0 : self->n_events_at_tail + 1;
  self->queued += item->span.end - item->span.start;
  g_queue_push_tail (&self->src_task.queue, item);
  g_cond_signal (&self->src_task.work);
}

/* A pad that is requested in mid-stream has missed the events that describe the stream. */
static gboolean
enqueue_missed_event (GstPad *sinkpad, GstEvent **event, gpointer self)
{
  enqueue (self, gst_event_ref (*event), NULL);
  return TRUE;
}

/* With the lock held. Returns FALSE if the pad is flushing. */
static gboolean
wait_for_room (Delay *self)
{
  StenoSrcTask *src_task = &self->src_task;

  while (!src_task->flushing && is_full (self))
    g_cond_wait (&src_task->room, &src_task->lock);
  if (src_task->flushing)
    return FALSE;
  if (!self->primed)
    gst_pad_sticky_events_foreach (self->src_task.latency->sinkpad, enqueue_missed_event, self);
  self->primed = TRUE;
  return TRUE;
}

StenoAudioPad *
steno_audio_pad_new (StenoLatency *latency, StenoEosFunc before_eos)
{
  StenoAudioPad *self = g_new (StenoAudioPad, 1);

  *self = (StenoAudioPad){ .latency = latency, .before_eos = before_eos };
  g_mutex_init (&self->lock);
  return self;
}

void
steno_audio_pad_free (StenoAudioPad *self)
{
  g_mutex_clear (&self->lock);
  g_free (self);
}

static Delay *
get_delay (GstPad *pad)
{
  return (Delay *) steno_src_task_from_pad (pad);
}

gboolean
steno_audio_pad_attach (StenoAudioPad *self, GstPad *pad)
{
  static const StenoSrcTaskClass klass = { .iterate = iterate, .reset = reset };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->pad != NULL)
    return FALSE;

  Delay *delay = g_new0 (Delay, 1);

  steno_src_task_init (&delay->src_task, &klass, pad, self->latency, self->before_eos);
  delay->max_backlog = self->max_backlog;
  self->pad = gst_object_ref (pad);
  return TRUE;
}

void
steno_audio_pad_detach (StenoAudioPad *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  gst_clear_object (&self->pad);
}

GstPad *
steno_audio_pad_get_pad (StenoAudioPad *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->pad ? gst_object_ref (self->pad) : NULL;
}

void
steno_audio_pad_configure (StenoAudioPad *self, GstClockTime max_backlog)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->max_backlog = max_backlog;
  if (self->pad != NULL) {
    Delay *delay = get_delay (self->pad);

    g_mutex_lock (&delay->src_task.lock);
    delay->max_backlog = max_backlog;
    g_mutex_unlock (&delay->src_task.lock);
  }
}

void
steno_audio_pad_add_buffer (StenoAudioPad *self, GstBuffer *buffer, const StenoAudioSpan *span)
{
  g_autoptr (GstPad) pad = steno_audio_pad_get_pad (self);

  if (pad == NULL)
    return;

  Delay *delay = get_delay (pad);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&delay->src_task.lock);

  /* A source's pool may be too small to lend its buffers for the whole latency. */
  if (wait_for_room (delay))
    enqueue (delay, buffer->pool ? gst_buffer_copy_deep (buffer) : gst_buffer_ref (buffer), span);
}

void
steno_audio_pad_add_event (StenoAudioPad *self, GstEvent *event)
{
  g_autoptr (GstPad) pad = steno_audio_pad_get_pad (self);

  if (pad == NULL)
    return;

  Delay *delay = get_delay (pad);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&delay->src_task.lock);

  if (wait_for_room (delay))
    enqueue (delay, gst_event_ref (event), NULL);
}

void
steno_audio_pad_add_update (StenoAudioPad *self, const StenoUpdate *update)
{
  g_autoptr (GstPad) pad = steno_audio_pad_get_pad (self);

  if (pad == NULL)
    return;

  Delay *delay = get_delay (pad);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&delay->src_task.lock);

  if (delay->src_task.flushing)
    return;
  if (update->words->len > 0) {
    Batch batch = { .run = update->run,
      .words = steno_words_copy (update->words, 0, update->words->len),
      .speaker = g_strdup (update->speaker) };

    g_queue_push_tail (&delay->batches, g_memdup2 (&batch, sizeof batch));
  }
  delay->language = update->language;
  delay->settled_run = update->run;
  delay->settled = update->run_end ? GST_CLOCK_TIME_NONE : update->settled;
  g_cond_signal (&delay->src_task.work);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The text pad's task. Only it touches the composer, so a blocked sink holds nothing but this
 * queue.
 */
#include "gst/pads/text-pad.h"

#include "gst/element/log.h"

/* How long the pad waits for upstream's segment before it makes one up. A pipeline that prerolls
 * before its demuxer is ready cannot be seeked yet, so a source that is merely starting gets this
 * moment. */
#define OPENING_WAIT_US (200 * G_TIME_SPAN_MILLISECOND)
/* How much time a gap claims beyond what the clock has made due. */
#define CLOCK_STEP (20 * GST_MSECOND)
/* Timestamps that fall back by less than this do not take the timeline back with them. */
#define SMALLEST_REWIND (200 * GST_MSECOND)
/* A piece this long is followed by an empty gap; see send_pieces. */
#define LONG_PIECE (500 * GST_MSECOND)
/* In steps. A live pad also holds what a sink keeps waiting for its clock. */
#define QUEUE_LIMIT 32
#define LIVE_QUEUE_LIMIT 1024

/* An event, or else an update. */
typedef struct {
  GstEvent *event;
  StenoUpdate update;
} Entry;

struct StenoTextPad {
  StenoSrcTask src_task;
  StenoTextOptions options;

  GstEvent *first_segment; /* under the task's lock */
  guint n_moved;           /* atomic */

  /* The task's own. */
  gboolean started; /* stream-start has gone out since activation */
  gboolean opened;  /* a segment has gone out since the last flush */
  gboolean ended;
  gboolean discont;
  gint64 opening_time_us;
  GstSegment input_segment;
  GstSegment segment; /* the input's, plus lateness */
  guint32 segment_seqnum;
  const gchar *language;
  const gchar *text_language; /* interned */
  gboolean tagged;            /* with text_language, since stream-start */
  gchar *speaker;
  StenoComposer composer;
};

static void
free_entry (gpointer data)
{
  Entry *entry = data;

  gst_clear_event (&entry->event);
  g_clear_pointer (&entry->update.words, g_array_unref);
  g_free ((gchar *) entry->update.speaker);
  g_free (entry);
}

static GstBuffer *
make_buffer (StenoTextPad *self, StenoPiece *piece)
{
  gsize length = strlen (piece->text);
  /* The terminator stays behind the data, for readers that take it for a C string. */
  gchar *text = g_steal_pointer (&piece->text);
  GstBuffer *buffer = gst_buffer_new_wrapped_full (0, text, length + 1, 0, length, text, g_free);
  StenoRecord record = { .words = piece->words,
    .final = TRUE,
    .language = self->language,
    .speaker = self->speaker,
    .segment = &self->input_segment,
    .position = piece->start };

  GST_BUFFER_PTS (buffer) = piece->start;
  GST_BUFFER_DURATION (buffer) = piece->duration;
  if (self->discont)
    GST_BUFFER_FLAG_SET (buffer, GST_BUFFER_FLAG_DISCONT);
  self->discont = FALSE;
  steno_record_attach (&record, buffer);
  return buffer;
}

static void
send_piece (StenoTextPad *self, StenoPiece *piece)
{
  switch (piece->kind) {
    case STENO_PIECE_TEXT:
      steno_src_task_push_buffer (&self->src_task, make_buffer (self, piece));
      break;
    case STENO_PIECE_GAP:
      steno_src_task_push_gap (&self->src_task, piece->start, piece->duration);
      break;
    case STENO_PIECE_UTTERANCE_END:
      steno_src_task_push_event (&self->src_task,
          gst_event_new_custom (GST_EVENT_CUSTOM_DOWNSTREAM,
              gst_structure_new_empty ("rstranscribe/final-transcript")));
      break;
  }
}

static void
send_pieces (StenoTextPad *self)
{
  StenoTimeline *timeline = &self->composer.timeline;
  GstClockTime last_duration = 0;

  if (timeline->n_moved > 0) {
    GST_DEBUG_OBJECT (self->src_task.pad, "moved %u late words, up to %" GST_TIME_FORMAT,
        timeline->n_moved, GST_TIME_ARGS (timeline->position));
  }
  g_atomic_int_add (&self->n_moved, timeline->n_moved);
  timeline->n_moved = 0;

  while (!g_queue_is_empty (&timeline->pieces)) {
    g_autoptr (StenoPiece) piece = g_queue_pop_head (&timeline->pieces);

    if (piece->duration > 0)
      last_duration = piece->duration;
    send_piece (self, piece);
  }
  /* A muxer writes other streams only up to the start of the next text item. Without this one it
   * would stop at the start of a long cue, and need twice the latency in its queues. */
  if (last_duration >= LONG_PIECE && timeline->position >= timeline->filler_end)
    steno_src_task_push_gap (&self->src_task, timeline->position, 0);
}

/* filesink and fdsink take anything, and want text that people can read. */
static gboolean
peer_writes_bytes (GstPad *pad)
{
  g_autoptr (GstQuery) query = gst_query_new_formats ();
  guint n_formats = 0;

  if (gst_pad_peer_query (pad, query))
    gst_query_parse_n_formats (query, &n_formats);
  for (guint i = 0; i < n_formats; i++) {
    GstFormat format;

    gst_query_parse_nth_format (query, i, &format);
    if (format == GST_FORMAT_BYTES)
      return TRUE;
  }
  return FALSE;
}

/* Returns NULL if downstream takes none of the formats. */
static GstCaps *
choose_caps (GstPad *pad)
{
  g_autoptr (GstCaps) ours = gst_pad_get_pad_template_caps (pad);
  g_autoptr (GstCaps) theirs = gst_pad_peer_query_caps (pad, NULL);

  if (gst_caps_is_any (theirs) && peer_writes_bytes (pad))
    return gst_caps_new_empty_simple ("text/plain");

  g_autoptr (GstCaps) common = gst_caps_intersect_full (ours, theirs, GST_CAPS_INTERSECT_FIRST);

  return gst_caps_is_empty (common) ? NULL : gst_caps_fixate (g_steal_pointer (&common));
}

static StenoLayout
get_layout (StenoTextPad *self, const GstCaps *caps)
{
  const GstStructure *format = gst_caps_get_structure (caps, 0);

  if (gst_structure_has_name (format, "text/plain"))
    return STENO_LAYOUT_PLAIN;
  return gst_structure_has_name (format, "text/x-raw") ? self->options.text_unit
                                                       : STENO_LAYOUT_JSON;
}

static void
negotiate (StenoTextPad *self)
{
  GstPad *pad = self->src_task.pad;

  gst_pad_check_reconfigure (pad);

  g_autoptr (GstCaps) current = gst_pad_get_current_caps (pad);
  g_autoptr (GstCaps) caps = choose_caps (pad);

  GST_DEBUG_OBJECT (pad, "downstream takes %" GST_PTR_FORMAT, caps);
  if (caps == NULL) {
    steno_src_task_set_flow (&self->src_task, GST_FLOW_NOT_NEGOTIATED);
    /* Caps cannot follow the segment, so the pad needs some now if it is to recover. */
    caps = current ? gst_caps_ref (current) : gst_caps_fixate (gst_pad_get_pad_template_caps (pad));
  } else if (steno_src_task_get_flow (&self->src_task) == GST_FLOW_NOT_NEGOTIATED) {
    steno_src_task_set_flow (&self->src_task, GST_FLOW_OK);
  }
  steno_composer_set_layout (&self->composer, get_layout (self, caps));
  send_pieces (self);
  if (current == NULL || !gst_caps_is_equal (current, caps))
    steno_src_task_push_event (&self->src_task, gst_event_new_caps (caps));
}

/* @upstream is the input's stream-start, or NULL. */
static void
send_stream_start (StenoTextPad *self, GstEvent *upstream)
{
  g_autofree gchar *id =
      gst_pad_create_stream_id (self->src_task.pad, self->src_task.latency->element, "text");
  GstEvent *event = gst_event_new_stream_start (id);
  guint group;

  if (upstream == NULL || !gst_event_parse_group_id (upstream, &group))
    group = gst_util_group_id_next ();
  gst_event_set_group_id (event, group);
  steno_src_task_push_event (&self->src_task, event);
  self->started = TRUE;
  self->ended = self->tagged = FALSE;
}

/* Muxers label the track by it. Without one, a Matroska track counts as English. */
static void
send_language_tag (StenoTextPad *self)
{
  steno_src_task_push_event (&self->src_task,
      gst_event_new_tag (gst_tag_list_new (GST_TAG_LANGUAGE_CODE, self->text_language, NULL)));
  self->tagged = TRUE;
}

static void
send_segment (StenoTextPad *self, GstClockTime position)
{
  GstEvent *event = gst_event_new_segment (&self->segment);

  if (self->segment_seqnum != GST_SEQNUM_INVALID)
    gst_event_set_seqnum (event, self->segment_seqnum);
  steno_src_task_push_event (&self->src_task, event);
  if (!self->tagged)
    send_language_tag (self);
  steno_timeline_jump (&self->composer.timeline, position);
  self->discont = TRUE;
}

static void
adopt_segment (StenoTextPad *self, GstEvent *event)
{
  gst_segment_init (&self->input_segment, GST_FORMAT_TIME);
  if (event != NULL)
    gst_event_copy_segment (event, &self->input_segment);
  self->segment_seqnum = event ? gst_event_get_seqnum (event) : GST_SEQNUM_INVALID;
  self->segment = self->input_segment;
  self->segment.base += self->options.lateness;
}

/* @segment is NULL if upstream has sent none. */
static void
open_stream (StenoTextPad *self, GstEvent *segment)
{
  if (!self->started) {
    g_autoptr (GstEvent) upstream =
        gst_pad_get_sticky_event (self->src_task.latency->sinkpad, GST_EVENT_STREAM_START, 0);

    send_stream_start (self, upstream);
  }
  negotiate (self);
  adopt_segment (self, segment);
  send_segment (self, steno_segment_get_origin (&self->segment));
  self->opened = TRUE;
  steno_src_task_push_gap (&self->src_task, self->composer.timeline.position, 0);
}

/* The running time that is covered stays covered. */
static void
change_segment (StenoTextPad *self, GstEvent *event)
{
  GstClockTime covered = gst_segment_to_running_time (
      &self->segment, GST_FORMAT_TIME, self->composer.timeline.position);

  adopt_segment (self, event);

  GstClockTime position =
      gst_segment_position_from_running_time (&self->segment, GST_FORMAT_TIME, covered);

  send_segment (self,
      GST_CLOCK_TIME_IS_VALID (position) ? position : steno_segment_get_origin (&self->segment));
}

/* When timestamps run backwards the timeline follows them, unless it is following the clock. */
static void
follow_rewind (StenoTextPad *self, GstClockTime start)
{
  GstClockTime position = self->composer.timeline.position;
  GstClockTimeDiff age =
      steno_latency_get_age (self->src_task.latency, &self->input_segment, position);
  GstClockTimeDiff latency = steno_latency_get_own (self->src_task.latency);

  if (start + SMALLEST_REWIND < position && !(GST_CLOCK_STIME_IS_VALID (age) && age > -latency)) {
    GST_DEBUG_OBJECT (self->src_task.pad,
        "rewinding from %" GST_TIME_FORMAT " to %" GST_TIME_FORMAT, GST_TIME_ARGS (position),
        GST_TIME_ARGS (start));
    send_segment (self, start);
  }
}

static void
handle_gap (StenoTextPad *self, GstEvent *event)
{
  GstClockTime start, duration;

  gst_event_parse_gap (event, &start, &duration);
  if (self->segment.rate < 0)
    steno_src_task_push_gap (&self->src_task, start, duration);
  else
    steno_composer_force (&self->composer, start + duration);
}

static void
handle_event (StenoTextPad *self, GstEvent *event)
{
  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_STREAM_START:
      send_stream_start (self, event);
      break;
    case GST_EVENT_SEGMENT:
      change_segment (self, event);
      break;
    case GST_EVENT_GAP:
      handle_gap (self, event);
      break;
    default:
      self->ended |= GST_EVENT_TYPE (event) == GST_EVENT_EOS;
      steno_src_task_push_event (&self->src_task, gst_event_ref (event));
      break;
  }
}

/* Sends what must go before the words of @update. */
static void
introduce_words (StenoTextPad *self, const StenoUpdate *update)
{
  const gchar *text_language = steno_language_get_primary (update->language);

  if (g_strcmp0 (update->speaker, self->speaker) != 0) {
    steno_composer_break (&self->composer, steno_words_at (update->words, 0)->start);
    send_pieces (self);
    g_free (self->speaker);
    self->speaker = g_strdup (update->speaker);
    steno_src_task_push_event (&self->src_task,
        gst_event_new_custom (GST_EVENT_CUSTOM_DOWNSTREAM,
            gst_structure_new (
                "rstranscribe/speaker-change", "speaker", G_TYPE_STRING, self->speaker, NULL)));
  }
  if (text_language != self->text_language) {
    self->text_language = text_language;
    send_language_tag (self);
  }
}

static void
handle_entry (StenoTextPad *self, Entry *entry)
{
  if (entry->event != NULL) {
    handle_event (self, entry->event);
  } else {
    if (entry->update.run_start)
      follow_rewind (self, entry->update.settled);
    if (entry->update.words->len > 0)
      introduce_words (self, &entry->update);
    self->language = entry->update.language;
    steno_composer_update (&self->composer, &entry->update, &self->input_segment);
    if (entry->update.finalized && self->composer.layout == STENO_LAYOUT_CAPTIONS)
      steno_composer_break (&self->composer, entry->update.settled);
  }
  send_pieces (self);
  free_entry (entry);
}

static GstClockTimeDiff
get_time_left (StenoTextPad *self)
{
  GstClockTime position = self->composer.timeline.position;

  if (self->ended || position >= self->segment.stop)
    return GST_CLOCK_STIME_NONE;
  return steno_latency_get_time_left (self->src_task.latency, &self->segment, position);
}

static void
catch_up_with_clock (StenoTextPad *self, GstClockTime overdue)
{
  GstClockTime step = (GstClockTime) ((gdouble) (overdue + CLOCK_STEP) * self->segment.rate);

  GST_LOG_OBJECT (self->src_task.pad, "%" GST_TIME_FORMAT " overdue; covering it by the clock",
      GST_TIME_ARGS (overdue));
  steno_composer_force (
      &self->composer, MIN (self->composer.timeline.position + step, self->segment.stop));
  send_pieces (self);
}

static void
take_first_segment (StenoTextPad *self)
{
  g_autoptr (GstEvent) segment = g_steal_pointer (&self->first_segment);

  g_mutex_unlock (&self->src_task.lock);
  if (self->opened)
    change_segment (self, segment);
  else
    open_stream (self, segment);
  g_mutex_lock (&self->src_task.lock);
}

static void
wait_to_open (StenoTextPad *self)
{
  StenoSrcTask *src_task = &self->src_task;
  gint64 left_us = self->opening_time_us - g_get_monotonic_time ();
  /* After a flush, only a live pipeline goes on without upstream. */
  gboolean patient = self->started && g_queue_is_empty (&src_task->queue) &&
      !steno_latency_is_live (self->src_task.latency);

  if (patient || left_us > 0) {
    steno_src_task_wait (src_task, patient ? GST_CLOCK_STIME_NONE : left_us * GST_USECOND);
    return;
  }
  g_mutex_unlock (&src_task->lock);
  /* If decodebin finishes prerolling after the sinks, a race in GstBin can lose the EOS message. */
  if (steno_latency_is_upstream_starting (self->src_task.latency)) {
    GST_LOG_OBJECT (src_task->pad, "no segment yet, but upstream is still starting");
    self->opening_time_us = g_get_monotonic_time () + OPENING_WAIT_US;
  } else {
    GST_DEBUG_OBJECT (src_task->pad, "no segment has come; opening with one that starts at zero");
    steno_latency_ask_upstream (self->src_task.latency);
    open_stream (self, NULL);
  }
  g_mutex_lock (&src_task->lock);
}

static void
renegotiate (StenoTextPad *self)
{
  g_mutex_unlock (&self->src_task.lock);
  negotiate (self);
  /* A sink that has just been linked has yet to preroll. */
  steno_src_task_push_gap (&self->src_task, self->composer.timeline.position, 0);
  g_mutex_lock (&self->src_task.lock);
}

static void
send_next (StenoTextPad *self)
{
  StenoSrcTask *src_task = &self->src_task;
  Entry *entry = g_queue_pop_head (&src_task->queue);
  GstClockTimeDiff left = entry ? 0 : get_time_left (self);

  if (!GST_CLOCK_STIME_IS_VALID (left) || left > 0) {
    steno_src_task_wait (src_task, left);
    return;
  }
  g_cond_signal (&src_task->room);
  g_mutex_unlock (&src_task->lock);
  if (entry != NULL)
    handle_entry (self, entry);
  else
    catch_up_with_clock (self, -left);
  g_mutex_lock (&src_task->lock);
}

static void
iterate (StenoSrcTask *src_task)
{
  StenoTextPad *self = (StenoTextPad *) src_task;

  if (self->first_segment != NULL)
    take_first_segment (self);
  else if (!self->opened)
    wait_to_open (self);
  else if (!self->ended && gst_pad_needs_reconfigure (src_task->pad))
    renegotiate (self);
  else
    send_next (self);
}

static void
reset (StenoSrcTask *src_task)
{
  StenoTextPad *self = (StenoTextPad *) src_task;

  g_queue_clear_full (&src_task->queue, free_entry);
  gst_clear_event (&self->first_segment);
  steno_composer_clear (&self->composer);
  steno_composer_init (&self->composer);
  steno_composer_set_limits (&self->composer, &self->options.cue_limits);
  g_clear_pointer (&self->speaker, g_free);

  g_autoptr (GstEvent) start = gst_pad_get_sticky_event (src_task->pad, GST_EVENT_STREAM_START, 0);

  self->started = start != NULL;
  self->opened = self->ended = FALSE;
  self->opening_time_us = g_get_monotonic_time () + OPENING_WAIT_US;
  self->language = STENO_LANGUAGE_UNKNOWN;
}

static void
clear (StenoSrcTask *src_task)
{
  StenoTextPad *self = (StenoTextPad *) src_task;

  steno_composer_clear (&self->composer);
  g_free (self->speaker);
}

StenoTextPad *
steno_text_pad_new (GstPad *pad, StenoLatency *latency, StenoEosFunc before_eos)
{
  static const StenoSrcTaskClass klass = { .iterate = iterate, .reset = reset, .clear = clear };
  StenoTextPad *self = g_new0 (StenoTextPad, 1);

  steno_src_task_init (&self->src_task, &klass, pad, latency, before_eos);
  steno_composer_init (&self->composer);
  return self;
}

StenoSrcTask *
steno_text_pad_get_src_task (StenoTextPad *self)
{
  return &self->src_task;
}

void
steno_text_pad_configure (StenoTextPad *self, const StenoTextOptions *options)
{
  self->options = *options;
  self->text_language = options->language;
}

void
steno_text_pad_open (StenoTextPad *self, GstEvent *segment)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->src_task.lock);

  if (!self->src_task.flushing)
    gst_event_replace (&self->first_segment, segment);
  g_cond_signal (&self->src_task.work);
}

static void
add_entry (StenoTextPad *self, const Entry *contents)
{
  StenoSrcTask *src_task = &self->src_task;
  Entry *entry = g_memdup2 (contents, sizeof *contents);
  guint limit = steno_latency_is_live (self->src_task.latency) ? LIVE_QUEUE_LIMIT : QUEUE_LIMIT;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&src_task->lock);

  while (!src_task->flushing && src_task->queue.length >= limit)
    g_cond_wait (&src_task->room, &src_task->lock);
  if (src_task->flushing) {
    free_entry (entry);
    return;
  }
  g_queue_push_tail (&src_task->queue, entry);
  g_cond_signal (&src_task->work);
}

void
steno_text_pad_add_update (StenoTextPad *self, const StenoUpdate *update)
{
  Entry entry = { .update = *update };

  entry.update.words = steno_words_copy (update->words, 0, update->words->len);
  entry.update.speaker = g_strdup (update->speaker);
  add_entry (self, &entry);
}

void
steno_text_pad_add_event (StenoTextPad *self, GstEvent *event)
{
  add_entry (self, &(Entry){ .event = gst_event_ref (event) });
}

guint64
steno_text_pad_count_moved (StenoTextPad *self)
{
  return g_atomic_int_get (&self->n_moved);
}

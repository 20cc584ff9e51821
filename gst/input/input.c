/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Timestamps, segments and formats of the incoming audio.
 */
#include "gst/input/input.h"

#include "gst/element/log.h"
#include "gst/input/converter.h"

/* Smaller steps in the timestamps are followed, with the audio on both sides joined. Live sources
 * that stamp on arrival make many, so without a sign of loss they get the larger bound. */
#define SMALLEST_JUMP (200 * GST_MSECOND)
#define SMALLEST_LIVE_JUMP GST_SECOND
/* A jump ahead of up to this is filled with silence. The engine ends an utterance at such a pause
 * anyway, so a longer one starts a new run, as does a jump back. */
#define LONGEST_HOLE (2 * GST_SECOND)
/* Buffers are queued in slices, so that a huge one is bounded and skipped like many small ones. */
#define SLICES_PER_SECOND 10

struct StenoInput {
  StenoLatency *latency;
  StenoBacklog *backlog;
  StenoTextPad *text_pad;
  StenoAudioPad *audio_pad;

  GstAudioInfo info;
  StenoConverter *converter; /* NULL until there are caps */
  GstBuffer *part_frame;     /* the bytes after a buffer's last whole frame */

  GstSegment segment; /* of undefined format until one has come */
  gboolean refused_segment;
  gboolean knows_upstream;

  guint64 run;
  gboolean in_run;
  GstClockTime converted_end; /* of the audio given to the converter */
  GstClockTime sound_end;     /* the same, without silence that fills a hole */
  /* The next frame lies n_counted frames after the last timestamp. */
  GstClockTime last_timestamp;
  guint64 n_counted;
};

StenoInput *
steno_input_new (
    StenoLatency *latency, StenoBacklog *backlog, StenoTextPad *text_pad, StenoAudioPad *audio_pad)
{
  StenoInput *self = g_new (StenoInput, 1);

  *self = (StenoInput){
    .latency = latency, .backlog = backlog, .text_pad = text_pad, .audio_pad = audio_pad
  };
  steno_input_reset (self);
  return self;
}

void
steno_input_free (StenoInput *self)
{
  steno_input_reset (self);
  g_free (self);
}

static void
set_next_timestamp (StenoInput *self, GstClockTime timestamp)
{
  self->last_timestamp = timestamp;
  self->n_counted = 0;
}

/* The time of the frame that lies @n_frames after the next one. */
static GstClockTime
get_timestamp (StenoInput *self, guint64 n_frames)
{
  guint64 n_after = self->n_counted + n_frames;

  return self->last_timestamp +
      (n_after > 0 ? gst_util_uint64_scale_int (n_after, GST_SECOND, self->info.rate) : 0);
}

void
steno_input_flush (StenoInput *self)
{
  if (self->converter != NULL)
    g_array_unref (steno_converter_drain (self->converter));
  gst_clear_buffer (&self->part_frame);
  gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
  set_next_timestamp (self, 0);
  self->in_run = self->refused_segment = self->knows_upstream = FALSE;
}

void
steno_input_reset (StenoInput *self)
{
  g_clear_pointer (&self->converter, steno_converter_free);
  gst_audio_info_init (&self->info);
  steno_input_flush (self);
}

static gboolean
queue_item (StenoInput *self, const StenoBacklogItem *item)
{
  return steno_backlog_push (self->backlog, item, steno_latency_is_live (self->latency));
}

/* Takes @event. */
static gboolean
queue_event (StenoInput *self, GstEvent *event)
{
  return queue_item (self, &(StenoBacklogItem){ .kind = STENO_BACKLOG_EVENT, .event = event });
}

/* Takes @samples, which start @delay before @input_time. */
static gboolean
queue_samples (StenoInput *self, GArray *samples, GstClockTime input_time, GstClockTime delay)
{
  StenoBacklogItem item = { .kind = STENO_BACKLOG_AUDIO,
    .run = self->run,
    .timestamp = input_time - MIN (delay, input_time),
    .samples = samples };

  if (samples->len > 0)
    return queue_item (self, &item);
  g_array_unref (samples);
  return TRUE;
}

static void
drain_converter (StenoInput *self)
{
  GstClockTime delay = steno_converter_get_delay (self->converter);

  queue_samples (self, steno_converter_drain (self->converter), self->converted_end, delay);
}

static void
end_run (StenoInput *self, const gchar *reason)
{
  gst_clear_buffer (&self->part_frame);
  if (!self->in_run)
    return;
  GST_DEBUG_OBJECT (self->latency->element,
      "run %" G_GUINT64_FORMAT " ends at %" GST_TIME_FORMAT ": %s", self->run,
      GST_TIME_ARGS (self->converted_end), reason);
  drain_converter (self);
  queue_item (self,
      &(StenoBacklogItem){
          .kind = STENO_BACKLOG_RUN_END, .run = self->run, .timestamp = self->converted_end });
  self->in_run = FALSE;
}

static gsize
get_slice_frames (StenoInput *self)
{
  return MAX (self->info.rate / SLICES_PER_SECOND, 1);
}

static void
fill_with_silence (StenoInput *self, GstClockTime until)
{
  GstClockTime start = self->converted_end;
  guint64 n_frames =
      gst_util_uint64_scale_int (until - MIN (start, until), self->info.rate, GST_SECOND);

  for (guint64 n_done = 0; n_done < n_frames;) {
    gsize n_more = MIN (n_frames - n_done, get_slice_frames (self));
    GstClockTime delay = steno_converter_get_delay (self->converter);

    queue_samples (
        self, steno_converter_add_silence (self->converter, n_more), self->converted_end, delay);
    n_done += n_more;
    self->converted_end = start + gst_util_uint64_scale_int (n_done, GST_SECOND, self->info.rate);
  }
}

/* The audio goes on at @time. Joins it to the run, with or without silence, or ends the run. */
static void
bridge_to (StenoInput *self, GstClockTime time, GstClockTimeDiff smallest_jump)
{
  if (!self->in_run)
    return;

  GstClockTimeDiff hole = GST_CLOCK_DIFF (self->sound_end, time);

  if (GST_CLOCK_DIFF (time, self->converted_end) >= smallest_jump) {
    end_run (self, "timestamps fall back");
  } else if (hole > LONGEST_HOLE) {
    end_run (self, "a long hole");
  } else if (hole >= smallest_jump) {
    GST_DEBUG_OBJECT (self->latency->element,
        "filling a hole from %" GST_TIME_FORMAT " to %" GST_TIME_FORMAT,
        GST_TIME_ARGS (self->converted_end), GST_TIME_ARGS (time));
    fill_with_silence (self, MIN (time, self->segment.stop));
  }
}

static void
ask_upstream (StenoInput *self)
{
  self->knows_upstream = steno_latency_ask_upstream (self->latency);
  steno_src_task_wake (steno_text_pad_get_src_task (self->text_pad));
}

/* Positions are of no use to the downmix, so caps may leave them out. */
static gboolean
parse_caps (const GstCaps *caps, GstAudioInfo *info)
{
  g_autoptr (GstCaps) unpositioned = gst_caps_copy (caps);

  gst_caps_set_simple (unpositioned, "channel-mask", GST_TYPE_BITMASK, (guint64) 0, NULL);
  return gst_audio_info_from_caps (info, unpositioned);
}

static gboolean
set_caps (StenoInput *self, GstEvent *event)
{
  GstAudioInfo info;
  GstCaps *caps;

  gst_event_parse_caps (event, &caps);
  if (!parse_caps (caps, &info))
    return FALSE;
  if (self->converter != NULL && gst_audio_info_is_equal (&info, &self->info))
    return TRUE;

  StenoConverter *converter = steno_converter_new (&info);

  if (converter == NULL)
    return FALSE;
  if (self->in_run)
    drain_converter (self);
  set_next_timestamp (self, get_timestamp (self, 0));
  gst_clear_buffer (&self->part_frame);
  g_clear_pointer (&self->converter, steno_converter_free);
  self->converter = converter;
  self->info = info;
  return TRUE;
}

static gboolean
accept_segment (StenoInput *self, const GstSegment *segment)
{
  gboolean was_refused = self->refused_segment;

  self->refused_segment = segment->format != GST_FORMAT_TIME;
  if (self->refused_segment && !was_refused) {
    GST_ELEMENT_ERROR (self->latency->element, STREAM, FORMAT,
        ("The audio has a segment in %s, not in time. Put a parser such as rawaudioparse in front, "
         "or set format=time on the source.",
            gst_format_get_name (segment->format)),
        (NULL));
  } else if (segment->rate < 0 && self->segment.rate > 0) {
    GST_ELEMENT_WARNING (self->latency->element, STREAM, NOT_IMPLEMENTED,
        ("Audio that plays backwards is not transcribed. Seek with a positive rate."), (NULL));
  }
  return !self->refused_segment;
}

static gboolean
set_segment (StenoInput *self, GstEvent *event)
{
  const GstSegment *segment;

  gst_event_parse_segment (event, &segment);
  if (!accept_segment (self, segment))
    return FALSE;
  end_run (self, GST_EVENT_TYPE_NAME (event));
  ask_upstream (self);
  /* Some sources know their latency only once they produce. */
  self->knows_upstream = FALSE;
  if (self->segment.format != GST_FORMAT_TIME)
    steno_text_pad_open (self->text_pad, event);
  self->segment = *segment;
  set_next_timestamp (self, segment->start);
  return queue_event (self, gst_event_ref (event));
}

/* Tells the text pad that there are no words from @start to @end. */
static gboolean
queue_gap (StenoInput *self, GstClockTime start, GstClockTime end)
{
  if (self->segment.format != GST_FORMAT_TIME ||
      !gst_segment_clip (&self->segment, GST_FORMAT_TIME, start, end, &start, &end))
    return TRUE;
  return queue_event (self, gst_event_new_gap (start, end - start));
}

static gboolean
add_gap (StenoInput *self, GstEvent *event)
{
  GstClockTime start, duration;

  gst_event_parse_gap (event, &start, &duration);
  gst_clear_buffer (&self->part_frame);
  if (GST_CLOCK_TIME_IS_VALID (duration))
    bridge_to (self, start + duration, SMALLEST_JUMP);
  else
    end_run (self, "a gap with no end");
  set_next_timestamp (self, start + (GST_CLOCK_TIME_IS_VALID (duration) ? duration : 0));
  return self->in_run || queue_gap (self, start, self->last_timestamp);
}

/* Codec, bitrate and the like say nothing about the text. */
static gboolean
describes_audio (GstEvent *tag_event)
{
  GstTagList *tags;

  gst_event_parse_tag (tag_event, &tags);
  return gst_tag_list_get_scope (tags) == GST_TAG_SCOPE_STREAM;
}

static gboolean
handle_event (StenoInput *self, GstEvent *event)
{
  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_CAPS:
      return set_caps (self, event);
    case GST_EVENT_SEGMENT:
      return set_segment (self, event);
    case GST_EVENT_GAP:
      return add_gap (self, event);
    case GST_EVENT_STREAM_START:
      /* The text pad finds the first one on the sink pad. */
      if (self->segment.format != GST_FORMAT_TIME)
        return TRUE;
      end_run (self, GST_EVENT_TYPE_NAME (event));
      break;
    case GST_EVENT_TAG:
      if (describes_audio (event))
        return TRUE;
      break;
    case GST_EVENT_CUSTOM_DOWNSTREAM:
      if (gst_event_has_name (event, "steno-finalize"))
        return queue_item (self, &(StenoBacklogItem){ .kind = STENO_BACKLOG_FINALIZE });
      break;
    case GST_EVENT_EOS:
    case GST_EVENT_SEGMENT_DONE:
    case GST_EVENT_STREAM_GROUP_DONE:
      end_run (self, GST_EVENT_TYPE_NAME (event));
      break;
    default:
      break;
  }
  return queue_event (self, gst_event_ref (event));
}

gboolean
steno_input_add_event (StenoInput *self, GstEvent *event)
{
  if (!handle_event (self, event))
    return FALSE;
  steno_audio_pad_add_event (self->audio_pad, event);
  return TRUE;
}

static void
follow_timestamp (StenoInput *self, GstBuffer *buffer)
{
  gboolean may_jitter = steno_latency_is_live (self->latency) && !GST_BUFFER_IS_DISCONT (buffer);

  if (GST_BUFFER_IS_DISCONT (buffer))
    gst_clear_buffer (&self->part_frame);
  if (GST_BUFFER_PTS_IS_VALID (buffer))
    set_next_timestamp (self, GST_BUFFER_PTS (buffer));
  bridge_to (self, get_timestamp (self, 0), may_jitter ? SMALLEST_LIVE_JUMP : SMALLEST_JUMP);
}

/* A buffer of whole frames that gst_audio_buffer_map can read. */
static GstBuffer *
take_frames (StenoInput *self, GstBuffer *buffer)
{
  gsize size = gst_buffer_get_size (buffer);

  if (self->info.layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED) {
    const GstAudioMeta *meta = gst_buffer_get_audio_meta (buffer);
    GstBuffer *planes = gst_buffer_copy_region (buffer, GST_BUFFER_COPY_MEMORY, 0, size);

    gst_buffer_add_audio_meta (planes, &self->info, meta ? meta->samples : size / self->info.bpf,
        meta ? meta->offsets : NULL);
    return planes;
  }

  GstBuffer *frames = self->part_frame ? g_steal_pointer (&self->part_frame) : gst_buffer_new ();

  gst_buffer_copy_into (frames, buffer, GST_BUFFER_COPY_MEMORY, 0, size);
  size = gst_buffer_get_size (frames);

  gsize n_extra = size % self->info.bpf;

  if (n_extra > 0) {
    self->part_frame =
        gst_buffer_copy_region (frames, GST_BUFFER_COPY_MEMORY, size - n_extra, n_extra);
    gst_buffer_set_size (frames, size - n_extra);
  }
  return frames;
}

/* How many of the next @n_frames lie before @time. */
static gsize
count_frames_before (StenoInput *self, GstClockTime time, gsize n_frames)
{
  GstClockTime start = get_timestamp (self, 0);

  if (time >= get_timestamp (self, n_frames))
    return n_frames;
  return time > start ? gst_util_uint64_scale_int_ceil (time - start, self->info.rate, GST_SECOND)
                      : 0;
}

static gboolean
queue_frames (StenoInput *self, const GstAudioBuffer *audio, gsize first, gsize end)
{
  gboolean open = TRUE;

  while (open && first < end) {
    gsize n_frames = MIN (end - first, get_slice_frames (self));
    GstClockTime delay = steno_converter_get_delay (self->converter);
    GArray *samples = steno_converter_process (self->converter, audio, first, n_frames);

    open = queue_samples (self, samples, get_timestamp (self, first), delay);
    first += n_frames;
    self->converted_end = self->sound_end = get_timestamp (self, first);
  }
  return open;
}

static gboolean
add_audio (StenoInput *self, GstBuffer *buffer, const GstAudioBuffer *audio)
{
  StenoAudioSpan span = { .start = get_timestamp (self, 0),
    .end = get_timestamp (self, audio->n_samples) };
  gsize first = count_frames_before (self, self->segment.start, audio->n_samples);
  gsize end = count_frames_before (self, self->segment.stop, audio->n_samples);

  if (self->segment.rate > 0 && first < end) {
    self->run += !self->in_run;
    self->in_run = TRUE;
    span.run = self->run;
  }
  steno_audio_pad_add_buffer (self->audio_pad, buffer, &span);
  if (self->segment.rate < 0)
    return queue_gap (self, span.start, span.end);
  return queue_frames (self, audio, first, MIN (end, audio->n_samples));
}

/* GStreamer only complains about a buffer that comes before any segment. */
static void
assume_segment (StenoInput *self)
{
  GstSegment segment;

  gst_segment_init (&segment, GST_FORMAT_TIME);

  g_autoptr (GstEvent) event = gst_event_new_segment (&segment);

  steno_input_add_event (self, event);
}

GstFlowReturn
steno_input_add_buffer (StenoInput *self, GstBuffer *buffer)
{
  if (self->refused_segment)
    return GST_FLOW_ERROR;
  if (self->converter == NULL)
    return GST_FLOW_NOT_NEGOTIATED;
  if (self->segment.format != GST_FORMAT_TIME)
    assume_segment (self);
  if (!self->knows_upstream)
    ask_upstream (self);
  follow_timestamp (self, buffer);

  g_autoptr (GstBuffer) frames = take_frames (self, buffer);
  GstAudioBuffer audio;

  if (!gst_audio_buffer_map (&audio, &self->info, frames, GST_MAP_READ)) {
    GST_ELEMENT_ERROR (self->latency->element, STREAM, FORMAT,
        ("An audio buffer cannot be read. Check that the source's caps describe its data."),
        (NULL));
    return GST_FLOW_ERROR;
  }

  gboolean open = add_audio (self, buffer, &audio);

  self->n_counted += audio.n_samples;
  gst_audio_buffer_unmap (&audio);
  return open ? GST_FLOW_OK : GST_FLOW_FLUSHING;
}

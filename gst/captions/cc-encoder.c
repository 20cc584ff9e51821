/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * stenoccenc turns timed text into CEA-608 and CEA-708 closed captions, a buffer for each video
 * frame. docs/captions.md is its manual.
 *
 *   gst-launch-1.0 autoaudiosrc ! stenotranscriber ! stenoccenc \
 *     ! closedcaption/x-cea-708,framerate=25/1 ! fakesink dump=true
 *
 * It has no thread or clock of its own: frames follow the text and the GAP events that come in.
 */
#include "gst/captions/cc-encoder.h"

#include "gst/captions/packer.h"

GST_DEBUG_CATEGORY_STATIC (cc_enc_debug);
#define GST_CAT_DEFAULT cc_enc_debug

/* A frame at the lowest rate. */
#define LONGEST_FRAME (42 * GST_MSECOND)
/* A longer silence is a jump of the timestamps, and gets a GAP instead of padding. */
#define LONGEST_PADDING (3600 * GST_SECOND)
/* Drops that follow each other more closely share a warning. */
#define OVERLOAD_MEMORY (10 * GST_SECOND)

#define DEFAULT_ROWS 3
#define DEFAULT_CLEAR_AFTER_MS 3000
#define DEFAULT_MAX_BACKLOG_MS 5000

#define RATES ", framerate = (fraction) " STENO_CC_FRAME_RATES

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS ("text/x-raw, format = (string) utf8"));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC, GST_PAD_ALWAYS,
        GST_STATIC_CAPS ("closedcaption/x-cea-708, format = (string) cc_data" RATES "; "
                         "closedcaption/x-cea-608, format = (string) { raw, s334-1a }" RATES));

enum {
  PROP_MODE = 1,
  PROP_ROWS,
  PROP_CLEAR_AFTER,
  PROP_MAX_BACKLOG,
  PROP_DROPPED_ROWS,
};

struct _GstStenoCcEnc {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad;

  /* Under the object lock. */
  StenoCcSettings properties;
  StenoCcSettings settings; /* the properties as they were on going to PAUSED */
  guint64 n_dropped;

  /* Under the stream lock. */
  StenoCcScheduler *scheduler;
  StenoCcPacker packer;
  GstSegment segment;
  GstEvent *pending_segment; /* it waits for caps */
  GstClockTime position;     /* how far the input has come; none at a segment's start */
  GstClockTime origin;       /* the timestamp from which frames are counted */
  guint64 n_frames;
  GstClockTime now;          /* the next frame's time for the scheduler, which knows no segments */
  GstClockTime overload_end; /* likewise */
  gboolean discont;
  gboolean warned_of_script;
};

G_DEFINE_FINAL_TYPE (GstStenoCcEnc, gst_steno_cc_enc, GST_TYPE_ELEMENT)

static GstClockTime
get_next_pts (GstStenoCcEnc *self)
{
  if (self->n_frames == 0)
    return self->origin;
  return self->origin +
      gst_util_uint64_scale (self->n_frames, self->packer.fps_d * GST_SECOND, self->packer.fps_n);
}

static void
count_frames_from (GstStenoCcEnc *self, GstClockTime origin)
{
  self->origin = origin;
  self->n_frames = 0;
}

static void
reset (GstStenoCcEnc *self)
{
  g_clear_pointer (&self->scheduler, steno_cc_scheduler_free);
  self->scheduler = steno_cc_scheduler_new (&self->settings);
  gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
  gst_clear_event (&self->pending_segment);
  self->position = GST_CLOCK_TIME_NONE;
  self->now = self->overload_end = 0;
  self->discont = TRUE;
  count_frames_from (self, 0);
}

static gboolean
negotiate (GstStenoCcEnc *self)
{
  g_autoptr (GstCaps) ours = gst_pad_get_pad_template_caps (self->srcpad);
  g_autoptr (GstCaps) theirs = gst_pad_peer_query_caps (self->srcpad, NULL);
  g_autoptr (GstCaps) current = gst_pad_get_current_caps (self->srcpad);
  g_autoptr (GstCaps) caps = gst_caps_intersect_full (ours, theirs, GST_CAPS_INTERSECT_FIRST);

  if (current != NULL && gst_caps_can_intersect (current, caps))
    return TRUE;
  if (gst_caps_is_empty (caps)) {
    GST_ELEMENT_ERROR (self, CORE, NEGOTIATION,
        ("Downstream takes no closed-caption format or frame rate that is on offer."),
        ("It takes %" GST_PTR_FORMAT, theirs));
    return FALSE;
  }
  caps = gst_caps_fixate (caps);
  GST_DEBUG_OBJECT (self, "sending %" GST_PTR_FORMAT, caps);

  const GstStructure *structure = gst_caps_get_structure (caps, 0);
  const gchar *format = gst_structure_get_string (structure, "format");

  count_frames_from (self, get_next_pts (self));
  gst_structure_get_fraction (structure, "framerate", &self->packer.fps_n, &self->packer.fps_d);
  if (g_str_equal (format, "cc_data"))
    self->packer.format = STENO_CC_FORMAT_CC_DATA;
  else if (g_str_equal (format, "raw"))
    self->packer.format = STENO_CC_FORMAT_608_RAW;
  else
    self->packer.format = STENO_CC_FORMAT_608_S334_1A;
  gst_pad_push_event (self->srcpad, gst_event_new_caps (caps));
  return TRUE;
}

/* Sends the caps and the segment, where they are owed. */
static GstFlowReturn
open_output (GstStenoCcEnc *self)
{
  if ((gst_pad_check_reconfigure (self->srcpad) || !gst_pad_has_current_caps (self->srcpad)) &&
      !negotiate (self)) {
    gst_pad_mark_reconfigure (self->srcpad);
    return GST_FLOW_NOT_NEGOTIATED;
  }
  if (self->pending_segment != NULL)
    gst_pad_push_event (self->srcpad, g_steal_pointer (&self->pending_segment));
  return GST_FLOW_OK;
}

static void
report_dropped_rows (GstStenoCcEnc *self)
{
  guint n_dropped = steno_cc_scheduler_take_dropped (self->scheduler);

  if (n_dropped == 0)
    return;
  GST_DEBUG_OBJECT (
      self, "dropped %u rows at %" GST_TIME_FORMAT, n_dropped, GST_TIME_ARGS (get_next_pts (self)));
  GST_OBJECT_LOCK (self);
  self->n_dropped += n_dropped;
  GST_OBJECT_UNLOCK (self);
  if (self->now >= self->overload_end) {
    GST_ELEMENT_WARNING (self, STREAM, ENCODE,
        ("Text comes faster than closed captions can carry it. Rows are dropped from "
         "%" GST_TIME_FORMAT " on.",
            GST_TIME_ARGS (get_next_pts (self))),
        (NULL));
  }
  self->overload_end = self->now + OVERLOAD_MEMORY;
}

static GstFlowReturn
push_frame (GstStenoCcEnc *self)
{
  guint8 bytes[STENO_CC_MAX_FRAME_BYTES];
  gsize size = steno_cc_packer_pack (&self->packer, self->scheduler, self->now, bytes);
  GstBuffer *buffer = gst_buffer_new_memdup (bytes, size);

  report_dropped_rows (self);
  GST_BUFFER_PTS (buffer) = get_next_pts (self);
  self->n_frames++;
  GST_BUFFER_DURATION (buffer) = get_next_pts (self) - GST_BUFFER_PTS (buffer);
  self->now += GST_BUFFER_DURATION (buffer);
  if (self->discont)
    GST_BUFFER_FLAG_SET (buffer, GST_BUFFER_FLAG_DISCONT);
  self->discont = FALSE;
  return gst_pad_push (self->srcpad, buffer);
}

/* Sends the frames that start before @limit. */
static GstFlowReturn
push_frames (GstStenoCcEnc *self, GstClockTime limit)
{
  GstFlowReturn flow = GST_FLOW_OK;
  GstClockTime pts;

  limit = MIN (limit, self->segment.stop);
  while (flow == GST_FLOW_OK && (pts = get_next_pts (self)) < limit) {
    if (limit - pts > LONGEST_PADDING && steno_cc_scheduler_is_idle (self->scheduler)) {
      GST_DEBUG_OBJECT (self, "jumping to %" GST_TIME_FORMAT, GST_TIME_ARGS (limit));
      gst_pad_push_event (self->srcpad, gst_event_new_gap (pts, limit - pts));
      count_frames_from (self, limit);
      self->discont = TRUE;
    } else {
      flow = push_frame (self);
    }
  }
  return flow;
}

/* No more text starts before @position. */
static GstFlowReturn
advance (GstStenoCcEnc *self, GstClockTime position)
{
  GstClockTime lead = steno_cc_get_lead (self->settings.mode);

  if (!GST_CLOCK_TIME_IS_VALID (self->position)) {
    /* A segment that is sent again announces timestamps that run backwards. */
    if (position + LONGEST_FRAME < get_next_pts (self))
      count_frames_from (self, MAX (position, self->segment.start));
    self->position = position;
  }
  self->position = MAX (self->position, position);
  return push_frames (self, MAX (self->position, lead) - lead);
}

static gboolean
is_playing_forwards (GstStenoCcEnc *self)
{
  return self->segment.format == GST_FORMAT_TIME && self->segment.rate > 0;
}

static GstClockTime
get_end (GstClockTime start, GstClockTime duration)
{
  return duration < G_MAXINT64 - MIN (start, G_MAXINT64) ? start + duration : start;
}

static void
add_text (GstStenoCcEnc *self, GstBuffer *buffer, GstClockTime start, GstClockTime end)
{
  GstClockTime pts = get_next_pts (self);
  GstMapInfo map;

  if (gst_buffer_get_size (buffer) == 0 || !gst_buffer_map (buffer, &map, GST_MAP_READ))
    return;

  /* Frames are at most a frame past punctual text. Later text counts as starting now. */
  GstClockTime since = MIN (pts - MIN (start, pts), MIN (LONGEST_FRAME, self->now));
  gunichar missing = steno_cc_scheduler_add_text (self->scheduler, (const gchar *) map.data,
      map.size, self->now + (MAX (start, pts) - pts) - since,
      end > start ? end - start : GST_CLOCK_TIME_NONE);

  gst_buffer_unmap (buffer, &map);
  report_dropped_rows (self);
  if (missing != 0 && !self->warned_of_script) {
    gchar letter[8] = { 0 };

    g_unichar_to_utf8 (missing, letter);
    GST_ELEMENT_WARNING (self, STREAM, FORMAT,
        ("Closed captions have only Latin letters. Others, such as %s (U+%04X), are left out.",
            letter, missing),
        (NULL));
    self->warned_of_script = TRUE;
  }
}

static GstFlowReturn
chain (GstPad *pad, GstObject *parent, GstBuffer *input)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (parent);
  g_autoptr (GstBuffer) buffer = input;
  GstFlowReturn flow = open_output (self);
  GstClockTime start = GST_BUFFER_PTS (buffer);

  if (flow != GST_FLOW_OK || !is_playing_forwards (self))
    return flow;
  if (!GST_CLOCK_TIME_IS_VALID (start))
    start = GST_CLOCK_TIME_IS_VALID (self->position) ? self->position : get_next_pts (self);

  GstClockTime end = get_end (start, GST_BUFFER_DURATION (buffer));
  gboolean is_inside = gst_segment_clip (&self->segment, GST_FORMAT_TIME, start, end, &start, &end);

  flow = advance (self, start);
  if (flow != GST_FLOW_OK || !is_inside)
    return flow;
  add_text (self, buffer, start, end);
  return advance (self, end);
}

static gboolean
handle_gap (GstStenoCcEnc *self, GstEvent *event)
{
  GstClockTime start, duration;

  if (open_output (self) != GST_FLOW_OK)
    return FALSE;
  if (!is_playing_forwards (self))
    return gst_pad_push_event (self->srcpad, gst_event_ref (event));

  gst_event_parse_gap (event, &start, &duration);

  GstFlowReturn flow = advance (self, start);

  if (flow == GST_FLOW_OK)
    flow = advance (self, get_end (start, duration));
  /* Sinks preroll on this while no frame is due yet. */
  if (flow == GST_FLOW_OK && self->discont)
    return gst_pad_push_event (self->srcpad, gst_event_new_gap (get_next_pts (self), 0));
  return flow == GST_FLOW_OK;
}

/* Sends the frames that were held back for text that could still have come. */
static GstFlowReturn
catch_up (GstStenoCcEnc *self)
{
  if (!GST_CLOCK_TIME_IS_VALID (self->position))
    return GST_FLOW_OK;
  return push_frames (self, self->position);
}

/* Waiting text carries over, and the frames go on from the running time that they have reached. */
static gboolean
handle_segment (GstStenoCcEnc *self, GstEvent *event)
{
  const GstSegment *segment;
  GstClockTime covered = 0;

  gst_event_parse_segment (event, &segment);
  if (segment->format != GST_FORMAT_TIME) {
    GST_ELEMENT_ERROR (self, STREAM, FORMAT, ("The text has no timestamps."),
        ("Its segment is in %s.", gst_format_get_name (segment->format)));
    return FALSE;
  }
  if (segment->rate < 0) {
    GST_ELEMENT_WARNING (
        self, STREAM, NOT_IMPLEMENTED, ("There are no captions in reverse playback."), (NULL));
  }
  catch_up (self);
  if (is_playing_forwards (self) &&
      gst_segment_to_running_time_full (
          &self->segment, GST_FORMAT_TIME, get_next_pts (self), &covered) <= 0)
    covered = 0;

  GstClockTime origin = gst_segment_position_from_running_time (
      segment, GST_FORMAT_TIME, MAX (covered, segment->base));

  count_frames_from (self, GST_CLOCK_TIME_IS_VALID (origin) ? origin : segment->start);
  self->segment = *segment;
  self->position = GST_CLOCK_TIME_NONE;
  gst_event_replace (&self->pending_segment, event);
  return open_output (self) == GST_FLOW_OK;
}

/* Frames go on until the last text has been shown and erased, in case the video does too. */
static void
drain (GstStenoCcEnc *self)
{
  if (!GST_CLOCK_TIME_IS_VALID (self->position))
    return;

  GstFlowReturn flow = catch_up (self);

  while (flow == GST_FLOW_OK && get_next_pts (self) < self->segment.stop &&
      !steno_cc_scheduler_is_idle (self->scheduler))
    flow = push_frame (self);

  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED) {
    GST_ELEMENT_FLOW_ERROR (self, flow);
  } else if (flow != GST_FLOW_FLUSHING && steno_cc_scheduler_has_text (self->scheduler)) {
    GST_ELEMENT_WARNING (
        self, STREAM, ENCODE, ("The stream ended before its last captions were sent."), (NULL));
  }
}

static gboolean
sink_event (GstPad *pad, GstObject *parent, GstEvent *input)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (parent);
  g_autoptr (GstEvent) event = input;

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_CAPS:
      return open_output (self) == GST_FLOW_OK;
    case GST_EVENT_SEGMENT:
      return handle_segment (self, event);
    case GST_EVENT_GAP:
      return handle_gap (self, event);
    case GST_EVENT_SEGMENT_DONE:
      catch_up (self);
      break;
    case GST_EVENT_EOS:
      drain (self);
      break;
    case GST_EVENT_FLUSH_STOP:
      reset (self);
      break;
    case GST_EVENT_CUSTOM_DOWNSTREAM:
      if (gst_event_has_name (event, "rstranscribe/speaker-change"))
        steno_cc_scheduler_end_row (self->scheduler);
      break;
    default:
      break;
  }
  return gst_pad_event_default (pad, parent, g_steal_pointer (&event));
}

static gboolean
src_query (GstPad *pad, GstObject *parent, GstQuery *query)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (parent);
  GstClockTime min, max;
  gboolean live;

  if (GST_QUERY_TYPE (query) != GST_QUERY_LATENCY)
    return gst_pad_query_default (pad, parent, query);
  if (!gst_pad_peer_query (self->sinkpad, query))
    return FALSE;

  GST_OBJECT_LOCK (self);
  GstClockTime own = steno_cc_get_lead (self->settings.mode) + LONGEST_FRAME;
  GST_OBJECT_UNLOCK (self);

  gst_query_parse_latency (query, &live, &min, &max);
  gst_query_set_latency (query, live, min + own, GST_CLOCK_TIME_IS_VALID (max) ? max + own : max);
  return TRUE;
}

static GstStateChangeReturn
change_state (GstElement *element, GstStateChange transition)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (element);

  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) {
    GST_OBJECT_LOCK (self);
    self->settings = self->properties;
    GST_OBJECT_UNLOCK (self);
    self->warned_of_script = FALSE;
    reset (self);
  }
  return GST_ELEMENT_CLASS (gst_steno_cc_enc_parent_class)->change_state (element, transition);
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (object);

  GST_OBJECT_LOCK (self);
  switch (id) {
    case PROP_MODE:
      self->properties.mode = g_value_get_enum (value);
      break;
    case PROP_ROWS:
      self->properties.n_rows = g_value_get_uint (value);
      break;
    case PROP_CLEAR_AFTER:
      self->properties.clear_after = g_value_get_uint (value) * GST_MSECOND;
      break;
    case PROP_MAX_BACKLOG:
      self->properties.max_backlog = g_value_get_uint (value) * GST_MSECOND;
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, pspec);
      break;
  }
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (object);

  GST_OBJECT_LOCK (self);
  switch (id) {
    case PROP_MODE:
      g_value_set_enum (value, self->properties.mode);
      break;
    case PROP_ROWS:
      g_value_set_uint (value, self->properties.n_rows);
      break;
    case PROP_CLEAR_AFTER:
      g_value_set_uint (value, self->properties.clear_after / GST_MSECOND);
      break;
    case PROP_MAX_BACKLOG:
      g_value_set_uint (value, self->properties.max_backlog / GST_MSECOND);
      break;
    case PROP_DROPPED_ROWS:
      g_value_set_uint64 (value, self->n_dropped);
      break;
    default:
      G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, pspec);
      break;
  }
  GST_OBJECT_UNLOCK (self);
}

static void
finalize (GObject *object)
{
  GstStenoCcEnc *self = GST_STENO_CC_ENC (object);

  g_clear_pointer (&self->scheduler, steno_cc_scheduler_free);
  gst_clear_event (&self->pending_segment);
  G_OBJECT_CLASS (gst_steno_cc_enc_parent_class)->finalize (object);
}

static void
install_properties (GObjectClass *klass)
{
  static const GEnumValue modes[] = {
    { STENO_CC_ROLL_UP, "Words appear one by one, and rows scroll", "roll-up" },
    { STENO_CC_POP_ON, "Each buffer appears whole, for its duration", "pop-on" },
    { 0 },
  };
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;

  g_object_class_install_property (klass, PROP_MODE,
      g_param_spec_enum ("mode", "Mode", "Roll-up for live words, pop-on for cues",
          g_enum_register_static ("GstStenoCcMode", modes), STENO_CC_ROLL_UP, flags));
  g_object_class_install_property (klass, PROP_ROWS,
      g_param_spec_uint ("rows", "Rows", "The rows of roll-up captions", 2, STENO_CC_MAX_ROWS,
          DEFAULT_ROWS, flags));
  g_object_class_install_property (klass, PROP_CLEAR_AFTER,
      g_param_spec_uint ("clear-after", "Clear after",
          "Milliseconds of silence after which the screen is cleared (0 = never)", 0, 600000,
          DEFAULT_CLEAR_AFTER_MS, flags));
  g_object_class_install_property (klass, PROP_MAX_BACKLOG,
      g_param_spec_uint ("max-backlog", "Maximum backlog",
          "Milliseconds that a row may wait for the channel before it is dropped", 500, 600000,
          DEFAULT_MAX_BACKLOG_MS, flags));
  g_object_class_install_property (klass, PROP_DROPPED_ROWS,
      g_param_spec_uint64 ("dropped-rows", "Dropped rows",
          "Rows that the channel had no room for, in the element's life", 0, G_MAXUINT64, 0,
          G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

static void
gst_steno_cc_enc_class_init (GstStenoCcEncClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);

  GST_DEBUG_CATEGORY_INIT (cc_enc_debug, "stenoccenc", 0, "Steno closed-caption encoder");
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  install_properties (object_class);

  element_class->change_state = change_state;
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  gst_element_class_set_static_metadata (element_class, "Closed-caption encoder",
      "Encoder/ClosedCaption", "Turns timed text into CEA-608 and CEA-708 captions",
      "The Steno authors");
}

static void
gst_steno_cc_enc_init (GstStenoCcEnc *self)
{
  self->properties = self->settings = (StenoCcSettings){
    .mode = STENO_CC_ROLL_UP,
    .n_rows = DEFAULT_ROWS,
    .clear_after = DEFAULT_CLEAR_AFTER_MS * GST_MSECOND,
    .max_backlog = DEFAULT_MAX_BACKLOG_MS * GST_MSECOND,
  };

  self->sinkpad = gst_pad_new_from_static_template (&sink_template, "sink");
  gst_pad_set_chain_function (self->sinkpad, chain);
  gst_pad_set_event_function (self->sinkpad, sink_event);
  GST_PAD_SET_ACCEPT_TEMPLATE (self->sinkpad);
  gst_element_add_pad (GST_ELEMENT (self), self->sinkpad);

  self->srcpad = gst_pad_new_from_static_template (&src_template, "src");
  gst_pad_set_query_function (self->srcpad, src_query);
  gst_element_add_pad (GST_ELEMENT (self), self->srcpad);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * stenovttsink writes timed text as an HLS subtitle rendition: WebVTT segments and their playlist,
 * in step with hlssink2's video. docs/captions.md is its manual.
 *
 *   gst-launch-1.0 -e autoaudiosrc ! stenotranscriber text-unit=captions ! stenovttsink
 */
#include "gst/captions/vtt-sink.h"

#include "gst/captions/playlist.h"
#include "gst/captions/segmenter.h"

GST_DEBUG_CATEGORY_STATIC (vtt_sink_debug);
#define GST_CAT_DEFAULT vtt_sink_debug

/* For text that has no duration. */
#define DEFAULT_CUE_DURATION (3 * GST_SECOND)
/* mpegtsmux starts its timestamps at one hour. */
#define DEFAULT_MPEGTS_OFFSET (G_GUINT64_CONSTANT (90000) * 3600)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS ("text/x-raw, format = (string) utf8"));

enum {
  PROP_LOCATION = 1,
  PROP_PLAYLIST_LOCATION,
  PROP_TARGET_DURATION,
  PROP_PLAYLIST_LENGTH,
  PROP_MAX_FILES,
  PROP_MPEGTS_TIME_OFFSET,
};

struct _GstStenoVttSink {
  GstBaseSink parent;

  /* Under the object lock. */
  StenoPlaylistSettings properties;
  guint64 mpegts_offset_property;

  /* Set on starting, and then under the stream lock. */
  GstClockTime segment_duration;
  guint64 mpegts_offset;
  StenoPlaylist *playlist;
  StenoSegmenter *segmenter; /* from the first segment event after a start or a flush */
};

G_DEFINE_FINAL_TYPE (GstStenoVttSink, gst_steno_vtt_sink, GST_TYPE_BASE_SINK)

static gboolean
fail_to_write (GstStenoVttSink *self, const GError *error)
{
  GST_ELEMENT_ERROR (self, RESOURCE, WRITE, ("%s", error->message), (NULL));
  return FALSE;
}

static gboolean
write_segments (GstStenoVttSink *self)
{
  for (;;) {
    GstClockTime duration;
    g_autofree gchar *file = steno_segmenter_pop (self->segmenter, &duration);
    g_autoptr (GError) error = NULL;

    if (file == NULL)
      return TRUE;
    GST_DEBUG_OBJECT (self, "writing a segment:\n%s", file);
    if (!steno_playlist_add (self->playlist, file, duration, &error))
      return fail_to_write (self, error);
  }
}

/* Turns a span of the segment into running time. Returns FALSE if it lies outside. */
static gboolean
get_running_span (
    GstStenoVttSink *self, GstClockTime duration, GstClockTime *start, GstClockTime *end)
{
  const GstSegment *segment = &GST_BASE_SINK (self)->segment;
  GstClockTime stop = *start + MIN (duration, G_MAXINT64 - MIN (*start, G_MAXINT64));

  if (!gst_segment_clip (segment, GST_FORMAT_TIME, *start, stop, start, end))
    return FALSE;
  *start = gst_segment_to_running_time (segment, GST_FORMAT_TIME, *start);
  *end = gst_segment_to_running_time (segment, GST_FORMAT_TIME, *end);
  return GST_CLOCK_TIME_IS_VALID (*start) && GST_CLOCK_TIME_IS_VALID (*end);
}

static GstFlowReturn
render (GstBaseSink *sink, GstBuffer *buffer)
{
  GstStenoVttSink *self = GST_STENO_VTT_SINK (sink);
  GstClockTime start = GST_BUFFER_PTS (buffer), end;
  GstClockTime duration =
      GST_BUFFER_DURATION_IS_VALID (buffer) ? GST_BUFFER_DURATION (buffer) : DEFAULT_CUE_DURATION;
  GstMapInfo map;

  if (self->segmenter == NULL || !GST_CLOCK_TIME_IS_VALID (start)) {
    GST_ELEMENT_ERROR (self, STREAM, FORMAT, ("The text has no timestamps."), (NULL));
    return GST_FLOW_ERROR;
  }
  if (!get_running_span (self, duration, &start, &end))
    return GST_FLOW_OK;
  if (gst_buffer_get_size (buffer) > 0 && gst_buffer_map (buffer, &map, GST_MAP_READ)) {
    steno_segmenter_add_cue (self->segmenter, (const gchar *) map.data, map.size, start, end);
    gst_buffer_unmap (buffer, &map);
  }
  /* Not to its end: the next cue may overlap it. */
  steno_segmenter_advance (self->segmenter, start);
  return write_segments (self) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static gboolean
handle_segment (GstStenoVttSink *self, GstEvent *event)
{
  const GstSegment *segment;

  gst_event_parse_segment (event, &segment);
  if (segment->format != GST_FORMAT_TIME || segment->rate < 0) {
    GST_ELEMENT_ERROR (
        self, STREAM, FORMAT, ("The text must have timestamps that run forwards."), (NULL));
    return FALSE;
  }
  if (self->segmenter == NULL)
    self->segmenter =
        steno_segmenter_new (segment->base, self->segment_duration, self->mpegts_offset);
  return TRUE;
}

static gboolean
handle_gap (GstStenoVttSink *self, GstEvent *event)
{
  GstClockTime start, duration, end;

  gst_event_parse_gap (event, &start, &duration);
  if (self->segmenter == NULL ||
      !get_running_span (self, GST_CLOCK_TIME_IS_VALID (duration) ? duration : 0, &start, &end))
    return TRUE;
  steno_segmenter_advance (self->segmenter, end);
  return write_segments (self);
}

static gboolean
write_last_segments (GstStenoVttSink *self)
{
  if (self->segmenter == NULL)
    return TRUE;
  steno_segmenter_finish (self->segmenter);

  gboolean written = write_segments (self);

  g_clear_pointer (&self->segmenter, steno_segmenter_free);
  return written;
}

static gboolean
handle_eos (GstStenoVttSink *self)
{
  g_autoptr (GError) error = NULL;

  return write_last_segments (self) &&
      (steno_playlist_end (self->playlist, &error) || fail_to_write (self, error));
}

static gboolean
sink_event (GstBaseSink *sink, GstEvent *input)
{
  GstStenoVttSink *self = GST_STENO_VTT_SINK (sink);
  g_autoptr (GstEvent) event = input;
  gboolean handled = TRUE;

  switch (GST_EVENT_TYPE (event)) {
    case GST_EVENT_SEGMENT:
      handled = handle_segment (self, event);
      break;
    case GST_EVENT_GAP:
      handled = handle_gap (self, event);
      break;
    case GST_EVENT_FLUSH_STOP:
      handled = write_last_segments (self);
      break;
    case GST_EVENT_EOS:
      handled = handle_eos (self);
      break;
    default:
      break;
  }
  return GST_BASE_SINK_CLASS (gst_steno_vtt_sink_parent_class)
             ->event (sink, g_steal_pointer (&event)) &&
      handled;
}

static gboolean
start (GstBaseSink *sink)
{
  GstStenoVttSink *self = GST_STENO_VTT_SINK (sink);
  g_autoptr (GError) error = NULL;

  GST_OBJECT_LOCK (self);
  self->segment_duration = self->properties.target_duration_s * GST_SECOND;
  self->mpegts_offset = self->mpegts_offset_property;
  self->playlist = steno_playlist_new (&self->properties, &error);
  GST_OBJECT_UNLOCK (self);

  if (self->playlist != NULL)
    return TRUE;
  if (error->domain != GST_LIBRARY_ERROR)
    return fail_to_write (self, error);
  GST_ELEMENT_ERROR (self, LIBRARY, SETTINGS, ("%s", error->message), (NULL));
  return FALSE;
}

static gboolean
stop (GstBaseSink *sink)
{
  GstStenoVttSink *self = GST_STENO_VTT_SINK (sink);
  gboolean written = write_last_segments (self);

  g_clear_pointer (&self->playlist, steno_playlist_free);
  return written;
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  GstStenoVttSink *self = GST_STENO_VTT_SINK (object);

  GST_OBJECT_LOCK (self);
  switch (id) {
    case PROP_LOCATION:
      g_free (self->properties.location);
      self->properties.location = g_value_dup_string (value);
      break;
    case PROP_PLAYLIST_LOCATION:
      g_free (self->properties.playlist_location);
      self->properties.playlist_location = g_value_dup_string (value);
      break;
    case PROP_TARGET_DURATION:
      self->properties.target_duration_s = g_value_get_uint (value);
      break;
    case PROP_PLAYLIST_LENGTH:
      self->properties.playlist_length = g_value_get_uint (value);
      break;
    case PROP_MAX_FILES:
      self->properties.max_files = g_value_get_uint (value);
      break;
    case PROP_MPEGTS_TIME_OFFSET:
      self->mpegts_offset_property = g_value_get_uint64 (value);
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
  GstStenoVttSink *self = GST_STENO_VTT_SINK (object);

  GST_OBJECT_LOCK (self);
  switch (id) {
    case PROP_LOCATION:
      g_value_set_string (value, self->properties.location);
      break;
    case PROP_PLAYLIST_LOCATION:
      g_value_set_string (value, self->properties.playlist_location);
      break;
    case PROP_TARGET_DURATION:
      g_value_set_uint (value, self->properties.target_duration_s);
      break;
    case PROP_PLAYLIST_LENGTH:
      g_value_set_uint (value, self->properties.playlist_length);
      break;
    case PROP_MAX_FILES:
      g_value_set_uint (value, self->properties.max_files);
      break;
    case PROP_MPEGTS_TIME_OFFSET:
      g_value_set_uint64 (value, self->mpegts_offset_property);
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
  GstStenoVttSink *self = GST_STENO_VTT_SINK (object);

  g_free (self->properties.location);
  g_free (self->properties.playlist_location);
  G_OBJECT_CLASS (gst_steno_vtt_sink_parent_class)->finalize (object);
}

/* The names and the numbers are hlssink2's, so that the two renditions match unless told not to. */
static void
install_properties (GObjectClass *klass)
{
  const GParamFlags flags =
      G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY;

  g_object_class_install_property (klass, PROP_LOCATION,
      g_param_spec_string ("location", "Location",
          "The path of a segment, with %d or %05d for its number", "subtitles%05d.vtt", flags));
  g_object_class_install_property (klass, PROP_PLAYLIST_LOCATION,
      g_param_spec_string ("playlist-location", "Playlist location",
          "The path of the playlist, in the segments' folder", "subtitles.m3u8", flags));
  g_object_class_install_property (klass, PROP_TARGET_DURATION,
      g_param_spec_uint (
          "target-duration", "Target duration", "The seconds in a segment", 1, 3600, 15, flags));
  g_object_class_install_property (klass, PROP_PLAYLIST_LENGTH,
      g_param_spec_uint ("playlist-length", "Playlist length",
          "How many segments the playlist names (0 = all)", 0, G_MAXUINT, 5, flags));
  g_object_class_install_property (klass, PROP_MAX_FILES,
      g_param_spec_uint ("max-files", "Maximum files",
          "How many segments stay on disk; never fewer than the playlist names (0 = all)", 0,
          G_MAXUINT, 10, flags));
  g_object_class_install_property (klass, PROP_MPEGTS_TIME_OFFSET,
      g_param_spec_uint64 ("mpegts-time-offset", "MPEG-TS time offset",
          "The video's 90 kHz timestamp at running time 0", 0, (G_GUINT64_CONSTANT (1) << 33) - 1,
          DEFAULT_MPEGTS_OFFSET, flags));
}

static void
gst_steno_vtt_sink_class_init (GstStenoVttSinkClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);
  GstBaseSinkClass *sink_class = GST_BASE_SINK_CLASS (klass);

  GST_DEBUG_CATEGORY_INIT (vtt_sink_debug, "stenovttsink", 0, "Steno HLS WebVTT sink");
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  install_properties (object_class);

  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_set_static_metadata (element_class, "HLS WebVTT sink", "Sink/Subtitle",
      "Writes timed text as WebVTT segments with an HLS playlist", "The Steno authors");

  sink_class->start = start;
  sink_class->stop = stop;
  sink_class->render = render;
  sink_class->event = sink_event;
}

static void
gst_steno_vtt_sink_init (GstStenoVttSink *self)
{
  gst_base_sink_set_sync (GST_BASE_SINK (self), FALSE);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Feeds raw F32LE files to a stenotranscriber each, all in one pipeline, and prints what happens as
 * tab-separated lines. Times are in seconds and sizes in bytes.
 *
 *   word STREAM ARRIVAL TIMESTAMP TRUE_START SPACE_BEFORE LANGUAGE TEXT   at the pad
 *   sample AUDIO CPU RESIDENT   every second; AUDIO is what stream 0 was fed
 *   ready WALL | warning TEXT | stat STREAM NAME VALUE | done WALL CPU PEAK_RESIDENT
 */
#include <gst/audio/audio.h>
#include <gst/gst.h>
#include <stdio.h>
#include <time.h>

#define BUFFERS_A_SECOND 50

static gboolean live;
static gboolean time_ready;
static gboolean bypass;
static gint rate = 16000;
static gint channels = 1;
static gint repeat = 1;
static gint loss_percent;
static GStrv settings;

static const GOptionEntry entries[] = {
  { "live", 0, 0, G_OPTION_ARG_NONE, &live, "Pace the audio like a microphone", NULL },
  { "time-ready", 0, 0, G_OPTION_ARG_NONE, &time_ready, "Poll until the model is loaded", NULL },
  { "bypass", 0, 0, G_OPTION_ARG_NONE, &bypass, "Leave the element out, as a control", NULL },
  { "rate", 0, 0, G_OPTION_ARG_INT, &rate, "Of the files", "HZ" },
  { "channels", 0, 0, G_OPTION_ARG_INT, &channels, "Of the files", "N" },
  { "repeat", 0, 0, G_OPTION_ARG_INT, &repeat, "Play each file this many times", "N" },
  { "lose", 0, 0, G_OPTION_ARG_INT, &loss_percent, "Leave out buffers, as RTP would", "PERCENT" },
  { "set", 0, 0, G_OPTION_ARG_STRING_ARRAY, &settings, "An element property", "NAME=VALUE" },
  { NULL },
};

typedef struct {
  guint index;
  FILE *file;
  GRand *losses;
  gint n_plays;
  GstClockTime origin; /* the running time of its first sample */
  _Atomic guint64 n_frames;
  GstElement *element; /* borrowed; NULL when bypassed */
} Stream;

static gdouble
clock_s (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (gdouble) now.tv_sec + (gdouble) now.tv_nsec / 1e9;
}

/* Not getrusage, whose peak starts at that of the parent process. */
static guint64
memory_bytes (const gchar *field)
{
  g_autofree gchar *status = NULL;

  if (!g_file_get_contents ("/proc/self/status", &status, NULL, NULL))
    return 0;
  return 1024 * g_ascii_strtoull (strstr (status, field) + strlen (field), NULL, 10);
}

static gdouble
stream_s (const Stream *stream, GstClockTime time)
{
  return (gdouble) GST_CLOCK_DIFF (stream->origin, time) / GST_SECOND;
}

static GstClockTime
fed_until (const Stream *stream)
{
  return stream->origin + gst_util_uint64_scale_int (stream->n_frames, GST_SECOND, rate);
}

static GstBuffer *
read_buffer (Stream *stream)
{
  gsize frame_bytes = channels * sizeof (float), wanted = rate / BUFFERS_A_SECOND;
  g_autofree gpointer data = g_malloc_n (wanted, frame_bytes);
  gsize n_frames;

  while (!(n_frames = fread (data, frame_bytes, wanted, stream->file))) {
    if (++stream->n_plays >= repeat)
      return NULL;
    rewind (stream->file);
  }

  GstBuffer *buffer = gst_buffer_new_wrapped (g_steal_pointer (&data), n_frames * frame_bytes);
  GST_BUFFER_PTS (buffer) = fed_until (stream);
  stream->n_frames += n_frames;
  GST_BUFFER_DURATION (buffer) = fed_until (stream) - GST_BUFFER_PTS (buffer);
  return buffer;
}

/* As after rtpjitterbuffer and a decoder that conceals nothing: a hole, and then a DISCONT. */
static GstBuffer *
receive_buffer (Stream *stream)
{
  GstBuffer *buffer = read_buffer (stream);

  while (buffer && g_rand_int_range (stream->losses, 0, 100) < loss_percent) {
    gst_buffer_unref (buffer);
    if ((buffer = read_buffer (stream)))
      GST_BUFFER_FLAG_SET (buffer, GST_BUFFER_FLAG_DISCONT);
  }
  return buffer;
}

/* A live buffer leaves when its last sample has been spoken. */
static void
on_need_data (GstElement *source, guint length, Stream *stream)
{
  g_autoptr (GstBuffer) buffer = receive_buffer (stream);
  GstFlowReturn flow;

  if (!buffer) {
    g_signal_emit_by_name (source, "end-of-stream", &flow);
    return;
  }
  if (live) {
    GstClockTime now = gst_element_get_current_running_time (source);

    if (GST_CLOCK_TIME_IS_VALID (now) && now < fed_until (stream))
      g_usleep (GST_TIME_AS_USECONDS (fed_until (stream) - now));
  }
  g_signal_emit_by_name (source, "push-buffer", buffer, &flow);
}

static GstPadProbeReturn
on_word (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Stream *stream = data;
  GstClockTime arrival = gst_element_get_current_running_time (stream->element), start;
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER (info);
  GstCustomMeta *meta = gst_buffer_get_custom_meta (buffer, "StenoTranscriptMeta");
  g_autofree gchar *text = g_malloc0 (gst_buffer_get_size (buffer) + 1);
  gboolean space_before;

  if (!meta)
    g_error ("A text buffer has no StenoTranscriptMeta");
  const GValue *words = gst_structure_get_value (gst_custom_meta_get_structure (meta), "words");
  if (!gst_structure_get_clock_time (
          gst_value_get_structure (gst_value_array_get_value (words, 0)), "start", &start))
    g_error ("A word has no start");
  if (!gst_structure_get_boolean (
          gst_custom_meta_get_structure (meta), "space-before", &space_before))
    g_error ("A text buffer has no space-before");
  gst_buffer_extract (buffer, 0, text, gst_buffer_get_size (buffer));
  printf ("word\t%u\t%.4f\t%.4f\t%.4f\t%d\t%s\t%s\n", stream->index, stream_s (stream, arrival),
      stream_s (stream, GST_BUFFER_PTS (buffer)), stream_s (stream, start), space_before,
      gst_structure_get_string (gst_custom_meta_get_structure (meta), "language"), text);
  return GST_PAD_PROBE_OK;
}

static gboolean
add_stream (GstElement *pipeline, Stream *stream, const gchar *path, GError **error)
{
  g_autofree gchar *properties = settings ? g_strjoinv (" ", settings) : g_strdup ("");
  g_autofree gchar *middle =
      g_strdup_printf ("stenotranscriber name=element %s ! text/x-raw !", properties);
  g_autofree gchar *description = g_strdup_printf (
      "appsrc name=source format=time is-live=%d min-latency=%d ! %s fakesink async=false", live,
      (gint) (GST_SECOND / BUFFERS_A_SECOND), bypass ? "" : middle);
  GstElement *bin = gst_parse_bin_from_description_full (
      description, FALSE, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  GstAudioInfo info;

  if (!bin)
    return FALSE;
  gst_bin_add (GST_BIN (pipeline), bin);
  if (!(stream->file = fopen (path, "rb"))) {
    g_set_error (error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "%s: %s", path, g_strerror (errno));
    return FALSE;
  }
  stream->losses = g_rand_new_with_seed (stream->index);
  /* Real speakers do not start together, which would make batching too easy. */
  stream->origin = live ? stream->index * 618 % 1000 * GST_MSECOND : 0;

  gst_audio_info_set_format (&info, GST_AUDIO_FORMAT_F32LE, rate, channels, NULL);
  g_autoptr (GstCaps) caps = gst_audio_info_to_caps (&info);
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (bin), "source");
  g_autoptr (GstElement) element = gst_bin_get_by_name (GST_BIN (bin), "element");
  g_object_set (source, "caps", caps, NULL);
  g_signal_connect (source, "need-data", G_CALLBACK (on_need_data), stream);
  if ((stream->element = element)) {
    g_autoptr (GstPad) pad = gst_element_get_static_pad (element, "src");

    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, on_word, stream, NULL);
  }
  return TRUE;
}

static GstStructure *
get_stats (const Stream *stream)
{
  GstStructure *stats;

  g_object_get (stream->element, "stats", &stats, NULL);
  return stats;
}

static gboolean
is_ready (const Stream *stream)
{
  g_autoptr (GstStructure) stats = get_stats (stream);
  const gchar *device = gst_structure_get_string (stats, "device");

  return device && *device;
}

static void
print_stats (const Stream *stream)
{
  g_autoptr (GstStructure) stats = get_stats (stream);

  for (gint i = 0; i < gst_structure_n_fields (stats); i++) {
    const gchar *name = gst_structure_nth_field_name (stats, i);
    g_auto (GValue) text = G_VALUE_INIT;

    if (g_value_transform (
            gst_structure_get_value (stats, name), g_value_init (&text, G_TYPE_STRING)))
      printf ("stat\t%u\t%s\t%s\n", stream->index, name, g_value_get_string (&text));
  }
}

static gboolean
play_to_end (GstElement *pipeline, const Stream *first, gdouble start_s, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);

  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  for (;;) {
    g_autoptr (GstMessage) message =
        gst_bus_timed_pop_filtered (bus, time_ready ? GST_MSECOND : GST_SECOND,
            GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
    g_autoptr (GError) warning = NULL;

    if (time_ready && is_ready (first)) {
      printf ("ready\t%.4f\n", clock_s (CLOCK_MONOTONIC) - start_s);
      time_ready = FALSE;
    } else if (!time_ready) {
      printf ("sample\t%.3f\t%.5f\t%" G_GUINT64_FORMAT "\n", stream_s (first, fed_until (first)),
          clock_s (CLOCK_PROCESS_CPUTIME_ID), memory_bytes ("VmRSS:"));
    }
    if (!message)
      continue;
    if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
      return TRUE;
    if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR) {
      gst_message_parse_error (message, error, NULL);
      return FALSE;
    }
    gst_message_parse_warning (message, &warning, NULL);
    printf ("warning\t%s\n", warning->message);
  }
}

static gboolean
drive (gchar **paths, guint n_streams, GError **error)
{
  gdouble start_s = clock_s (CLOCK_MONOTONIC);
  g_autofree Stream *streams = g_new0 (Stream, n_streams);
  g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_pipeline_new (NULL));
  gboolean ok = TRUE;

  for (guint i = 0; ok && i < n_streams; i++) {
    streams[i].index = i;
    ok = add_stream (pipeline, &streams[i], paths[i], error);
  }
  ok = ok && play_to_end (pipeline, streams, start_s, error);
  if (ok)
    printf ("done\t%.4f\t%.5f\t%" G_GUINT64_FORMAT "\n", clock_s (CLOCK_MONOTONIC) - start_s,
        clock_s (CLOCK_PROCESS_CPUTIME_ID), memory_bytes ("VmHWM:"));
  for (guint i = 0; ok && !bypass && i < n_streams; i++)
    print_stats (&streams[i]);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  for (guint i = 0; i < n_streams && streams[i].file; i++) {
    fclose (streams[i].file);
    g_rand_free (streams[i].losses);
  }
  return ok;
}

int
main (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new ("FILE...");
  g_autoptr (GError) error = NULL;

  g_option_context_add_main_entries (context, entries, NULL);
  if (g_option_context_parse (context, &argc, &argv, &error) && argc > 1 &&
      gst_init_check (NULL, NULL, &error) && drive (argv + 1, (guint) argc - 1, &error))
    return EXIT_SUCCESS;
  g_printerr ("%s\n", error ? error->message : "Name at least one file");
  return EXIT_FAILURE;
}

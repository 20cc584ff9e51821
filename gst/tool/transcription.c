/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * source [! decoder] ! stenotranscriber ! appsink. The last two are added when there is audio, so
 * input that has none, or that is refused, never takes a place on a device.
 */
#include "gst/tool/transcription.h"

#include <gst/app/app.h>

#include "gst/tool/console.h"
#include "gst/tool/fetch.h"

#define PULL_TIMEOUT_NS (100 * GST_MSECOND)
#define MAX_WAITING_RESULTS 16
/* From the last read of the input to its first audio track, on a busy machine. */
#define MAX_TRACK_DELAY_US (10 * G_TIME_SPAN_SECOND)

struct StenoTranscription {
  const StenoToolSettings *settings;
  StenoHooks hooks;
  GstCaps *results_caps;
  GstElement *pipeline;
  GstBus *bus;
  GList *new_contexts;

  /* The pipeline owns these. Streaming threads set what follows the lock. */
  GstElement *source;
  GstElement *decoder;
  GMutex lock;
  GstElement *transcriber;
  GstAppSink *sink;
  gint64 waiting_since_us;
};

StenoTranscription *
steno_transcription_new (
    const StenoToolSettings *settings, const gchar *results_type, const StenoHooks *hooks)
{
  StenoTranscription *self = g_new0 (StenoTranscription, 1);

  self->settings = settings;
  self->hooks = *hooks;
  self->results_caps = gst_caps_from_string (results_type);
  self->pipeline = gst_pipeline_new (NULL);
  self->bus = gst_element_get_bus (self->pipeline);
  g_mutex_init (&self->lock);
  return self;
}

void
steno_transcription_free (StenoTranscription *self)
{
  gst_element_set_state (self->pipeline, GST_STATE_NULL);
  gst_object_unref (self->bus);
  gst_object_unref (self->pipeline);
  gst_caps_unref (self->results_caps);
  g_list_free_full (self->new_contexts, (GDestroyNotify) gst_context_unref);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static GstPadProbeReturn
on_audio (GstPad *pad, GstPadProbeInfo *info, gpointer user_data)
{
  StenoTranscription *self = user_data;

  self->hooks.heard (self->hooks.user_data);
  return GST_PAD_PROBE_OK;
}

static GstElement *
add (StenoTranscription *self, GstElement *element)
{
  if (element)
    gst_bin_add (GST_BIN (self->pipeline), element);
  return element;
}

/* A failed change of state has posted its own error. */
static gboolean
add_transcriber (StenoTranscription *self, GError **error)
{
  if (self->hooks.admit && !self->hooks.admit (self->hooks.user_data, error))
    return FALSE;

  GstElement *transcriber =
      add (self, steno_tool_settings_make_transcriber (self->settings, error));
  GstElement *sink = transcriber ? add (self, steno_make_element ("appsink", error)) : NULL;
  if (!sink)
    return FALSE;

  g_object_set (sink, "caps", self->results_caps, "sync", FALSE, "async", FALSE, "max-buffers",
      MAX_WAITING_RESULTS, NULL);
  gst_element_link (transcriber, sink);
  if (self->hooks.heard) {
    g_autoptr (GstPad) pad = gst_element_get_static_pad (transcriber, "sink");
    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, on_audio, self, NULL);
  }
  gst_element_sync_state_with_parent (sink);
  gst_element_sync_state_with_parent (transcriber);
  self->transcriber = transcriber;
  self->sink = GST_APP_SINK (sink);
  return TRUE;
}

/* The first track wins. A chained Ogg stream takes its pad away and then offers the next. */
static void
on_track (GstPad *pad, gpointer user_data)
{
  StenoTranscription *self = user_data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (GError) error = NULL;

  if (!self->transcriber && !add_transcriber (self, &error)) {
    gst_bus_post (self->bus, gst_message_new_error (GST_OBJECT (self->pipeline), error, NULL));
    return;
  }

  g_autoptr (GstPad) input = gst_element_get_static_pad (self->transcriber, "sink");
  if (!gst_pad_is_linked (input) && GST_PAD_LINK_FAILED (gst_pad_link (pad, input))) {
    GST_ELEMENT_ERROR (self->pipeline, STREAM, FORMAT,
        ("The audio must have 1 to 8 channels and a rate of 8 to 192 kHz. Convert it first."),
        (NULL));
  }
}

/* If this fails, the reason is on the bus, where the first pull finds it. */
static void
play (StenoTranscription *self)
{
  gst_element_set_state (self->pipeline, GST_STATE_PLAYING);
}

gboolean
steno_transcription_start_raw (StenoTranscription *self, GstElement *source, GError **error)
{
  self->source = add (self, source);
  if (!add_transcriber (self, error))
    return FALSE;
  gst_element_link (source, self->transcriber);
  play (self);
  return TRUE;
}

/* Pushed input may pause at any time, so only its end counts. A demuxer that pulls never pauses. */
static GstPadProbeReturn
on_input (GstPad *pad, GstPadProbeInfo *info, gpointer user_data)
{
  StenoTranscription *self = user_data;

  if ((info->type & GST_PAD_PROBE_TYPE_PULL) ||
      GST_EVENT_TYPE (GST_PAD_PROBE_INFO_EVENT (info)) == GST_EVENT_EOS) {
    g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
    self->waiting_since_us = g_get_monotonic_time ();
  }
  return GST_PAD_PROBE_OK;
}

gboolean
steno_transcription_start_media (
    StenoTranscription *self, GstElement *source, StenoMediaTrust trust, GError **error)
{
  self->source = add (self, source);
  self->decoder = add (self, steno_decoder_new (trust, on_track, self, error));
  if (!self->decoder)
    return FALSE;

  g_autoptr (GstPad) pad = gst_element_get_static_pad (source, "src");
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_input, self, NULL);
  gst_pad_add_probe (
      pad, GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BUFFER, on_input, self, NULL);
  gst_element_link (source, self->decoder);
  play (self);
  return TRUE;
}

void
steno_transcription_end_input (StenoTranscription *self)
{
  gst_element_send_event (self->source, gst_event_new_eos ());
}

static GError *
parse_error (StenoTranscription *self, GstMessage *message)
{
  g_autoptr (GError) error = NULL;
  GError *explained = NULL;

  gst_message_parse_error (message, &error, NULL);
  if (self->decoder)
    explained = steno_decoder_explain (self->decoder, error);
  return explained ? explained : g_steal_pointer (&error);
}

/* decodebin warns of every track that it cannot decode, though only one matters. What the
 * warm-up has said is not said again for each input. */
static void
report_warning (StenoTranscription *self, GstMessage *message)
{
  g_autoptr (GError) warning = NULL;

  gst_message_parse_warning (message, &warning, NULL);
  if (self->hooks.warn && GST_MESSAGE_SRC (message) != (GstObject *) self->decoder &&
      !g_hash_table_contains (self->settings->warnings, warning->message))
    self->hooks.warn (self->hooks.user_data, warning->message);
}

/* Empties the bus, having waited up to @timeout_ns for its first message. */
static gboolean
read_bus (StenoTranscription *self, GstClockTime timeout_ns, GError **error)
{
  for (;; timeout_ns = 0) {
    g_autoptr (GstMessage) message = gst_bus_timed_pop (self->bus, timeout_ns);
    GstContext *context;

    switch (message ? GST_MESSAGE_TYPE (message) : GST_MESSAGE_UNKNOWN) {
      case GST_MESSAGE_UNKNOWN:
        return TRUE;
      case GST_MESSAGE_ERROR:
        g_propagate_error (error, parse_error (self, message));
        return FALSE;
      case GST_MESSAGE_WARNING:
        report_warning (self, message);
        break;
      case GST_MESSAGE_HAVE_CONTEXT:
        gst_message_parse_have_context (message, &context);
        self->new_contexts = g_list_prepend (self->new_contexts, context);
        break;
      default:
        break;
    }
  }
}

static GstAppSink *
get_sink (StenoTranscription *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  return self->sink;
}

/* A demuxer that has found no track may stop without a word, as tsdemux does when the tables are
 * damaged. And decodebin can swallow the error of one that fails at once. */
static gboolean
check_track_may_come (StenoTranscription *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->sink || !self->waiting_since_us ||
      g_get_monotonic_time () - self->waiting_since_us < MAX_TRACK_DELAY_US)
    return TRUE;
  g_set_error_literal (error, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX,
      "No audio was found before the end. It is probably damaged or cut short.");
  return FALSE;
}

/* Results that are waiting go before an error. The bus is read after the end has been seen, since
 * a failing element posts its error and then sends EOS. */
StenoPull
steno_transcription_pull (StenoTranscription *self, GstSample **result, GError **error)
{
  GstAppSink *sink = get_sink (self);

  if (sink && (*result = gst_app_sink_try_pull_sample (sink, PULL_TIMEOUT_NS)))
    return STENO_PULL_RESULT;

  gboolean ended = sink && gst_app_sink_is_eos (sink);
  if (!read_bus (self, sink ? 0 : PULL_TIMEOUT_NS, error) || !check_track_may_come (self, error))
    return STENO_PULL_ERROR;
  return ended ? STENO_PULL_END : STENO_PULL_WAITING;
}

gboolean
steno_transcription_skip_to_end (StenoTranscription *self, GError **error)
{
  for (;;) {
    g_autoptr (GstSample) result = NULL;
    StenoPull pull = steno_transcription_pull (self, &result, error);
    if (pull == STENO_PULL_END || pull == STENO_PULL_ERROR)
      return pull == STENO_PULL_END;
  }
}

void
steno_append_result (GString *text, GstSample *result)
{
  GstBuffer *buffer = gst_sample_get_buffer (result);
  gsize offset = text->len;

  g_string_set_size (text, offset + gst_buffer_get_size (buffer));
  gst_buffer_extract (buffer, 0, text->str + offset, text->len - offset);
}

StenoProgress
steno_transcription_get_progress (StenoTranscription *self)
{
  StenoProgress progress = { 0 };
  g_autoptr (GstStructure) stats = NULL;
  gint64 total_ns;

  if (!get_sink (self))
    return progress;
  g_object_get (self->transcriber, "stats", &stats, NULL);
  gst_structure_get_uint64 (stats, "audio-time", &progress.audio_ns);
  gst_structure_get_uint64 (stats, "compute-time", &progress.compute_ns);
  gst_structure_get_uint64 (stats, "lanes", &progress.n_lanes);
  progress.device = g_intern_string (gst_structure_get_string (stats, "device"));
  if (gst_element_query_duration (self->transcriber, GST_FORMAT_TIME, &total_ns) && total_ns > 0)
    progress.total_ns = total_ns;
  return progress;
}

static void
print_warning (gpointer user_data, const gchar *text)
{
  StenoToolSettings *settings = user_data;

  steno_console_say ("steno: warning: %s", text);
  g_hash_table_add (settings->warnings, g_strdup (text));
}

gboolean
steno_warm_up (StenoToolSettings *settings, GError **error)
{
  g_autofree gchar *folder =
      steno_fetch_with_progress (steno_tool_settings_get_model (settings), error);
  GstElement *silence = folder ? steno_make_element ("audiotestsrc", error) : NULL;
  if (!silence)
    return FALSE;
  g_object_set (silence, "volume", 0.0, "num-buffers", 1, NULL);

  g_autoptr (StenoTranscription) self = steno_transcription_new (
      settings, "text/plain", &(StenoHooks){ .warn = print_warning, .user_data = settings });
  if (!steno_transcription_start_raw (self, silence, error) ||
      !steno_transcription_skip_to_end (self, error))
    return FALSE;
  settings->contexts = g_steal_pointer (&self->new_contexts);
  return TRUE;
}

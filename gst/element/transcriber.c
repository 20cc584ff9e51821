/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The element: its pads, queries and states. The stream passes through four threads:
 *
 *   streaming thread    input -> backlog, and the untouched buffer -> audio pad
 *   worker              backlog -> engine -> publisher -> bus, text pad and audio pad
 *   two pad tasks       each its own queue -> downstream
 *
 * Each part has its own lock, and holds none while it pushes downstream.
 */

/**
 * SECTION:element-stenotranscriber
 * @title: stenotranscriber
 *
 * Transcribes speech into timed words, running text or JSON Lines within a declared latency.
 *
 * Results are also posted as element messages named `steno-transcript`, with the fields `text`,
 * `final`, `language`, `timestamp`, `stream-time`, `running-time`, `duration`, `space-before`,
 * `words`, `speaker` and `json`, and turns as `steno-speech`. docs/element.md is the reference.
 *
 * ## Example launch line
 * |[
 * gst-launch-1.0 -e -q autoaudiosrc ! stenotranscriber ! text/plain ! fdsink sync=false
 * ]|
 */
#include "gst/element/transcriber.h"

#include "gst/element/context.h"
#include "gst/element/faults.h"
#include "gst/element/log.h"
#include "gst/element/settings.h"
#include "gst/input/input.h"
#include "gst/worker/worker.h"

#include <gst/audio/audio.h>

/* From about 8 MHz on, the size of GstAudioResampler's filter table overflows. */
#define AUDIO_CAPS                                                                                 \
  "audio/x-raw, format = (string) " GST_AUDIO_FORMATS_ALL ", rate = (int) [ 1, 6144000 ], "        \
  "channels = (int) [ 1, 65535 ], layout = (string) { interleaved, non-interleaved }"

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE ("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS (AUDIO_CAPS));
static GstStaticPadTemplate text_template =
    GST_STATIC_PAD_TEMPLATE ("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS (STENO_TEXT_CAPS));
static GstStaticPadTemplate audio_template = GST_STATIC_PAD_TEMPLATE (
    "audio_src", GST_PAD_SRC, GST_PAD_REQUEST, GST_STATIC_CAPS (AUDIO_CAPS));

struct _GstStenoTranscriber {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad; /* a reference, which keeps text_pad */

  /* Under the object lock. */
  StenoSettings settings;
  gboolean running;
  guint32 seek_seqnum; /* of the last seek that upstream took */

  StenoSettings active; /* the settings as they were on going to PAUSED */
  gint flow_reported;   /* atomic: upstream has been given a bad flow return, or the bus an error */

  StenoLatency latency;
  StenoElementStats stats;
  StenoInput *input;
  StenoBacklog *backlog;
  StenoWorker *worker;
  StenoPublisher publisher;
  StenoTextPad *text_pad;
  StenoAudioPad *audio_pad;
};

G_DEFINE_TYPE (GstStenoTranscriber, gst_steno_transcriber, GST_TYPE_ELEMENT)

static guint transcript_signal;

/* Properties */

static GstStructure *
get_stats (GstStenoTranscriber *self)
{
  GstStructure *stats =
      steno_element_stats_describe (&self->stats, steno_backlog_get_queued (self->backlog));

  gst_structure_set (stats, "skipped-time", G_TYPE_UINT64,
      steno_backlog_get_skipped (self->backlog), "moved-words", G_TYPE_UINT64,
      steno_text_pad_count_moved (self->text_pad), NULL);
  return stats;
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (object);

  GST_OBJECT_LOCK (self);
  steno_settings_set (&self->settings, id, value);
  if (id == STENO_PROP_POST_MESSAGES)
    g_atomic_int_set (&self->publisher.post_messages, g_value_get_boolean (value));
  if (self->running && steno_property_follows_stream (id)) {
    StenoBacklogItem item = { .kind = STENO_BACKLOG_SETTING, .property = id };

    g_value_copy (&self->settings.values[id], g_value_init (&item.value, spec->value_type));
    steno_backlog_push_request (self->backlog, &item);
  }
  GST_OBJECT_UNLOCK (self);
}

/* Takes the value back, unless it has been set again or may be meant for the next model. */
static void
undo_refused_setting (
    GstElement *element, StenoProperty property, const GValue *refused, const GValue *kept)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (element);

  GST_OBJECT_LOCK (self);
  gboolean undo = steno_settings_has_value (&self->settings, property, refused) &&
      steno_settings_has_value (
          &self->settings, STENO_PROP_MODEL, &self->active.values[STENO_PROP_MODEL]);

  if (undo)
    steno_settings_set (&self->settings, property, kept);
  GST_OBJECT_UNLOCK (self);
  if (undo)
    g_object_notify_by_pspec (G_OBJECT (self), steno_property_get_spec (property));
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (object);

  if (id == STENO_PROP_STATS) {
    g_value_take_boxed (value, get_stats (self));
    return;
  }
  GST_OBJECT_LOCK (self);
  g_value_copy (&self->settings.values[id], value);
  GST_OBJECT_UNLOCK (self);
}

/* Signals */

static void
finalize_turn (GstStenoTranscriber *self)
{
  steno_backlog_push_request (self->backlog, &(StenoBacklogItem){ .kind = STENO_BACKLOG_FINALIZE });
}

static void
install_signals (GType type)
{
  /**
   * GstStenoTranscriber::transcript:
   * @self: the transcriber
   * @record: what a `steno-transcript` message holds
   *
   * Emitted for each partial and final result, on the thread that runs inference.
   */
  transcript_signal = g_signal_new ("transcript", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
      G_TYPE_NONE, 1, GST_TYPE_STRUCTURE | G_SIGNAL_TYPE_STATIC_SCOPE);

  /**
   * GstStenoTranscriber::finalize:
   * @self: the transcriber
   *
   * Makes the words of the audio received so far final, and ends the turn. It does not wait.
   */
  g_signal_new_class_handler ("finalize", type, G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION,
      G_CALLBACK (finalize_turn), NULL, NULL, NULL, G_TYPE_NONE, 0);
}

/* Flow */

/* The tasks of the source pads that exist, the text's first. */
typedef struct {
  StenoSrcTask *at[2];
  guint len;
} SrcTasks;

static SrcTasks
get_src_tasks (GstStenoTranscriber *self)
{
  GstPad *audio = steno_audio_pad_get_pad (self->audio_pad);
  SrcTasks tasks = { .at = { steno_src_task_from_pad (gst_object_ref (self->srcpad)) }, .len = 1 };

  if (audio != NULL)
    tasks.at[tasks.len++] = steno_src_task_from_pad (audio);
  return tasks;
}

static void
clear_src_tasks (SrcTasks *tasks)
{
  for (guint i = 0; i < tasks->len; i++)
    gst_object_unref (tasks->at[i]->pad);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (SrcTasks, clear_src_tasks)

/* As GstFlowCombiner does: a failure wins, and otherwise one working pad is enough. */
static GstFlowReturn
combine_flows (GstStenoTranscriber *self)
{
  g_auto (SrcTasks) tasks = get_src_tasks (self);
  GstFlowReturn combined = GST_FLOW_NOT_LINKED;

  for (guint i = 0; i < tasks.len; i++) {
    GstFlowReturn flow = steno_src_task_get_flow (tasks.at[i]);

    if (flow == GST_FLOW_FLUSHING || flow <= GST_FLOW_NOT_NEGOTIATED)
      return flow;
    if (flow != GST_FLOW_NOT_LINKED && combined != GST_FLOW_OK)
      combined = flow;
  }
  return combined;
}

/* Upstream reports a bad flow, unless it had sent everything before there was one. */
static void
report_flow_at_eos (GstElement *element)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (element);
  GstFlowReturn flow = combine_flows (self);

  if ((flow == GST_FLOW_NOT_LINKED || flow <= GST_FLOW_NOT_NEGOTIATED) &&
      g_atomic_int_compare_and_exchange (&self->flow_reported, FALSE, TRUE))
    GST_ELEMENT_FLOW_ERROR (self, flow);
}

static void
wake_src_tasks (GstStenoTranscriber *self)
{
  g_auto (SrcTasks) tasks = get_src_tasks (self);

  for (guint i = 0; i < tasks.len; i++)
    steno_src_task_wake (tasks.at[i]);
}

/* The sink pad */

static GstFlowReturn
sink_chain (GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (parent);
  GstFlowReturn flow = GST_FLOW_ERROR;

  if (!steno_worker_has_failed (self->worker))
    flow = steno_input_add_buffer (self->input, buffer);
  gst_buffer_unref (buffer);
  if (flow == GST_FLOW_OK)
    flow = combine_flows (self);
  g_atomic_int_set (&self->flow_reported, flow != GST_FLOW_OK);
  return flow;
}

static void
flush_start (GstStenoTranscriber *self, GstEvent *event)
{
  g_auto (SrcTasks) tasks = get_src_tasks (self);

  steno_worker_interrupt (self->worker);
  for (guint i = 0; i < tasks.len; i++)
    steno_src_task_flush_start (tasks.at[i], event);
}

static void
flush_stop (GstStenoTranscriber *self, GstEvent *event)
{
  g_auto (SrcTasks) tasks = get_src_tasks (self);

  steno_worker_interrupt (self->worker);
  for (guint i = 0; i < tasks.len; i++)
    steno_src_task_pause (tasks.at[i]);
  steno_worker_stop (self->worker);
  steno_input_flush (self->input);
  g_atomic_int_set (&self->flow_reported, FALSE);
  for (guint i = 0; i < tasks.len; i++)
    steno_src_task_flush_stop (tasks.at[i], event);
  steno_worker_start (self->worker);
}

static gboolean
sink_event (GstPad *pad, GstObject *parent, GstEvent *event)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (parent);
  gboolean handled = TRUE;

  GST_LOG_OBJECT (pad, "%" GST_PTR_FORMAT, event);
  if (GST_EVENT_TYPE (event) == GST_EVENT_FLUSH_START)
    flush_start (self, event);
  else if (GST_EVENT_TYPE (event) == GST_EVENT_FLUSH_STOP)
    flush_stop (self, event);
  else if (GST_EVENT_IS_SERIALIZED (event))
    handled = steno_input_add_event (self->input, event);
  else
    return gst_pad_event_default (pad, parent, event);
  gst_event_unref (event);
  return handled;
}

/* Audio passes through unchanged, so @pad takes what the peer of @other does. @other may be NULL.
 */
static gboolean
answer_audio_caps (GstPad *pad, GstPad *other, GstQuery *query)
{
  g_autoptr (GstCaps) ours = gst_pad_get_pad_template_caps (pad);
  GstCaps *filter;

  gst_query_parse_caps (query, &filter);

  g_autoptr (GstCaps) wanted = filter
      ? gst_caps_intersect_full (filter, ours, GST_CAPS_INTERSECT_FIRST)
      : gst_caps_ref (ours);
  g_autoptr (GstCaps) caps = other ? gst_pad_peer_query_caps (other, wanted) : NULL;

  gst_query_set_caps_result (query, caps ? caps : wanted);
  return TRUE;
}

static gboolean
sink_query (GstPad *pad, GstObject *parent, GstQuery *query)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (parent);

  if (GST_QUERY_TYPE (query) == GST_QUERY_CAPS) {
    g_autoptr (GstPad) audio = steno_audio_pad_get_pad (self->audio_pad);

    return answer_audio_caps (pad, audio, query);
  }
  if (GST_QUERY_TYPE (query) == GST_QUERY_CONTEXT &&
      steno_answer_context_query (GST_ELEMENT (self), query))
    return TRUE;
  /* These would wait behind the pads' tasks. No pool's buffers are held, so none needs draining. */
  if (GST_QUERY_IS_SERIALIZED (query))
    return GST_QUERY_TYPE (query) == GST_QUERY_DRAIN;
  return gst_pad_query_default (pad, parent, query);
}

static gboolean
sink_activate_mode (GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  /* Frees the streaming thread, which deactivation waits for. */
  if (!active)
    steno_worker_interrupt (GST_STENO_TRANSCRIBER (parent)->worker);
  return mode == GST_PAD_MODE_PUSH;
}

/* The source pads */

/* Every sink sends the pipeline's seek, and upstream must act on it once. */
static gboolean
forward_seek (GstStenoTranscriber *self, GstEvent *event)
{
  guint32 seqnum = gst_event_get_seqnum (event);

  GST_OBJECT_LOCK (self);
  gboolean repeated = seqnum == self->seek_seqnum;
  GST_OBJECT_UNLOCK (self);
  if (repeated) {
    gst_event_unref (event);
    return TRUE;
  }
  if (!gst_pad_push_event (self->sinkpad, event))
    return FALSE;
  GST_OBJECT_LOCK (self);
  self->seek_seqnum = seqnum;
  GST_OBJECT_UNLOCK (self);
  return TRUE;
}

static gboolean
src_event (GstPad *pad, GstObject *parent, GstEvent *event)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (parent);
  GstEventType type = GST_EVENT_TYPE (event);

  if (type == GST_EVENT_SEEK)
    return forward_seek (self, event);
  if (type == GST_EVENT_RECONFIGURE)
    steno_src_task_relink (steno_src_task_from_pad (pad));
  /* Late text is no reason for the audio's source to drop anything. */
  if (pad == self->srcpad && type == GST_EVENT_QOS) {
    gst_event_unref (event);
    return TRUE;
  }
  return gst_pad_event_default (pad, parent, event);
}

static GstClockTime
get_reported_latency (GstStenoTranscriber *self)
{
  GST_OBJECT_LOCK (self);
  GstClockTime latency =
      steno_settings_get_reported_latency (self->running ? &self->active : &self->settings);
  GST_OBJECT_UNLOCK (self);
  return latency;
}

static gboolean
src_query (GstPad *pad, GstObject *parent, GstQuery *query)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (parent);

  switch (GST_QUERY_TYPE (query)) {
    case GST_QUERY_LATENCY:
      steno_latency_answer (&self->latency, query, get_reported_latency (self));
      wake_src_tasks (self);
      return TRUE;
    case GST_QUERY_CAPS:
      if (pad != self->srcpad)
        return answer_audio_caps (pad, self->sinkpad, query);
      break;
    case GST_QUERY_CONTEXT:
      if (steno_answer_context_query (GST_ELEMENT (self), query))
        return TRUE;
      break;
    default:
      break;
  }
  return gst_pad_query_default (pad, parent, query);
}

static GstPad *
new_src_pad (GstPadTemplate *templ)
{
  GstPad *pad = gst_pad_new_from_template (templ, GST_PAD_TEMPLATE_NAME_TEMPLATE (templ));

  gst_pad_set_event_function (pad, src_event);
  gst_pad_set_query_function (pad, src_query);
  return gst_object_ref_sink (pad);
}

static GstPad *
request_new_pad (GstElement *element, GstPadTemplate *templ, const gchar *name, const GstCaps *caps)
{
  g_autoptr (GstPad) pad = new_src_pad (templ);

  if (!steno_audio_pad_attach (GST_STENO_TRANSCRIBER (element)->audio_pad, pad))
    return NULL;
  gst_element_add_pad (element, pad);
  return pad;
}

static void
release_pad (GstElement *element, GstPad *pad)
{
  steno_src_task_release (steno_src_task_from_pad (pad));
  steno_audio_pad_detach (GST_STENO_TRANSCRIBER (element)->audio_pad);
  gst_element_remove_pad (element, pad);
}

/* States */

static void
set_running (GstStenoTranscriber *self, gboolean running)
{
  GST_OBJECT_LOCK (self);
  if (running)
    steno_settings_copy (&self->settings, &self->active);
  steno_backlog_forget_settings (self->backlog);
  self->running = running;
  self->seek_seqnum = GST_SEQNUM_INVALID;
  GST_OBJECT_UNLOCK (self);
}

static gboolean
start (GstStenoTranscriber *self)
{
  const StenoSettings *settings = &self->active;
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoContext) context = steno_find_context (GST_ELEMENT (self));

  set_running (self, TRUE);
  if (!steno_worker_configure (self->worker, context, settings, &error)) {
    steno_post_fault (GST_ELEMENT (self), GST_MESSAGE_ERROR, error);
    set_running (self, FALSE);
    return FALSE;
  }
  if (steno_settings_is_latency_too_short (settings)) {
    GST_ELEMENT_WARNING (self, LIBRARY, SETTINGS,
        ("A latency below %u ms is too short to recognise a word, so it acts as %u. Set latency to "
         "that or more.",
            STENO_MIN_LATENCY_MS, STENO_MIN_LATENCY_MS),
        (NULL));
  }

  g_atomic_int_set (&self->flow_reported, FALSE);
  steno_latency_reset (&self->latency, steno_settings_get_reported_latency (settings));
  steno_text_pad_configure (self->text_pad,
      &(StenoTextOptions){ .text_unit = steno_settings_get_text_unit (settings),
          .cue_limits = steno_settings_get_cue_limits (settings),
          .lateness = steno_settings_get_time (settings, STENO_PROP_LATENESS),
          .language = steno_settings_get_text_language (settings) });
  steno_audio_pad_configure (
      self->audio_pad, steno_settings_get_time (settings, STENO_PROP_MAX_BACKLOG));
  steno_worker_start (self->worker);
  return TRUE;
}

/* With the pads inactive. */
static void
stop (GstStenoTranscriber *self)
{
  steno_worker_stop (self->worker);
  steno_worker_unload (self->worker);
  steno_input_reset (self->input);
  set_running (self, FALSE);
}

static GstStateChangeReturn
change_state (GstElement *element, GstStateChange transition)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (element);

  switch (transition) {
    case GST_STATE_CHANGE_NULL_TO_READY:
      /* Early, so that an application can pass the context on before anything loads. */
      steno_context_unref (steno_find_context (element));
      break;
    case GST_STATE_CHANGE_READY_TO_PAUSED:
      if (!start (self))
        return GST_STATE_CHANGE_FAILURE;
      break;
    case GST_STATE_CHANGE_PAUSED_TO_PLAYING:
    case GST_STATE_CHANGE_PLAYING_TO_PAUSED:
      steno_latency_set_playing (&self->latency, transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING);
      wake_src_tasks (self);
      break;
    default:
      break;
  }

  GstStateChangeReturn result =
      GST_ELEMENT_CLASS (gst_steno_transcriber_parent_class)->change_state (element, transition);

  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (transition == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE))
    stop (self);
  return result;
}

/* The object */

static void
finalize (GObject *object)
{
  GstStenoTranscriber *self = GST_STENO_TRANSCRIBER (object);

  steno_input_free (self->input);
  steno_worker_free (self->worker);
  steno_publisher_clear (&self->publisher);
  steno_backlog_free (self->backlog);
  steno_audio_pad_free (self->audio_pad);
  gst_object_unref (self->srcpad);
  steno_element_stats_clear (&self->stats);
  steno_latency_clear (&self->latency);
  steno_settings_clear (&self->active);
  steno_settings_clear (&self->settings);
  G_OBJECT_CLASS (gst_steno_transcriber_parent_class)->finalize (object);
}

static void
gst_steno_transcriber_init (GstStenoTranscriber *self)
{
  GstElement *element = GST_ELEMENT (self);

  self->sinkpad = gst_pad_new_from_static_template (&sink_template, "sink");
  gst_pad_set_chain_function (self->sinkpad, sink_chain);
  gst_pad_set_event_function (self->sinkpad, sink_event);
  gst_pad_set_query_function (self->sinkpad, sink_query);
  gst_pad_set_activatemode_function (self->sinkpad, sink_activate_mode);
  gst_element_add_pad (element, self->sinkpad);

  steno_settings_init (&self->settings);
  steno_settings_init (&self->active);
  steno_latency_init (&self->latency, element, self->sinkpad);
  steno_element_stats_init (&self->stats);
  self->srcpad = new_src_pad (gst_element_get_pad_template (element, "src"));
  self->text_pad = steno_text_pad_new (self->srcpad, &self->latency, report_flow_at_eos);
  self->audio_pad = steno_audio_pad_new (&self->latency, report_flow_at_eos);
  self->backlog = steno_backlog_new (element);
  steno_publisher_init (&self->publisher, &self->latency, self->text_pad, self->audio_pad,
      &self->stats, transcript_signal);
  self->worker = steno_worker_new (self->backlog, &self->publisher, undo_refused_setting);
  self->input = steno_input_new (&self->latency, self->backlog, self->text_pad, self->audio_pad);
  gst_element_add_pad (element, self->srcpad);
}

static void
gst_steno_transcriber_class_init (GstStenoTranscriberClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  steno_settings_install (object_class);
  install_signals (G_TYPE_FROM_CLASS (klass));

  element_class->change_state = change_state;
  element_class->request_new_pad = request_new_pad;
  element_class->release_pad = release_pad;
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &text_template);
  gst_element_class_add_static_pad_template (element_class, &audio_template);
  gst_element_class_set_static_metadata (element_class, "Steno transcriber", "Audio/Text/Filter",
      "Transcribes speech into timed words within a declared latency", "The Steno authors");
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * For each source: source ! stenotranscriber ! application/x-json ! appsink.
 */
#include "gst/tool/transcription.h"

#include <gst/app/app.h>

#include "gst/text/record.h"
#include "gst/tool/console.h"
#include "gst/tool/fetch.h"
#include "gst/tool/media/pump.h"

#define PULL_TIMEOUT_US (100 * G_TIME_SPAN_MILLISECOND)
#define MAX_WAITING_RESULTS 16

/* The pipeline owns the elements. */
typedef struct {
  GstElement *source;
  GstElement *transcriber;
  GstAppSink *sink;
} Branch;

struct StenoTranscription {
  const StenoToolSettings *settings;
  StenoHooks hooks;
  GstElement *pipeline;
  GArray *branches;
  guint next_branch;
  StenoPump *pump;
  GstClockTime total_ns;
  GList *new_contexts;
  GError *error; /* the first that was posted */

  /* Streaming threads bring news: a message, or something in a sink. */
  GMutex lock;
  GCond has_changed;
  gboolean has_news;
  GQueue messages;
};

static Branch *
get_branch (StenoTranscription *self, guint index)
{
  return &g_array_index (self->branches, Branch, index);
}

/* Takes @message, if there is one. */
static void
announce (StenoTranscription *self, GstMessage *message)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (message)
    g_queue_push_tail (&self->messages, message);
  self->has_news = TRUE;
  g_cond_signal (&self->has_changed);
}

static GstBusSyncReply
on_message (GstBus *bus, GstMessage *message, gpointer user_data)
{
  announce (user_data, message);
  return GST_BUS_DROP;
}

static void
on_eos (GstAppSink *sink, gpointer user_data)
{
  announce (user_data, NULL);
}

static GstFlowReturn
on_sample (GstAppSink *sink, gpointer user_data)
{
  announce (user_data, NULL);
  return GST_FLOW_OK;
}

static gboolean
on_event (GstAppSink *sink, gpointer user_data)
{
  announce (user_data, NULL);
  return FALSE;
}

StenoTranscription *
steno_transcription_new (const StenoToolSettings *settings, const StenoHooks *hooks)
{
  StenoTranscription *self = g_new0 (StenoTranscription, 1);

  self->settings = settings;
  self->hooks = *hooks;
  self->pipeline = gst_pipeline_new (NULL);
  self->branches = g_array_new (FALSE, FALSE, sizeof (Branch));
  g_mutex_init (&self->lock);
  g_cond_init (&self->has_changed);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (self->pipeline), on_message, self, NULL);
  return self;
}

void
steno_transcription_free (StenoTranscription *self)
{
  gst_element_set_state (self->pipeline, GST_STATE_NULL);
  g_clear_pointer (&self->pump, steno_pump_free);
  gst_bus_set_sync_handler (GST_ELEMENT_BUS (self->pipeline), NULL, NULL, NULL);
  g_queue_clear_full (&self->messages, (GDestroyNotify) gst_message_unref);
  gst_object_unref (self->pipeline);
  g_array_unref (self->branches);
  g_list_free_full (self->new_contexts, (GDestroyNotify) gst_context_unref);
  g_clear_error (&self->error);
  g_cond_clear (&self->has_changed);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static GstElement *
add (StenoTranscription *self, GstElement *element)
{
  if (element)
    gst_bin_add (GST_BIN (self->pipeline), element);
  return element;
}

gboolean
steno_transcription_add_source (
    StenoTranscription *self, GstElement *source, const gchar *speaker, GError **error)
{
  GstAppSinkCallbacks callbacks = { .eos = on_eos, .new_sample = on_sample, .new_event = on_event };
  g_autoptr (GstCaps) records = gst_caps_new_empty_simple ("application/x-json");
  Branch branch = { .source = add (self, source) };

  branch.transcriber = add (self, steno_tool_settings_make_transcriber (self->settings, error));

  GstElement *sink = branch.transcriber ? add (self, steno_make_element ("appsink", error)) : NULL;

  if (!sink)
    return FALSE;
  if (speaker)
    g_object_set (branch.transcriber, "speaker", speaker, NULL);
  if (self->hooks.message)
    g_object_set (branch.transcriber, "post-messages", TRUE, NULL);
  g_object_set (sink, "caps", records, "sync", FALSE, "async", FALSE, "max-buffers",
      MAX_WAITING_RESULTS, NULL);
  branch.sink = GST_APP_SINK (sink);
  gst_app_sink_set_callbacks (branch.sink, &callbacks, self, NULL);
  gst_element_link_many (source, branch.transcriber, sink, NULL);
  g_array_append_val (self->branches, branch);
  return TRUE;
}

gboolean
steno_transcription_add_reader (
    StenoTranscription *self, StenoReader *reader, const gchar *const *speakers, GError **error)
{
  guint n_sources = speakers ? g_strv_length ((gchar **) speakers) : 1;

  g_return_val_if_fail (self->branches->len == 0, FALSE);
  self->total_ns = steno_reader_get_duration (reader);
  self->pump = steno_pump_new (reader, speakers != NULL, self->hooks.heard, self->hooks.user_data);
  for (guint i = 0; i < n_sources; i++) {
    GstElement *source = steno_make_element ("appsrc", error);

    if (!source ||
        !steno_transcription_add_source (self, source, speakers ? speakers[i] : NULL, error))
      return FALSE;
    steno_pump_add_source (self->pump, source);
  }
  return TRUE;
}

void
steno_transcription_start (StenoTranscription *self)
{
  if (gst_element_set_state (self->pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
    /* It counts only if no element has posted a better reason. */
    GST_ELEMENT_ERROR (self->pipeline, CORE, STATE_CHANGE, ("The pipeline did not start."), (NULL));
  } else if (self->pump) {
    steno_pump_start (self->pump);
  }
}

void
steno_transcription_end_input (StenoTranscription *self)
{
  for (guint i = 0; i < self->branches->len; i++)
    gst_element_send_event (get_branch (self, i)->source, gst_event_new_eos ());
}

/* What the warm-up has said is not said again for each input. */
static void
report_warning (StenoTranscription *self, GstMessage *message)
{
  g_autoptr (GError) warning = NULL;

  gst_message_parse_warning (message, &warning, NULL);
  if (self->hooks.warn && !g_hash_table_contains (self->settings->warnings, warning->message))
    self->hooks.warn (self->hooks.user_data, warning->message);
}

static void
pass_on (StenoTranscription *self, GstMessage *message)
{
  for (guint i = 0; self->hooks.message && i < self->branches->len; i++) {
    const Branch *branch = get_branch (self, i);

    if (message->src == GST_OBJECT (branch->transcriber) ||
        gst_object_has_as_ancestor (message->src, GST_OBJECT (branch->source)))
      self->hooks.message (self->hooks.user_data, i, message);
  }
}

static void
handle_message (StenoTranscription *self, GstMessage *message)
{
  GstContext *context;

  switch (GST_MESSAGE_TYPE (message)) {
    case GST_MESSAGE_ERROR:
      if (!self->error)
        gst_message_parse_error (message, &self->error, NULL);
      break;
    case GST_MESSAGE_WARNING:
      report_warning (self, message);
      break;
    case GST_MESSAGE_HAVE_CONTEXT:
      gst_message_parse_have_context (message, &context);
      self->new_contexts = g_list_prepend (self->new_contexts, context);
      break;
    case GST_MESSAGE_ELEMENT:
    case GST_MESSAGE_PROGRESS:
      pass_on (self, message);
      break;
    default:
      break;
  }
}

static void
handle_messages (StenoTranscription *self)
{
  g_mutex_lock (&self->lock);
  GQueue messages = self->messages;
  g_queue_init (&self->messages);
  g_mutex_unlock (&self->lock);

  while (!g_queue_is_empty (&messages)) {
    g_autoptr (GstMessage) message = g_queue_pop_head (&messages);

    handle_message (self, message);
  }
}

/* Returns NULL for an event that says nothing of the text. */
static StenoPassage *
read_object (guint source, GstMiniObject *object)
{
  if (GST_IS_SAMPLE (object)) {
    GstCustomMeta *meta = gst_buffer_get_custom_meta (
        gst_sample_get_buffer (GST_SAMPLE (object)), STENO_TRANSCRIPT_META_NAME);

    return steno_passage_from_record (source, gst_custom_meta_get_structure (meta));
  }

  GstEvent *event = GST_EVENT (object);
  gboolean ends_utterance = gst_event_has_name (event, "rstranscribe/final-transcript");
  GstClockTime start = 0, duration = 0;

  if (GST_EVENT_TYPE (event) == GST_EVENT_GAP)
    gst_event_parse_gap (event, &start, &duration);
  else if (!ends_utterance)
    return NULL;

  StenoPassage *passage = steno_passage_new (source);

  passage->ends_utterance = ends_utterance;
  passage->settled = start + (GST_CLOCK_TIME_IS_VALID (duration) ? duration : 0);
  return passage;
}

/* The sinks take turns. */
static StenoPassage *
take_passage (StenoTranscription *self)
{
  StenoPassage *passage = NULL;

  for (guint n_tried = 0; !passage && n_tried < self->branches->len; n_tried++) {
    guint source = self->next_branch++ % self->branches->len;
    GstMiniObject *object;

    while (
        !passage && (object = gst_app_sink_try_pull_object (get_branch (self, source)->sink, 0))) {
      passage = read_object (source, object);
      gst_mini_object_unref (object);
    }
  }
  return passage;
}

static gboolean
has_ended (StenoTranscription *self)
{
  for (guint i = 0; i < self->branches->len; i++) {
    if (!gst_app_sink_is_eos (get_branch (self, i)->sink))
      return FALSE;
  }
  return TRUE;
}

static void
wait_for_news (StenoTranscription *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->has_news)
    g_cond_wait_until (&self->has_changed, &self->lock, g_get_monotonic_time () + PULL_TIMEOUT_US);
  self->has_news = FALSE;
}

/* Results that are waiting go before an error. Messages are read after the end has been seen, since
 * a failing element posts its error and then sends EOS. */
StenoPull
steno_transcription_pull (StenoTranscription *self, StenoPassage **passage, GError **error)
{
  gboolean is_last = has_ended (self);

  handle_messages (self);
  *passage = take_passage (self);
  if (*passage)
    return STENO_PULL_RESULT;
  if (self->error) {
    g_propagate_error (error, g_error_copy (self->error));
    return STENO_PULL_ERROR;
  }
  if (is_last)
    return !self->pump || steno_pump_check (self->pump, error) ? STENO_PULL_END : STENO_PULL_ERROR;
  wait_for_news (self);
  return STENO_PULL_WAITING;
}

gboolean
steno_transcription_skip_to_end (StenoTranscription *self, GError **error)
{
  for (;;) {
    g_autoptr (StenoPassage) passage = NULL;
    StenoPull pull = steno_transcription_pull (self, &passage, error);
    if (pull == STENO_PULL_END || pull == STENO_PULL_ERROR)
      return pull == STENO_PULL_END;
  }
}

StenoProgress
steno_transcription_get_progress (StenoTranscription *self)
{
  StenoProgress progress = {
    .total_ns = self->total_ns,
    .read_ns = self->pump ? steno_pump_get_position (self->pump) : 0,
  };

  for (guint i = 0; i < self->branches->len; i++) {
    g_autoptr (GstStructure) stats = NULL;
    guint64 audio_ns = 0, compute_ns = 0;

    g_object_get (get_branch (self, i)->transcriber, "stats", &stats, NULL);
    gst_structure_get_uint64 (stats, "audio-time", &audio_ns);
    gst_structure_get_uint64 (stats, "compute-time", &compute_ns);
    gst_structure_get_uint64 (stats, "lanes", &progress.n_lanes);
    progress.device = g_intern_string (gst_structure_get_string (stats, "device"));
    progress.audio_ns = i == 0 ? audio_ns : MIN (progress.audio_ns, audio_ns);
    progress.compute_ns += compute_ns;
  }
  return progress;
}

/* The warm-up */

static void
print_warning (gpointer user_data, const gchar *text)
{
  StenoToolSettings *settings = user_data;

  steno_console_say ("steno: warning: %s", text);
  g_hash_table_add (settings->warnings, g_strdup (text));
}

static void
show_packing (gpointer user_data, guint source, GstMessage *message)
{
  g_autofree gchar *code = NULL;
  GstProgressType type;
  gint percent = -1;

  if (GST_MESSAGE_TYPE (message) != GST_MESSAGE_PROGRESS)
    return;
  gst_message_parse_progress (message, &type, &code, NULL);
  gst_structure_get_int (gst_message_get_structure (message), "percent", &percent);
  if (!g_str_equal (code, "pack"))
    return;
  if (type == GST_PROGRESS_TYPE_START || type == GST_PROGRESS_TYPE_CONTINUE)
    steno_console_show_progress (percent / 100.0, "preparing the model, once");
  else
    steno_console_end_progress ();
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

  g_autoptr (StenoTranscription) self = steno_transcription_new (settings,
      &(StenoHooks){ .warn = print_warning, .message = show_packing, .user_data = settings });
  if (!steno_transcription_add_source (self, silence, NULL, error))
    return FALSE;
  steno_transcription_start (self);
  if (!steno_transcription_skip_to_end (self, error))
    return FALSE;
  settings->contexts = g_list_concat (settings->contexts, g_steal_pointer (&self->new_contexts));
  return TRUE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Builds, feeds and waits for a transcriber under test.
 */
#include "rig.h"

/* Only a hang takes this long, even under a sanitizer on a busy machine. */
#define PATIENCE_US (240 * G_TIME_SPAN_SECOND)
#define BUFFER_SAMPLES (SPEECH_RATE / 10)
#define POLL_US (20 * G_TIME_SPAN_MILLISECOND)

static gboolean sharing = TRUE;

static gchar *
describe_element (const gchar *properties)
{
  return g_strdup_printf ("stenotranscriber model=\"%s\" language-code=en threads=1 "
                          "backend-mask=cpu %s",
      steno_test_get_tiny_model (), properties);
}

StenoContext *
get_shared_context (void)
{
  static StenoContext *shared;

  if (shared == NULL)
    shared = steno_context_new ();
  return shared;
}

static void
share_context (GstElement *element)
{
  g_autoptr (GstContext) context = gst_context_new ("steno.context", TRUE);

  gst_structure_set (gst_context_writable_structure (context), "context", STENO_TYPE_CONTEXT,
      get_shared_context (), NULL);
  gst_element_set_context (element, context);
}

void
rig_share_context (gboolean share)
{
  sharing = share;
}

static void
clear_output (gpointer data)
{
  Output *output = data;

  gst_clear_buffer (&output->buffer);
  gst_clear_event (&output->event);
}

static GstPadProbeReturn
record_output (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Rig *rig = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  GArray *outputs = g_str_equal (GST_PAD_NAME (pad), "src") ? rig->text : rig->audio;
  Output output = { NULL };

  if (GST_IS_BUFFER (info->data))
    output.buffer = gst_buffer_ref (info->data);
  else
    output.event = gst_event_ref (info->data);
  g_array_append_val (outputs, output);
  g_cond_broadcast (&rig->changed);
  return GST_PAD_PROBE_OK;
}

static GstBusSyncReply
record_message (GstBus *bus, GstMessage *message, gpointer data)
{
  Rig *rig = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  gboolean is_result = gst_message_has_name (message, "steno-transcript");

  if (GST_MESSAGE_TYPE (message) != GST_MESSAGE_STREAM_STATUS)
    g_ptr_array_add (rig->messages, gst_message_ref (message));
  rig->worker_held |= is_result && rig->hold_worker;
  g_cond_broadcast (&rig->changed);
  while (is_result && rig->hold_worker)
    g_cond_wait (&rig->changed, &rig->lock);
  gst_message_unref (message);
  return GST_BUS_DROP;
}

static void
watch_pad (Rig *rig, const gchar *name)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (rig->element, name);

  if (pad != NULL)
    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, record_output, rig, NULL);
}

/* Takes @element and @bus. */
static Rig *
watch (GstElement *element, GstBus *bus)
{
  Rig *rig = g_new0 (Rig, 1);

  rig->element = element;
  rig->bus = bus;
  rig->runs = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  rig->text = g_array_new (FALSE, FALSE, sizeof (Output));
  rig->audio = g_array_new (FALSE, FALSE, sizeof (Output));
  rig->messages = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_message_unref);
  g_array_set_clear_func (rig->text, clear_output);
  g_array_set_clear_func (rig->audio, clear_output);
  gst_bus_set_sync_handler (bus, record_message, rig, NULL);
  watch_pad (rig, "src");
  watch_pad (rig, "audio_src");
  return rig;
}

static GstElement *
parse (const gchar *description)
{
  g_autoptr (GError) error = NULL;
  GstElement *element = gst_parse_launch (description, &error);

  g_assert_no_error (error);
  return gst_object_ref_sink (element);
}

Rig *
rig_new (const gchar *properties)
{
  g_autofree gchar *description = describe_element (properties);
  Rig *rig = watch (parse (description), gst_bus_new ());

  gst_element_set_bus (rig->element, rig->bus);
  if (sharing)
    share_context (rig->element);
  return rig;
}

void
rig_start (Rig *rig, const gchar *text_caps, gboolean live)
{
  rig->harness = gst_harness_new_with_element (rig->element, "sink", "src");
  gst_harness_set_live (rig->harness, live);
  gst_harness_set_drop_buffers (rig->harness, TRUE);
  gst_harness_set_sink_caps_str (rig->harness, text_caps);
  rig_set_state (rig, GST_STATE_PLAYING);
}

Rig *
rig_new_playing (const gchar *properties, gboolean live)
{
  Rig *rig = rig_new (properties);

  rig_start (rig, "text/x-raw", live);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  return rig;
}

Rig *
rig_new_pipeline (const gchar *description, ...)
{
  g_autofree gchar *element = describe_element ("");
  g_autoptr (GString) text = g_string_new (NULL);
  va_list arguments;

  va_start (arguments, description);
  g_string_vprintf (text, description, arguments);
  va_end (arguments);
  g_string_replace (text, "TRANSCRIBER", element, 0);

  GstElement *pipeline = parse (text->str);
  Rig *rig = watch (gst_bin_get_by_name (GST_BIN (pipeline), "t"), gst_element_get_bus (pipeline));

  rig->pipeline = pipeline;
  if (sharing)
    share_context (pipeline);
  return rig;
}

GstPad *
rig_request_audio (Rig *rig)
{
  GstPad *pad = gst_element_request_pad_simple (rig->element, "audio_src");

  g_assert_nonnull (pad);
  watch_pad (rig, "audio_src");
  return pad;
}

static GstFlowReturn
drop_buffer (GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
  gst_buffer_unref (buffer);
  return GST_FLOW_OK;
}

static gboolean
drop_event (GstPad *pad, GstObject *parent, GstEvent *event)
{
  gst_event_unref (event);
  return TRUE;
}

static gboolean
accept_any (GstPad *pad, GstObject *parent, GstQuery *query)
{
  if (GST_QUERY_TYPE (query) == GST_QUERY_ACCEPT_CAPS)
    gst_query_set_accept_caps_result (query, TRUE);
  return GST_QUERY_TYPE (query) == GST_QUERY_ACCEPT_CAPS;
}

GstPad *
rig_link_audio (Rig *rig)
{
  g_autoptr (GstPad) pad = rig_request_audio (rig);
  GstPad *sink = gst_object_ref_sink (gst_pad_new ("sink", GST_PAD_SINK));

  gst_pad_set_chain_function (sink, drop_buffer);
  gst_pad_set_event_function (sink, drop_event);
  gst_pad_set_query_function (sink, accept_any);
  gst_pad_set_active (sink, TRUE);
  g_assert_cmpint (gst_pad_link (pad, sink), ==, GST_PAD_LINK_OK);
  return sink;
}

void
rig_free (Rig *rig)
{
  rig_hold_worker (rig, FALSE);
  rig_set_state (rig, GST_STATE_NULL);
  gst_bus_set_sync_handler (rig->bus, NULL, NULL, NULL);
  gst_bus_set_flushing (rig->bus, TRUE);
  g_ptr_array_unref (rig->messages);
  g_ptr_array_unref (rig->runs);
  g_array_unref (rig->text);
  g_array_unref (rig->audio);
  g_clear_pointer (&rig->harness, gst_harness_teardown);
  gst_clear_object (&rig->pipeline);
  gst_object_unref (rig->element);
  gst_object_unref (rig->bus);
  g_mutex_clear (&rig->lock);
  g_cond_clear (&rig->changed);
  g_free (rig);
}

gboolean
require_element (const gchar *name)
{
  g_autoptr (GstElementFactory) factory = gst_element_factory_find (name);

  if (factory == NULL)
    g_test_skip_printf ("This GStreamer has no %s", name);
  return factory != NULL;
}

GstBuffer *
make_audio (const float *samples, gsize n_samples, GstClockTime pts)
{
  gsize size = n_samples * sizeof (float);
  GstBuffer *buffer = samples ? gst_buffer_new_memdup (samples, size)
                              : gst_buffer_new_wrapped (g_malloc0 (size), size);

  GST_BUFFER_PTS (buffer) = pts;
  GST_BUFFER_DURATION (buffer) = n_samples * (GST_SECOND / SPEECH_RATE);
  return buffer;
}

GstClockTime
get_speech_duration (const StenoTestSpeech *speech)
{
  return speech->n_samples * (GST_SECOND / SPEECH_RATE);
}

void
rig_expect_restart (Rig *rig)
{
  g_ptr_array_add (rig->runs, g_array_new (FALSE, TRUE, sizeof (float)));
}

void
rig_expect (Rig *rig, const float *samples, gsize n_samples)
{
  if (rig->runs->len == 0)
    rig_expect_restart (rig);

  GArray *run = rig->runs->pdata[rig->runs->len - 1];

  if (samples != NULL)
    g_array_append_vals (run, samples, n_samples);
  else
    g_array_set_size (run, run->len + n_samples);
}

void
rig_push (Rig *rig, const float *samples, gsize n_samples)
{
  rig_expect (rig, samples, n_samples);
  for (gsize first = 0; first < n_samples; first += BUFFER_SAMPLES) {
    GstBuffer *buffer = make_audio (
        samples ? samples + first : NULL, MIN (n_samples - first, BUFFER_SAMPLES), rig->next_pts);

    rig->next_pts += GST_BUFFER_DURATION (buffer);
    g_assert_cmpint (gst_harness_push (rig->harness, buffer), ==, GST_FLOW_OK);
  }
}

GstClockTime
rig_push_sentence (Rig *rig, guint index)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (index);
  GstClockTime start = rig->next_pts;

  rig_push (rig, speech->samples, speech->n_samples);
  return start;
}

void
rig_push_silence (Rig *rig, GstClockTime duration)
{
  rig_push (rig, NULL, duration / (GST_SECOND / SPEECH_RATE));
}

void
rig_push_segment (Rig *rig, GstClockTime start, GstClockTime base, gdouble rate)
{
  GstSegment segment;

  gst_segment_init (&segment, GST_FORMAT_TIME);
  segment.start = segment.time = segment.position = rig->next_pts = start;
  segment.base = base;
  segment.rate = rate;
  rig_expect_restart (rig);
  g_assert_true (gst_harness_push_event (rig->harness, gst_event_new_segment (&segment)));
}

void
rig_set_clock (Rig *rig, GstClockTime time)
{
  gst_harness_set_time (rig->harness, time);
}

void
rig_hold_worker (Rig *rig, gboolean hold)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  rig->hold_worker = hold;
  rig->worker_held = FALSE;
  g_cond_broadcast (&rig->changed);
}

static GstMessage *
find_message (Rig *rig, GstMessageType type)
{
  for (guint i = 0; i < rig->messages->len; i++) {
    if (GST_MESSAGE_TYPE (rig->messages->pdata[i]) == type)
      return rig->messages->pdata[i];
  }
  return NULL;
}

void
rig_wait (Rig *rig, RigCondition condition, gconstpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  gint64 end_us = g_get_monotonic_time () + PATIENCE_US;

  while (!condition (rig, data)) {
    GstMessage *failure = find_message (rig, GST_MESSAGE_ERROR);

    if (failure != NULL)
      g_error ("%s", gst_structure_to_string (gst_message_get_structure (failure)));
    g_assert_cmpint (g_get_monotonic_time (), <, end_us);
    g_cond_wait_until (&rig->changed, &rig->lock, g_get_monotonic_time () + POLL_US);
  }
}

typedef struct {
  GArray *outputs;
  GstEventType type;
} Awaited;

static gboolean
has_event (Rig *rig, gconstpointer data)
{
  const Awaited *awaited = data;

  for (guint i = 0; i < awaited->outputs->len; i++) {
    const GstEvent *event = OUTPUT (awaited->outputs, i)->event;

    if (event != NULL && GST_EVENT_TYPE (event) == awaited->type)
      return TRUE;
  }
  return FALSE;
}

void
rig_wait_for_event (Rig *rig, GArray *outputs, GstEventType type)
{
  rig_wait (rig, has_event, &(Awaited){ outputs, type });
}

static GstClockTime
get_position (Rig *rig)
{
  for (guint i = rig->text->len; i > 0; i--) {
    const Output *output = OUTPUT (rig->text, i - 1);
    GstClockTime start, duration;

    if (output->buffer != NULL)
      return GST_BUFFER_PTS (output->buffer) + GST_BUFFER_DURATION (output->buffer);
    if (GST_EVENT_TYPE (output->event) == GST_EVENT_GAP) {
      gst_event_parse_gap (output->event, &start, &duration);
      return start + duration;
    }
  }
  return 0;
}

GstClockTime
rig_get_position (Rig *rig)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  return get_position (rig);
}

static gboolean
has_reached (Rig *rig, gconstpointer position)
{
  return get_position (rig) >= *(const GstClockTime *) position;
}

void
rig_wait_for_position (Rig *rig, GstClockTime position)
{
  rig_wait (rig, has_reached, &position);
}

static gboolean
has_audio_until (Rig *rig, gconstpointer time)
{
  GstBuffer *last = rig->audio->len > 0 ? OUTPUT (rig->audio, rig->audio->len - 1)->buffer : NULL;

  return last != NULL &&
      GST_BUFFER_PTS (last) + GST_BUFFER_DURATION (last) >= *(const GstClockTime *) time;
}

void
rig_wait_for_audio (Rig *rig, GstClockTime position)
{
  rig_wait (rig, has_audio_until, &position);
}

static gboolean
has_text_caps (Rig *rig, gconstpointer media_type)
{
  for (guint i = 0; i < rig->text->len; i++) {
    GstEvent *event = OUTPUT (rig->text, i)->event;
    GstCaps *caps;

    if (event == NULL || GST_EVENT_TYPE (event) != GST_EVENT_CAPS)
      continue;
    gst_event_parse_caps (event, &caps);
    if (gst_structure_has_name (gst_caps_get_structure (caps, 0), media_type))
      return TRUE;
  }
  return FALSE;
}

void
rig_wait_for_text_caps (Rig *rig, const gchar *media_type)
{
  rig_wait (rig, has_text_caps, media_type);
}

static gboolean
is_held (Rig *rig, gconstpointer data)
{
  return rig->worker_held;
}

void
rig_wait_until_held (Rig *rig)
{
  rig_wait (rig, is_held, NULL);
}

static gboolean
is_loaded (Rig *rig, gconstpointer data)
{
  g_autoptr (GstStructure) stats = NULL;

  g_mutex_unlock (&rig->lock);
  g_object_get (rig->element, "stats", &stats, NULL);
  g_mutex_lock (&rig->lock);
  return *gst_structure_get_string (stats, "device") != '\0';
}

void
rig_wait_until_loaded (Rig *rig)
{
  rig_wait (rig, is_loaded, NULL);
}

static gboolean
has_message (Rig *rig, gconstpointer type)
{
  return find_message (rig, *(const GstMessageType *) type) != NULL;
}

GstMessage *
rig_wait_for_message (Rig *rig, GstMessageType type)
{
  rig_wait (rig, has_message, &type);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  return find_message (rig, type);
}

void
rig_set_state (Rig *rig, GstState state)
{
  GstElement *top = rig->pipeline ? rig->pipeline : rig->element;

  g_assert_cmpint (gst_element_set_state (top, state), !=, GST_STATE_CHANGE_FAILURE);
}

void
rig_finish (Rig *rig)
{
  if (rig->harness != NULL) {
    g_assert_true (gst_harness_push_event (rig->harness, gst_event_new_eos ()));
    rig_wait_for_event (rig, rig->text, GST_EVENT_EOS);
  } else {
    rig_set_state (rig, GST_STATE_PLAYING);
    rig_wait_for_message (rig, GST_MESSAGE_EOS);
  }
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ERROR), ==, 0);
}

void
rig_play_samples (Rig *rig, const float *samples, gsize n_samples)
{
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (rig->pipeline), "source");
  GstFlowReturn flow;

  rig_expect (rig, samples, n_samples);
  rig_set_state (rig, GST_STATE_PLAYING);
  for (gsize first = 0; first < n_samples; first += BUFFER_SAMPLES) {
    g_autoptr (GstBuffer) buffer = make_audio (
        samples + first, MIN (n_samples - first, BUFFER_SAMPLES), first * GST_SECOND / SPEECH_RATE);

    g_signal_emit_by_name (source, "push-buffer", buffer, &flow);
  }
  g_signal_emit_by_name (source, "end-of-stream", &flow);
  rig_finish (rig);
}

void
rig_forget (Rig *rig)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  g_array_set_size (rig->text, 0);
  g_array_set_size (rig->audio, 0);
  g_ptr_array_set_size (rig->messages, 0);
  g_ptr_array_set_size (rig->runs, 0);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What other threads and callbacks can do to the pads at awkward moments. Where it can, a test
 * holds one thread at the moment in question.
 */
#include "groups.h"
#include "rig.h"

/* Time for a thread that should be waiting to show that it is not. */
#define GRACE_US (G_USEC_PER_SEC / 5)

/* Holds the threads that pass it, from when it is armed until it is opened. */
typedef struct {
  gint armed; /* atomic, like the next */
  gint reached;
} Gate;

/* Returns whether it held the thread. */
static gboolean
pass_gate (Gate *gate)
{
  if (!g_atomic_int_get (&gate->armed))
    return FALSE;
  g_atomic_int_set (&gate->reached, TRUE);
  while (g_atomic_int_get (&gate->armed))
    g_usleep (1000);
  return TRUE;
}

static gboolean
is_set (Rig *rig, gconstpointer flag)
{
  return g_atomic_int_get ((const gint *) flag);
}

static GstPadProbeReturn
release_own_pad (GstPad *pad, GstPadProbeInfo *info, gpointer released)
{
  g_autoptr (GstElement) element = gst_pad_get_parent_element (pad);

  gst_element_release_request_pad (element, pad);
  g_atomic_int_set ((gint *) released, TRUE);
  /* The next pad starts while this one's task is still here. */
  g_usleep (GRACE_US / 4);
  return GST_PAD_PROBE_REMOVE;
}

static void
test_release_from_own_probe (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  for (guint round = 0; round < 3; round++) {
    g_autoptr (GstPad) sink = rig_link_audio (rig);
    g_autoptr (GstPad) pad = gst_pad_get_peer (sink);
    gint released = FALSE;

    gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, release_own_pad, &released, NULL);
    rig_push_silence (rig, 4 * GST_SECOND);
    rig_wait (rig, is_set, &released);
  }

  g_autoptr (GstPad) sink = rig_link_audio (rig);

  rig_push_silence (rig, 4 * GST_SECOND);
  rig_wait_for_audio (rig, rig->next_pts - 3 * GST_SECOND);
  rig_finish (rig);
  rig_wait_for_event (rig, rig->audio, GST_EVENT_EOS);
}

typedef struct {
  Rig *rig;
  gint done; /* atomic */
} Helper;

static gpointer
request_and_release (gpointer data)
{
  Helper *helper = data;
  g_autoptr (GRand) random = g_rand_new_with_seed (5);

  while (!g_atomic_int_get (&helper->done)) {
    g_autoptr (GstPad) pad = gst_element_request_pad_simple (helper->rig->element, "audio_src");

    g_usleep (g_rand_int_range (random, 0, 200));
    gst_element_release_request_pad (helper->rig->element, pad);
  }
  return NULL;
}

static void
test_release_during_state_change (void)
{
  g_autoptr (Rig) rig = rig_new_pipeline (
      "audiotestsrc wave=silence is-live=true ! TRANSCRIBER name=t ! fakesink async=false");
  Helper helper = { .rig = rig };

  rig_set_state (rig, GST_STATE_PAUSED);
  rig_wait_until_loaded (rig);

  GThread *thread = g_thread_new ("pads", request_and_release, &helper);

  for (g_test_timer_start (); g_test_timer_elapsed () < 1.5;) {
    rig_set_state (rig, GST_STATE_READY);
    rig_set_state (rig, GST_STATE_PAUSED);
  }
  g_atomic_int_set (&helper.done, TRUE);
  g_thread_join (thread);
  g_assert_cmpuint (rig->element->numsrcpads, ==, 1);
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ERROR), ==, 0);
}

static GstPadProbeReturn
hold_at_gate (GstPad *pad, GstPadProbeInfo *info, gpointer gate)
{
  pass_gate (gate);
  return GST_PAD_PROBE_OK;
}

static gpointer
deactivate (gpointer pad)
{
  gst_pad_set_active (pad, FALSE);
  return NULL;
}

static gpointer
flush (gpointer data)
{
  Helper *helper = data;

  gst_harness_push_event (helper->rig->harness, gst_event_new_flush_start ());
  gst_harness_push_event (helper->rig->harness, gst_event_new_flush_stop (TRUE));
  g_atomic_int_set (&helper->done, TRUE);
  return NULL;
}

/* The flush clears what the task is using, so it must wait for the task. */
static void
test_flush_during_deactivation (void)
{
  Gate gate = { .armed = TRUE };
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  g_autoptr (GstPad) pad = gst_element_get_static_pad (rig->element, "src");
  Helper helper = { .rig = rig };

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, hold_at_gate, &gate, NULL);
  rig_push_silence (rig, 2 * GST_SECOND);
  rig_wait (rig, is_set, &gate.reached);

  GThread *deactivator = g_thread_new ("deactivate", deactivate, pad);

  g_usleep (GRACE_US);

  GThread *flusher = g_thread_new ("flush", flush, &helper);

  g_usleep (GRACE_US);
  g_assert_false (g_atomic_int_get (&helper.done));
  g_atomic_int_set (&gate.armed, FALSE);
  g_thread_join (deactivator);
  g_thread_join (flusher);
  g_assert_cmpint (gst_pad_get_task_state (pad), ==, GST_TASK_STOPPED);
}

/* As when the buffer meets no peer, and a link is made before the push returns. */
static GstPadProbeReturn
link_behind_buffer (GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  gst_pad_send_event (pad, gst_event_new_reconfigure ());
  gst_buffer_unref (info->data);
  GST_PAD_PROBE_INFO_FLOW_RETURN (info) = GST_FLOW_NOT_LINKED;
  return GST_PAD_PROBE_HANDLED;
}

static void
test_link_during_push (void)
{
  g_autoptr (Rig) rig = rig_new ("");
  g_autoptr (GstPad) sink = rig_link_audio (rig);
  g_autoptr (GstPad) pad = gst_pad_get_peer (sink);

  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_BUFFER, link_behind_buffer, NULL, NULL);
  rig->harness = gst_harness_new_with_element (rig->element, "sink", NULL);
  gst_harness_set_live (rig->harness, FALSE);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  /* More than the queues hold, and each buffer must be accepted. */
  rig_push_silence (rig, 30 * GST_SECOND);
  rig_wait_for_audio (rig, GST_SECOND);
}

static gboolean
is_refusing (Rig *rig, gconstpointer unused)
{
  g_mutex_unlock (&rig->lock);
  GstFlowReturn flow = gst_harness_push (rig->harness, gst_buffer_new ());
  g_mutex_lock (&rig->lock);
  return flow == GST_FLOW_NOT_NEGOTIATED;
}

static void
test_negotiation_recovers (void)
{
  g_autoptr (Rig) rig = rig_new ("");

  rig_start (rig, "video/x-raw", FALSE);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  rig_wait (rig, is_refusing, NULL);
  gst_harness_set_sink_caps_str (rig->harness, "text/plain");
  rig_wait_for_text_caps (rig, "text/plain");
  rig_push_silence (rig, GST_SECOND);
  rig_finish (rig);
}

static GstBusSyncReply
query_latency (GstBus *bus, GstMessage *message, gpointer n_answers)
{
  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_STREAM_STATUS) {
    g_autoptr (GstQuery) query = gst_query_new_latency ();

    g_atomic_int_add ((gint *) n_answers, gst_pad_query (GST_PAD (message->src), query));
  }
  gst_message_unref (message);
  return GST_BUS_DROP;
}

static void
test_query_from_stream_status (void)
{
  gint n_answers = 0;
  g_autoptr (Rig) rig = rig_new ("");

  gst_bus_set_sync_handler (rig->bus, NULL, NULL, NULL);
  gst_bus_set_sync_handler (rig->bus, query_latency, &n_answers, NULL);
  rig_set_state (rig, GST_STATE_PAUSED);
  g_assert_cmpint (g_atomic_int_get (&n_answers), >, 0);
}

/* A clock that stands at 0, but says 60 s to a reader that its gate has held. */
typedef struct {
  GstClock parent;
  Gate gate;
} GatedClock;

typedef GstClockClass GatedClockClass;

GType gated_clock_get_type (void);
G_DEFINE_TYPE (GatedClock, gated_clock, GST_TYPE_CLOCK)

static GstClockTime
read_gated_clock (GstClock *clock)
{
  return pass_gate (&((GatedClock *) clock)->gate) ? 60 * GST_SECOND : 0;
}

static void
gated_clock_class_init (GatedClockClass *klass)
{
  klass->get_internal_time = read_gated_clock;
}

static void
gated_clock_init (GatedClock *self)
{
}

static gpointer
pause_element (gpointer rig)
{
  rig_set_state (rig, GST_STATE_PAUSED);
  return NULL;
}

static gboolean
is_pausing (Rig *rig, gconstpointer unused)
{
  GST_OBJECT_LOCK (rig->element);
  gboolean pausing = GST_STATE_TARGET (rig->element) == GST_STATE_PAUSED;
  GST_OBJECT_UNLOCK (rig->element);
  return pausing;
}

static void
test_pause_while_reading_the_clock (void)
{
  g_autoptr (GstClock) clock = gst_object_ref_sink (g_object_new (gated_clock_get_type (), NULL));
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);
  Gate *gate = &((GatedClock *) clock)->gate;

  rig_wait_for_event (rig, rig->text, GST_EVENT_GAP);
  g_atomic_int_set (&gate->armed, TRUE);
  gst_element_set_clock (rig->element, clock);
  rig_wait (rig, is_set, &gate->reached);

  /* The task reads the clock with its lock held, which the state change then waits for. */
  GThread *pauser = g_thread_new ("pause", pause_element, rig);

  rig_wait (rig, is_pausing, NULL);
  g_usleep (GRACE_US);
  g_atomic_int_set (&gate->armed, FALSE);
  g_thread_join (pauser);
  rig_finish (rig);
  g_assert_cmpuint (rig_get_position (rig), ==, 0);
}

void
add_race_tests (void)
{
  g_test_add_func ("/races/release-from-own-probe", test_release_from_own_probe);
  g_test_add_func ("/races/release-during-state-change", test_release_during_state_change);
  g_test_add_func ("/races/flush-during-deactivation", test_flush_during_deactivation);
  g_test_add_func ("/races/link-during-push", test_link_during_push);
  g_test_add_func ("/races/negotiation-recovers", test_negotiation_recovers);
  g_test_add_func ("/races/query-from-stream-status", test_query_from_stream_status);
  g_test_add_func ("/races/pause-while-reading-the-clock", test_pause_while_reading_the_clock);
}

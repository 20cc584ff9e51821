/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * stenoccenc's pads: caps, timestamps, events, queries and warnings.
 */
#include "groups.h"
#include "receiver.h"
#include "rig.h"

#define CC_DATA_25 "closedcaption/x-cea-708,framerate=25/1"
#define FRAME (40 * MS)

/* Reads the frames so far, which must cover @from to @to, and checks the screen after them. */
static void
watch (Rig *rig, Receiver *receiver, GstClockTime from, GstClockTime to, const gchar *screen)
{
  while (gst_harness_buffers_in_queue (rig->harness) > 0) {
    g_autoptr (GstBuffer) buffer = gst_harness_pull (rig->harness);
    guint8 bytes[128];

    g_assert_cmpuint (GST_BUFFER_PTS (buffer), ==, from);
    from += GST_BUFFER_DURATION (buffer);
    receiver_feed (receiver, bytes, gst_buffer_extract (buffer, 0, bytes, sizeof bytes));
  }
  g_assert_cmpuint (from, ==, to);

  g_autofree gchar *cea608 = decoder_608_get_screen (&receiver->cea608);
  g_autofree gchar *cea708 = decoder_708_get_screen (&receiver->cea708);

  g_assert_cmpstr (cea608, ==, screen);
  g_assert_cmpstr (cea708, ==, screen);
}

static guint
count_gaps (Rig *rig)
{
  guint n_gaps = 0;

  for (GstEvent *event; (event = gst_harness_try_pull_event (rig->harness)) != NULL;) {
    n_gaps += GST_EVENT_TYPE (event) == GST_EVENT_GAP;
    gst_event_unref (event);
  }
  return n_gaps;
}

static void
test_formats (void)
{
  static const struct {
    const gchar *caps;
    gsize size;
    guint n_frames; /* in 1001 s */
  } cases[] = {
    { "ANY", 60, 30000 },
    { "closedcaption/x-cea-708,framerate=60000/1001", 30, 60000 },
    { "closedcaption/x-cea-608,framerate=25/1", 2, 25025 },
    { "closedcaption/x-cea-608,format=s334-1a,framerate=50/1", 3, 50050 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new ("stenoccenc", cases[i].caps);
    g_autoptr (Receiver) receiver = receiver_new ();

    rig_say (rig, "¿Qué?", 0, GST_SECOND);
    while (gst_harness_buffers_in_queue (rig->harness) > 0) {
      g_autoptr (GstBuffer) buffer = gst_harness_pull (rig->harness);
      guint8 bytes[128];
      gsize size = gst_buffer_extract (buffer, 0, bytes, sizeof bytes);

      g_assert_cmpuint (size, ==, cases[i].size);
      if (size > 3)
        receiver_feed (receiver, bytes, size);
      else if (size == 2 || bytes[0] == 0x80)
        decoder_608_feed (&receiver->cea608, bytes[size - 2], bytes[size - 1]);
    }

    g_autofree gchar *rows = decoder_608_get_rows (&receiver->cea608);

    g_assert_cmpstr (rows, ==, "¿Qué?\n");
    gst_harness_set_drop_buffers (rig->harness, TRUE);
    rig_send (rig, gst_event_new_gap (GST_SECOND, 1000 * GST_SECOND));
    g_assert_cmpuint (gst_harness_buffers_received (rig->harness), ==, cases[i].n_frames);
  }
}

static void
test_renegotiation (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc", CC_DATA_25);
  g_autoptr (Receiver) receiver = receiver_new ();

  rig_say (rig, "abcdefgh", 0, 5 * FRAME);
  watch (rig, receiver, 0, 5 * FRAME, "ab\n");
  gst_harness_set_sink_caps_str (rig->harness, "closedcaption/x-cea-708,framerate=50/1");
  rig_send (rig, gst_event_new_gap (5 * FRAME, 800 * MS));
  g_assert_cmpuint (gst_harness_buffers_in_queue (rig->harness), ==, 40);
  watch (rig, receiver, 5 * FRAME, GST_SECOND, "abcdefgh\n");

  gst_harness_set_sink_caps_str (rig->harness, "closedcaption/x-cea-708,framerate=15/1");
  g_assert_cmpint (rig_say (rig, "no", GST_SECOND, FRAME), ==, GST_FLOW_NOT_NEGOTIATED);
  rig_expect (rig, GST_MESSAGE_ERROR, "frame rate");
}

static void
test_gaps_speakers_and_the_end (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc rows=2 clear-after=2000", CC_DATA_25);
  g_autoptr (Receiver) receiver = receiver_new ();

  rig_send (rig, gst_event_new_gap (0, 0));
  g_assert_cmpuint (count_gaps (rig), ==, 1);
  rig_send (rig, gst_event_new_gap (0, 1010 * MS));
  watch (rig, receiver, 0, 1040 * MS, "");
  rig_say (rig, "Who", 1010 * MS, 390 * MS);
  rig_say (rig, "is", GST_CLOCK_TIME_NONE, GST_CLOCK_TIME_NONE);
  rig_say (rig, "", 1400 * MS, FRAME);
  rig_say (rig, "it?", 1600 * MS, 400 * MS);
  rig_send (rig,
      gst_event_new_custom (
          GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty ("rstranscribe/speaker-change")));
  rig_say (rig, "Me.", 2000 * MS, 400 * MS);
  watch (rig, receiver, 1040 * MS, 2400 * MS, "Who is it?\nMe.\n");
  rig_send (rig, gst_event_new_gap (2400 * MS, 2000 * MS));
  watch (rig, receiver, 2400 * MS, 4400 * MS, "Who is it?\nMe.\n");
  rig_send (rig, gst_event_new_gap (4400 * MS, FRAME));
  watch (rig, receiver, 4400 * MS, 4440 * MS, "");

  rig_say (rig, "Goodbye.", 5000 * MS, FRAME);
  rig_send (rig, gst_event_new_eos ());
  watch (rig, receiver, 4440 * MS, 7280 * MS, "");
  g_assert_cmpstr (receiver->cea608.past->str, ==, "Who is it?\nMe.\nGoodbye.\n");
  g_assert_cmpuint (count_gaps (rig), ==, 0);
}

static void
test_pop_on_holds_frames_back (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc mode=pop-on", CC_DATA_25);
  g_autoptr (Receiver) receiver = receiver_new ();

  rig_send (rig, gst_event_new_gap (0, 2000 * MS));
  g_assert_cmpuint (count_gaps (rig), ==, 1);
  rig_say (rig, "A cue that needs\ntime to load.", 10000 * MS, 3000 * MS);
  watch (rig, receiver, 0, 10000 * MS, "");
  rig_send (rig, gst_event_new_gap (13000 * MS, FRAME));
  watch (rig, receiver, 10000 * MS, 10040 * MS, "A cue that needs\ntime to load.\n");
  rig_send (rig, gst_event_new_eos ());
  watch (rig, receiver, 10040 * MS, 13040 * MS, "");
}

static void
test_seeks_and_segments (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc", CC_DATA_25);
  g_autoptr (Receiver) receiver = receiver_new ();

  rig_say (rig, "abcdefghijklmnopqrstuvwxyz", 0, 6 * FRAME);
  watch (rig, receiver, 0, 6 * FRAME, "abcd\n");

  /* A flush forgets the rest, and the receiver's screen is erased. */
  rig_flush (rig);
  rig_send_segment (rig, (GstSegment){ .start = 60010 * MS, .stop = 61010 * MS });
  rig_say (rig, "before", 59000 * MS, 500 * MS);
  rig_say (rig, "inside", 60000 * MS, 500 * MS);
  rig_say (rig, "carried", 60950 * MS, 500 * MS);
  rig_say (rig, "after", 62000 * MS, 500 * MS);
  watch (rig, receiver, 60010 * MS, 61010 * MS, "inside c\n");

  /* Without a flush, text and running time go on. */
  rig_send_segment (rig, (GstSegment){ .start = 5000 * MS, .base = 1000 * MS });
  rig_say (rig, "over", 5000 * MS, 1000 * MS);
  watch (rig, receiver, 5000 * MS, 6000 * MS, "inside carried over\n");

  /* As stenotranscriber announces timestamps that run backwards. */
  rig_send_segment (rig, (GstSegment){ .start = 5000 * MS, .base = 1000 * MS });
  rig_say (rig, "back", 5200 * MS, 400 * MS);
  watch (rig, receiver, 5200 * MS, 5600 * MS, "inside carried over back\n");

  rig_flush (rig);
  rig_send_segment (rig, (GstSegment){ .rate = -1, .stop = 5000 * MS });
  rig_expect (rig, GST_MESSAGE_WARNING, "reverse");
  g_assert_cmpint (rig_say (rig, "backwards", 1000 * MS, 400 * MS), ==, GST_FLOW_OK);
  g_assert_cmpuint (gst_harness_buffers_in_queue (rig->harness), ==, 0);

  rig_flush (rig);
  rig_send_segment (rig, (GstSegment){ .stop = 1000 * MS });
  rig_say (rig, "unfinished", 900 * MS, 100 * MS);
  rig_send (rig, gst_event_new_eos ());
  rig_expect (rig, GST_MESSAGE_WARNING, "ended before");
}

static void
test_a_jump_is_not_padded (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc", CC_DATA_25);

  rig_say (rig, "late", GST_SECOND * 3600 * 1000, GST_SECOND);
  g_assert_cmpuint (gst_harness_buffers_received (rig->harness), ==, 1 + 25);
  g_assert_cmpuint (count_gaps (rig), ==, 1);
}

static void
test_latency (void)
{
  g_autoptr (Rig) roll_up = rig_new ("stenoccenc", CC_DATA_25);
  g_autoptr (Rig) pop_on = rig_new ("stenoccenc mode=pop-on", CC_DATA_25);

  gst_harness_set_upstream_latency (roll_up->harness, 1500 * MS);
  gst_harness_set_upstream_latency (pop_on->harness, 8500 * MS);
  g_assert_cmpuint (gst_harness_query_latency (roll_up->harness), ==, 1542 * MS);
  g_assert_cmpuint (gst_harness_query_latency (pop_on->harness), ==, 11542 * MS);
}

static void
test_bad_text_warns_once (void)
{
  g_autoptr (Rig) rig = rig_new ("stenoccenc max-backlog=1000", CC_DATA_25);
  g_autofree gchar *flood = g_strnfill (1000000, 'x');
  guint64 n_dropped;

  rig_say (rig, "Привет", 0, GST_SECOND);
  rig_say (rig, "こんにちは", GST_SECOND, GST_SECOND);
  rig_expect (rig, GST_MESSAGE_WARNING, "П (U+041F)");
  rig_expect (rig, GST_MESSAGE_WARNING, NULL);

  for (guint i = 0; i < 200; i++)
    rig_say (rig, "faster-than-anyone-speaks", (20 + i) * MS * 100, 100 * MS);
  rig_expect (rig, GST_MESSAGE_WARNING, "faster");
  rig_expect (rig, GST_MESSAGE_WARNING, NULL);
  g_object_get (rig->harness->element, "dropped-rows", &n_dropped, NULL);
  /* A row takes 16 of the 500 frames, and a second's worth still waits. */
  g_assert_cmpuint (n_dropped, >=, 200 - 32 - 17);
  g_assert_cmpuint (n_dropped, <=, 200 - 32 - 10);

  rig_say (rig, flood, 60 * GST_SECOND, 0);
  rig_expect (rig, GST_MESSAGE_WARNING, "faster");
  rig_send (rig, gst_event_new_eos ());
  g_assert_cmpuint (gst_harness_buffers_received (rig->harness), <, 66 * 25);
}

void
add_encoder_tests (void)
{
  g_test_add_func ("/encoder/formats", test_formats);
  g_test_add_func ("/encoder/renegotiation", test_renegotiation);
  g_test_add_func ("/encoder/gaps-speakers-and-the-end", test_gaps_speakers_and_the_end);
  g_test_add_func ("/encoder/pop-on-holds-frames-back", test_pop_on_holds_frames_back);
  g_test_add_func ("/encoder/seeks-and-segments", test_seeks_and_segments);
  g_test_add_func ("/encoder/a-jump-is-not-padded", test_a_jump_is_not_padded);
  g_test_add_func ("/encoder/latency", test_latency);
  g_test_add_func ("/encoder/bad-text-warns-once", test_bad_text_warns_once);
}

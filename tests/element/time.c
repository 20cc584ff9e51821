/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Timestamps, discontinuities, segments, seeks and caps changes on input that is not live.
 */
#include "groups.h"
#include "rig.h"

/* One step a sentence, for tests that are not about the steps. */
#define CHEAP "latency=4000"

static gchar *
describe_words (Rig *rig)
{
  g_autoptr (GArray) words = rig_get_words (rig);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < words->len; i++) {
    g_string_append_printf (text, "%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n",
        WORD (words, i)->text, WORD (words, i)->start, WORD (words, i)->end);
  }
  return g_string_free (text, FALSE);
}

/* The speech at 48 kHz, in buffers of @size bytes. Only whole frames can have timestamps. */
static gchar *
hear_in_buffers_of (gsize size)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  gsize total = speech->n_samples * 3 * sizeof (float);
  g_autofree float *samples = g_malloc (total);

  for (gsize i = 0; i < speech->n_samples * 3; i++)
    samples[i] = speech->samples[i / 3];
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS ",rate=48000");
  for (gsize first = 0; first < total; first += size) {
    GstBuffer *buffer =
        gst_buffer_new_memdup ((gchar *) samples + first, MIN (size, total - first));

    if (size % sizeof (float) == 0)
      GST_BUFFER_PTS (buffer) = gst_util_uint64_scale (first / sizeof (float), GST_SECOND, 48000);
    g_assert_cmpint (gst_harness_push (rig->harness, buffer), ==, GST_FLOW_OK);
  }
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_short_sentences (rig, 1);
  return describe_words (rig);
}

static void
test_buffer_sizes (void)
{
  g_autofree gchar *whole = hear_in_buffers_of (4000000);
  g_autofree gchar *tiny = hear_in_buffers_of (148);
  g_autofree gchar *ragged = hear_in_buffers_of (4097);

  g_assert_cmpstr (tiny, ==, whole);
  g_assert_cmpstr (ragged, ==, whole);
}

static void
push_endless_gap (Rig *rig)
{
  gst_harness_push_event (rig->harness, gst_event_new_gap (rig->next_pts, GST_CLOCK_TIME_NONE));
}

static void
push_gap (Rig *rig)
{
  gst_harness_push_event (rig->harness, gst_event_new_gap (rig->next_pts, 20 * GST_SECOND));
  rig->next_pts += 20 * GST_SECOND;
  rig_wait_for_position (rig, rig->next_pts);
}

static void
push_segment (Rig *rig)
{
  rig_push_segment (rig, 7 * GST_SECOND, rig->next_pts, 1);
}

static void
jump_ahead (Rig *rig)
{
  rig->next_pts += 2 * 3600 * GST_SECOND;
  rig_push_silence (rig, MS);
}

static void
jump_back (Rig *rig)
{
  rig->next_pts = GST_SECOND;
  rig_push_silence (rig, MS);
}

/* The first sentence leaves with no more audio to push it out, and the second has its own times. */
static void
test_break (gconstpointer data)
{
  void (*make_break) (Rig *) = (void (*) (Rig *)) data;
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);

  rig->next_pts = 100 * GST_SECOND;
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_expect_restart (rig);
  make_break (rig);
  rig_wait_for_event (rig, rig->text, GST_EVENT_CUSTOM_DOWNSTREAM);

  g_autoptr (GArray) earlier = rig_get_words (rig);
  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "11");

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (earlier, 0, 100 * GST_SECOND);
  check_sentence_time (words, earlier->len, start);
  g_assert_cmpuint (rig_get_position (rig), ==, rig->next_pts);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);
}

typedef enum {
  LOSS_UNMARKED,
  LOSS_DISCONT,
  LOSS_GAP,
} LossMark;

/* Packets of 20 ms. Single ones are lost, and then 300 ms in the pause after "not". The engine
 * hears one run, with the short holes closed and silence in the long one. */
static void
test_packet_loss (gconstpointer data)
{
  const gsize packet = SPEECH_RATE / 50;
  LossMark mark = GPOINTER_TO_INT (data);
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  gboolean after_loss = FALSE;

  for (gsize i = 0; (i + 1) * packet <= speech->n_samples; i++) {
    gboolean in_outage = i >= 50 && i < 65;

    if (in_outage)
      rig_expect (rig, NULL, packet);
    if (in_outage || i % 40 == 39) {
      if (mark == LOSS_GAP)
        gst_harness_push_event (rig->harness, gst_event_new_gap (i * 20 * MS, 20 * MS));
      after_loss = TRUE;
      continue;
    }

    GstBuffer *buffer = make_audio (speech->samples + i * packet, packet, i * 20 * MS);

    if (after_loss && mark == LOSS_DISCONT)
      GST_BUFFER_FLAG_SET (buffer, GST_BUFFER_FLAG_DISCONT);
    after_loss = FALSE;
    rig_expect (rig, speech->samples + i * packet, packet);
    g_assert_cmpint (gst_harness_push (rig->harness, buffer), ==, GST_FLOW_OK);
  }
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "1");
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, 0, 0);
}

/* Words are the same as with that much more latency. */
static void
test_lateness_is_time_to_recognise (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("latency=0 lateness=30000", FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_transcript (rig, "1");
  g_assert_cmpuint (rig_get_stat (rig, "encoder-passes"), <=, 3);
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_WARNING), ==, 0);
}

/* A second of silence in each format takes a second. */
static void
test_wide_audio (void)
{
  static const struct {
    gint rate;
    gint n_channels;
    const gchar *layout;
  } formats[] = { { 1, 2, "interleaved" }, { 4000, 16, "non-interleaved" },
    { 768000, 1, "interleaved" }, { 8000, 128, "interleaved" }, { 8000, 128, "non-interleaved" } };

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
    g_autofree gchar *caps =
        g_strdup_printf ("audio/x-raw,format=S16LE,rate=%d,channels=%d,layout=%s", formats[i].rate,
            formats[i].n_channels, formats[i].layout);
    gsize size = formats[i].rate * formats[i].n_channels * sizeof (gint16);

    gst_harness_set_src_caps_str (rig->harness, caps);
    g_assert_cmpint (
        gst_harness_push (rig->harness, gst_buffer_new_wrapped (g_malloc0 (size), size)), ==,
        GST_FLOW_OK);
    rig_finish (rig);
    g_assert_cmpuint (rig_get_position (rig), ==, GST_SECOND);
    g_assert_cmpfloat_with_epsilon (rig_get_stat (rig, "audio-time"), GST_SECOND, 21 * MS);
  }
}

static const GstSegment *
get_last_segment (Rig *rig)
{
  const GstSegment *segment = NULL;

  for (guint i = 0; i < rig->text->len; i++) {
    GstEvent *event = OUTPUT (rig->text, i)->event;

    if (event != NULL && GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT)
      gst_event_parse_segment (event, &segment);
  }
  g_assert_nonnull (segment);
  return segment;
}

static void
test_rate_and_lateness (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP " lateness=250", FALSE);

  rig_push_segment (rig, 10 * GST_SECOND, 3 * GST_SECOND, 2);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autoptr (GArray) words = rig_get_words (rig);
  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);
  GstClockTime start = WORD (words, 0)->start;

  check_sentence_time (words, 0, 10 * GST_SECOND);
  g_assert_cmpuint (get_last_segment (rig)->base, ==, 3250 * MS);
  g_assert_cmpfloat (get_last_segment (rig)->rate, ==, 2);
  g_assert_cmpuint (get_uint64 (results->pdata[0], "stream-time"), ==, start);
  g_assert_cmpuint (get_uint64 (results->pdata[0], "running-time"), ==,
      3 * GST_SECOND + (start - 10 * GST_SECOND) / 2);
}

static void
test_audio_before_the_segment (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);
  g_autoptr (StenoTestSpeech) unwanted = steno_test_speech_load (4);

  rig_push_segment (rig, get_speech_duration (unwanted), 0, 1);
  rig->next_pts = 0;
  rig_push_sentence (rig, 4);
  g_ptr_array_set_size (rig->runs, 0);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "1");
}

/* From the middle of a word on, the audio is planar 16-bit stereo at twice the rate. */
static void
test_caps_change (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (GstCaps) caps = gst_caps_from_string (
      "audio/x-raw,format=" GST_AUDIO_NE (S16) ",rate=32000,channels=2,layout=non-interleaved");
  gsize n_before = speech->n_samples * 3 / 5, n_frames = (speech->n_samples - n_before) * 2;
  gint16 *planes = g_new0 (gint16, 2 * n_frames);

  for (gsize i = 0; i < n_frames; i++)
    planes[n_frames + i] = (gint16) (speech->samples[n_before + i / 2] * G_MAXINT16);
  rig_push (rig, speech->samples, n_before);
  g_assert_true (gst_harness_push_event (rig->harness, gst_event_new_caps (caps)));
  g_assert_cmpint (gst_harness_push (rig->harness, gst_buffer_new ()), ==, GST_FLOW_OK);
  gst_harness_push (rig->harness, gst_buffer_new_wrapped (planes, 2 * n_frames * sizeof *planes));
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, 0, 0);
  g_assert_cmpuint (rig_count_utterances (rig), ==, 1);
  g_assert_cmpuint (rig_get_position (rig), ==, get_speech_duration (speech));
}

static void
test_flush (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (3);

  rig_push (rig, speech->samples, 2 * SPEECH_RATE);
  rig_wait_for_message (rig, GST_MESSAGE_ELEMENT);
  gst_harness_push_event (rig->harness, gst_event_new_flush_start ());
  gst_harness_push_event (rig->harness, gst_event_new_flush_stop (TRUE));
  rig_forget (rig);
  rig_push_segment (rig, 50 * GST_SECOND, 0, 1);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, 0, 50 * GST_SECOND);
}

static Rig *
open_file (const gchar *sinks)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  Rig *rig = rig_new_pipeline (
      "filesrc location=%s ! wavparse ! TRANSCRIBER name=t " CHEAP " ! %s", speech->path, sinks);

  rig_set_state (rig, GST_STATE_PAUSED);
  rig_wait_for_message (rig, GST_MESSAGE_ASYNC_DONE);
  return rig;
}

static void
test_seek_after_eos (void)
{
  g_autoptr (Rig) rig = open_file ("fakesink t.audio_src ! fakesink");

  rig_finish (rig);

  g_autofree gchar *first = describe_words (rig);

  rig_forget (rig);
  g_assert_true (gst_element_seek_simple (rig->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autofree gchar *second = describe_words (rig);

  g_assert_cmpstr (second, ==, first);
}

static void
test_segment_seek (void)
{
  g_autoptr (Rig) rig = open_file ("fakesink");

  rig_finish (rig);
  rig_forget (rig);
  g_assert_true (gst_element_seek_simple (
      rig->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT, 0));
  rig_wait_for_event (rig, rig->text, GST_EVENT_SEGMENT_DONE);
  rig_check_transcript (rig, "1");
  g_assert_true (gst_element_seek_simple (rig->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_NONE, 0));
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "11");
  g_assert_cmpuint (get_last_segment (rig)->base, >, 2 * GST_SECOND);
}

static void
test_next_stream_after_eos (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);

  rig_push_silence (rig, GST_SECOND);
  rig_finish (rig);
  rig_forget (rig);
  gst_harness_push_event (rig->harness, gst_event_new_stream_start ("next"));
  rig_push_segment (rig, 0, GST_SECOND, 1);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "1");
}

static void
test_reverse (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  GstSegment segment;

  gst_segment_init (&segment, GST_FORMAT_TIME);
  segment.rate = -1;
  segment.stop = 2 * GST_SECOND;
  gst_harness_push_event (rig->harness, gst_event_new_segment (&segment));
  for (gint second = 1; second >= 0; second--) {
    gst_harness_push (rig->harness,
        make_audio (speech->samples + second * SPEECH_RATE, SPEECH_RATE, second * GST_SECOND));
  }
  rig_finish (rig);
  check_fault (rig_wait_for_message (rig, GST_MESSAGE_WARNING), GST_STREAM_ERROR,
      GST_STREAM_ERROR_NOT_IMPLEMENTED, "backwards");
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ELEMENT), ==, 0);
  g_assert_cmpuint (rig_get_position (rig), ==, GST_SECOND);
}

/* The clock runs on, and a file's words keep their times all the same. */
static void
test_clock_is_ignored (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);

  rig_set_clock (rig, 60 * GST_SECOND);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  g_assert_cmpuint (rig_get_position (rig), ==, rig->next_pts);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);
}

void
add_time_tests (void)
{
  g_test_add_func ("/time/buffer-sizes", test_buffer_sizes);
  g_test_add_data_func ("/time/break-endless-gap", push_endless_gap, test_break);
  g_test_add_data_func ("/time/break-gap", push_gap, test_break);
  g_test_add_data_func ("/time/break-segment", push_segment, test_break);
  g_test_add_data_func ("/time/break-jump-ahead", jump_ahead, test_break);
  g_test_add_data_func ("/time/break-jump-back", jump_back, test_break);
  g_test_add_data_func ("/time/loss-unmarked", GINT_TO_POINTER (LOSS_UNMARKED), test_packet_loss);
  g_test_add_data_func ("/time/loss-discont", GINT_TO_POINTER (LOSS_DISCONT), test_packet_loss);
  g_test_add_data_func ("/time/loss-gap", GINT_TO_POINTER (LOSS_GAP), test_packet_loss);
  g_test_add_func ("/time/wide-audio", test_wide_audio);
  g_test_add_func ("/time/lateness-is-time-to-recognise", test_lateness_is_time_to_recognise);
  g_test_add_func ("/time/rate-and-lateness", test_rate_and_lateness);
  g_test_add_func ("/time/audio-before-the-segment", test_audio_before_the_segment);
  g_test_add_func ("/time/caps-change", test_caps_change);
  g_test_add_func ("/time/flush", test_flush);
  g_test_add_func ("/time/seek-after-eos", test_seek_after_eos);
  g_test_add_func ("/time/segment-seek", test_segment_seek);
  g_test_add_func ("/time/next-stream-after-eos", test_next_stream_after_eos);
  g_test_add_func ("/time/reverse", test_reverse);
  g_test_add_func ("/time/clock-is-ignored", test_clock_is_ignored);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * audio_src, combined flow returns, and branches that rejoin the text.
 */
#include "groups.h"
#include "rig.h"

/* Every final word rides on one buffer: if @on_time, the one in which it starts. */
static void
check_words_on_audio (Rig *rig, gboolean on_time)
{
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->audio);
  g_autoptr (GArray) carried = g_array_new (FALSE, FALSE, sizeof (Word));
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree gchar *transcript = rig_get_transcript (rig);

  for (guint i = 0; i < buffers->len; i++) {
    GstBuffer *buffer = buffers->pdata[i];
    guint first = carried->len;

    append_words (carried, get_meta (buffer));
    for (guint k = first; k < carried->len; k++) {
      g_string_append_printf (text, "%s ", WORD (carried, k)->text);
      g_assert_cmpuint (
          WORD (carried, k)->start, <, GST_BUFFER_PTS (buffer) + GST_BUFFER_DURATION (buffer));
      g_assert_cmpint (WORD (carried, k)->start >= GST_BUFFER_PTS (buffer), ==, on_time);
    }
  }
  g_assert_cmpuint (carried->len, >, 0);
  g_assert_cmpuint (steno_test_count_word_errors (transcript, text->str), ==, 0);
}

static void
test_unchanged_with_words (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (Rig) rig =
      rig_new_pipeline ("filesrc location=%s ! wavparse ! audioconvert ! "
                        "TRANSCRIBER name=t t.audio_src ! " SPEECH_CAPS " ! fakesink",
          speech->path);
  gsize first = 0;

  rig_finish (rig);
  rig_check_transcript (rig, "1");
  check_words_on_audio (rig, TRUE);

  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->audio);

  for (guint i = 0; i < buffers->len; i++) {
    gsize size = gst_buffer_get_size (buffers->pdata[i]);

    g_assert_cmpuint (GST_BUFFER_PTS (buffers->pdata[i]), ==, first * GST_SECOND / SPEECH_RATE);
    g_assert_cmpint (
        gst_buffer_memcmp (buffers->pdata[i], 0, speech->samples + first, size), ==, 0);
    first += size / sizeof (float);
  }
  g_assert_cmpuint (first, ==, speech->n_samples);
}

/* The worker stands still, so only the clock lets audio go, and its words ride on later buffers. */
static void
test_live_deadline (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);
  g_autoptr (GstPad) sink = rig_link_audio (rig);

  rig_hold_worker (rig, TRUE);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_wait_until_held (rig);

  GstClockTime spoken = rig->next_pts;

  rig_push_silence (rig, GST_SECOND);
  rig_set_clock (rig, spoken + 1450 * MS);
  rig_wait_for_audio (rig, spoken);

  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->audio);

  g_assert_cmpuint (GST_BUFFER_PTS (buffers->pdata[buffers->len - 1]), <, spoken);
  rig_hold_worker (rig, FALSE);
  rig_finish (rig);
  rig_wait_for_event (rig, rig->audio, GST_EVENT_EOS);
  check_words_on_audio (rig, FALSE);
}

static void
test_request_and_release_while_playing (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  for (guint round = 0; round < 3; round++) {
    rig_push_silence (rig, GST_SECOND);

    g_autoptr (GstPad) sink = rig_link_audio (rig);
    g_autoptr (GstPad) pad = gst_pad_get_peer (sink);
    GstClockTime awaited = rig->next_pts + GST_SECOND;

    rig_push_silence (rig, 4 * GST_SECOND);
    rig_wait_for_audio (rig, awaited);
    g_assert_true (gst_pad_has_current_caps (sink));
    gst_element_release_request_pad (rig->element, pad);
    g_assert_cmpint (GST_EVENT_TYPE (OUTPUT (rig->audio, 0)->event), ==, GST_EVENT_STREAM_START);
    g_array_set_size (rig->audio, 0);
  }
  rig_push_silence (rig, GST_SECOND);
  rig_finish (rig);
}

/* The stream is longer than the audio pad's queue. Only mp4mux needs another, since it writes
 * nothing between two cues. */
static void
test_both_pads_into_one_muxer (gconstpointer muxer)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (Rig) rig = rig_new_pipeline (
      "concat name=join ! TRANSCRIBER name=t text-unit=captions latency=4000 ! mux. t.audio_src ! "
      "audioresample ! opusenc complexity=0 ! %s name=mux ! filesink location=/dev/null "
      "filesrc location=%s ! wavparse ! join. audiotestsrc wave=silence samplesperbuffer=1600 "
      "num-buffers=400 ! audio/x-raw,format=S16LE,rate=16000,channels=1 ! join.",
      (const gchar *) muxer, speech->path);

  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "1");
}

typedef struct {
  const gchar *properties;
  const gchar *joiner;
  const gchar *pad;
  guint queue_ms;
} Rejoin;

/* Audio and video come from one thread, as from a demuxer, and the video waits for the text in a
 * queue only a little longer than the reported latency. */
static void
test_rejoin (gconstpointer data)
{
  const Rejoin *rejoin = data;
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (0, 2, 505);
  g_autoptr (Rig) rig = rig_new_pipeline (
      "appsrc name=source format=time max-bytes=0 caps=\"" SPEECH_CAPS "\" ! tee name=split ! "
      "TRANSCRIBER name=t %s ! text/x-raw ! %s name=join ! filesink location=/dev/null "
      "split. ! queue max-size-bytes=0 max-size-buffers=0 max-size-time=%u000000 ! capssetter "
      "join=false replace=true caps=video/x-raw,format=UYVY,width=80,height=40,framerate=10/1 ! "
      "join.%s",
      rejoin->properties, rejoin->joiner, rejoin->queue_ms, rejoin->pad);

  rig_play_samples (rig, speech->samples, 11 * SPEECH_RATE);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "01");
}

void
add_audio_pad_tests (void)
{
  static const Rejoin overlay = { "language-code=auto text-unit=rolling", "textoverlay",
    "video_sink", 1800 };
  static const Rejoin matroska = { "text-unit=captions", "matroskamux", "video_0", 9000 };
  /* It waits for the next cue whatever GAPs it gets, so its queue can have no time limit. */
  static const Rejoin quicktime = { "text-unit=captions", "qtmux", "video_0", 0 };

  g_test_add_func ("/audio-pad/unchanged-with-words", test_unchanged_with_words);
  g_test_add_func ("/audio-pad/live-deadline", test_live_deadline);
  g_test_add_func ("/audio-pad/request-and-release", test_request_and_release_while_playing);
  g_test_add_data_func ("/audio-pad/into-matroska", "matroskamux", test_both_pads_into_one_muxer);
  g_test_add_data_func ("/audio-pad/into-mp4",
      "queue max-size-time=0 max-size-bytes=0 max-size-buffers=0 ! mp4mux",
      test_both_pads_into_one_muxer);
  g_test_add_data_func ("/rejoin/overlay", &overlay, test_rejoin);
  g_test_add_data_func ("/rejoin/matroska", &matroska, test_rejoin);
  g_test_add_data_func ("/rejoin/quicktime", &quicktime, test_rejoin);
}

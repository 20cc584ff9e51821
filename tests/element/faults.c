/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Bad settings and bad input.
 */
#include "groups.h"
#include "rig.h"

typedef struct {
  const gchar *name;
  const gchar *pipeline;
  GQuark (*domain) (void);
  gint code;
  const gchar *phrase;
} Fault;

#define TONE "audiotestsrc ! TRANSCRIBER name=t "

static const Fault faults[] = {
  { "no-such-model", TONE "model=/no/such/folder ! fakesink", gst_resource_error_quark,
      GST_RESOURCE_ERROR_NOT_FOUND, "/no/such/folder" },
  { "unknown-language", TONE "language-code=tlh ! fakesink", gst_library_error_quark,
      GST_LIBRARY_ERROR_SETTINGS, "de, " },
  { "masked-backend", TONE "backend=vulkan ! fakesink", gst_resource_error_quark,
      GST_RESOURCE_ERROR_NOT_FOUND, "mask" },
  { "absent-backend", TONE "backend=metal backend-mask=all ! fakesink", gst_resource_error_quark,
      GST_RESOURCE_ERROR_NOT_FOUND, "metal" },
  { "unknown-field", TONE "compile-profile=profile,fuse=true ! fakesink", gst_library_error_quark,
      GST_LIBRARY_ERROR_SETTINGS, "fuse" },
  { "unknown-value", TONE "compile-profile=profile,precision=f8 ! fakesink",
      gst_library_error_quark, GST_LIBRARY_ERROR_SETTINGS, "f8" },
  { "bad-replacements", TONE "replacements=d*rn ! fakesink", gst_library_error_quark,
      GST_LIBRARY_ERROR_SETTINGS, "d*rn" },
  { "zero-streams", TONE "cuda-config=config,max-streams=0 ! fakesink", gst_library_error_quark,
      GST_LIBRARY_ERROR_SETTINGS, "max-streams" },
  { "byte-segment",
      "filesrc location=/dev/zero ! audio/x-raw,format=S16LE,rate=16000,channels=1,"
      "layout=interleaved ! TRANSCRIBER name=t ! fakesink",
      gst_stream_error_quark, GST_STREAM_ERROR_FORMAT, "rawaudioparse" },
  { "not-linked", TONE, gst_stream_error_quark, GST_STREAM_ERROR_FAILED, "not-linked" },
  { "not-linked-and-empty", "audiotestsrc num-buffers=0 ! TRANSCRIBER name=t",
      gst_stream_error_quark, GST_STREAM_ERROR_FAILED, "not-linked" },
  { "no-audio",
      "videotestsrc num-buffers=30 ! jpegenc ! matroskamux streamable=true ! decodebin ! "
      "TRANSCRIBER name=t ! fakesink",
      gst_stream_error_quark, GST_STREAM_ERROR_FAILED, "not-linked" },
};

static void
test_fault (gconstpointer data)
{
  const Fault *fault = data;
  g_autoptr (Rig) rig = rig_new_pipeline ("%s", fault->pipeline);

  gst_element_set_state (rig->pipeline, GST_STATE_PLAYING);
  check_fault (
      rig_wait_for_message (rig, GST_MESSAGE_ERROR), fault->domain (), fault->code, fault->phrase);
}

static void
test_recovers_in_ready (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (Rig) rig = rig_new_pipeline ("filesrc location=%s ! wavparse ! TRANSCRIBER name=t "
                                          "latency=4000 language-code=tlh ! fakesink",
      speech->path);

  gst_element_set_state (rig->pipeline, GST_STATE_PLAYING);
  rig_wait_for_message (rig, GST_MESSAGE_ERROR);
  /* Upstream's own error can come late enough to mark this change as failed. */
  gst_element_set_state (rig->pipeline, GST_STATE_READY);
  rig_forget (rig);
  g_object_set (rig->element, "language-code", "en-GB", NULL);
  rig_finish (rig);
  rig_check_transcript (rig, "1");
}

static void
test_short_streams (void)
{
  static const gsize lengths[] = { 0, 1, 159, 400, SPEECH_RATE / 5 };
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  for (guint i = 0; i < G_N_ELEMENTS (lengths); i++) {
    g_autoptr (Rig) rig = rig_new_playing ("language-code=auto", i % 2);

    gst_harness_push (rig->harness, gst_buffer_new ());
    rig_push (rig, speech->samples, lengths[i]);
    rig_finish (rig);
    rig_check_timeline (rig);
    g_assert_cmpuint (rig_get_position (rig), ==, rig->next_pts);
  }
}

static void
test_nothing_but_eos (void)
{
  g_autoptr (Rig) rig = rig_new ("");

  rig_start (rig, "text/plain", FALSE);
  rig_finish (rig);
  rig_check_timeline (rig);
}

static gint64
get_source_position (Rig *rig)
{
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (rig->pipeline), "source");
  gint64 position;

  g_assert_true (gst_element_query_position (source, GST_FORMAT_TIME, &position));
  return position;
}

static gboolean
has_filled_the_backlog (Rig *rig, gconstpointer unused)
{
  return get_source_position (rig) >= 5 * GST_SECOND;
}

/* The sink stays in preroll, so a file's source has to stop. Later it goes on, and nothing is lost.
 */
static void
test_back_pressure (void)
{
  g_autoptr (Rig) rig = rig_new_pipeline (
      "audiotestsrc name=source wave=silence samplesperbuffer=1600 num-buffers=900 ! " SPEECH_CAPS
      " ! TRANSCRIBER name=t ! fakesink t.audio_src ! fakesink");
  gint64 earlier = -1;

  rig_set_state (rig, GST_STATE_PAUSED);
  rig_wait_until_loaded (rig);
  rig_wait (rig, has_filled_the_backlog, NULL);
  while (get_source_position (rig) != earlier) {
    earlier = get_source_position (rig);
    g_assert_cmpint (earlier, <, 60 * GST_SECOND);
    g_usleep (G_USEC_PER_SEC / 5);
  }
  rig_finish (rig);
  g_assert_cmpuint (rig_get_stat (rig, "audio-time"), >=, 90 * GST_SECOND - 20 * MS);
}

void
add_fault_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++) {
    g_autofree gchar *path = g_strconcat ("/faults/", faults[i].name, NULL);

    g_test_add_data_func (path, &faults[i], test_fault);
  }
  g_test_add_func ("/faults/recovers-in-ready", test_recovers_in_ready);
  g_test_add_func ("/faults/short-streams", test_short_streams);
  g_test_add_func ("/faults/nothing-but-eos", test_nothing_but_eos);
  g_test_add_func ("/faults/back-pressure", test_back_pressure);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Properties, negotiation, preroll and the LATENCY query.
 */
#include "groups.h"
#include "rig.h"

static void
check_property (GstElement *element, const gchar *name, GType type, const gchar *expected)
{
  GParamSpec *spec = g_object_class_find_property (G_OBJECT_GET_CLASS (element), name);
  g_auto (GValue) value = G_VALUE_INIT;

  g_assert_nonnull (spec);
  g_assert_true (g_type_is_a (spec->value_type, type));
  g_object_get_property (G_OBJECT (element), name, &value);

  g_autofree gchar *text = gst_value_serialize (&value);

  g_assert_cmpstr (text, ==, expected);
}

static void
test_defaults (void)
{
  g_autoptr (GstElement) element = gst_element_factory_make ("stenotranscriber", NULL);

  check_property (element, "model", G_TYPE_STRING, "base");
  check_property (element, "language-code", G_TYPE_STRING, "auto");
  check_property (element, "latency", G_TYPE_UINT, "1500");
  check_property (element, "initial-prompt", G_TYPE_STRING, "\"\"");
  check_property (element, "lateness", G_TYPE_UINT, "0");
  check_property (element, "translate-latency", G_TYPE_UINT, "0");
  check_property (element, "text-unit", G_TYPE_ENUM, "words");
  check_property (element, "backend", G_TYPE_ENUM, "auto");
  check_property (element, "distribution-strategy", G_TYPE_ENUM, "load-balanced");
  check_property (element, "threads", G_TYPE_UINT, "0");
  check_property (element, "max-backlog", G_TYPE_UINT, "30000");
  check_property (element, "task", G_TYPE_ENUM, "transcribe");
  check_property (element, "end-of-turn", G_TYPE_UINT, "0");
  check_property (element, "replacements", G_TYPE_STRING, "\"\"");
  check_property (element, "post-messages", G_TYPE_BOOLEAN, "true");
}

static void
test_mask_bits (void)
{
  static const struct {
    const gchar *text;
    guint bits;
  } masks[] = { { NULL, 0xFFFFFFFF }, { "all", 0xFFFFFFFF }, { "cpu+vulkan", 0x5 },
    { "metal+cuda", 0xA }, { "rocm+other", 0x80000010 } };
  g_autoptr (GstElement) element = gst_element_factory_make ("stenotranscriber", NULL);

  for (guint i = 0; i < G_N_ELEMENTS (masks); i++) {
    guint bits;

    if (masks[i].text != NULL)
      gst_util_set_object_arg (G_OBJECT (element), "backend-mask", masks[i].text);
    g_object_get (element, "backend-mask", &bits, NULL);
    g_assert_cmphex (bits, ==, masks[i].bits);
  }
}

static void
test_stats (void)
{
  static const gchar *const zeroes[] = { "backlog", "skipped-time", "captures", "replays",
    "moved-words" };
  g_autoptr (Rig) rig = rig_new_playing ("compile-profile=p,precision=f32,fusion=0", FALSE);
  g_autoptr (GstStructure) stats = NULL;

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_transcript (rig, "1");
  rig_set_state (rig, GST_STATE_NULL);
  g_object_get (rig->element, "stats", &stats, NULL);
  g_assert_true (g_str_has_prefix (gst_structure_get_string (stats, "device"), "cpu"));
  g_assert_cmpstr (gst_structure_get_string (stats, "precision"), ==, "f32");
  g_assert_cmpuint (g_value_get_uint64 (gst_structure_get_value (stats, "lanes")), >=, 1);
  g_assert_cmpint (
      ABS (GST_CLOCK_DIFF (get_uint64 (stats, "audio-time"), rig->next_pts)), <=, 20 * MS);
  g_assert_cmpuint (get_uint64 (stats, "compute-time"), >, 0);
  g_assert_cmpuint (get_uint64 (stats, "plans-compiled"), >, 0);
  g_assert_cmpuint (get_uint64 (stats, "max-observed-delay"), >, 0);
  g_assert_cmpuint (get_uint64 (stats, "max-observed-delay"), <=, 1500 * MS);
  for (guint i = 0; i < G_N_ELEMENTS (zeroes); i++)
    g_assert_cmpuint (get_uint64 (stats, zeroes[i]), ==, 0);
}

static void
check_format (Rig *rig, const gchar *expected)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (rig->element, "src");
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  g_autofree gchar *text = gst_caps_to_string (caps);

  g_assert_cmpstr (text, ==, expected);
}

/* The source never sends a thing, and the sink prerolls all the same. */
static void
test_preroll_and_format (void)
{
  static const GstEventType opening[] = { GST_EVENT_STREAM_START, GST_EVENT_CAPS, GST_EVENT_SEGMENT,
    GST_EVENT_TAG, GST_EVENT_GAP };
  static const gchar *const cases[][2] = {
    { "fakesink", "text/x-raw, format=(string)utf8" },
    { "filesink location=/dev/null", "text/plain" },
    { "queue ! fdsink", "text/plain" },
    { "text/x-raw ! filesink location=/dev/null", "text/x-raw, format=(string)utf8" },
    { "application/x-json ! fdsink", "application/x-json" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new_pipeline ("appsrc ! TRANSCRIBER name=t ! %s", cases[i][0]);
    GstClockTime duration;

    rig_set_state (rig, GST_STATE_PAUSED);
    rig_wait_for_message (rig, GST_MESSAGE_ASYNC_DONE);
    check_format (rig, cases[i][1]);
    rig_set_state (rig, GST_STATE_NULL);
    g_assert_cmpuint (rig->text->len, ==, G_N_ELEMENTS (opening));
    for (guint k = 0; k < G_N_ELEMENTS (opening); k++)
      g_assert_cmpint (GST_EVENT_TYPE (OUTPUT (rig->text, k)->event), ==, opening[k]);
    gst_event_parse_gap (OUTPUT (rig->text, 4)->event, NULL, &duration);
    g_assert_cmpuint (duration, ==, 0);
  }
}

/* The other sink blocks the tee on the first buffer, long before there is a word. */
static void
test_preroll_behind_tee (void)
{
  g_autoptr (Rig) rig = rig_new_pipeline ("audiotestsrc ! tee name=split ! fakesink split. ! "
                                          "TRANSCRIBER name=t ! fakesink t.audio_src ! fakesink");

  rig_set_state (rig, GST_STATE_PAUSED);
  rig_wait_for_message (rig, GST_MESSAGE_ASYNC_DONE);
  g_assert_cmpuint (rig_get_position (rig), ==, 0);
}

/* Longer than the text pad waits for a segment. */
static void
wait_past_opening (void)
{
  g_usleep (G_USEC_PER_SEC / 2);
}

static gboolean
activate_slowly (GstPad *pad, GstObject *parent)
{
  wait_past_opening ();
  return gst_pad_activate_mode (pad, GST_PAD_MODE_PUSH, TRUE);
}

/* A pipeline whose sinks preroll before its decodebin can lose its EOS message. */
static void
test_no_preroll_before_decodebin (void)
{
  g_autoptr (Rig) rig = rig_new_pipeline (
      "appsrc name=source ! decodebin ! audioconvert ! TRANSCRIBER name=t latency=4000 ! fakesink");
  g_autoptr (GstElement) source = gst_bin_get_by_name (GST_BIN (rig->pipeline), "source");
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (GstPad) sinkpad = gst_element_get_static_pad (rig->element, "sink");
  GstFlowReturn flow;
  gchar *bytes;
  gsize size;

  /* The thread that changes state stalls after the text pad has started, and before decodebin. */
  gst_pad_set_activate_function (sinkpad, activate_slowly);
  rig_set_state (rig, GST_STATE_PAUSED);
  wait_past_opening ();
  g_mutex_lock (&rig->lock);
  g_assert_cmpuint (rig->text->len, ==, 0);
  g_mutex_unlock (&rig->lock);

  g_assert_true (g_file_get_contents (speech->path, &bytes, &size, NULL));

  g_autoptr (GstBuffer) file = gst_buffer_new_wrapped (bytes, size);

  g_signal_emit_by_name (source, "push-buffer", file, &flow);
  g_signal_emit_by_name (source, "end-of-stream", &flow);
  rig_finish (rig);
  rig_check_transcript (rig, "1");
}

static void
test_late_link (void)
{
  g_autoptr (Rig) rig =
      rig_new_pipeline ("appsrc ! TRANSCRIBER name=t filesink name=file location=/dev/null");
  g_autoptr (GstElement) file = gst_bin_get_by_name (GST_BIN (rig->pipeline), "file");

  rig_set_state (rig, GST_STATE_PAUSED);
  rig_wait_for_event (rig, rig->text, GST_EVENT_GAP);
  g_assert_true (gst_element_link (rig->element, file));
  rig_wait_for_message (rig, GST_MESSAGE_ASYNC_DONE);
  /* The link may catch the first gap on its way, and the sink then holds that until it plays. */
  rig_set_state (rig, GST_STATE_PLAYING);
  rig_wait_for_text_caps (rig, "text/plain");
  check_format (rig, "text/plain");
}

static void
check_latency (Rig *rig, gboolean live, GstClockTime minimum, GstClockTime maximum)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (rig->element, "src");
  g_autoptr (GstQuery) query = gst_query_new_latency ();
  GstClockTime found_minimum, found_maximum;
  gboolean found_live;

  g_assert_true (gst_pad_query (pad, query));
  gst_query_parse_latency (query, &found_live, &found_minimum, &found_maximum);
  g_assert_cmpint (found_live, ==, live);
  g_assert_cmpuint (found_minimum, ==, minimum);
  g_assert_cmpuint (found_maximum, ==, maximum);
}

static void
test_latency (void)
{
  static const struct {
    const gchar *source;
    const gchar *properties;
    guint minimum_ms;
    guint maximum_ms;
    guint n_warnings;
  } cases[] = {
    { "is-live=true", "", 1520, 1700 },
    { "is-live=true", "latency=2000 text-unit=captions", 9020, 9200 },
    { "is-live=true", "text-unit=rolling lateness=300", 1520, 1700 },
    { "is-live=true", "text-unit=captions max-cue-duration=3000", 4520, 4700 },
    { "is-live=true", "latency=200", 1020, 1200, 1 },
    { "is-live=true", "latency=200 lateness=300", 720, 900, 1 },
    { "is-live=true", "latency=0 lateness=3000", 20, 200 },
    { "is-live=false", "", 20, 200 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new_pipeline (
        "appsrc min-latency=20000000 max-latency=200000000 %s ! TRANSCRIBER name=t %s ! fakesink",
        cases[i].source, cases[i].properties);

    rig_set_state (rig, GST_STATE_PAUSED);
    check_latency (rig, g_str_has_suffix (cases[i].source, "true"), cases[i].minimum_ms * MS,
        cases[i].maximum_ms * MS);
    g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_WARNING), ==, cases[i].n_warnings);
  }
}

static void
test_transcriberbin_sequence (void)
{
  static const gchar *const languages[] = { "de-DE", "EN_us", "en-US" };
  g_autoptr (Rig) rig = rig_new ("");
  g_autoptr (GstElement) source =
      gst_object_ref_sink (gst_element_factory_make_full ("fakesrc", "is-live", TRUE, NULL));

  g_assert_true (gst_element_link (source, rig->element));
  rig_set_state (rig, GST_STATE_PAUSED);
  check_latency (rig, TRUE, 1500 * MS, 1500 * MS);
  gst_element_unlink (source, rig->element);
  rig_set_state (rig, GST_STATE_NULL);

  g_object_set (rig->element, "latency", 4000, "translate-latency", 500, "lateness", 0, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (languages); i++) {
    g_object_set (rig->element, "language-code", languages[i], NULL);
    rig_set_state (rig, GST_STATE_PLAYING);
    rig_set_state (rig, GST_STATE_NULL);
  }
  rig_forget (rig);
  rig_start (rig, "text/x-raw,format=utf8", TRUE);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  check_latency (rig, TRUE, 4000 * MS, GST_CLOCK_TIME_NONE);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);
  g_assert_cmpuint (rig_count_utterances (rig), >=, 1);
}

void
add_interface_tests (void)
{
  g_test_add_func ("/interface/defaults", test_defaults);
  g_test_add_func ("/interface/mask-bits", test_mask_bits);
  g_test_add_func ("/interface/stats", test_stats);
  g_test_add_func ("/interface/preroll-and-format", test_preroll_and_format);
  g_test_add_func ("/interface/preroll-behind-tee", test_preroll_behind_tee);
  g_test_add_func ("/interface/no-preroll-before-decodebin", test_no_preroll_before_decodebin);
  g_test_add_func ("/interface/late-link", test_late_link);
  g_test_add_func ("/interface/latency", test_latency);
  g_test_add_func ("/interface/transcriberbin-sequence", test_transcriberbin_sequence);
}

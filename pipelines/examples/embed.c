/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Embeds the element: results and turns from the bus, and words from the audio's meta.
 *
 *   cc embed.c -o embed $(pkg-config --cflags --libs gstreamer-1.0)
 *   ./embed FILE [MODEL]
 *   ./embed --mic [MODEL]
 */
#include <gst/gst.h>
#include <stdio.h>

/* A final result is added to the turn and never revised. A partial one follows it, until the next
 * result. Neither has a space before it if it ends a word, or in a script without spaces. */
static void
print_result (GString *turn, const GstStructure *result)
{
  const gchar *text = gst_structure_get_string (result, "text");
  gboolean is_final = FALSE, space_before = FALSE;

  gst_structure_get_boolean (result, "final", &is_final);
  gst_structure_get_boolean (result, "space-before", &space_before);

  const gchar *space = space_before && turn->len > 0 ? " " : "";

  if (is_final) {
    printf ("final: %s\n", text);
    g_string_append_printf (turn, "%s%s", space, text);
  } else {
    printf ("partial: %s%s%s\n", turn->str, space, text);
  }
}

static void
print_turn (GString *turn, const GstStructure *speech)
{
  gboolean is_speaking = FALSE;

  gst_structure_get_boolean (speech, "speaking", &is_speaking);
  if (!is_speaking) {
    printf ("turn: %s\n", turn->str);
    g_string_truncate (turn, 0);
  }
}

/* Each audio buffer carries the words that start in it. This runs on a streaming thread. */
static void
on_audio (GstElement *sink, GstBuffer *buffer, GstPad *pad, gpointer user_data)
{
  GstCustomMeta *meta = gst_buffer_get_custom_meta (buffer, "StenoTranscriptMeta");
  if (!meta)
    return;

  const GValue *words = gst_structure_get_value (gst_custom_meta_get_structure (meta), "words");
  for (guint i = 0; i < gst_value_array_get_size (words); i++) {
    const GstStructure *word = gst_value_get_structure (gst_value_array_get_value (words, i));
    GstClockTime start_ns = 0;
    gst_structure_get_clock_time (word, "start", &start_ns);
    printf ("meta: %.2f %s\n", (gdouble) start_ns / GST_SECOND,
        gst_structure_get_string (word, "text"));
  }
}

static gboolean
follow_bus (GstBus *bus, GError **error)
{
  g_autoptr (GString) turn = g_string_new (NULL);

  for (;;) {
    g_autoptr (GstMessage) message = gst_bus_timed_pop_filtered (
        bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_ELEMENT | GST_MESSAGE_ERROR | GST_MESSAGE_EOS);

    if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS)
      return TRUE;
    if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR) {
      gst_message_parse_error (message, error, NULL);
      return FALSE;
    }
    if (gst_message_has_name (message, "steno-transcript"))
      print_result (turn, gst_message_get_structure (message));
    if (gst_message_has_name (message, "steno-speech"))
      print_turn (turn, gst_message_get_structure (message));
  }
}

static gboolean
transcribe (const gchar *path, const gchar *model, GError **error)
{
  gboolean is_live = g_str_equal (path, "--mic");
  g_autofree gchar *description = g_strconcat (
      is_live ? "autoaudiosrc" : "filesrc name=file ! decodebin",
      " ! stenotranscriber name=steno steno.audio_src ! fakesink name=audio signal-handoffs=true",
      NULL);
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return FALSE;

  g_autoptr (GstElement) audio = gst_bin_get_by_name (GST_BIN (pipeline), "audio");
  g_signal_connect (audio, "handoff", G_CALLBACK (on_audio), NULL);
  gst_child_proxy_set (GST_CHILD_PROXY (pipeline), "steno::model", model, NULL);
  if (!is_live)
    gst_child_proxy_set (GST_CHILD_PROXY (pipeline), "file::location", path, NULL);

  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  gboolean has_ended = follow_bus (bus, error);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  return has_ended;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  gst_init (&argc, &argv);
  setvbuf (stdout, NULL, _IOLBF, 0);
  if (argc < 2) {
    fprintf (stderr, "Usage: %s FILE|--mic [MODEL]\n", argv[0]);
    return 2;
  }
  if (!transcribe (argv[1], argc > 2 ? argv[2] : "base", &error)) {
    fprintf (stderr, "%s\n", error->message);
    return 1;
  }
  return 0;
}

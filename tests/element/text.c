/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The three formats, the three text units, messages and meta.
 */
#include "groups.h"
#include "rig.h"

#include <json-glib/json-glib.h>
#include <locale.h>

#define PAUSE (4 * GST_SECOND)

/* Sentences 1 and 4, with a pause after each. */
static Rig *
transcribe (const gchar *properties, const gchar *caps)
{
  Rig *rig = rig_new (properties);

  rig_start (rig, caps, FALSE);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  for (guint index = 1; index <= 4; index += 3) {
    rig_push_sentence (rig, index);
    rig_push_silence (rig, PAUSE);
  }
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "14");
  g_assert_cmpuint (rig_get_position (rig), ==, rig->next_pts);
  g_assert_cmpuint (rig_count_utterances (rig), >=, 2);
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_WARNING), ==, 0);
  return rig;
}

static void
check_seconds (JsonObject *object, const gchar *key, GstClockTime time)
{
  g_assert_cmpfloat_with_epsilon (json_object_get_double_member (object, key), time / 1e9, 1e-9);
}

/* The json field says what the other fields do. */
static void
check_record (const GstStructure *record)
{
  static const gchar *const times[] = { "timestamp", "stream-time", "running-time", "duration" };
  g_autoptr (JsonNode) root = json_from_string (gst_structure_get_string (record, "json"), NULL);
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (Word));
  JsonObject *json = json_node_get_object (root);
  JsonArray *json_words = json_object_get_array_member (json, "words");

  g_assert_cmpstr (
      json_object_get_string_member (json, "text"), ==, gst_structure_get_string (record, "text"));
  g_assert_cmpstr (json_object_get_string_member (json, "language"), ==, "en");
  g_assert_cmpstr (gst_structure_get_string (record, "language"), ==, "en");
  g_assert_cmpint (json_object_get_boolean_member (json, "final"), ==,
      g_value_get_boolean (gst_structure_get_value (record, "final")));
  for (guint i = 0; i < G_N_ELEMENTS (times); i++)
    check_seconds (json, times[i], get_uint64 (record, times[i]));

  append_words (words, record);
  g_assert_cmpuint (json_array_get_length (json_words), ==, words->len);
  for (guint i = 0; i < words->len; i++) {
    JsonObject *word = json_array_get_object_element (json_words, i);

    g_assert_cmpstr (json_object_get_string_member (word, "text"), ==, WORD (words, i)->text);
    check_seconds (word, "start", WORD (words, i)->start);
    check_seconds (word, "end", WORD (words, i)->end);
    g_assert_cmpfloat (json_object_get_double_member (word, "confidence"), >, 0);
  }
}

/* A partial follows the last final result, and differs from the partial that it replaces. */
static void
check_partials (Rig *rig)
{
  const gchar *previous = NULL;
  GstClockTime final_end = 0;
  guint n_partials = 0;

  for (guint i = 0; i < rig->messages->len; i++) {
    const GstStructure *result = gst_message_get_structure (rig->messages->pdata[i]);

    if (!gst_message_has_name (rig->messages->pdata[i], "steno-transcript"))
      continue;
    check_record (result);
    g_assert_cmpuint (get_uint64 (result, "timestamp"), >=, final_end);
    if (g_value_get_boolean (gst_structure_get_value (result, "final"))) {
      final_end = get_uint64 (result, "timestamp") + get_uint64 (result, "duration");
      previous = NULL;
    } else {
      g_assert_cmpstr (gst_structure_get_string (result, "text"), !=, previous);
      previous = gst_structure_get_string (result, "text");
      n_partials++;
    }
  }
  g_assert_cmpuint (n_partials, >, 0);
  g_assert_true (previous == NULL || *previous == '\0');
}

static void
check_same_words (Rig *rig)
{
  g_autofree gchar *transcript = rig_get_transcript (rig);
  g_autofree gchar *text = rig_get_text (rig, " ");

  g_assert_cmpuint (steno_test_count_word_errors (transcript, text), ==, 0);
}

static void
test_words (void)
{
  g_autoptr (Rig) rig = transcribe ("", "text/x-raw");
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);
  g_autoptr (GArray) words = rig_get_words (rig);
  guint last = rig->text->len;

  check_same_words (rig);
  check_partials (rig);
  check_sentence_time (words, 0, 0);
  for (guint i = 0; i < buffers->len; i++) {
    GstBuffer *buffer = buffers->pdata[i];
    g_autofree gchar *text = get_buffer_text (buffer);

    g_assert_true (g_ascii_isalnum (*text));
    g_assert_cmpstr (gst_structure_get_string (get_meta (buffer), "text"), ==, text);
    g_assert_cmpuint (get_uint64 (get_meta (buffer), "timestamp"), ==, GST_BUFFER_PTS (buffer));
    g_assert_cmpuint (get_uint64 (get_meta (buffer), "duration"), ==, GST_BUFFER_DURATION (buffer));
    check_record (get_meta (buffer));
  }
  while (!is_utterance_end (OUTPUT (rig->text, --last)))
    g_assert_null (OUTPUT (rig->text, last)->buffer);
}

/* One step holds both sentences, and each still gets its line. */
static void
test_plain (void)
{
  g_autoptr (Rig) rig = transcribe ("latency=30000", "text/plain");
  g_autofree gchar *transcript = rig_get_transcript (rig);
  g_autofree gchar *text = rig_get_text (rig, "");
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  g_assert_true (g_str_has_suffix (text, "\n"));
  g_assert_cmpuint (g_strv_length (lines), ==, rig_count_utterances (rig) + 1);
  g_assert_cmpstr (g_strchomp (g_strdelimit (text, "\n", ' ')), ==, transcript);
}

static void
check_json_lines (void)
{
  g_autoptr (Rig) rig = transcribe ("latency=4000 speaker=Ann", "application/x-json");
  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);
  g_autofree gchar *text = rig_get_text (rig, "");
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  g_assert_cmpuint (g_strv_length (lines), ==, results->len + 1);
  for (guint i = 0; i < results->len; i++) {
    g_assert_cmpstr (lines[i], ==, gst_structure_get_string (results->pdata[i], "json"));
    check_record (results->pdata[i]);
  }
}

static void
test_json_with_decimal_comma (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *command = g_strdup_printf ("localedef -i de_DE -f ISO-8859-1 %s/de_DE", folder);

  g_spawn_command_line_sync (command, NULL, NULL, NULL, NULL);
  g_setenv ("LOCPATH", folder, TRUE);
  if (setlocale (LC_NUMERIC, "de_DE") == NULL) {
    g_test_skip ("No German locale could be built: install the locales package");
  } else {
    g_assert_cmpstr (localeconv ()->decimal_point, ==, ",");
    check_json_lines ();
  }
  setlocale (LC_NUMERIC, "C");
  g_unsetenv ("LOCPATH");
}

static void
check_lines (GstBuffer *buffer)
{
  g_autofree gchar *text = get_buffer_text (buffer);
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  g_assert_cmpuint (g_strv_length (lines), <=, 2);
  for (guint i = 0; lines[i] != NULL; i++)
    g_assert_cmpint (g_utf8_strlen (lines[i], -1), <=, 42);
}

static void
test_captions (void)
{
  g_autoptr (Rig) rig = transcribe ("text-unit=captions latency=4000", "text/x-raw");
  g_autoptr (GPtrArray) cues = rig_get_buffers (rig, rig->text);

  check_same_words (rig);
  g_assert_true (cues->len >= 2 && cues->len <= 4);
  for (guint i = 0; i < cues->len; i++) {
    check_lines (cues->pdata[i]);
    g_assert_cmpuint (GST_BUFFER_DURATION (cues->pdata[i]), <, PAUSE);
  }
}

static void
test_cue_limits (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("text-unit=captions latency=30000 max-line-length=16 "
                                         "max-lines=1 max-cue-duration=1500 cue-gap=120",
      FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  check_same_words (rig);

  g_autoptr (GPtrArray) cues = rig_get_buffers (rig, rig->text);

  g_assert_cmpuint (cues->len, >=, 3);
  for (guint i = 0; i < cues->len; i++) {
    GstBuffer *cue = cues->pdata[i];

    g_assert_cmpuint (gst_buffer_get_size (cue), <=, 16);
    g_assert_cmpuint (GST_BUFFER_DURATION (cue), <=, 1500 * MS);
    if (i + 1 < cues->len)
      g_assert_cmpuint (GST_BUFFER_PTS (cue) + GST_BUFFER_DURATION (cue) + 120 * MS, <=,
          GST_BUFFER_PTS (cues->pdata[i + 1]));
  }
}

static void
test_rolling (void)
{
  g_autoptr (Rig) rig = transcribe ("text-unit=rolling latency=4000", "text/x-raw");
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (Word));
  guint n_clearings = 0;

  for (guint i = 0; i < buffers->len; i++) {
    GstBuffer *buffer = buffers->pdata[i];
    GstClockTime end = GST_BUFFER_PTS (buffer) + GST_BUFFER_DURATION (buffer);
    g_autofree gchar *text = get_buffer_text (buffer);

    check_lines (buffer);
    append_words (words, get_meta (buffer));
    g_assert_true (g_str_has_suffix (text, WORD (words, words->len - 1)->text));
    if (i + 1 == buffers->len || GST_BUFFER_PTS (buffers->pdata[i + 1]) > end) {
      g_assert_cmpuint (end, ==, WORD (words, words->len - 1)->end + 3 * GST_SECOND);
      n_clearings++;
    }
  }
  g_assert_cmpuint (n_clearings, ==, 2);
}

static void
test_post_messages (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("post-messages=false latency=4000", FALSE);

  rig_push_sentence (rig, 4);
  rig_push_silence (rig, 2 * PAUSE);
  rig_wait_for_position (rig, PAUSE);
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ELEMENT), ==, 0);
  g_object_set (rig->element, "post-messages", TRUE, NULL);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);
}

static void
test_detection (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("language-code=auto", FALSE);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_transcript (rig, "1");

  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);

  g_ptr_array_foreach (results, (GFunc) (GCallback) check_record, NULL);
}

static gchar *
hear_name (const gchar *properties)
{
  g_autoptr (Rig) rig = rig_new_playing (properties, FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);

  rig_push (rig, speech->samples, 3 * SPEECH_RATE);
  rig_finish (rig);
  return rig_get_transcript (rig);
}

/* The prompt spells a name in a way that the model would not. */
static void
test_initial_prompt (void)
{
  g_autofree gchar *unprompted = hear_name ("latency=4000");
  g_autofree gchar *prompted =
      hear_name ("latency=4000 initial-prompt=\"Elinor, Jon Dashwood, Norland\"");

  g_test_message ("%s | %s", unprompted, prompted);
  g_assert_null (strstr (unprompted, "Jon Dashwood"));
  g_assert_nonnull (strstr (prompted, "Jon Dashwood"));
}

void
add_text_tests (void)
{
  g_test_add_func ("/text/words", test_words);
  g_test_add_func ("/text/plain", test_plain);
  g_test_add_func ("/text/json", check_json_lines);
  g_test_add_func ("/text/json-with-decimal-comma", test_json_with_decimal_comma);
  g_test_add_func ("/text/captions", test_captions);
  g_test_add_func ("/text/cue-limits", test_cue_limits);
  g_test_add_func ("/text/rolling", test_rolling);
  g_test_add_func ("/text/post-messages", test_post_messages);
  g_test_add_func ("/text/detection", test_detection);
  g_test_add_func ("/text/initial-prompt", test_initial_prompt);
}

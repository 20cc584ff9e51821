/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What an application can ask for while playing: turns, signals, speakers, replacements and
 * changes of language.
 */
#include "groups.h"
#include "rig.h"

#define CHEAP "latency=4000"

/* A letter for each message: Start of a turn, End, end on Request, and F for a run of final
 * results. With the lock held. */
static gchar *
describe_turns (Rig *rig)
{
  GString *letters = g_string_new (NULL);

  for (guint i = 0; i < rig->messages->len; i++) {
    const GstStructure *fields = gst_message_get_structure (rig->messages->pdata[i]);

    if (gst_message_has_name (rig->messages->pdata[i], "steno-speech"))
      g_string_append_c (letters,
          get_boolean (fields, "speaking")        ? 'S'
              : get_boolean (fields, "finalized") ? 'R'
                                                  : 'E');
    else if (gst_message_has_name (rig->messages->pdata[i], "steno-transcript") &&
        get_boolean (fields, "final") && !g_str_has_suffix (letters->str, "F"))
      g_string_append_c (letters, 'F');
  }
  return g_string_free (letters, FALSE);
}

static gboolean
has_turns (Rig *rig, gconstpointer expected)
{
  g_autofree gchar *found = describe_turns (rig);

  if (!g_str_has_prefix (expected, found))
    g_assert_cmpstr (found, ==, expected);
  return g_str_equal (found, expected);
}

/* The field of the last steno-speech message that has @speaking. */
static guint64
get_speech_time (Rig *rig, gboolean speaking, const gchar *field)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  guint64 time = GST_CLOCK_TIME_NONE;

  for (guint i = 0; i < rig->messages->len; i++) {
    const GstStructure *fields = gst_message_get_structure (rig->messages->pdata[i]);

    if (gst_message_has_name (rig->messages->pdata[i], "steno-speech") &&
        get_boolean (fields, "speaking") == speaking)
      time = get_uint64 (fields, field);
  }
  return time;
}

static void
test_end_of_turn (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  g_object_set (rig->element, "end-of-turn", 400, NULL);
  rig_push_segment (rig, 50 * GST_SECOND, 0, 1);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_push_silence (rig, GST_SECOND);
  rig_wait (rig, has_turns, "SFE");
  rig_check_short_sentences (rig, 1);
  g_assert_cmpfloat_with_epsilon (get_speech_time (rig, TRUE, "timestamp"), 50250 * MS, 400 * MS);
  g_assert_cmpfloat_with_epsilon (
      get_speech_time (rig, FALSE, "running-time"), 2800 * MS, 400 * MS);
}

static void
push_finalize (Rig *rig)
{
  g_assert_true (gst_harness_push_event (rig->harness,
      gst_event_new_custom (
          GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty ("steno-finalize"))));
}

static gboolean
has_text (Rig *rig, gconstpointer phrase)
{
  g_mutex_unlock (&rig->lock);
  g_autofree gchar *text = rig_get_text (rig, " ");
  g_mutex_lock (&rig->lock);
  return strstr (text, phrase) != NULL;
}

/* The latency is so long that no word would come unasked. Each request gets one answer. */
static void
test_finalize (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("latency=30000 text-unit=captions", FALSE);

  g_signal_emit_by_name (rig->element, "finalize");
  rig_wait (rig, has_turns, "R");
  rig_push_sentence (rig, SHORT_SENTENCE);
  g_signal_emit_by_name (rig->element, "finalize");
  rig_wait (rig, has_turns, "RSFR");
  rig_wait (rig, has_text, "man");

  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  push_finalize (rig);
  push_finalize (rig);
  rig_finish (rig);
  rig_wait (rig, has_turns, "RSFRSFRR");
  rig_check_short_sentences (rig, 2);
  rig_check_timeline (rig);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, find_word (words, start - 100 * MS), start);
}

static void
keep_record (GstElement *element, const GstStructure *record, gpointer records)
{
  g_ptr_array_add (records, gst_structure_copy (record));
}

static GPtrArray *
connect_transcript (Rig *rig)
{
  GPtrArray *records = g_ptr_array_new_with_free_func ((GDestroyNotify) gst_structure_free);

  g_signal_connect (rig->element, "transcript", G_CALLBACK (keep_record), records);
  return records;
}

static void
check_masked (const GstStructure *record)
{
  g_autofree gchar *fields = gst_structure_to_string (record);
  g_autofree gchar *lower = g_ascii_strdown (fields, -1);

  g_assert_null (strstr (lower, "young"));
  g_assert_null (strstr (lower, "was"));
}

static void
check_masked_buffers (Rig *rig, GArray *outputs)
{
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, outputs);
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (Word));

  for (guint i = 0; i < buffers->len; i++) {
    check_masked (get_meta (buffers->pdata[i]));
    append_words (words, get_meta (buffers->pdata[i]));
  }
  g_assert_true (g_str_has_prefix (WORD (words, words->len - 1)->text, "***"));
}

/* The signal's records are the messages', and none of the ways out shows a listed word. */
static void
test_replacements (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("replacements=\"YOUNG MAN, was not=is never\"", FALSE);
  g_autoptr (GPtrArray) records = connect_transcript (rig);
  g_autoptr (GstPad) sink = rig_link_audio (rig);
  guint n_results = 0;

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_wait_for_event (rig, rig->audio, GST_EVENT_EOS);
  rig_check_timeline (rig);
  check_masked_buffers (rig, rig->text);
  check_masked_buffers (rig, rig->audio);
  for (guint i = 0; i < rig->messages->len; i++) {
    const GstStructure *record = gst_message_get_structure (rig->messages->pdata[i]);

    if (!gst_message_has_name (rig->messages->pdata[i], "steno-transcript"))
      continue;
    check_masked (record);
    g_assert_true (gst_structure_is_equal (record, records->pdata[n_results++]));
  }
  g_assert_cmpuint (n_results, ==, records->len);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);

  g_autofree gchar *text = rig_get_text (rig, "|");

  g_test_message ("heard: %s", text);
  g_assert_true (
      g_regex_match_simple ("^he\\|is\\|never\\|.*\\|\\*\\*\\*\\.?$", text, G_REGEX_CASELESS, 0));
}

/* Both sentences fall into one step, and would fit one cue. */
static void
test_speaker (void)
{
  g_autoptr (Rig) rig =
      rig_new_playing ("latency=30000 text-unit=captions max-line-length=100 speaker=Ann", FALSE);
  g_autoptr (GString) found = g_string_new (NULL);
  g_autoptr (GstPad) sink = rig_link_audio (rig);

  rig_push_sentence (rig, SHORT_SENTENCE);
  g_object_set (rig->element, "speaker", "\"Bo\"", NULL);

  GstClockTime change = rig_push_sentence (rig, 4);

  rig_finish (rig);
  rig_wait_for_event (rig, rig->audio, GST_EVENT_EOS);
  rig_check_transcript (rig, "14");
  rig_check_timeline (rig);
  for (guint i = 0; i < rig->text->len; i++) {
    const Output *output = OUTPUT (rig->text, i);

    if (output->buffer != NULL)
      g_string_append_printf (
          found, "%s:cue ", gst_structure_get_string (get_meta (output->buffer), "speaker"));
    else if (gst_event_has_name (output->event, "rstranscribe/speaker-change"))
      g_string_append_printf (found, "%s! ",
          gst_structure_get_string (gst_event_get_structure (output->event), "speaker"));
  }
  g_assert_cmpstr (found->str, ==, "Ann! Ann:cue \"Bo\"! \"Bo\":cue ");

  g_autoptr (GPtrArray) records = rig_get_results (rig, TRUE);
  g_autoptr (GPtrArray) audio = rig_get_buffers (rig, rig->audio);

  for (guint i = 0; i < audio->len; i++) {
    if (get_uint64 (get_meta (audio->pdata[i]), "duration") > 0)
      g_ptr_array_add (records, (gpointer) get_meta (audio->pdata[i]));
  }
  for (guint i = 0; i < records->len; i++) {
    gboolean first = get_uint64 (records->pdata[i], "timestamp") < change - 200 * MS;

    g_assert_nonnull (strstr (gst_structure_get_string (records->pdata[i], "json"),
        first ? "\"speaker\":\"Ann\"" : "\"speaker\":\"\\\"Bo\\\"\""));
  }
}

static void
check_tags (Rig *rig, const gchar *expected)
{
  g_autoptr (GString) found = g_string_new (NULL);

  for (guint i = 0; i < rig->text->len; i++) {
    GstEvent *event = OUTPUT (rig->text, i)->event;
    const gchar *language;
    GstTagList *tags;

    if (event == NULL || GST_EVENT_TYPE (event) != GST_EVENT_TAG)
      continue;
    gst_event_parse_tag (event, &tags);
    g_assert_true (gst_tag_list_peek_string_index (tags, GST_TAG_LANGUAGE_CODE, 0, &language));
    g_string_append_printf (found, "%s ", language);
  }
  g_assert_cmpstr (found->str, ==, expected);
}

static void
test_language_tag (void)
{
  static const gchar *const cases[][2] = { { "language-code=DE_at", "de " },
    { "language-code=de task=translate", "en " }, { "language-code=auto", "und " } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new_playing (cases[i][0], FALSE);

    rig_finish (rig);
    check_tags (rig, cases[i][1]);
  }
}

/* The change comes in mid-sentence, and acts after the pause. */
static void
test_language_change (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  rig_push (rig, speech->samples, 5 * SPEECH_RATE / 2);
  g_object_set (rig->element, "language-code", "de", NULL);
  rig_push (rig, speech->samples + 5 * SPEECH_RATE / 2, speech->n_samples - 5 * SPEECH_RATE / 2);
  rig_push_silence (rig, 5 * GST_SECOND);
  rig_wait (rig, has_turns, "SFE");
  rig_check_short_sentences (rig, 1);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);
  check_tags (rig, "en de ");

  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);

  g_assert_cmpstr (gst_structure_get_string (results->pdata[0], "language"), ==, "en");
  g_assert_cmpstr (
      gst_structure_get_string (results->pdata[results->len - 1], "language"), ==, "de");
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_WARNING), ==, 0);
}

/* The worker stands still, so the setter cannot have waited for it, and the flush finds the change
 * still queued. */
static void
test_change_outlives_a_flush (void)
{
  g_autoptr (Rig) rig = rig_new_playing (CHEAP, FALSE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (0);

  rig_hold_worker (rig, TRUE);
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_wait_until_held (rig);
  g_object_set (rig->element, "initial-prompt", "Elinor, Jon Dashwood, Norland", NULL);
  gst_harness_push_event (rig->harness, gst_event_new_flush_start ());
  rig_hold_worker (rig, FALSE);
  gst_harness_push_event (rig->harness, gst_event_new_flush_stop (TRUE));
  rig_push_segment (rig, 0, 0, 1);
  rig_push (rig, speech->samples, 3 * SPEECH_RATE);
  rig_finish (rig);

  g_autofree gchar *transcript = rig_get_transcript (rig);

  g_assert_nonnull (strstr (transcript, "Jon Dashwood"));
}

static void
test_bad_changes (void)
{
  static const gchar *const cases[][3] = { { "language-code", "tlh", "en" },
    { "replacements", "=x", "man" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Rig) rig = rig_new_playing ("latency=30000 replacements=man", FALSE);
    g_autofree gchar *value = NULL;

    g_object_set (rig->element, cases[i][0], cases[i][1], NULL);
    check_fault (rig_wait_for_message (rig, GST_MESSAGE_WARNING), GST_LIBRARY_ERROR,
        GST_LIBRARY_ERROR_SETTINGS, cases[i][0]);
    g_object_get (rig->element, cases[i][0], &value, NULL);
    g_assert_cmpstr (value, ==, cases[i][2]);
    rig_push_sentence (rig, SHORT_SENTENCE);
    rig_finish (rig);

    g_autofree gchar *text = rig_get_text (rig, " ");

    g_assert_nonnull (strstr (text, "young ***"));
  }
}

/* Synthetic Spanish. */
static void
test_translate (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *command = g_strdup_printf (
      "espeak-ng -v es -s 130 -w %s/speech.wav 'Muchas gracias por todo. Yo tengo un problema.'",
      folder);

  if (!g_spawn_command_line_sync (command, NULL, NULL, NULL, NULL)) {
    g_test_skip ("espeak-ng is not installed");
    return;
  }

  g_autoptr (Rig) rig =
      rig_new_pipeline ("filesrc location=%s/speech.wav ! wavparse ! TRANSCRIBER "
                        "name=t language-code=es latency=30000 task=translate ! fakesink",
          folder);

  rig_finish (rig);

  g_autofree gchar *text = rig_get_transcript (rig);

  g_test_message ("heard: %s", text);
  g_assert_true (g_regex_match_simple ("^thank", text, G_REGEX_CASELESS, 0));
}

void
add_control_tests (void)
{
  g_test_add_func ("/controls/end-of-turn", test_end_of_turn);
  g_test_add_func ("/controls/finalize", test_finalize);
  g_test_add_func ("/controls/replacements", test_replacements);
  g_test_add_func ("/controls/speaker", test_speaker);
  g_test_add_func ("/controls/language-tag", test_language_tag);
  g_test_add_func ("/controls/language-change", test_language_change);
  g_test_add_func ("/controls/change-outlives-a-flush", test_change_outlives_a_flush);
  g_test_add_func ("/controls/bad-changes", test_bad_changes);
  g_test_add_func ("/controls/translate", test_translate);
}

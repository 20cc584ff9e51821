/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reads a rig's record, and checks what holds for every stream.
 */
#include "rig.h"

/* In SHORT_SENTENCE, by its waveform: when the speech starts and ends. */
#define SPEECH_START (250 * MS)
#define SPEECH_END (2800 * MS)

gchar *
get_buffer_text (GstBuffer *buffer)
{
  gsize size = gst_buffer_get_size (buffer);
  gchar *text = g_malloc0 (size + 1);

  gst_buffer_extract (buffer, 0, text, size);
  g_assert_true (g_utf8_validate_len (text, size, NULL));
  return text;
}

const GstStructure *
get_meta (GstBuffer *buffer)
{
  GstCustomMeta *meta = gst_buffer_get_custom_meta (buffer, "StenoTranscriptMeta");

  g_assert_nonnull (meta);
  return gst_custom_meta_get_structure (meta);
}

gboolean
get_boolean (const GstStructure *structure, const gchar *field)
{
  gboolean value = FALSE;

  g_assert_true (gst_structure_get_boolean (structure, field, &value));
  return value;
}

guint64
get_uint64 (const GstStructure *structure, const gchar *field)
{
  guint64 value = 0;

  g_assert_true (gst_structure_get_uint64 (structure, field, &value));
  return value;
}

void
append_words (GArray *words, const GstStructure *record)
{
  const GValue *array = gst_structure_get_value (record, "words");

  for (guint i = 0; i < gst_value_array_get_size (array); i++) {
    const GstStructure *fields = gst_value_get_structure (gst_value_array_get_value (array, i));
    Word word = { gst_structure_get_string (fields, "text"), get_uint64 (fields, "start"),
      get_uint64 (fields, "end") };
    gdouble confidence = -1;

    gst_structure_get_double (fields, "confidence", &confidence);
    g_assert_true (confidence >= 0 && confidence <= 1);
    g_assert_cmpuint (word.end, >, word.start);
    g_array_append_val (words, word);
  }
}

gboolean
is_utterance_end (const Output *output)
{
  return output->event != NULL && GST_EVENT_TYPE (output->event) == GST_EVENT_CUSTOM_DOWNSTREAM &&
      gst_event_has_name (output->event, "rstranscribe/final-transcript");
}

GPtrArray *
rig_get_buffers (Rig *rig, GArray *outputs)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  GPtrArray *buffers = g_ptr_array_new ();

  for (guint i = 0; i < outputs->len; i++) {
    if (OUTPUT (outputs, i)->buffer != NULL)
      g_ptr_array_add (buffers, OUTPUT (outputs, i)->buffer);
  }
  return buffers;
}

GPtrArray *
rig_get_results (Rig *rig, gboolean final)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  GPtrArray *results = g_ptr_array_new ();

  for (guint i = 0; i < rig->messages->len; i++) {
    GstMessage *message = rig->messages->pdata[i];
    const GstStructure *result = gst_message_get_structure (message);
    gboolean is_final;

    if (GST_MESSAGE_SRC (message) != GST_OBJECT (rig->element) ||
        !gst_message_has_name (message, "steno-transcript"))
      continue;
    g_assert_true (gst_structure_get_boolean (result, "final", &is_final));
    if (is_final == final)
      g_ptr_array_add (results, (gpointer) result);
  }
  return results;
}

GArray *
rig_get_words (Rig *rig)
{
  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);
  GArray *words = g_array_new (FALSE, FALSE, sizeof (Word));

  for (guint i = 0; i < results->len; i++)
    append_words (words, results->pdata[i]);
  return words;
}

gchar *
rig_get_transcript (Rig *rig)
{
  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < results->len; i++) {
    gboolean space_before = FALSE;

    gst_structure_get_boolean (results->pdata[i], "space-before", &space_before);
    g_string_append (text, i > 0 && space_before ? " " : "");
    g_string_append (text, gst_structure_get_string (results->pdata[i], "text"));
  }
  return g_string_free (text, FALSE);
}

gchar *
rig_get_text (Rig *rig, const gchar *separator)
{
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);
  GString *all = g_string_new (NULL);

  for (guint i = 0; i < buffers->len; i++) {
    g_autofree gchar *text = get_buffer_text (buffers->pdata[i]);

    g_string_append_printf (all, "%s%s", i > 0 ? separator : "", text);
  }
  return g_string_free (all, FALSE);
}

guint
rig_count_messages (Rig *rig, GstMessageType type)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  guint count = 0;

  for (guint i = 0; i < rig->messages->len; i++)
    count += GST_MESSAGE_TYPE (rig->messages->pdata[i]) == type;
  return count;
}

guint
rig_count_utterances (Rig *rig)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  guint count = 0;

  for (guint i = 0; i < rig->text->len; i++)
    count += is_utterance_end (OUTPUT (rig->text, i));
  return count;
}

guint64
rig_get_stat (Rig *rig, const gchar *name)
{
  g_autoptr (GstStructure) stats = NULL;

  g_object_get (rig->element, "stats", &stats, NULL);
  return get_uint64 (stats, name);
}

typedef struct {
  gboolean timed;
  gboolean in_segment;
  GstClockTime position; /* GST_CLOCK_TIME_NONE at the start of a segment */
} Timeline;

static void
cover (Timeline *timeline, GstClockTime start, GstClockTime duration)
{
  g_assert_true (timeline->in_segment);
  g_assert_true (GST_CLOCK_TIME_IS_VALID (start) && GST_CLOCK_TIME_IS_VALID (duration));
  if (GST_CLOCK_TIME_IS_VALID (timeline->position))
    g_assert_cmpuint (start, ==, timeline->position);
  timeline->position = start + duration;
}

static void
check_buffer (Timeline *timeline, GstBuffer *buffer)
{
  g_autofree gchar *text = get_buffer_text (buffer);

  cover (timeline, GST_BUFFER_PTS (buffer), GST_BUFFER_DURATION (buffer));
  g_assert_true (gst_structure_has_field_typed (get_meta (buffer), "json", G_TYPE_STRING));
  if (timeline->timed) {
    g_assert_cmpuint (GST_BUFFER_DURATION (buffer), >, 0);
    g_assert_true (*text != '\0' && !g_ascii_isspace (*text));
    g_assert_null (strpbrk (text, "<>"));
    g_assert_null (strstr (text, "\n\n"));
  }
}

static void
check_event (Timeline *timeline, GstEvent *event)
{
  GstClockTime start, duration;
  GstGapFlags flags;
  GstCaps *caps;

  if (GST_EVENT_TYPE (event) == GST_EVENT_CAPS) {
    gst_event_parse_caps (event, &caps);
    timeline->timed = gst_structure_has_name (gst_caps_get_structure (caps, 0), "text/x-raw");
  } else if (GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT) {
    timeline->in_segment = TRUE;
    timeline->position = GST_CLOCK_TIME_NONE;
  } else if (GST_EVENT_TYPE (event) == GST_EVENT_GAP) {
    gst_event_parse_gap (event, &start, &duration);
    gst_event_parse_gap_flags (event, &flags);
    g_assert_cmpint (flags, ==, GST_GAP_FLAG_MISSING_DATA);
    cover (timeline, start, duration);
  }
}

void
rig_check_timeline (Rig *rig)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);
  Timeline timeline = { FALSE };

  for (guint i = 0; i < rig->text->len; i++) {
    const Output *output = OUTPUT (rig->text, i);

    if (output->buffer != NULL)
      check_buffer (&timeline, output->buffer);
    else
      check_event (&timeline, output->event);
  }
  g_assert_true (timeline.in_segment);
}

guint
find_word (const GArray *words, GstClockTime time)
{
  guint index = 0;

  while (index < words->len && WORD (words, index)->start < time)
    index++;
  return index;
}

static gboolean
is_word (const Word *word, const gchar *expected)
{
  g_auto (GStrv) parts = steno_test_split_words (word->text);

  return g_strcmp0 (parts[0], expected) == 0;
}

void
check_sentence_time (const GArray *words, guint first, GstClockTime start)
{
  guint last = first;

  while (last < words->len && !is_word (WORD (words, last), "man"))
    last++;
  g_assert_cmpuint (last, <, words->len);
  g_assert_true (is_word (WORD (words, first), "he"));
  g_assert_cmpint (
      ABS (GST_CLOCK_DIFF (start + SPEECH_START, WORD (words, first)->start)), <=, 350 * MS);
  g_assert_cmpint (
      ABS (GST_CLOCK_DIFF (start + SPEECH_END, WORD (words, last)->end)), <=, 400 * MS);
}

void
check_fault (GstMessage *message, GQuark domain, gint code, const gchar *phrase)
{
  g_autoptr (GError) error = NULL;

  gst_structure_get (gst_message_get_structure (message), "gerror", G_TYPE_ERROR, &error, NULL);
  g_assert_error (error, domain, code);

  const gchar *debug = gst_structure_get_string (gst_message_get_structure (message), "debug");

  g_test_message ("%s", error->message);
  g_assert_true (strstr (error->message, phrase) || (debug != NULL && strstr (debug, phrase)));
}

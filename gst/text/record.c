/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A transcript record as a structure and as JSON.
 */
#include "gst/text/record.h"

#include <json-glib/json-glib.h>

typedef struct {
  const gchar *name;
  GstClockTime value;
} TimeField;

#define N_TIME_FIELDS 4

const gchar *
steno_language_get_primary (const gchar *code)
{
  g_autofree gchar *primary = g_ascii_strdown (code, strcspn (code, "-_"));
  gsize length = strspn (primary, G_CSET_a_2_z);
  gboolean valid = (length == 2 || length == 3) && primary[length] == '\0';

  return g_intern_string (valid ? primary : STENO_LANGUAGE_UNKNOWN);
}

void
steno_record_register_meta (void)
{
  static const gchar *tags[] = { NULL };

  if (gst_meta_get_info (STENO_TRANSCRIPT_META_NAME) == NULL)
    gst_meta_register_custom (STENO_TRANSCRIPT_META_NAME, tags, NULL, NULL, NULL);
}

static void
get_time_fields (const StenoRecord *self, TimeField fields[N_TIME_FIELDS])
{
  gboolean empty = self->words->len == 0;
  GstClockTime start = empty ? self->position : steno_words_at (self->words, 0)->start;
  GstClockTime duration = empty ? 0 : steno_words_last (self->words)->end - start;

  fields[0] = (TimeField){ .name = "timestamp", .value = start };
  fields[1] = (TimeField){ .name = "stream-time",
    .value = gst_segment_to_stream_time (self->segment, GST_FORMAT_TIME, start) };
  fields[2] = (TimeField){ .name = "running-time",
    .value = gst_segment_to_running_time (self->segment, GST_FORMAT_TIME, start) };
  fields[3] = (TimeField){ .name = "duration", .value = duration };
}

static gboolean
has_space_before (const StenoRecord *self)
{
  return self->words->len > 0 && steno_words_at (self->words, 0)->space_before;
}

static void
append_string (GString *json, const gchar *text)
{
  g_autoptr (JsonNode) node = json_node_init_string (json_node_alloc (), text);
  g_autofree gchar *quoted = json_to_string (node, FALSE);

  g_string_append (json, quoted);
}

/* Integer arithmetic keeps the number exact, short and free of the locale. */
static void
append_seconds (GString *json, const gchar *key, GstClockTime time)
{
  g_string_append_printf (json, ",\"%s\":", key);
  if (!GST_CLOCK_TIME_IS_VALID (time)) {
    g_string_append (json, "null");
    return;
  }
  g_string_append_printf (
      json, "%" G_GUINT64_FORMAT ".%09u", time / GST_SECOND, (guint) (time % GST_SECOND));
  while (json->str[json->len - 1] == '0' && json->str[json->len - 2] != '.')
    g_string_truncate (json, json->len - 1);
}

static void
append_word (GString *json, const StenoTimedWord *word)
{
  gchar number[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append (json, "{\"text\":");
  append_string (json, word->text);
  append_seconds (json, "start", word->start);
  append_seconds (json, "end", word->end);
  g_string_append_printf (json, ",\"confidence\":%s}",
      g_ascii_formatd (number, sizeof number, "%.4f", word->confidence));
}

gchar *
steno_record_to_json (const StenoRecord *self)
{
  g_autofree gchar *text = steno_words_join (self->words, 0, self->words->len);
  GString *json = g_string_new ("{\"text\":");
  TimeField times[N_TIME_FIELDS];

  append_string (json, text);
  g_string_append_printf (json, ",\"final\":%s,\"language\":", self->final ? "true" : "false");
  append_string (json, self->language);
  if (self->speaker != NULL)
    append_string (g_string_append (json, ",\"speaker\":"), self->speaker);
  get_time_fields (self, times);
  for (guint i = 0; i < N_TIME_FIELDS; i++)
    append_seconds (json, times[i].name, times[i].value);
  g_string_append_printf (
      json, ",\"space-before\":%s,\"words\":[", has_space_before (self) ? "true" : "false");
  for (guint i = 0; i < self->words->len; i++) {
    if (i > 0)
      g_string_append_c (json, ',');
    append_word (json, steno_words_at (self->words, i));
  }
  g_string_append (json, "]}");
  return g_string_free (json, FALSE);
}

static void
set_words (GstStructure *structure, const GArray *words)
{
  GValue array = G_VALUE_INIT;

  gst_value_array_init (&array, words->len);
  for (guint i = 0; i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);
    GValue value = G_VALUE_INIT;

    g_value_take_boxed (g_value_init (&value, GST_TYPE_STRUCTURE),
        gst_structure_new ("word", "text", G_TYPE_STRING, word->text, "start", G_TYPE_UINT64,
            word->start, "end", G_TYPE_UINT64, word->end, "confidence", G_TYPE_DOUBLE,
            word->confidence, NULL));
    gst_value_array_append_and_take_value (&array, &value);
  }
  gst_structure_take_value (structure, "words", &array);
}

static void
fill_structure (const StenoRecord *self, GstStructure *structure)
{
  g_autofree gchar *text = steno_words_join (self->words, 0, self->words->len);
  g_autofree gchar *json = steno_record_to_json (self);
  TimeField times[N_TIME_FIELDS];

  gst_structure_set (structure, "text", G_TYPE_STRING, text, "final", G_TYPE_BOOLEAN, self->final,
      "language", G_TYPE_STRING, self->language, NULL);
  if (self->speaker != NULL)
    gst_structure_set (structure, "speaker", G_TYPE_STRING, self->speaker, NULL);
  else
    gst_structure_remove_field (structure, "speaker");
  get_time_fields (self, times);
  for (guint i = 0; i < N_TIME_FIELDS; i++)
    gst_structure_set (structure, times[i].name, G_TYPE_UINT64, times[i].value, NULL);
  set_words (structure, self->words);
  gst_structure_set (structure, "space-before", G_TYPE_BOOLEAN, has_space_before (self), "json",
      G_TYPE_STRING, json, NULL);
}

GstStructure *
steno_record_to_structure (const StenoRecord *self)
{
  GstStructure *structure = gst_structure_new_empty ("steno-transcript");

  fill_structure (self, structure);
  return structure;
}

void
steno_record_attach (const StenoRecord *self, GstBuffer *buffer)
{
  GstCustomMeta *meta = gst_buffer_get_custom_meta (buffer, STENO_TRANSCRIPT_META_NAME);

  if (meta == NULL)
    meta = gst_buffer_add_custom_meta (buffer, STENO_TRANSCRIPT_META_NAME);
  fill_structure (self, gst_custom_meta_get_structure (meta));
}

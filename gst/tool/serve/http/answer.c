/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * OpenAI's response formats. Cues and segments are those of `steno transcribe`.
 */
#include "gst/tool/serve/http/answer.h"

#include "gst/tool/languages.h"
#include "gst/tool/serve/json.h"
#include "gst/tool/serve/live.h"

typedef enum {
  ANSWER_JSON,
  ANSWER_TEXT,
  ANSWER_SRT,
  ANSWER_VTT,
  ANSWER_VERBOSE,
  ANSWER_DIARIZED,
} AnswerFormat;

static const struct {
  const gchar *name;
  const gchar *type;
  StenoFormat written_as;
} formats[] = {
  [ANSWER_JSON] = { "json", STENO_JSON_TYPE, STENO_FORMAT_JSON },
  [ANSWER_TEXT] = { "text", STENO_TEXT_TYPE, STENO_FORMAT_JSON },
  [ANSWER_SRT] = { "srt", STENO_TEXT_TYPE, STENO_FORMAT_SRT },
  [ANSWER_VTT] = { "vtt", "text/vtt; charset=utf-8", STENO_FORMAT_VTT },
  [ANSWER_VERBOSE] = { "verbose_json", STENO_JSON_TYPE, STENO_FORMAT_JSON },
  [ANSWER_DIARIZED] = { "diarized_json", STENO_JSON_TYPE, STENO_FORMAT_JSON },
};

struct StenoAnswer {
  AnswerFormat format;
  StenoTask task;
  gboolean is_streamed;
  gboolean has_segments;
  gboolean has_words;

  StenoWriter *writer;
  GString *written; /* by the writer */
  GString *text;
  guint n_sent_segments;
};

static gboolean
read_format (StenoAnswer *self, const StenoForm *form, GError **error)
{
  const gchar *name = steno_form_get (form, "response_format");

  for (self->format = 0; self->format < G_N_ELEMENTS (formats); self->format++) {
    if (!name || g_str_equal (name, formats[self->format].name))
      return TRUE;
  }
  return steno_fail (error, STENO_FAULT_BAD_INPUT,
      "'response_format' must be json, text, srt, vtt, verbose_json or diarized_json.");
}

static gboolean
read_granularities (StenoAnswer *self, const StenoForm *form, GError **error)
{
  g_auto (GStrv) names = steno_form_get_all (form, "timestamp_granularities");

  self->has_segments = !names[0];
  for (GStrv name = names; *name; name++) {
    if (g_str_equal (*name, "segment"))
      self->has_segments = TRUE;
    else if (g_str_equal (*name, "word"))
      self->has_words = TRUE;
    else
      return steno_fail (
          error, STENO_FAULT_BAD_INPUT, "'timestamp_granularities[]' must be segment or word.");
  }
  return TRUE;
}

static gboolean
read_stream (StenoAnswer *self, const StenoForm *form, GError **error)
{
  const gchar *text = steno_form_get (form, "stream");

  self->is_streamed = text && g_ascii_strcasecmp (text, "true") == 0;
  if (text && !self->is_streamed && g_ascii_strcasecmp (text, "false") != 0)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "'stream' must be true or false.");
  if (self->is_streamed && self->format != ANSWER_JSON && self->format != ANSWER_TEXT &&
      self->format != ANSWER_DIARIZED) {
    return steno_fail (error, STENO_FAULT_BAD_INPUT,
        "With 'stream', 'response_format' must be json, text or diarized_json.");
  }
  return TRUE;
}

StenoAnswer *
steno_answer_new (
    const StenoForm *form, StenoTask task, const StenoSubtitleStyle *style, GError **error)
{
  StenoAnswer self = { .task = task };

  if (!read_format (&self, form, error) || !read_granularities (&self, form, error) ||
      !read_stream (&self, form, error))
    return NULL;
  self.writer = steno_writer_new (formats[self.format].written_as, style, NULL);
  self.written = g_string_new (NULL);
  self.text = g_string_new (NULL);
  return g_memdup2 (&self, sizeof self);
}

void
steno_answer_free (StenoAnswer *self)
{
  steno_writer_free (self->writer);
  g_string_free (self->written, TRUE);
  g_string_free (self->text, TRUE);
  g_free (self);
}

gboolean
steno_answer_is_streamed (const StenoAnswer *self)
{
  return self->is_streamed;
}

const gchar *
steno_answer_get_type (const StenoAnswer *self)
{
  return self->is_streamed ? "text/event-stream; charset=utf-8" : formats[self->format].type;
}

/* Parts of the JSON */

static void
append_string (GString *json, const gchar *before, const gchar *text)
{
  g_autofree gchar *quoted = steno_quote (text);

  g_string_append (g_string_append (json, before), quoted);
}

static void
append_seconds (GString *json, const gchar *before, GstClockTime time)
{
  steno_json_append_seconds (g_string_append (json, before), time);
}

/* Voices are not told apart. */
static void
append_diarized_segment (GString *json, const StenoSegment *segment, guint id)
{
  g_string_append_printf (json, "{\"type\":\"transcript.text.segment\",\"id\":\"seg_%u\"", id);
  append_seconds (json, ",\"start\":", segment->start);
  append_seconds (json, ",\"end\":", segment->end);
  append_string (json, ",\"text\":", segment->text);
  g_string_append (json, ",\"speaker\":\"A\"}");
}

static void
append_segments (const StenoAnswer *self, GString *json)
{
  const GPtrArray *segments = steno_writer_get_segments (self->writer);

  g_string_append (json, ",\"segments\":[");
  for (guint i = 0; i < segments->len; i++) {
    g_string_append (json, i > 0 ? "," : "");
    if (self->format == ANSWER_DIARIZED)
      append_diarized_segment (json, segments->pdata[i], i);
    else
      steno_segment_append_json (segments->pdata[i], i, FALSE, json);
  }
  g_string_append_c (json, ']');
}

static void
append_timed_words (const StenoAnswer *self, GString *json)
{
  const GPtrArray *segments = steno_writer_get_segments (self->writer);

  g_string_append (json, ",\"words\":[");
  for (guint i = 0; i < segments->len; i++) {
    const GArray *words = ((const StenoSegment *) segments->pdata[i])->words;

    for (guint j = 0; j < words->len; j++) {
      append_string (
          json, i + j > 0 ? ",{\"word\":" : "{\"word\":", steno_words_at (words, j)->text);
      append_seconds (json, ",\"start\":", steno_words_at (words, j)->start);
      append_seconds (json, ",\"end\":", steno_words_at (words, j)->end);
      g_string_append_c (json, '}');
    }
  }
  g_string_append_c (json, ']');
}

static gchar *
name_language (const StenoAnswer *self, const gchar *fallback)
{
  const gchar *code = steno_writer_get_language (self->writer);

  if (self->task == STENO_TASK_TRANSLATE)
    code = "en";
  else if (g_str_equal (code, "und"))
    code = fallback;
  return g_str_equal (code, "auto") ? g_strdup ("unknown") : steno_language_get_name (code);
}

static void
append_document (const StenoAnswer *self, GstClockTime duration, const gchar *language,
    const GPtrArray *warnings, GString *json)
{
  append_string (json, "{\"text\":", self->text->str);
  if (self->format != ANSWER_JSON) {
    append_string (
        json, ",\"task\":", self->task == STENO_TASK_TRANSLATE ? "translate" : "transcribe");
    append_seconds (json, ",\"duration\":", duration);
  }
  if (self->format == ANSWER_VERBOSE) {
    g_autofree gchar *name = name_language (self, language);
    append_string (json, ",\"language\":", name);
  }
  if (self->format == ANSWER_DIARIZED || (self->format == ANSWER_VERBOSE && self->has_segments))
    append_segments (self, json);
  if (self->format == ANSWER_VERBOSE && self->has_words)
    append_timed_words (self, json);
  steno_append_warnings (json, warnings);
  append_seconds (json, ",\"usage\":{\"type\":\"duration\",\"seconds\":", duration);
  g_string_append (json, "}}\n");
}

/* Events */

static void
append_segment_events (StenoAnswer *self, GString *body)
{
  if (self->format != ANSWER_DIARIZED)
    return;

  const GPtrArray *segments = steno_writer_get_segments (self->writer);
  for (; self->n_sent_segments < segments->len; self->n_sent_segments++) {
    append_diarized_segment (g_string_append (body, "data: "),
        segments->pdata[self->n_sent_segments], self->n_sent_segments);
    g_string_append (body, "\n\n");
  }
}

void
steno_answer_add (StenoAnswer *self, const StenoPassage *passage, GString *body)
{
  gsize n_sent = self->text->len;

  steno_writer_add (self->writer, passage, self->written);
  steno_append_words (self->text, passage->words);
  if (!self->is_streamed)
    return;
  if (self->text->len > n_sent) {
    append_string (
        body, "data: {\"type\":\"transcript.text.delta\",\"delta\":", self->text->str + n_sent);
    g_string_append (body, "}\n\n");
  }
  append_segment_events (self, body);
}

void
steno_answer_finish (StenoAnswer *self, GstClockTime duration, const gchar *language,
    const GPtrArray *warnings, GString *body)
{
  steno_writer_finish (self->writer, self->written);
  if (self->is_streamed) {
    append_segment_events (self, body);
    append_string (body, "data: {\"type\":\"transcript.text.done\",\"text\":", self->text->str);
    steno_append_warnings (body, warnings);
    g_string_append (body, "}\n\ndata: [DONE]\n\n");
  } else if (self->format == ANSWER_SRT || self->format == ANSWER_VTT) {
    g_string_append (body, self->written->str);
  } else if (self->format == ANSWER_TEXT) {
    g_string_append_printf (body, "%s\n", self->text->str);
  } else {
    append_document (self, duration, language, warnings, body);
  }
}

void
steno_answer_append_error_event (const GError *error, GString *body)
{
  g_autofree gchar *members = steno_fault_describe_for_openai (error);

  g_string_append_printf (body, "data: {\"error\":{%s}}\n\n", members);
}

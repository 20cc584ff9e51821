/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The formats of a transcript. Cues are written here because srtenc and webvttenc are optional
 * plugins, and the second neither escapes its text nor gives a silent file its header.
 */
#include "gst/tool/formats/writer.h"

#include "gst/text/lines.h"
#include "gst/tool/formats/segmenter.h"

static const struct {
  const gchar *name;
  const gchar *extension;
  StenoSegmentKind kind;
} formats[] = {
  [STENO_FORMAT_TEXT] = { .name = "text", .extension = "txt", .kind = STENO_SEGMENT_UTTERANCES },
  [STENO_FORMAT_SRT] = { .name = "srt", .extension = "srt", .kind = STENO_SEGMENT_CUES },
  [STENO_FORMAT_VTT] = { .name = "webvtt", .extension = "vtt", .kind = STENO_SEGMENT_CUES },
  [STENO_FORMAT_JSON_LINES] = { .name = "jsonl",
      .extension = "jsonl",
      .kind = STENO_SEGMENT_RECORDS },
  [STENO_FORMAT_JSON] = { .name = "json", .extension = "json", .kind = STENO_SEGMENT_UTTERANCES },
  [STENO_FORMAT_TSV] = { .name = "tsv", .extension = "tsv", .kind = STENO_SEGMENT_UTTERANCES },
};

struct StenoWriter {
  StenoFormat format;
  gboolean has_speakers;
  StenoSegmenter *segmenter;
  GPtrArray *document;    /* the segments of STENO_FORMAT_JSON */
  GHashTable *n_words_in; /* each language */
  const gchar *language;
  guint n_cues;
  gboolean has_begun;
  gboolean in_line;
};

gboolean
steno_format_parse (const gchar *name, StenoFormat *format)
{
  for (gsize i = 0; i < G_N_ELEMENTS (formats); i++) {
    if (!g_ascii_strcasecmp (name, formats[i].name) ||
        !g_ascii_strcasecmp (name, formats[i].extension)) {
      *format = i;
      return TRUE;
    }
  }
  return FALSE;
}

const gchar *
steno_format_get_extension (StenoFormat format)
{
  return formats[format].extension;
}

StenoWriter *
steno_writer_new (StenoFormat format, const StenoSubtitleStyle *style, const gchar *const *speakers)
{
  StenoWriter *self = g_new (StenoWriter, 1);
  StenoSegmenterOptions options = {
    .kind = formats[format].kind,
    .style = *style,
    .speakers = speakers,
    .shows_labels = format == STENO_FORMAT_SRT,
    .keeps_markup = format == STENO_FORMAT_VTT,
  };

  *self = (StenoWriter){
    .format = format,
    .has_speakers = speakers != NULL,
    .segmenter = steno_segmenter_new (&options),
    .document = g_ptr_array_new_with_free_func ((GDestroyNotify) steno_segment_free),
    .n_words_in = g_hash_table_new (NULL, NULL),
    .language = STENO_LANGUAGE_UNKNOWN,
  };
  return self;
}

void
steno_writer_free (StenoWriter *self)
{
  steno_segmenter_free (self->segmenter);
  g_ptr_array_unref (self->document);
  g_hash_table_unref (self->n_words_in);
  g_free (self);
}

const GPtrArray *
steno_writer_get_segments (const StenoWriter *self)
{
  return self->document;
}

const gchar *
steno_writer_get_language (const StenoWriter *self)
{
  return self->language;
}

static void
append_time (GString *out, GstClockTime time, gchar separator)
{
  guint64 seconds = time / GST_SECOND;

  g_string_append_printf (out, "%02u:%02u:%02u%c%03u", (guint) (seconds / 3600),
      (guint) (seconds / 60 % 60), (guint) (seconds % 60), separator,
      (guint) (time / GST_MSECOND % 1000));
}

static void
append_cue_header (StenoWriter *self, const StenoSegment *cue, gchar separator, GString *out)
{
  g_string_append_printf (out, "%u\n", ++self->n_cues);
  append_time (out, cue->start, separator);
  g_string_append (out, " --> ");
  append_time (out, cue->end, separator);
  g_string_append_c (out, '\n');
}

static void
append_label (GString *out, const gchar *speaker, gchar *(*strip) (const gchar *) )
{
  g_autofree gchar *label = speaker ? strip (speaker) : NULL;

  if (label)
    g_string_append_printf (out, "%s: ", label);
}

/* WebVTT's own three escapes. Not every player knows HTML's others. */
static void
append_escaped (GString *out, const gchar *text)
{
  for (; *text != '\0'; text++) {
    if (strchr ("&<>", *text))
      g_string_append (out, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
    else
      g_string_append_c (out, *text);
  }
}

static void
append_segment (StenoWriter *self, const StenoSegment *segment, GString *out)
{
  g_autofree gchar *speaker =
      segment->speaker ? steno_lines_strip_controls (segment->speaker) : NULL;

  switch (self->format) {
    case STENO_FORMAT_TEXT:
      append_label (out, speaker, steno_lines_strip_controls);
      g_string_append_printf (out, "%s\n", segment->text);
      break;
    case STENO_FORMAT_SRT:
      append_cue_header (self, segment, ',', out);
      append_label (out, speaker, steno_lines_strip_markup);
      g_string_append_printf (out, "%s\n\n", segment->text);
      break;
    case STENO_FORMAT_VTT:
      append_cue_header (self, segment, '.', out);
      if (speaker) {
        g_string_append (out, "<v ");
        append_escaped (out, speaker);
        g_string_append_c (out, '>');
      }
      append_escaped (out, segment->text);
      g_string_append (out, "\n\n");
      break;
    case STENO_FORMAT_JSON_LINES:
      g_string_append_printf (out, "%s\n", segment->text);
      break;
    case STENO_FORMAT_TSV:
      g_string_append_printf (out, "%" G_GUINT64_FORMAT "\t%" G_GUINT64_FORMAT "\t%s%s%s\n",
          segment->start / GST_MSECOND, segment->end / GST_MSECOND, segment->text,
          speaker ? "\t" : "", speaker ? speaker : "");
      break;
    case STENO_FORMAT_JSON:
      g_assert_not_reached ();
  }
}

static void
append_ready_segments (StenoWriter *self, GString *out)
{
  StenoSegment *segment;

  if (!self->has_begun && self->format == STENO_FORMAT_VTT)
    g_string_append (out, "WEBVTT\n\n");
  if (!self->has_begun && self->format == STENO_FORMAT_TSV)
    g_string_append_printf (out, "start\tend\ttext%s\n", self->has_speakers ? "\tspeaker" : "");
  self->has_begun = TRUE;

  while ((segment = steno_segmenter_pop (self->segmenter))) {
    if (self->format == STENO_FORMAT_JSON) {
      g_ptr_array_add (self->document, segment);
    } else {
      append_segment (self, segment, out);
      steno_segment_free (segment);
    }
  }
}

/* One speaker's text need not wait for the end of its line. */
static void
append_running_text (StenoWriter *self, const GArray *words, gboolean ends_line, GString *out)
{
  for (guint i = 0; words && i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    g_string_append_printf (
        out, "%s%s", self->in_line && word->space_before ? " " : "", word->text);
    self->in_line = TRUE;
  }
  if (ends_line && self->in_line)
    g_string_append_c (out, '\n');
  self->in_line &= !ends_line;
}

static guint
count_words_in (const StenoWriter *self, const gchar *language)
{
  return GPOINTER_TO_UINT (g_hash_table_lookup (self->n_words_in, language));
}

static void
count_language (StenoWriter *self, const StenoPassage *passage)
{
  if (!passage->language || g_str_equal (passage->language, STENO_LANGUAGE_UNKNOWN))
    return;

  guint n_words = count_words_in (self, passage->language) + passage->words->len;

  g_hash_table_insert (self->n_words_in, (gpointer) passage->language, GUINT_TO_POINTER (n_words));
  if (n_words > count_words_in (self, self->language))
    self->language = passage->language;
}

void
steno_writer_add (StenoWriter *self, const StenoPassage *passage, GString *out)
{
  count_language (self, passage);
  if (self->format == STENO_FORMAT_TEXT && !self->has_speakers) {
    append_running_text (self, passage->words, passage->ends_utterance, out);
    return;
  }
  steno_segmenter_add (self->segmenter, passage);
  append_ready_segments (self, out);
}

static void
append_document (const StenoWriter *self, GString *out)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < self->document->len; i++) {
    const StenoSegment *segment = self->document->pdata[i];

    g_string_append_printf (
        text, "%s%s", steno_words_at (segment->words, 0)->space_before ? " " : "", segment->text);
  }
  g_string_append (out, "{\"text\":");
  steno_json_append_string (out, text->str);
  g_string_append (out, ",\"segments\":[");
  for (guint i = 0; i < self->document->len; i++) {
    g_string_append (out, i > 0 ? ",\n" : "\n");
    steno_segment_append_json (self->document->pdata[i], i, TRUE, out);
  }
  g_string_append (out, "\n],\"language\":");
  steno_json_append_string (out, self->language);
  g_string_append (out, "}\n");
}

void
steno_writer_finish (StenoWriter *self, GString *out)
{
  append_running_text (self, NULL, TRUE, out);
  steno_segmenter_finish (self->segmenter);
  append_ready_segments (self, out);
  if (self->format == STENO_FORMAT_JSON)
    append_document (self, out);
}

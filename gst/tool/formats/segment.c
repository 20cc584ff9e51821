/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Segments as JSON. json-glib quotes the strings, but would give 0.29 seventeen digits.
 */
#include "gst/tool/formats/segment.h"

#include <json-glib/json-glib.h>
#include <math.h>

#define LEAST_CONFIDENCE 1e-4

void
steno_segment_free (StenoSegment *self)
{
  g_array_unref (self->words);
  g_free (self->text);
  g_free (self);
}

void
steno_json_append_string (GString *json, const gchar *text)
{
  g_autoptr (JsonNode) node = json_node_init_string (json_node_alloc (), text);
  g_autofree gchar *quoted = json_to_string (node, FALSE);

  g_string_append (json, quoted);
}

void
steno_json_append_seconds (GString *json, GstClockTime time)
{
  g_string_append_printf (
      json, "%" G_GUINT64_FORMAT ".%03u", time / GST_SECOND, (guint) (time / GST_MSECOND % 1000));
}

static void
append_number (GString *json, const gchar *key, gdouble value)
{
  gchar number[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append_printf (
      json, ",\"%s\":%s", key, g_ascii_formatd (number, sizeof number, "%.4f", value));
}

static void
append_times (GString *json, GstClockTime start, GstClockTime end)
{
  g_string_append (json, ",\"start\":");
  steno_json_append_seconds (json, start);
  g_string_append (json, ",\"end\":");
  steno_json_append_seconds (json, end);
}

/* Whisper's texts carry the space before them. */
static void
append_spaced (GString *json, const gchar *text, gboolean space_before)
{
  g_autofree gchar *spaced = g_strconcat (space_before ? " " : "", text, NULL);

  steno_json_append_string (json, spaced);
}

static gdouble
get_compression_ratio (const gchar *text)
{
  g_autoptr (GZlibCompressor) zlib = g_zlib_compressor_new (G_ZLIB_COMPRESSOR_FORMAT_ZLIB, -1);
  gsize length = strlen (text), room = 2 * length + 64, n_read, n_written = 1;
  g_autofree gchar *packed = g_malloc (room);

  g_converter_convert (G_CONVERTER (zlib), text, length, packed, room, G_CONVERTER_INPUT_AT_END,
      &n_read, &n_written, NULL);
  return (gdouble) length / (gdouble) n_written;
}

static void
append_words (GString *json, const GArray *words)
{
  g_string_append (json, ",\"words\":[");
  for (guint i = 0; i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    g_string_append (json, i > 0 ? ",{\"word\":" : "{\"word\":");
    append_spaced (json, word->text, word->space_before);
    append_times (json, word->start, word->end);
    append_number (json, "probability", word->confidence);
    g_string_append_c (json, '}');
  }
  g_string_append_c (json, ']');
}

void
steno_segment_append_json (const StenoSegment *self, guint id, gboolean with_words, GString *json)
{
  gdouble log_sum = 0;

  for (guint i = 0; i < self->words->len; i++)
    log_sum += log (MAX (steno_words_at (self->words, i)->confidence, LEAST_CONFIDENCE));

  g_string_append_printf (json, "{\"id\":%u,\"seek\":0", id);
  append_times (json, self->start, self->end);
  g_string_append (json, ",\"text\":");
  append_spaced (json, self->text, steno_words_at (self->words, 0)->space_before);
  g_string_append (json, ",\"tokens\":[],\"temperature\":0.0");
  append_number (json, "avg_logprob", log_sum / self->words->len);
  append_number (json, "compression_ratio", get_compression_ratio (self->text));
  g_string_append (json, ",\"no_speech_prob\":0.0");
  if (self->speaker) {
    g_string_append (json, ",\"speaker\":");
    steno_json_append_string (json, self->speaker);
  }
  if (with_words)
    append_words (json, self->words);
  g_string_append_c (json, '}');
}

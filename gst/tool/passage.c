/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reading the element's records back into words.
 */
#include "gst/tool/passage.h"

StenoPassage *
steno_passage_new (guint source)
{
  StenoPassage *self = g_new (StenoPassage, 1);

  *self = (StenoPassage){ .source = source, .words = steno_words_new () };
  return self;
}

/* A record does not mark the late rest of a word. It is told here by its punctuation; bare letters
 * stay a word of their own, which no space parts from the one before. */
static gboolean
is_fragment (const StenoTimedWord *word)
{
  return !word->space_before &&
      g_unichar_type (g_utf8_get_char (word->text)) == G_UNICODE_OTHER_PUNCTUATION;
}

StenoPassage *
steno_passage_from_record (guint source, const GstStructure *record)
{
  StenoPassage *self = steno_passage_new (source);
  const GValue *words = gst_structure_get_value (record, "words");
  const gchar *rest = gst_structure_get_string (record, "text");

  for (guint i = 0; i < gst_value_array_get_size (words); i++) {
    const GstStructure *fields = gst_value_get_structure (gst_value_array_get_value (words, i));
    StenoTimedWord word = { .text = (gchar *) gst_structure_get_string (fields, "text"),
      .space_before = *rest == ' ' };

    rest += word.space_before + strlen (word.text);
    gst_structure_get (fields, "start", G_TYPE_UINT64, &word.start, "end", G_TYPE_UINT64, &word.end,
        "confidence", G_TYPE_DOUBLE, &word.confidence, NULL);
    if (i == 0) {
      gst_structure_get_boolean (record, "space-before", &word.space_before);
      word.fragment = is_fragment (&word);
    }
    steno_words_append (self->words, &word);
    self->settled = word.end;
  }
  if (self->words->len > 0) {
    self->json = g_strdup (gst_structure_get_string (record, "json"));
    self->language = g_intern_string (gst_structure_get_string (record, "language"));
  }
  return self;
}

void
steno_passage_free (StenoPassage *self)
{
  g_array_unref (self->words);
  g_free (self->json);
  g_free (self);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One speaker's utterance or cue, and its JSON in the shape of openai-whisper's segments.
 */
#pragma once

#include "gst/text/words.h"

typedef struct {
  GstClockTime start;
  GstClockTime end;
  gchar *text;
  GArray *words;        /* StenoTimedWord; empty only for rolling lines that are repeated */
  const gchar *speaker; /* NULL if there is only one */
} StenoSegment;

void steno_segment_free (StenoSegment *self);
/* Appends one object. */
void steno_segment_append_json (
    const StenoSegment *self, guint id, gboolean with_words, GString *json);

void steno_json_append_string (GString *json, const gchar *text);
/* To the millisecond, as subtitles have it. */
void steno_json_append_seconds (GString *json, GstClockTime time);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoSegment, steno_segment_free)

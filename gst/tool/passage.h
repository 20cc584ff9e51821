/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A step of one speaker's final transcript: what a pipeline gives, and a writer takes.
 */
#pragma once

#include "gst/text/words.h"

typedef struct {
  guint source;          /* the speaker's number, from 0, in the order that they were added */
  GArray *words;         /* StenoTimedWord, in media time; may be empty */
  gchar *json;           /* the element's record of them, without a newline; NULL without words */
  const gchar *language; /* interned; NULL without words */
  gboolean ends_utterance;
  GstClockTime settled; /* no later word of this source starts before this */
} StenoPassage;

StenoPassage *steno_passage_new (guint source);
/* From the structure of a steno-transcript message or a StenoTranscriptMeta. */
StenoPassage *steno_passage_from_record (guint source, const GstStructure *record);
void steno_passage_free (StenoPassage *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoPassage, steno_passage_free)

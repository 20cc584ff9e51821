/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Groups each speaker's words into segments, and gives those of all speakers in order of time.
 */
#pragma once

#include "gst/tool/formats/writer.h"

typedef enum {
  STENO_SEGMENT_RECORDS, /* a passage each, whose text is its JSON */
  STENO_SEGMENT_UTTERANCES,
  STENO_SEGMENT_CUES,
} StenoSegmentKind;

typedef struct {
  StenoSegmentKind kind;
  StenoSubtitleStyle style;
  const gchar *const *speakers; /* or NULL */
  gboolean shows_labels;        /* a cue leaves room for "SPEAKER: " */
  gboolean keeps_markup;
} StenoSegmenterOptions;

typedef struct StenoSegmenter StenoSegmenter;

StenoSegmenter *steno_segmenter_new (const StenoSegmenterOptions *options);
void steno_segmenter_add (StenoSegmenter *self, const StenoPassage *passage);
void steno_segmenter_finish (StenoSegmenter *self);
/* The next segment, or NULL while an earlier one may still come. */
StenoSegment *steno_segmenter_pop (StenoSegmenter *self);
void steno_segmenter_free (StenoSegmenter *self);

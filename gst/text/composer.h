/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns final words into the pieces of the text pad's timeline, in one of its five layouts. It
 * knows nothing of pads, threads or clocks.
 */
#pragma once

#include "gst/text/cues.h"
#include "gst/text/record.h"
#include "gst/text/timeline.h"

G_BEGIN_DECLS

/* Rolling lines clear after this much silence. */
#define STENO_ROLLING_HOLD (3 * GST_SECOND)

/* The first three are the values of the text-unit property. */
typedef enum {
  STENO_LAYOUT_WORDS,
  STENO_LAYOUT_CAPTIONS,
  STENO_LAYOUT_ROLLING,
  STENO_LAYOUT_PLAIN,
  STENO_LAYOUT_JSON,
} StenoLayout;

typedef struct {
  StenoTimeline timeline;
  StenoLayout layout;
  StenoCues cues;        /* captions: the words that have not left */
  GArray *shown;         /* rolling: the words on screen */
  gchar *orphan;         /* letters whose word had left, to go in front of the next word */
  gboolean in_utterance; /* words have come since the last utterance end */
} StenoComposer;

void steno_composer_init (StenoComposer *self);
void steno_composer_clear (StenoComposer *self);

void steno_composer_set_layout (StenoComposer *self, StenoLayout layout);
/* Rolling lines take their length and count from these too. Set them before the first word. */
void steno_composer_set_limits (StenoComposer *self, const StenoCueLimits *limits);
/* Takes in a step's words and covers the time that it settled. @segment is the input's. */
void steno_composer_update (
    StenoComposer *self, const StenoUpdate *update, const GstSegment *segment);
/* Another speaker begins at @start: the utterance and its cue end, and rolling lines clear. */
void steno_composer_break (StenoComposer *self, GstClockTime start);
/* Covers the time up to @position whatever is still to come, so an unfinished cue leaves. */
void steno_composer_force (StenoComposer *self, GstClockTime position);

G_END_DECLS

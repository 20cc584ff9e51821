/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Subtitle cues. Words wait until enough of what follows them is known, and then leave for a
 * timeline in the cues that read best as a whole.
 */
#pragma once

#include "gst/text/timeline.h"

G_BEGIN_DECLS

#define STENO_MAX_CUE_LINES 4
/* By default. */
#define STENO_LONGEST_CUE (7 * GST_SECOND)
/* No cue spans a silence this long. */
#define STENO_CUE_PAUSE (2 * GST_SECOND)

typedef struct {
  guint max_line_length; /* in columns */
  guint max_lines;
  guint reading_speed; /* columns a second. This and min_duration yield to the next cue */
  GstClockTime min_duration;
  GstClockTime max_duration;
  GstClockTime gap; /* between two cues */
} StenoCueLimits;

/* The gap is two frames of film. */
#define STENO_DEFAULT_CUE_LIMITS                                                                   \
  ((StenoCueLimits){ .max_line_length = 42,                                                        \
      .max_lines = 2,                                                                              \
      .reading_speed = 17,                                                                         \
      .min_duration = GST_SECOND,                                                                  \
      .max_duration = STENO_LONGEST_CUE,                                                           \
      .gap = 84 * GST_MSECOND })

typedef struct {
  /* The owner may set these. */
  StenoCueLimits limits;
  const gchar *language;  /* of the words, or NULL */
  GstClockTime lookahead; /* how much longer than max_duration a word may wait */
  guint indent;           /* columns to leave for a label on each first line */
  gboolean keeps_markup;  /* the owner escapes < and > itself */

  GArray *words;           /* those that wait */
  GArray *is_last;         /* for each, whether it ends an utterance */
  GstClockTime settled;    /* no word to come starts before this */
  gboolean is_in_sentence; /* the last cue sent did not end one */
} StenoCues;

void steno_cues_init (StenoCues *self);
void steno_cues_clear (StenoCues *self);

void steno_cues_add (StenoCues *self, const StenoTimedWord *word);
/* The timeline's utterance ends after the cue of the last word, which must be waiting. */
void steno_cues_end_utterance (StenoCues *self);
/* No later word starts before @settled. Sends the cues that are complete or can wait no longer. */
void steno_cues_settle (StenoCues *self, GstClockTime settled, StenoTimeline *timeline);
/* Sends the cues that start before @position, whatever is still to come. */
void steno_cues_force (StenoCues *self, GstClockTime position, StenoTimeline *timeline);
/* Sends all words, as at a change of speaker. The next cue may start at @next_start. */
void steno_cues_flush (StenoCues *self, GstClockTime next_start, StenoTimeline *timeline);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoCues, steno_cues_clear)

G_END_DECLS

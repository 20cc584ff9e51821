/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Subtitle cues. @cue is the list of words that have not left yet; finished cues go to @timeline.
 */
#pragma once

#include "gst/text/timeline.h"

G_BEGIN_DECLS

#define STENO_LONGEST_CUE (7 * GST_SECOND)
/* A silence this long ends a cue. */
#define STENO_CUE_PAUSE (800 * GST_MSECOND)

/* Adds a word no wider than a line. */
void steno_cue_add (GArray *cue, const StenoTimedWord *word, StenoTimeline *timeline);
/* Whether no word that starts at @time or later can join the cue, which must have words. */
gboolean steno_cue_is_over (const GArray *cue, GstClockTime time);
/* Sends the cue, if it has words. A brief one stays up longer, but not past @limit. */
void steno_cue_close (GArray *cue, GstClockTime limit, StenoTimeline *timeline);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Measures the probable speech that gave no text: frames with a pitch that lie in no final word.
 */
#pragma once

#include "audio/frames.h"
#include "text/transcript.h"

typedef struct {
  GArray *waiting;      /* gint64: frames with a pitch that a word may yet cover */
  gint64 covered;       /* the end of the last final word's surroundings */
  gint64 last;          /* the last frame that was missed */
  gint64 n_run_frames;  /* of the missed speech that ends there, as far as it is not counted yet */
  gboolean is_counting; /* that speech is long enough to be a word */
} StenoMissed;

void steno_missed_init (StenoMissed *missed);
void steno_missed_reset (StenoMissed *missed);
void steno_missed_clear (StenoMissed *missed);
/* Notes the newest of @frames. */
void steno_missed_push (StenoMissed *missed, const StenoFrames *frames);
/* Returns the nanoseconds that the update which @transcript has just ended leaves without text. */
guint64 steno_missed_settle (StenoMissed *missed, const StenoTranscript *transcript);

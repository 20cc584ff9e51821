/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the frames alone say of speech: its syllables and turns. A model's words are checked against
 * them. Lengths are frames of 20 ms.
 */
#pragma once

#include "audio/frames.h"

#define STENO_SHORT_PAUSE 4  /* between two tries at a word */
#define STENO_LONG_PAUSE 10  /* longer than any stop within a word */
#define STENO_VOWEL_FRAMES 4 /* with a pitch */

/* Where the first syllable after the one at @from begins, from @earliest on: the loudness has
 * dipped, and comes most of the way back. @to if none does. */
gint64 steno_speech_find_syllable (
    const StenoFrames *frames, gint64 from, gint64 earliest, gint64 to);

/* Whether two voiced syllables or more lie among @from to @to - 1, and run into the word at @next
 * with no long pause. That is what remains of a false start that a model has tidied away. An "um"
 * has one syllable, and mostly a pause after it. @previous is the word before. */
gboolean steno_speech_runs_into (
    const StenoFrames *frames, gint64 previous, gint64 from, gint64 next, gint64 to);

/* Finds the first voice among @from to @to - 1 that follows a long pause and is far quieter than
 * the speech round it. Sets @start and @end to the pauses on either side. */
gboolean steno_speech_find_quiet_voice (
    const StenoFrames *frames, gint64 from, gint64 to, gint64 *start, gint64 *end);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whether a guessed word was said. "Yeah" and "Okay" come to a breath, and whole phrases to a dog
 * or a clock. The model is seldom sure of those, whereas it is of some word in nearly every real
 * phrase.
 */
#pragma once

#include "audio/frames.h"
#include "models/parakeet/words.h"

/* Words this many frames apart are not of one phrase. */
#define STENO_PHRASE_GAP 50
/* A word of this probability proves its phrase. */
#define STENO_SURE_WORD 0.9f

typedef enum {
  STENO_HEARD_AMID_SPEECH,
  STENO_HEARD_AFTER_NO_SPEECH,
  STENO_HEARD_ON_A_SECOND_LOOK,
} StenoHeard;

/* Judges word @index of @words, which are StenoGuessedWord, by the phrase that it is in. */
gboolean steno_phrase_is_believed (
    const GArray *words, guint index, const StenoFrames *frames, StenoHeard heard);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where a guess and the sound disagree: speech that it jumps over, and words that it puts to none.
 */
#pragma once

#include "models/whisper/window.h"

/* How skipped speech is to be heard. */
typedef enum {
  STENO_SKIP_NONE,
  STENO_SKIP_AFTER_WORDS, /* by a window that starts after the guess's last word */
  STENO_SKIP_AFTER_PAUSE, /* by one that starts at the pause @to, once this one has ended there */
  STENO_SKIP_ALONE,       /* by one of just the frames @from to @to - 1 */
} StenoSkipKind;

typedef struct {
  StenoSkipKind kind;
  gint64 from;
  gint64 to;
} StenoSkip;

/* Ends the guess where it skips some speech. With @is_final no more audio will follow the guess. */
StenoSkip steno_window_cut_at_skip (StenoWindow *window, gboolean is_final);
/* An odd start, such as a stammer, can make the model deaf to a whole window. Its first half is
 * then heard alone, up to a pause, and the rest after that. */
StenoSkip steno_window_halve (StenoWindow *window);
/* Whether the committed text has stopped short of the sound. */
gboolean steno_window_has_left_over (const StenoWindow *window, gboolean is_final);
/* Where audio ends in mid-sentence, Whisper likes to finish it. Takes that off the guess. */
void steno_window_cut_completion (StenoWindow *window);

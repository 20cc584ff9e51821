/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stand-in for Whisper's passes, linked in their place, so that the streaming rules meet hours of
 * awkward behaviour in seconds. It checks every request against the real model's limits.
 */
#pragma once

#include "models/whisper/window.h"

typedef struct {
  gint64 frame;
  guint token;
  guint language;
  gboolean starts_turn;   /* like Whisper, the stand-in falls silent here if there is text before */
  gboolean ends_sentence; /* a full stop follows */
  gboolean is_shy;        /* it is jumped over if the window holds a later word that is not */
  gboolean is_stammer;    /* a long window that starts with it gives no text */
  gboolean is_unsure;
  gboolean is_unheeded; /* by the detection, unless the window starts in its language */
  gint64 wrong_frame;   /* if not 0, where attention puts it when there is text before */
} ScriptedWord;

typedef struct {
  GRand *rand;
  const GArray *script; /* ScriptedWord, each with a token of its own; NULL answers at random */
  guint failure_odds;   /* one pass in this many fails as a lost device would; 0 for none */
  guint move_odds;      /* one offer to move in this many is taken */
  gboolean
      weighs_languages; /* each has its share of the window's words, not just the first word's */
  gboolean is_large;    /* without much padding, it hears no first word */
  guint64 n_encoded_frames;
} StandIn;

extern StandIn stand_in;

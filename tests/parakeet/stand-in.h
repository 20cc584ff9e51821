/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stand-in for Parakeet's passes, linked in their place, so that the streaming rules meet hours
 * of awkward behaviour in seconds. It checks every request against the real model's limits.
 */
#pragma once

#include "models/parakeet/runner.h"

/* A token sounds for this many frames. A pass that starts within them still hears it. */
#define STAND_IN_TOKEN_FRAMES 5

typedef struct {
  gint64 frame;
  guint token;
  guint flicker; /* what it is taken for while it still sounds */
  guint span;    /* if not 0, the model skips it unless it starts afresh within this span */
  gboolean is_mark;
  gboolean is_stammer; /* a long pass that holds it gives no text */
  gint64 fades_at;     /* if not 0, a live pass that reaches this frame no longer has it */
} ScriptedToken;

typedef struct {
  GRand *rand;
  const GArray *script; /* ScriptedToken; NULL answers at random */
  guint edge_mark;      /* a token that the end of the audio may cause */
  gint drift;           /* frames by which a token at the newest audio comes early */
  guint failure_odds; /* one encoder pass in this many, and some others, fail as a lost device would
                       */
  guint move_odds;    /* one offer to move in this many is taken */
  guint64 n_encoded_rows;
  guint64 n_decoder_passes;
} StandIn;

extern StandIn stand_in;

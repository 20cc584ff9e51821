/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Greedy decoding of a token-and-duration transducer. Its state advances for good only over frozen
 * rows; each guess starts again from there.
 */
#pragma once

#include "models/parakeet/bias.h"
#include "models/parakeet/runner.h"

typedef struct {
  StenoParakeetRunner *runner;
  const StenoBias *bias;
  GArray *tokens; /* StenoToken: the last frozen ones, then the guess. Those without text are left
                     out */
  guint n_frozen;
  gint64 cursor;  /* the frame at which a guess starts */
  GArray *steps;  /* each token that the guess wrote, with the predictor's state after it */
  GArray *visits; /* gint64: the frames that the guess looked at, and the one at which it stopped */
} StenoParakeetDecoder;

void steno_parakeet_decoder_init (
    StenoParakeetDecoder *self, StenoParakeetRunner *runner, const StenoBias *bias);
void steno_parakeet_decoder_clear (StenoParakeetDecoder *self);
/* Starts at @frame with no tokens and a fresh predictor. */
void steno_parakeet_decoder_restart (StenoParakeetDecoder *self, gint64 frame);
/* Goes on at @frame from the end of the guess, whose tokens it forgets. */
void steno_parakeet_decoder_resume (StenoParakeetDecoder *self, gint64 frame);

/* Replaces the guess, from the runner's last pass, which covered the frames @from to @to - 1. */
gboolean steno_parakeet_decoder_guess (
    StenoParakeetDecoder *self, gint64 from, gint64 to, GCancellable *cancellable, GError **error);
/* Makes the guess final as far as @frame. */
void steno_parakeet_decoder_freeze (StenoParakeetDecoder *self, gint64 frame);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One stream's Parakeet: passes over its seat.
 */
#pragma once

#include "models/family.h"
#include "models/parakeet/features.h"
#include "models/parakeet/model.h"

/* The audio of one encoder pass. */
typedef struct {
  const StenoNormalizer *normalizer;
  const float *power; /* the mel frames from the first row's own first on */
  guint n_mel_frames; /* the last row is filled up with zeros */
  /* A row's worth of mel frames comes before @power, and belongs to the window. */
  gboolean has_lead;
  gboolean is_alone; /* it sees no past and leaves the caches as they are */
  guint position;    /* otherwise, the rows that are frozen before it */
  /* Its first rows that are frozen in the lower layers already. The last pass with a past had them,
   * and position + n_settled does not go back while there is a past. */
  guint n_settled;
} StenoParakeetPass;

typedef struct {
  const StenoParakeet *model;
  StenoSeat *seat;
  StenoStats *stats;
  float *lines;
  float *patches;
  float *rows;
  float *halfway; /* the lower layers' output, from the row at halfway_position on */
  guint halfway_position;
  float *encoded; /* [rows, decoder_width] of the last encoder pass */
  float *logits;  /* of the last joint pass */
} StenoParakeetRunner;

StenoParakeetRunner *steno_parakeet_runner_new (
    const StenoParakeet *model, StenoSeat *seat, StenoStats *stats);
void steno_parakeet_runner_free (StenoParakeetRunner *runner);

gboolean steno_parakeet_runner_encode (StenoParakeetRunner *runner, const StenoParakeetPass *pass,
    GCancellable *cancellable, GError **error);

/* The floats in a predictor's state: its output, then each layer's h and c. It starts as zeros. */
gsize steno_parakeet_get_state_size (const StenoParakeet *model);
gboolean steno_parakeet_runner_predict (StenoParakeetRunner *runner, guint32 token,
    const float *before, float *after, GCancellable *cancellable, GError **error);
/* Joins a @row of the last encoder pass with a predictor's @state. */
gboolean steno_parakeet_runner_join (StenoParakeetRunner *runner, guint row, const float *state,
    GCancellable *cancellable, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A model family for tests of the stream. It writes "w1", "w2" and so on for bursts of sound, runs
 * a toy network on its seat, and checks every call against the contract in family.h.
 */
#pragma once

#include "stream/stream.h"

typedef struct {
  gint64 step;
  gint64 longest; /* frames between two updates of an open recognizer, at most */
  gboolean can_move;
  GCancellable *cancel_in_restore; /* if set, the next restore fires it and fails */

  guint n_restores;
  guint n_opens;
  guint n_updates;
} Script;

extern Script script;

const StenoModel *scripted_model (void);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How a latency is spent. Lengths are frames of 20 ms; step, window and each redo are whole rows.
 */
#pragma once

#include <glib.h>

typedef struct {
  gint64 latency;    /* from a word's start to its output */
  gint64 step;       /* new frames an update */
  gint64 redo;       /* earlier frames that an update encodes again */
  gint64 lower_redo; /* the same in the lower half of the layers, which settle much sooner */
  gint64 edge; /* a word that two guesses agree on leaves once the next starts this far back */
  gint64 hold; /* any word leaves once its last letter lies this far back */
  /* If not 0, nothing is frozen: this much audio is encoded at once, and only once. */
  gint64 window;
} StenoParakeetPolicy;

StenoParakeetPolicy steno_parakeet_policy_for_latency (guint latency_ms);

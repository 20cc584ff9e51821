/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The progress of packing, as the share of the weights that a back end has read.
 */
#pragma once

#include "graph/graph.h"

typedef struct {
  StenoProgressFunc func; /* may be NULL */
  gpointer user_data;
} StenoProgress;

typedef struct StenoWatchedWeights StenoWatchedWeights;

/* Sets @watched to @weights with reads that report to @progress, as the file "weights" and in bytes
 * of f32. One thread at a time may read them. A load that reads nothing reports nothing. */
StenoWatchedWeights *steno_weights_watch (
    const StenoWeights *weights, StenoProgress progress, StenoWeights *watched);
/* Reports the end, if the load was @complete, and frees @self. */
void steno_watched_weights_finish (StenoWatchedWeights *self, gboolean complete);

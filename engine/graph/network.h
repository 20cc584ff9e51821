/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What a model shows the engine: weights, the shape of a stream's state, and a graph for each
 * stage.
 */
#pragma once

#include "graph/graph.h"

typedef struct StenoNetwork StenoNetwork;

typedef struct {
  const guint *buckets; /* the row capacities to compile for, ascending */
  guint n_buckets;
  guint max_picks; /* a graph holds MIN (rows, max_picks) picks */
  StenoGraph *(*build) (const StenoNetwork *network, guint n_rows, guint n_picks);
} StenoStage;

/* Immutable and shared. Stages are listed in the order in which an update runs them. */
struct StenoNetwork {
  StenoWeights weights;
  const StenoCacheShape *caches;
  guint n_caches;
  const StenoStage *stages;
  guint n_stages;
  /* About how often a second of live audio uses each weight, to estimate the load of a stream that
   * is not measured yet. 0 means as often as Whisper does. */
  guint uses_per_s;
};

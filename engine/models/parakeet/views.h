/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The ways in which a weight is read from the checkpoint's tensors. Whatever is constant is folded
 * in here, so that it needs no op.
 */
#pragma once

#include "files/safetensors.h"
#include "graph/graph.h"

#define STENO_VIEW_MAX_PARTS 3

/* A StenoWeight's source. */
typedef struct {
  const StenoTensor *parts[STENO_VIEW_MAX_PARTS];
  guint n_parts;
  float scale;
  guint n_channels;
  /* A batch norm that follows, if gain is set. */
  const StenoTensor *gain, *shift, *mean, *variance;
} StenoView;

typedef gboolean StenoViewFunc (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error);

/* The parts, of equal size, end to end and times the scale. */
StenoViewFunc steno_view_stacked;
/* The sum of two vectors. */
StenoViewFunc steno_view_summed;
/* A vector of n_channels, over and over. */
StenoViewFunc steno_view_tiled;
/* Each row's [n_channels, n] as [n, n_channels], times the scale and the batch norm's gain. */
StenoViewFunc steno_view_channels_last;
/* A bias, which may have no part, after the batch norm. */
StenoViewFunc steno_view_normed_bias;
/* Row STENO_PARAKEET_MAX_ROWS - 1 + d is the square part times the sinusoids of the distance d. */
StenoViewFunc steno_view_distances;

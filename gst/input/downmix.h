/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Mixes channels to one without losing speech that is on few of them or in opposite phase.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define STENO_MAX_CHANNELS 8

typedef struct {
  guint n_channels;
  guint block_frames;
  guint block_position;
  /* Over the block so far. Only [i][j] with j <= i is kept. */
  gdouble sums[STENO_MAX_CHANNELS];
  gdouble products[STENO_MAX_CHANNELS][STENO_MAX_CHANNELS];
  /* Over the recent blocks. */
  gdouble covariance[STENO_MAX_CHANNELS][STENO_MAX_CHANNELS];
  /* A block fades from the old weights to the new. */
  gfloat old_weights[STENO_MAX_CHANNELS];
  gfloat weights[STENO_MAX_CHANNELS];
} StenoDownmix;

void steno_downmix_init (StenoDownmix *self, guint n_channels, guint rate);
/* @frames is interleaved and may hold anything; @mono is finite. The result does not depend on how
 * the audio is cut into calls. */
void steno_downmix_process (StenoDownmix *self, const gfloat *frames, gsize n_frames, gfloat *mono);

G_END_DECLS

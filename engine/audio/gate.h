/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A cheap test of the signal that lets silence, hiss and hum skip the model. It passes whatever
 * rises above the recent noise floor, at any volume; telling speech from other sounds is left to
 * the model.
 */
#pragma once

#include <glib.h>

#define STENO_GATE_N_BANDS 8
#define STENO_GATE_N_BLOCKS 6

/* Zero it to start. */
typedef struct {
  float smoothed[STENO_GATE_N_BANDS];
  float minima[STENO_GATE_N_BLOCKS][STENO_GATE_N_BANDS]; /* a ring of half seconds */
  guint64 n_frames;
  gboolean is_quiet; /* the last frame, taken alone, lay near the floor */
} StenoGate;

/* Takes a frame's two rows of mel powers and tells whether it holds a sound. That lags: a sound
 * seems to go on for up to half a second. */
gboolean steno_gate_push (StenoGate *gate, const float *power, guint n_mels);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The speaker's peak level. It rises at once, ignores clicks, forgets a bang within a second of
 * further sound, and follows a quieter speaker within ten. Silence leaves it alone.
 */
#pragma once

#include <glib.h>

#define STENO_LEVEL_N_RECENT 4
#define STENO_LEVEL_N_BLOCKS 20

/* Zero it to start. */
typedef struct {
  float recent[STENO_LEVEL_N_RECENT]; /* rings: the peaks of frames, and of half seconds of sound */
  float blocks[STENO_LEVEL_N_BLOCKS];
  guint64 n_frames;
  guint64 n_sound_frames;
  float power;
} StenoLevel;

/* Takes a frame's highest mel power and returns the level, as a power. */
float steno_level_push (StenoLevel *level, float peak_power, gboolean is_sound);

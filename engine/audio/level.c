/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/level.h"

#define BLOCK_FRAMES 25
/* What lasts four frames is typically this far below the true peak. */
#define PEAK_OVER_SUSTAINED 2.0f
#define LEAST_POWER 1e-7f

static float
third_highest (const float *values, guint count)
{
  float first = 0, second = 0, third = 0;

  for (guint i = 0; i < count; i++) {
    third = MAX (third, MIN (second, values[i]));
    second = MAX (second, MIN (first, values[i]));
    first = MAX (first, values[i]);
  }
  return third;
}

float
steno_level_push (StenoLevel *level, float peak_power, gboolean is_sound)
{
  level->recent[level->n_frames++ % STENO_LEVEL_N_RECENT] = peak_power;
  if (is_sound) {
    const guint64 index = level->n_sound_frames / BLOCK_FRAMES;
    float *block = &level->blocks[index % STENO_LEVEL_N_BLOCKS];
    float before = level->blocks[(index + STENO_LEVEL_N_BLOCKS - 1) % STENO_LEVEL_N_BLOCKS];
    float sustained = peak_power, usual;

    for (guint i = 0; i < STENO_LEVEL_N_RECENT; i++)
      sustained = MIN (sustained, level->recent[i]);
    if (level->n_sound_frames++ % BLOCK_FRAMES == 0 || sustained > *block)
      *block = sustained;
    usual = third_highest (level->blocks, STENO_LEVEL_N_BLOCKS);
    level->power = PEAK_OVER_SUSTAINED * MAX (usual, MAX (*block, before));
  }
  return MAX (level->power, LEAST_POWER);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The queue of samples, and the frames made of them that a window may still need. Frames are 20 ms
 * and are numbered from the start of the stream.
 */
#pragma once

#include "audio/gate.h"
#include "audio/level.h"
#include "models/whisper/model.h"

#define STENO_FRAME_NS G_GINT64_CONSTANT (20000000)

typedef struct {
  gboolean is_sound;
  float level;    /* as StenoLevel had it then */
  float loudness; /* the frame's total power */
} StenoFrame;

typedef struct {
  const StenoWhisper *model;
  GArray *samples; /* float, cleaned */
  guint n_used_samples;
  guint64 n_fed_samples;
  double offset; /* the DC */
  StenoGate gate;
  StenoLevel level;

  gint64 first; /* frames first to end - 1 are kept, at most a window's worth */
  gint64 end;
  gint64 sound_end; /* just after the last frame of sound; 0 before any */
  float *power;     /* [2 frames, n_mels] */
  StenoFrame frames[STENO_WHISPER_N_POSITIONS];
} StenoFeatures;

StenoFeatures *steno_features_new (const StenoWhisper *model);
void steno_features_free (StenoFeatures *features);
void steno_features_reset (StenoFeatures *features);

void steno_features_feed (StenoFeatures *features, const float *samples, gsize n_samples);
/* Fills the last frame up with silence. */
void steno_features_finish (StenoFeatures *features);
/* Makes one more frame, if its samples are there. */
gboolean steno_features_advance (StenoFeatures *features);
void steno_features_drop_before (StenoFeatures *features, gint64 frame);

/* The audio that the frames so far cover. */
guint64 steno_features_get_heard_ns (const StenoFeatures *features);
const float *steno_features_get_power (const StenoFeatures *features, gint64 frame);
/* These three look at the kept frames among @from to @to - 1. */
float steno_features_get_level_log10 (const StenoFeatures *features, gint64 from, gint64 to);
gint64 steno_features_count_sound (const StenoFeatures *features, gint64 from, gint64 to);
/* @from if there are none. */
gint64 steno_features_find_quietest (const StenoFeatures *features, gint64 from, gint64 to);

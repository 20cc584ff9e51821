/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The queue of samples, and the frames made of them that a model may still need. Frames are 20 ms
 * and are numbered from the start of the stream.
 */
#pragma once

#include "audio/gate.h"
#include "audio/level.h"
#include "audio/mel.h"
#include "steno.h"

#define STENO_FRAME_NS G_GINT64_CONSTANT (20000000)
#define STENO_FRAME_SAMPLES (2 * STENO_MEL_HOP)
#define STENO_FRAMES_TO_S(frames) ((gdouble) (frames) / 50)

typedef struct {
  gboolean is_sound;
  gboolean is_voice;  /* sound, without the gate's lag */
  gboolean has_pitch; /* and is_voice */
  float level;        /* as StenoLevel had it then */
  float peak;         /* its highest mel power */
  float loudness;     /* the frame's total power */
} StenoFrame;

typedef struct {
  const StenoMel *mel;
  guint n_mels;
  guint capacity;
  float *samples; /* cleaned */
  gsize n_samples;
  gsize n_allocated_samples;
  gsize n_used_samples;
  guint64 n_fed_samples;
  double offset; /* the DC */
  StenoGate gate;
  StenoLevel level;

  gint64 first; /* frames first to end - 1 are kept, at most capacity */
  gint64 end;
  gint64 sound_end; /* just after the last frame of sound; 0 before any */
  gint64 voice_end; /* the same, without the gate's lag */
  float *power;     /* [2 frames, n_mels] */
  StenoFrame *items;
} StenoFrames;

StenoFrames *steno_frames_new (const StenoMel *mel, guint capacity);
void steno_frames_free (StenoFrames *frames);
void steno_frames_reset (StenoFrames *frames);

void steno_frames_feed (StenoFrames *frames, const float *samples, gsize n_samples);
/* Fills the last frame up with silence. */
void steno_frames_finish (StenoFrames *frames);
/* Makes one more frame, if its samples are there. */
gboolean steno_frames_advance (StenoFrames *frames);
void steno_frames_drop_before (StenoFrames *frames, gint64 frame);

/* The audio that the frames so far cover. */
guint64 steno_frames_get_heard_ns (const StenoFrames *frames);
const float *steno_frames_get_power (const StenoFrames *frames, gint64 frame);
/* These look at the kept frames among @from to @to - 1. */
float steno_frames_get_level_log10 (const StenoFrames *frames, gint64 from, gint64 to);
/* The level that they would have if nothing had come before them. */
float steno_frames_get_own_level_log10 (const StenoFrames *frames, gint64 from, gint64 to);
/* The level of their background noise. */
float steno_frames_get_floor_log10 (const StenoFrames *frames, gint64 from, gint64 to);
gint64 steno_frames_count_sound (const StenoFrames *frames, gint64 from, gint64 to);
gint64 steno_frames_count_voice (const StenoFrames *frames, gint64 from, gint64 to);
gint64 steno_frames_count_pitch (const StenoFrames *frames, gint64 from, gint64 to);
/* Where the sound goes on after the first silence of @length or more. @to if it does not. */
gint64 steno_frames_find_pause (const StenoFrames *frames, gint64 length, gint64 from, gint64 to);
/* @from if there are none. */
gint64 steno_frames_find_quietest (const StenoFrames *frames, gint64 from, gint64 to);

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/frames.h"

#include "audio/pitch.h"

#include <math.h>
#include <string.h>

/* This much silence goes first, so that a frame is complete with its own last sample. */
#define LEAD_SAMPLES (STENO_MEL_SPAN - STENO_MEL_HOP)
/* Beyond full scale by 12 dB a sample is damage, not sound. */
#define MAX_SAMPLE 4.0f
/* Smaller ones become zero before they can reach the slow, denormal range. */
#define MIN_SAMPLE 1e-9
/* The noise floor is what lasts this many frames. */
#define FLOOR_FRAMES 4
/* A high-pass at 10 Hz. */
#define OFFSET_RATE (2 * G_PI * 10 / STENO_SAMPLE_RATE)

G_STATIC_ASSERT (LEAD_SAMPLES + STENO_FRAME_SAMPLES >= STENO_PITCH_SAMPLES);

StenoFrames *
steno_frames_new (const StenoMel *mel, guint capacity)
{
  StenoFrames *frames = g_new0 (StenoFrames, 1);

  frames->mel = mel;
  frames->n_mels = steno_mel_get_n_bands (mel);
  frames->capacity = capacity;
  frames->power = g_new (float, (gsize) 2 * capacity * frames->n_mels);
  frames->items = g_new (StenoFrame, capacity);
  steno_frames_reset (frames);
  return frames;
}

void
steno_frames_free (StenoFrames *frames)
{
  g_free (frames->samples);
  g_free (frames->power);
  g_free (frames->items);
  g_free (frames);
}

/* Lengthens the queue, and returns the new part. */
static float *
extend (StenoFrames *frames, gsize n_samples)
{
  if (frames->n_used_samples > 0 && frames->n_used_samples >= frames->n_samples / 2) {
    frames->n_samples -= frames->n_used_samples;
    memmove (frames->samples, frames->samples + frames->n_used_samples,
        frames->n_samples * sizeof (float));
    frames->n_used_samples = 0;
  }
  frames->n_samples += n_samples;
  if (frames->n_samples > frames->n_allocated_samples) {
    frames->n_allocated_samples = frames->n_samples + frames->n_samples / 2;
    frames->samples = g_renew (float, frames->samples, frames->n_allocated_samples);
  }
  return frames->samples + frames->n_samples - n_samples;
}

static void
add_silence (StenoFrames *frames, gsize n_samples)
{
  memset (extend (frames, n_samples), 0, n_samples * sizeof (float));
}

void
steno_frames_reset (StenoFrames *frames)
{
  *frames = (StenoFrames){
    .mel = frames->mel,
    .n_mels = frames->n_mels,
    .capacity = frames->capacity,
    .samples = frames->samples,
    .n_allocated_samples = frames->n_allocated_samples,
    .power = frames->power,
    .items = frames->items,
  };
  add_silence (frames, LEAD_SAMPLES);
}

void
steno_frames_feed (StenoFrames *frames, const float *samples, gsize n_samples)
{
  float *out = extend (frames, n_samples);

  for (gsize i = 0; i < n_samples; i++) {
    double sample =
        isfinite (samples[i]) ? CLAMP (samples[i], -MAX_SAMPLE, MAX_SAMPLE) : frames->offset;

    if (frames->n_fed_samples++ == 0)
      frames->offset = sample;
    sample -= frames->offset;
    if (fabs (sample) < MIN_SAMPLE)
      sample = 0;
    frames->offset += sample * OFFSET_RATE;
    out[i] = (float) sample;
  }
}

void
steno_frames_finish (StenoFrames *frames)
{
  guint n_over = frames->n_fed_samples % (guint64) STENO_FRAME_SAMPLES;

  if (n_over > 0)
    add_silence (frames, STENO_FRAME_SAMPLES - n_over);
}

static float *
power_at (const StenoFrames *frames, gint64 frame)
{
  return frames->power + 2 * (frame - frames->first) * frames->n_mels;
}

const float *
steno_frames_get_power (const StenoFrames *frames, gint64 frame)
{
  return power_at (frames, frame);
}

gboolean
steno_frames_advance (StenoFrames *frames)
{
  const guint n_mels = frames->n_mels;
  const float *samples = frames->samples + frames->n_used_samples;
  float *power = power_at (frames, frames->end), peak = 0, loudness = 0;
  float flat[2 * STENO_MEL_MAX_BANDS];
  StenoFrame *frame = &frames->items[frames->end - frames->first];

  if (frames->n_samples - frames->n_used_samples < LEAD_SAMPLES + STENO_FRAME_SAMPLES)
    return FALSE;
  g_return_val_if_fail (frames->end - frames->first < frames->capacity, FALSE);

  steno_mel_get_power (frames->mel, samples, power);
  steno_mel_get_power (frames->mel, samples + STENO_MEL_HOP, power + n_mels);
  steno_mel_flatten (frames->mel, power, flat);
  steno_mel_flatten (frames->mel, power + n_mels, flat + n_mels);
  for (guint i = 0; i < 2 * n_mels; i++) {
    peak = MAX (peak, flat[i]);
    loudness += flat[i];
  }
  frame->is_sound = steno_gate_push (&frames->gate, flat, n_mels);
  frame->is_voice = frame->is_sound && !frames->gate.is_quiet;
  frame->has_pitch = frame->is_voice && steno_has_pitch (samples);
  frame->level = steno_level_push (&frames->level, peak, frame->is_sound);
  frame->peak = peak;
  frame->loudness = loudness;

  frames->n_used_samples += STENO_FRAME_SAMPLES;
  frames->end++;
  if (frame->is_sound)
    frames->sound_end = frames->end;
  if (frame->is_voice)
    frames->voice_end = frames->end;
  return TRUE;
}

void
steno_frames_drop_before (StenoFrames *frames, gint64 frame)
{
  const gsize n_mels = frames->n_mels;
  gsize n_kept;

  frame = CLAMP (frame, frames->first, frames->end);
  n_kept = frames->end - frame;
  memmove (frames->power, power_at (frames, frame), 2 * n_kept * n_mels * sizeof (float));
  memmove (frames->items, frames->items + (frame - frames->first), n_kept * sizeof (StenoFrame));
  frames->first = frame;
}

guint64
steno_frames_get_heard_ns (const StenoFrames *frames)
{
  guint64 n_samples = MIN (frames->n_fed_samples, frames->end * (guint64) STENO_FRAME_SAMPLES);

  return n_samples * (1000000000 / STENO_SAMPLE_RATE);
}

/* Narrows a span of the stream to the kept frames, and returns the first of them. */
static const StenoFrame *
get_span (const StenoFrames *frames, gint64 from, gint64 to, gint64 *count)
{
  from = CLAMP (from, frames->first, frames->end);
  *count = CLAMP (to, from, frames->end) - from;
  return frames->items + (from - frames->first);
}

float
steno_frames_get_level_log10 (const StenoFrames *frames, gint64 from, gint64 to)
{
  gint64 count;
  const StenoFrame *span = get_span (frames, from, to, &count);
  float level = G_MINFLOAT;

  for (gint64 i = 0; i < count; i++)
    level = MAX (level, span[i].level);
  return log10f (level);
}

float
steno_frames_get_own_level_log10 (const StenoFrames *frames, gint64 from, gint64 to)
{
  gint64 count;
  const StenoFrame *span = get_span (frames, from, to, &count);
  StenoLevel follower = { 0 };
  float level = G_MINFLOAT;

  for (gint64 i = 0; i < count; i++)
    level = fmaxf (level, steno_level_push (&follower, span[i].peak, span[i].is_sound));
  return log10f (level);
}

float
steno_frames_get_floor_log10 (const StenoFrames *frames, gint64 from, gint64 to)
{
  gint64 count;
  const StenoFrame *span = get_span (frames, from, to, &count);
  float floor = G_MAXFLOAT;

  for (gint64 i = 0; i + FLOOR_FRAMES <= count; i++) {
    float peak = G_MINFLOAT;

    for (gint64 j = 0; j < FLOOR_FRAMES; j++)
      peak = MAX (peak, span[i + j].peak);
    floor = MIN (floor, peak);
  }
  return log10f (floor);
}

/* The frames that have the gboolean at @flag_offset set. */
static gint64
count_flagged (const StenoFrames *frames, gint64 from, gint64 to, glong flag_offset)
{
  gint64 count, n_flagged = 0;
  const StenoFrame *span = get_span (frames, from, to, &count);

  for (gint64 i = 0; i < count; i++)
    n_flagged += G_STRUCT_MEMBER (const gboolean, &span[i], flag_offset);
  return n_flagged;
}

gint64
steno_frames_count_sound (const StenoFrames *frames, gint64 from, gint64 to)
{
  return count_flagged (frames, from, to, G_STRUCT_OFFSET (StenoFrame, is_sound));
}

gint64
steno_frames_count_voice (const StenoFrames *frames, gint64 from, gint64 to)
{
  return count_flagged (frames, from, to, G_STRUCT_OFFSET (StenoFrame, is_voice));
}

gint64
steno_frames_count_pitch (const StenoFrames *frames, gint64 from, gint64 to)
{
  return count_flagged (frames, from, to, G_STRUCT_OFFSET (StenoFrame, has_pitch));
}

gint64
steno_frames_find_pause (const StenoFrames *frames, gint64 length, gint64 from, gint64 to)
{
  gint64 count, n_silent = 0;
  const StenoFrame *span = get_span (frames, from, to, &count);

  for (gint64 i = 0; i < count; i++) {
    if (span[i].is_voice && n_silent >= length)
      return frames->first + (span - frames->items) + i;
    n_silent = span[i].is_voice ? 0 : n_silent + 1;
  }
  return to;
}

gint64
steno_frames_find_quietest (const StenoFrames *frames, gint64 from, gint64 to)
{
  gint64 count, quietest = 0;
  const StenoFrame *span = get_span (frames, from, to, &count);

  for (gint64 i = 1; i < count; i++) {
    if (span[i].loudness < span[quietest].loudness)
      quietest = i;
  }
  return count > 0 ? frames->first + (span - frames->items) + quietest : from;
}

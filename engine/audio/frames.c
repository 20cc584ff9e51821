/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/frames.h"

#include <math.h>
#include <string.h>

#define FRAME_SAMPLES (2 * STENO_MEL_HOP)
/* This much silence goes first, so that a frame is complete with its own last sample. */
#define LEAD_SAMPLES (STENO_MEL_SPAN - STENO_MEL_HOP)
/* Beyond full scale by 12 dB a sample is damage, not sound. */
#define MAX_SAMPLE 4.0f
/* Smaller ones become zero before they can reach the slow, denormal range. */
#define MIN_SAMPLE 1e-9
/* A high-pass at 10 Hz. */
#define OFFSET_RATE (2 * G_PI * 10 / STENO_SAMPLE_RATE)

StenoFeatures *
steno_features_new (const StenoWhisper *model)
{
  StenoFeatures *features = g_new0 (StenoFeatures, 1);

  features->model = model;
  features->samples = g_array_new (FALSE, TRUE, sizeof (float));
  features->power = g_new (float, (gsize) 2 * STENO_WHISPER_N_POSITIONS * model->config->n_mels);
  steno_features_reset (features);
  return features;
}

void
steno_features_free (StenoFeatures *features)
{
  g_array_unref (features->samples);
  g_free (features->power);
  g_free (features);
}

void
steno_features_reset (StenoFeatures *features)
{
  *features = (StenoFeatures){ features->model, features->samples, .power = features->power };
  g_array_set_size (features->samples, 0);
  g_array_set_size (features->samples, LEAD_SAMPLES);
}

void
steno_features_feed (StenoFeatures *features, const float *samples, gsize n_samples)
{
  GArray *queue = features->samples;
  float *out;

  if (features->n_used_samples >= queue->len / 2) {
    g_array_remove_range (queue, 0, features->n_used_samples);
    features->n_used_samples = 0;
  }
  g_array_set_size (queue, queue->len + n_samples);
  out = &g_array_index (queue, float, queue->len - n_samples);

  for (gsize i = 0; i < n_samples; i++) {
    double sample =
        isfinite (samples[i]) ? CLAMP (samples[i], -MAX_SAMPLE, MAX_SAMPLE) : features->offset;

    if (features->n_fed_samples++ == 0)
      features->offset = sample;
    sample -= features->offset;
    if (fabs (sample) < MIN_SAMPLE)
      sample = 0;
    features->offset += sample * OFFSET_RATE;
    out[i] = (float) sample;
  }
}

void
steno_features_finish (StenoFeatures *features)
{
  guint n_over = features->n_fed_samples % (guint64) FRAME_SAMPLES;

  if (n_over > 0)
    g_array_set_size (features->samples, features->samples->len + FRAME_SAMPLES - n_over);
}

static float *
power_at (const StenoFeatures *features, gint64 frame)
{
  return features->power + 2 * (frame - features->first) * features->model->config->n_mels;
}

const float *
steno_features_get_power (const StenoFeatures *features, gint64 frame)
{
  return power_at (features, frame);
}

gboolean
steno_features_advance (StenoFeatures *features)
{
  const guint n_mels = features->model->config->n_mels;
  const float *samples = &g_array_index (features->samples, float, features->n_used_samples);
  float *power = power_at (features, features->end), peak = 0, loudness = 0;
  StenoFrame *frame = &features->frames[features->end - features->first];

  if (features->samples->len - features->n_used_samples < LEAD_SAMPLES + FRAME_SAMPLES)
    return FALSE;
  g_return_val_if_fail (features->end - features->first < STENO_WHISPER_N_POSITIONS, FALSE);

  steno_mel_get_power (features->model->mel, samples, power);
  steno_mel_get_power (features->model->mel, samples + STENO_MEL_HOP, power + n_mels);
  for (guint i = 0; i < 2 * n_mels; i++) {
    peak = MAX (peak, power[i]);
    loudness += power[i];
  }
  frame->is_sound = steno_gate_push (&features->gate, power, n_mels);
  frame->level = steno_level_push (&features->level, peak, frame->is_sound);
  frame->loudness = loudness;

  features->n_used_samples += FRAME_SAMPLES;
  features->end++;
  if (frame->is_sound)
    features->sound_end = features->end;
  return TRUE;
}

void
steno_features_drop_before (StenoFeatures *features, gint64 frame)
{
  const gsize n_mels = features->model->config->n_mels;
  gsize n_kept;

  frame = CLAMP (frame, features->first, features->end);
  n_kept = features->end - frame;
  memmove (features->power, power_at (features, frame), 2 * n_kept * n_mels * sizeof (float));
  memmove (
      features->frames, features->frames + (frame - features->first), n_kept * sizeof (StenoFrame));
  features->first = frame;
}

guint64
steno_features_get_heard_ns (const StenoFeatures *features)
{
  guint64 n_samples = MIN (features->n_fed_samples, features->end * (guint64) FRAME_SAMPLES);

  return n_samples * (1000000000 / STENO_SAMPLE_RATE);
}

/* Narrows a span of the stream to the kept frames, and returns the first of them. */
static const StenoFrame *
get_span (const StenoFeatures *features, gint64 from, gint64 to, gint64 *count)
{
  from = CLAMP (from, features->first, features->end);
  *count = CLAMP (to, from, features->end) - from;
  return features->frames + (from - features->first);
}

float
steno_features_get_level_log10 (const StenoFeatures *features, gint64 from, gint64 to)
{
  gint64 count;
  const StenoFrame *frames = get_span (features, from, to, &count);
  float level = G_MINFLOAT;

  for (gint64 i = 0; i < count; i++)
    level = MAX (level, frames[i].level);
  return log10f (level);
}

gint64
steno_features_count_sound (const StenoFeatures *features, gint64 from, gint64 to)
{
  gint64 count, n_sound = 0;
  const StenoFrame *frames = get_span (features, from, to, &count);

  for (gint64 i = 0; i < count; i++)
    n_sound += frames[i].is_sound;
  return n_sound;
}

gint64
steno_features_find_quietest (const StenoFeatures *features, gint64 from, gint64 to)
{
  gint64 count, quietest = 0;
  const StenoFrame *frames = get_span (features, from, to, &count);

  for (gint64 i = 1; i < count; i++) {
    if (frames[i].loudness < frames[quietest].loudness)
      quietest = i;
  }
  return count > 0 ? features->first + (frames - features->frames) + quietest : from;
}

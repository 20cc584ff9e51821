/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An average whose signs and gain follow the recent covariance of the channels: one that cancels
 * the loudest is turned over, and silent ones do not dilute the rest.
 */
#include "gst/input/downmix.h"

#include <math.h>
#include <string.h>

#define BLOCKS_PER_SECOND 100
/* What is left of the covariance after a block: a memory of about 100 ms. */
#define MEMORY 0.9
/* A channel is turned over at this correlation with the loudest. */
#define CANCELLING (-0.5)
/* Below this power (-140 dB) a block says nothing about the channels. */
#define SILENCE 1e-14
/* Float audio may exceed full scale, but not by this much. */
#define LIMIT 8.0f

void
steno_downmix_init (StenoDownmix *self, guint n_channels, guint rate)
{
  *self = (StenoDownmix){ .n_channels = n_channels, .block_frames = rate / BLOCKS_PER_SECOND };
  for (guint i = 0; i < n_channels; i++)
    self->old_weights[i] = self->weights[i] = 1.0f / n_channels;
}

static inline gfloat
clean (gfloat sample)
{
  return isfinite (sample) ? CLAMP (sample, -LIMIT, LIMIT) : 0.0f;
}

static gdouble
get_block_covariance (const StenoDownmix *self, guint i, guint j)
{
  gdouble n_frames = self->block_frames;

  return (self->products[i][j] - self->sums[i] * self->sums[j] / n_frames) / n_frames;
}

/* A block counts by its amplitude rather than its power, so that a click is soon forgotten. */
static gboolean
learn_block (StenoDownmix *self)
{
  gdouble power = 0;

  for (guint i = 0; i < self->n_channels; i++)
    power += get_block_covariance (self, i, i);
  if (power < SILENCE)
    return FALSE;
  for (guint i = 0; i < self->n_channels; i++) {
    for (guint j = 0; j <= i; j++) {
      self->covariance[i][j] =
          MEMORY * self->covariance[i][j] + get_block_covariance (self, i, j) / sqrt (power);
    }
  }
  return TRUE;
}

static void
choose_weights (StenoDownmix *self)
{
  gdouble levels[STENO_MAX_CHANNELS] = { 0 };
  gdouble total = 0;
  guint loudest = 0;

  for (guint i = 0; i < self->n_channels; i++) {
    levels[i] = sqrt (MAX (self->covariance[i][i], 0));
    total += levels[i];
    if (levels[i] > levels[loudest])
      loudest = i;
  }
  for (guint i = 0; i < self->n_channels; i++) {
    gdouble covariance = self->covariance[MAX (i, loudest)][MIN (i, loudest)];
    gdouble sign = copysign (1, self->old_weights[i]);
    gdouble agreement = covariance * sign * copysign (1, self->old_weights[loudest]);

    if (agreement < CANCELLING * levels[i] * levels[loudest])
      sign = -sign;
    self->weights[i] = sign * levels[loudest] / total;
  }
}

static void
end_block (StenoDownmix *self)
{
  memcpy (self->old_weights, self->weights, sizeof self->weights);
  if (learn_block (self))
    choose_weights (self);
  memset (self->sums, 0, sizeof self->sums);
  memset (self->products, 0, sizeof self->products);
  self->block_position = 0;
}

static gfloat
mix_frame (StenoDownmix *self, const gfloat *frame)
{
  gfloat fade = (gfloat) self->block_position / self->block_frames;
  gfloat samples[STENO_MAX_CHANNELS];
  gfloat mixed = 0;

  for (guint i = 0; i < self->n_channels; i++) {
    samples[i] = clean (frame[i]);
    mixed += samples[i] * (self->old_weights[i] + fade * (self->weights[i] - self->old_weights[i]));
    self->sums[i] += samples[i];
    for (guint j = 0; j <= i; j++)
      self->products[i][j] += (gdouble) samples[i] * samples[j];
  }
  if (++self->block_position == self->block_frames)
    end_block (self);
  return mixed;
}

void
steno_downmix_process (StenoDownmix *self, const gfloat *frames, gsize n_frames, gfloat *mono)
{
  guint n_channels = self->n_channels;

  for (gsize i = 0; i < n_frames; i++)
    mono[i] = n_channels == 1 ? clean (frames[i]) : mix_frame (self, frames + i * n_channels);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An average whose signs and gain follow the recent levels of the channels: one that cancels the
 * loudest is turned over, and silent ones do not dilute the rest. Each is compared with the loudest
 * alone, so the cost is linear in their number.
 */
#include "gst/input/downmix.h"

#include <math.h>

#define BLOCKS_PER_SECOND 100
/* What is left of the statistics after a block: a memory of about 100 ms. */
#define MEMORY 0.9
/* A channel is turned over at this correlation with the loudest. */
#define CANCELLING (-0.5)
/* Below this power (-140 dB) a block says nothing about the channels. */
#define SILENCE 1e-14
/* Float audio may exceed full scale, but not by this much. */
#define LIMIT 8.0f

typedef struct {
  /* Over the block so far. The reference is the loudest channel, with the sign of its weight. */
  gdouble sum;
  gdouble squares;
  gdouble products; /* with the reference */
  /* Over the recent blocks. */
  gdouble variance;
  gdouble covariance; /* with the reference */
  /* A block fades from the old weight to the new. */
  gfloat old_weight;
  gfloat weight;
} Channel;

struct StenoDownmix {
  guint n_channels;
  guint block_frames;
  guint block_position;
  guint loudest;
  gdouble reference_variance;
  Channel channels[];
};

StenoDownmix *
steno_downmix_new (guint n_channels, guint rate)
{
  StenoDownmix *self = g_malloc0 (sizeof *self + n_channels * sizeof (Channel));

  self->n_channels = n_channels;
  self->block_frames = MAX (rate / BLOCKS_PER_SECOND, 2);
  for (guint i = 0; i < n_channels; i++)
    self->channels[i].old_weight = self->channels[i].weight = 1.0f / n_channels;
  return self;
}

void
steno_downmix_free (StenoDownmix *self)
{
  g_free (self);
}

static inline gfloat
clean (gfloat sample)
{
  return isfinite (sample) ? CLAMP (sample, -LIMIT, LIMIT) : 0.0f;
}

static gdouble
get_block_variance (const StenoDownmix *self, const Channel *channel)
{
  gdouble n_frames = self->block_frames;

  return MAX (channel->squares - channel->sum * channel->sum / n_frames, 0) / n_frames;
}

/* A block counts by its amplitude rather than its power, so that a click is soon forgotten. */
static gboolean
learn_block (StenoDownmix *self)
{
  const Channel *reference = &self->channels[self->loudest];
  gdouble n_frames = self->block_frames;
  gdouble power = 0;

  for (guint i = 0; i < self->n_channels; i++)
    power += get_block_variance (self, &self->channels[i]);
  if (power < SILENCE)
    return FALSE;

  gdouble scale = 1 / sqrt (power);

  self->reference_variance =
      MEMORY * self->reference_variance + get_block_variance (self, reference) * scale;
  for (guint i = 0; i < self->n_channels; i++) {
    Channel *channel = &self->channels[i];
    gdouble covariance = (channel->products - channel->sum * reference->sum / n_frames) / n_frames;

    channel->variance = MEMORY * channel->variance + get_block_variance (self, channel) * scale;
    channel->covariance =
        MEMORY * channel->covariance + covariance * copysign (scale, reference->weight);
  }
  return TRUE;
}

static void
choose_weights (StenoDownmix *self)
{
  gdouble total = 0;

  for (guint i = 0; i < self->n_channels; i++) {
    total += sqrt (self->channels[i].variance);
    if (self->channels[i].variance > self->channels[self->loudest].variance)
      self->loudest = i;
  }

  gdouble gain = sqrt (self->channels[self->loudest].variance) / total;

  for (guint i = 0; i < self->n_channels; i++) {
    Channel *channel = &self->channels[i];
    gdouble sign = copysign (1, channel->weight);

    if (channel->covariance * sign <
        CANCELLING * sqrt (channel->variance * self->reference_variance))
      sign = -sign;
    channel->weight = sign * gain;
  }
}

static void
end_block (StenoDownmix *self)
{
  for (guint i = 0; i < self->n_channels; i++)
    self->channels[i].old_weight = self->channels[i].weight;
  if (learn_block (self))
    choose_weights (self);
  for (guint i = 0; i < self->n_channels; i++)
    self->channels[i].sum = self->channels[i].squares = self->channels[i].products = 0;
  self->block_position = 0;
}

/* The channels of @frame lie @stride apart. */
static gfloat
mix_frame (StenoDownmix *self, const gfloat *frame, gsize stride)
{
  gfloat fade = (gfloat) self->block_position / self->block_frames;
  gdouble reference = clean (frame[self->loudest * stride]);
  gfloat mixed = 0;

  for (guint i = 0; i < self->n_channels; i++) {
    Channel *channel = &self->channels[i];
    gfloat sample = clean (frame[i * stride]);

    mixed += sample * (channel->old_weight + fade * (channel->weight - channel->old_weight));
    channel->sum += sample;
    channel->squares += (gdouble) sample * sample;
    channel->products += sample * reference;
  }
  if (++self->block_position == self->block_frames)
    end_block (self);
  return mixed;
}

void
steno_downmix_process (
    StenoDownmix *self, const gfloat *samples, gboolean planar, gsize n_frames, gfloat *mono)
{
  for (gsize i = 0; i < n_frames; i++) {
    if (self->n_channels == 1)
      mono[i] = clean (samples[i]);
    else if (planar)
      mono[i] = mix_frame (self, samples + i, n_frames);
    else
      mono[i] = mix_frame (self, samples + i * self->n_channels, 1);
  }
}

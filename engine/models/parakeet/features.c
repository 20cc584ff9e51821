/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/features.h"

#include "models/parakeet/model.h"

#include <math.h>

#define FLOOR 0x1p-24f
#define DEVIATION_EPSILON 1e-5
/* Below this level the floor sinks with the voice, or it would bury the quieter bands. */
#define SOFT_VOICE_LOG10 0.0f
/* The logs are summed about this, so that their squares keep their precision. */
#define CENTRE (-10.0f)

static float
get_floor (const StenoFrames *frames, gint64 from, gint64 to)
{
  return FLOOR *
      powf (10, MIN (steno_frames_get_level_log10 (frames, from, to) - SOFT_VOICE_LOG10, 0));
}

/* Digital silence is left out. It would pull the means down, and the model then hears no speech. */
static void
measure (StenoMoments *moments, const StenoFrames *frames, gint64 from, gint64 to, float floor)
{
  *moments = (StenoMoments){ 0 };
  for (gint64 frame = from; frame < MIN (to, frames->end); frame++) {
    const float *power = steno_frames_get_power (frames, frame);

    if (frames->items[frame - frames->first].loudness < floor)
      continue;
    moments->count += 2;
    for (guint half = 0; half < 2; half++) {
      for (guint band = 0; band < frames->n_mels; band++) {
        const float value = logf (*power++ + floor) - CENTRE;

        moments->sums[band] += value;
        moments->squares[band] += value * value;
      }
    }
  }
}

typedef struct {
  double count;
  double sums[STENO_MEL_MAX_BANDS];
  double squares[STENO_MEL_MAX_BANDS];
} Total;

static void
add (Total *total, const StenoMoments *moments)
{
  total->count += moments->count;
  for (guint band = 0; band < STENO_MEL_MAX_BANDS; band++) {
    total->sums[band] += moments->sums[band];
    total->squares[band] += moments->squares[band];
  }
}

static void
conclude (StenoNormalizer *self, const Total *total)
{
  for (guint band = 0; band < STENO_MEL_MAX_BANDS; band++) {
    const double mean = total->sums[band] / MAX (total->count, 1);
    const double variance =
        (total->squares[band] - mean * total->sums[band]) / MAX (total->count - 1, 1);

    self->means[band] = (float) mean + CENTRE;
    self->gains[band] = variance > 1e-4 ? (float) (1 / (sqrt (variance) + DEVIATION_EPSILON)) : 0;
  }
}

void
steno_normalizer_init (StenoNormalizer *self, const StenoFrames *frames, gint64 from, gint64 to)
{
  Total total = { 0 };
  StenoMoments row;

  self->floor = get_floor (frames, from, to);
  for (; from < to; from += STENO_PARAKEET_ROW_FRAMES) {
    measure (&row, frames, from, MIN (from + STENO_PARAKEET_ROW_FRAMES, to), self->floor);
    add (&total, &row);
  }
  conclude (self, &total);
}

void
steno_normalizer_init_running (StenoNormalizer *self, const StenoFrames *frames, gint64 from,
    gint64 to, StenoFeatureHistory *history, gint64 n_rows)
{
  Total total = { 0 };

  self->floor = get_floor (frames, from, to);
  for (history->end = MAX (history->end, from); history->end < to;
       history->end += STENO_PARAKEET_ROW_FRAMES)
    measure (&history->rows[history->n_rows++ % STENO_PARAKEET_HISTORY_ROWS], frames, history->end,
        MIN (history->end + STENO_PARAKEET_ROW_FRAMES, to), self->floor);
  n_rows = MIN (MIN (n_rows, STENO_PARAKEET_HISTORY_ROWS), (gint64) history->n_rows);
  for (gint64 i = 1; i <= n_rows; i++)
    add (&total, &history->rows[(history->n_rows - i) % STENO_PARAKEET_HISTORY_ROWS]);
  conclude (self, &total);
}

void
steno_normalizer_apply (const StenoNormalizer *self, const float *power, guint n_mels, float *out)
{
  for (guint band = 0; band < n_mels; band++)
    out[band] = (logf (power[band] + self->floor) - self->means[band]) * self->gains[band];
}

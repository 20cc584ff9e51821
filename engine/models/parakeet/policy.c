/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/policy.h"

#include "audio/frames.h"
#include "models/parakeet/model.h"

#define MIN_WINDOW_LATENCY 600
#define WINDOW_STEP 100

/* Latencies between two rows take values between theirs. */
static const StenoParakeetPolicy rows[] = {
  { .latency = 50, .step = 12, .redo = 72, .lower_redo = 24, .edge = 0, .hold = 32 },
  { .latency = 75, .step = 20, .redo = 72, .lower_redo = 24, .edge = 0, .hold = 48 },
  { .latency = 100, .step = 24, .redo = 72, .lower_redo = 40, .edge = 24, .hold = 56 },
  { .latency = 200, .step = 80, .redo = 100, .lower_redo = 48, .edge = 60, .hold = 80 },
  { .latency = MIN_WINDOW_LATENCY,
      .step = 200,
      .redo = 150,
      .lower_redo = 64,
      .edge = 125,
      .hold = 125 },
};

static gint64
whole_rows (gint64 n_frames)
{
  return n_frames - n_frames % STENO_PARAKEET_ROW_FRAMES;
}

StenoParakeetPolicy
steno_parakeet_policy_for_latency (guint latency_ms)
{
  const gint64 latency = MAX (latency_ms / (STENO_FRAME_NS / 1000000), rows[0].latency);
  const StenoParakeetPolicy *low = rows;

  /* A seventh of the latency is left for computing the window. */
  if (latency >= MIN_WINDOW_LATENCY)
    return (StenoParakeetPolicy){
      .latency = latency, .step = WINDOW_STEP, .window = whole_rows (latency * 6 / 7)
    };
  while (low[1].latency < latency)
    low++;

#define BLEND(field)                                                                               \
  (low->field +                                                                                    \
      (low[1].field - low->field) * (latency - low->latency) / (low[1].latency - low->latency))
  return (StenoParakeetPolicy){
    .latency = latency,
    .step = whole_rows (BLEND (step)),
    .redo = whole_rows (BLEND (redo)),
    .lower_redo = whole_rows (BLEND (lower_redo)),
    .edge = BLEND (edge),
    .hold = BLEND (hold),
  };
#undef BLEND
}

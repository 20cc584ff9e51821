/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/policy.h"

#include "audio/frames.h"

#define N_ROWS 6

#define ROW(latency_, step_, redo_, edge_, sure_edge_, hold_, window_, context_, unread_)          \
  {                                                                                                \
    .latency = (latency_), .step = (step_), .redo = (redo_), .edge = (edge_),                      \
    .sure_edge = (sure_edge_), .hold = (hold_), .window = (window_), .context = (context_),        \
    .unread = (unread_)                                                                            \
  }

/* Latencies between two rows take values between theirs. */
static const StenoWhisperPolicy english[N_ROWS] = {
  ROW (50, 12, 50, 10, 0, 35, 1400, 200, 10),
  ROW (75, 25, 50, 17, 0, 45, 1400, 200, 14),
  ROW (100, 30, 70, 35, 35, 60, 1400, 200, 35),
  ROW (200, 100, 50, 50, 50, 75, 1400, 200, 50),
  ROW (650, 500, 50, 50, 50, 75, 1400, 200, 50),
  ROW (1500, 1300, 50, 50, 50, 75, 1400, 100, 50),
};

/* In other languages Whisper needs to hear further ahead to be as sure. */
static const StenoWhisperPolicy others[N_ROWS] = {
  ROW (50, 12, 50, 25, 25, 35, 1400, 200, 10),
  ROW (75, 20, 50, 32, 32, 45, 1400, 200, 17),
  ROW (100, 24, 70, 70, 70, 75, 1400, 200, 35),
  ROW (200, 100, 50, 70, 70, 75, 1400, 200, 50),
  ROW (650, 500, 50, 70, 70, 75, 1400, 200, 50),
  ROW (1500, 1300, 50, 70, 70, 75, 1400, 100, 50),
};

StenoWhisperPolicy
steno_whisper_policy_for_latency (guint latency_ms, gboolean is_english)
{
  const StenoWhisperPolicy *low = is_english ? english : others;
  const gint64 latency =
      CLAMP (latency_ms / (STENO_FRAME_NS / 1000000), low->latency, low[N_ROWS - 1].latency);

  while (low[1].latency < latency)
    low++;

#define BLEND(field)                                                                               \
  (low->field +                                                                                    \
      (low[1].field - low->field) * (latency - low->latency) / (low[1].latency - low->latency))
  return (StenoWhisperPolicy){ .latency = latency,
    .step = BLEND (step),
    .redo = BLEND (redo),
    .edge = BLEND (edge),
    .sure_edge = BLEND (sure_edge),
    .hold = BLEND (hold),
    .window = BLEND (window),
    .context = BLEND (context),
    .unread = BLEND (unread) };
#undef BLEND
}

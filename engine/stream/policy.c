/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stream/policy.h"

#include "stream/features.h"

/* Latencies between two rows take values between theirs. */
static const StenoPolicy policies[] = {
  /* latency, step, redo, edge, hold, window, context */
  { 50, 12, 50, 10, 35, 1400, 200 },
  { 75, 20, 50, 17, 45, 1400, 200 },
  { 100, 30, 70, 35, 60, 1400, 200 },
  { 200, 100, 50, 50, 75, 1400, 200 },
  { 650, 500, 50, 50, 75, 1400, 200 },
  { 1500, 1300, 50, 50, 75, 1400, 100 },
};

StenoPolicy
steno_policy_for_latency (guint latency_ms)
{
  const StenoPolicy *low = policies, *last = &policies[G_N_ELEMENTS (policies) - 1];
  const gint64 latency =
      CLAMP (latency_ms / (STENO_FRAME_NS / 1000000), low->latency, last->latency);

  while (low[1].latency < latency)
    low++;

#define BLEND(field)                                                                               \
  (low->field +                                                                                    \
      (low[1].field - low->field) * (latency - low->latency) / (low[1].latency - low->latency))
  return (StenoPolicy){ latency, BLEND (step), BLEND (redo), BLEND (edge), BLEND (hold),
    BLEND (window), BLEND (context) };
#undef BLEND
}

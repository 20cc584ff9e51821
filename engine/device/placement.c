/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The four distribution strategies. Each ranks a device by a few numbers, compared in order.
 */
#include "device/placement.h"

/* A move must win this much load, so that noise never sends a stream back and forth. */
#define MOVE_MARGIN 0.1

typedef struct {
  gdouble keys[4]; /* lower is better */
} Rank;

static gboolean
has_memory (const StenoCardStatus *device, const StenoDemand *demand)
{
  return device->free_bytes >=
      demand->state_bytes + (device->holds_model ? 0 : demand->model_bytes);
}

static Rank
rank (StenoDistribution strategy, const StenoCardStatus *device, const StenoDemand *demand)
{
  gboolean fits = has_memory (device, demand);
  gboolean overloaded = device->live_load > STENO_FULL_LOAD;
  gdouble fullness = 2 * !fits + overloaded;
  gdouble load_after = device->load + demand->work / device->speed;
  /* Among overloaded devices, only the load still matters. */
  gdouble type = overloaded ? 0 : device->type;

  switch (strategy) {
    case STENO_DISTRIBUTION_ROUND_ROBIN:
      return (Rank){ { !fits, device->n_streams, (gdouble) device->last_turn, device->type } };
    case STENO_DISTRIBUTION_DATA_LOCAL:
      return (Rank){ { fullness, !device->holds_model, type, load_after } };
    case STENO_DISTRIBUTION_SINGLE_DEVICE:
      return (Rank){ { -device->speed } };
    default:
      return (Rank){ { fullness, type, load_after } };
  }
}

static gboolean
is_better (Rank a, Rank b)
{
  for (guint i = 0; i < G_N_ELEMENTS (a.keys); i++)
    if (a.keys[i] != b.keys[i])
      return a.keys[i] < b.keys[i];
  return FALSE;
}

guint
steno_placement_choose (StenoDistribution strategy, const StenoCardStatus *devices, guint n_devices,
    const StenoDemand *demand)
{
  guint best = 0;

  for (guint i = 1; i < n_devices; i++)
    if (is_better (rank (strategy, &devices[i], demand), rank (strategy, &devices[best], demand)))
      best = i;
  return best;
}

guint
steno_placement_reconsider (StenoDistribution strategy, const StenoCardStatus *devices,
    guint n_devices, const StenoDemand *demand, guint current)
{
  gdouble to_beat = devices[current].live_load - MOVE_MARGIN;
  guint best = current;

  if ((strategy != STENO_DISTRIBUTION_LOAD_BALANCED && strategy != STENO_DISTRIBUTION_DATA_LOCAL) ||
      devices[current].live_load <= STENO_FULL_LOAD)
    return current;
  for (guint i = 0; i < n_devices; i++) {
    gdouble load_after = devices[i].live_load + demand->work / devices[i].speed;

    if (load_after < to_beat && has_memory (&devices[i], demand)) {
      to_beat = load_after;
      best = i;
    }
  }
  return best;
}

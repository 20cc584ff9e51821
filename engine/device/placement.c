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

static gdouble
get_load_after (const StenoCardStatus *device, const StenoDemand *demand)
{
  return device->load + demand->work / device->speed;
}

static Rank
rank (StenoDistribution strategy, const StenoCardStatus *device, const StenoDemand *demand)
{
  gboolean fits = has_memory (device, demand);
  gdouble fullness = 2 * !fits + (device->live_load > STENO_FULL_LOAD);
  gdouble is_reserve = device->is_reserve, load_after = get_load_after (device, demand);

  switch (strategy) {
    case STENO_DISTRIBUTION_ROUND_ROBIN:
      return (
          Rank){ .keys = { is_reserve, !fits, device->n_streams, (gdouble) device->last_turn } };
    case STENO_DISTRIBUTION_DATA_LOCAL:
      return (Rank){ .keys = { is_reserve, fullness, !device->holds_model, load_after } };
    case STENO_DISTRIBUTION_SINGLE_DEVICE:
      return (Rank){ .keys = { is_reserve, -device->speed } };
    default:
      return (Rank){ .keys = { is_reserve, fullness, load_after } };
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

gboolean
steno_placement_spills (StenoDistribution strategy)
{
  return strategy == STENO_DISTRIBUTION_LOAD_BALANCED || strategy == STENO_DISTRIBUTION_DATA_LOCAL;
}

/* Of the devices that are a @reserve, or are not, the least loaded with the stream, if that is
 * below @to_beat. Otherwise @current. */
static guint
find_relief (const StenoCardStatus *devices, guint n_devices, const StenoDemand *demand,
    gboolean reserve, gdouble to_beat, guint current)
{
  for (guint i = 0; i < n_devices; i++) {
    gdouble load_after = devices[i].live_load + demand->work / devices[i].speed;

    if (devices[i].is_reserve == reserve && load_after < to_beat &&
        has_memory (&devices[i], demand)) {
      to_beat = load_after;
      current = i;
    }
  }
  return current;
}

guint
steno_placement_choose (StenoDistribution strategy, const StenoCardStatus *devices, guint n_devices,
    const StenoDemand *demand)
{
  guint best = 0;

  for (guint i = 1; i < n_devices; i++)
    if (is_better (rank (strategy, &devices[i], demand), rank (strategy, &devices[best], demand)))
      best = i;
  if (!steno_placement_spills (strategy) || devices[best].live_load <= STENO_FULL_LOAD)
    return best;
  /* Streams that are not measured yet count too, or a burst of them would all go to the reserve. */
  for (guint i = 0; i < n_devices; i++)
    if (devices[i].is_reserve && has_memory (&devices[i], demand) &&
        get_load_after (&devices[i], demand) < devices[best].live_load)
      return i;
  return best;
}

guint
steno_placement_reconsider (StenoDistribution strategy, const StenoCardStatus *devices,
    guint n_devices, const StenoDemand *demand, guint current)
{
  gdouble to_beat = devices[current].live_load - MOVE_MARGIN;
  guint best = current;

  if (!steno_placement_spills (strategy) || devices[current].live_load <= STENO_FULL_LOAD)
    return current;
  for (gboolean reserve = FALSE; reserve <= TRUE && best == current; reserve++)
    best = find_relief (devices, n_devices, demand, reserve, to_beat, current);
  return best;
}

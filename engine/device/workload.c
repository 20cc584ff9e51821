/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The measured cost of speech, and the number of streams that follows from it.
 */
#include "device/workload.h"

#include "device/placement.h"

#include <math.h>

#define MEMORY_S 60.0
/* A lone slow update counts as at most this many usual ones. */
#define MAX_SURPRISE 4

typedef struct {
  StenoCard *card;
  gboolean is_candidate;
  gdouble speed;
  gdouble busy_s; /* three sums that forget at the same rate */
  gdouble audio_s;
  gdouble n_updates;
} Cost;

struct StenoWorkload {
  GArray *costs;
};

/* By key. All is under steno_cards_lock. */
static GHashTable *workloads;

static gchar *
get_key (const StenoStreamOptions *options)
{
  const StenoDeviceOptions *device = &options->device;

  return g_strdup_printf ("%u %d %x %d %d %u %d %s", options->latency_ms,
      options->profile.precision, device->mask, device->backend, device->distribution,
      device->n_threads, device->cuda.device_id,
      options->model ? options->model : STENO_DEFAULT_MODEL);
}

StenoWorkload *
steno_workload_obtain (const StenoStreamOptions *options)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  g_autofree gchar *key = get_key (options);
  StenoWorkload *workload;

  if (!workloads)
    workloads = g_hash_table_new (g_str_hash, g_str_equal);
  workload = g_hash_table_lookup (workloads, key);
  if (!workload) {
    workload = g_new (StenoWorkload, 1);
    workload->costs = g_array_new (FALSE, FALSE, sizeof (Cost));
    g_hash_table_insert (workloads, g_steal_pointer (&key), workload);
  }
  return workload;
}

static Cost *
cost_at (const StenoWorkload *workload, guint index)
{
  return &g_array_index (workload->costs, Cost, index);
}

static Cost *
find_cost (const StenoWorkload *workload, const StenoCard *card)
{
  for (guint i = 0; i < workload->costs->len; i++)
    if (cost_at (workload, i)->card == card)
      return cost_at (workload, i);
  return NULL;
}

static Cost *
obtain_cost (StenoWorkload *workload, StenoCard *card)
{
  const Cost unknown = { .card = card };

  if (!find_cost (workload, card))
    g_array_append_val (workload->costs, unknown);
  return find_cost (workload, card);
}

void
steno_workload_set_speed (StenoWorkload *workload, StenoCard *card, gdouble speed)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  card->speed = obtain_cost (workload, card)->speed = speed;
}

gdouble
steno_workload_get_speed (const StenoWorkload *workload, const StenoCard *card)
{
  const Cost *cost = find_cost (workload, card);

  return cost ? cost->speed : 0;
}

void
steno_workload_set_candidates (StenoWorkload *workload, const GPtrArray *cards)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  for (guint i = 0; i < workload->costs->len; i++)
    cost_at (workload, i)->is_candidate = FALSE;
  for (guint i = 0; i < cards->len; i++)
    obtain_cost (workload, cards->pdata[i])->is_candidate = TRUE;
}

guint64
steno_workload_charge (StenoWorkload *workload, StenoCard *card, guint64 busy_ns, guint64 audio_ns,
    gboolean *was_unusual)
{
  gdouble busy_s = (gdouble) busy_ns * 1e-9, audio_s = (gdouble) audio_ns * 1e-9;
  gdouble kept = exp (-audio_s / MEMORY_S);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  Cost *cost = obtain_cost (workload, card);
  gdouble most_s = INFINITY;

  /* An update costs at least the usual, however little audio it has, and more with more. */
  if (cost->audio_s > 0)
    most_s = MAX_SURPRISE * cost->busy_s * MAX (1 / cost->n_updates, audio_s / cost->audio_s);
  busy_s = *was_unusual ? busy_s : MIN (busy_s, most_s);
  *was_unusual = (gdouble) busy_ns * 1e-9 > most_s;
  cost->busy_s = cost->busy_s * kept + busy_s;
  cost->audio_s = cost->audio_s * kept + audio_s;
  cost->n_updates = cost->n_updates * kept + 1;
  return (guint64) (busy_s * 1e9);
}

/* A GPU that has had no stream yet is judged by its speed beside one that has. The CPU counts only
 * once streams have gone there. */
static gdouble
count_streams (const StenoWorkload *workload, const Cost *cost)
{
  if (cost->busy_s > 0)
    return cost->audio_s / cost->busy_s;
  for (guint i = 0; i < workload->costs->len && cost->card->kind != STENO_BACKEND_CPU; i++) {
    const Cost *other = cost_at (workload, i);

    if (other->busy_s > 0 && other->speed > 0)
      return other->audio_s / other->busy_s * cost->speed / other->speed;
  }
  return 0;
}

gdouble
steno_get_capacity (const StenoStreamOptions *options)
{
  g_autofree gchar *key = get_key (options);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  const StenoWorkload *workload = workloads ? g_hash_table_lookup (workloads, key) : NULL;
  gdouble on_cpu = 0, on_gpus = 0, least = INFINITY, on_fastest = 0, top_speed = -1;
  guint n_gpus = 0;

  for (guint i = 0; workload && i < workload->costs->len; i++) {
    const Cost *cost = cost_at (workload, i);
    gdouble n_streams = count_streams (workload, cost);

    if (!cost->is_candidate || steno_card_is_backing_off (cost->card))
      continue;
    if (cost->card->kind == STENO_BACKEND_CPU) {
      on_cpu = n_streams;
      continue;
    }
    n_gpus++;
    on_gpus += n_streams;
    least = MIN (least, n_streams);
    on_fastest = cost->speed > top_speed ? n_streams : on_fastest;
    top_speed = MAX (top_speed, cost->speed);
  }
  if (n_gpus == 0 || steno_placement_spills (options->device.distribution))
    return on_gpus + on_cpu;
  return options->device.distribution == STENO_DISTRIBUTION_ROUND_ROBIN ? n_gpus * least
                                                                        : on_fastest;
}

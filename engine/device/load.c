/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Streams and models, their measured costs, and the status of each card for placement.
 */
#include "device/load.h"

#include <math.h>

/* About how often a second of audio uses each weight, for a stream that is not measured yet. */
#define GUESSED_USES_PER_S 100
#define MEMORY_S 10.0
/* A stream that has been away this long beyond its step is paused, and costs nothing. */
#define IDLE_US (5 * G_TIME_SPAN_SECOND)

/* Under steno_cards_lock. */
static GQueue entries;
static guint64 n_turns;

/* The memory is a GPU's, which has no int8. */
void
steno_load_entry_init_stream (
    StenoLoadEntry *entry, const StenoNetwork *network, const StenoStreamOptions *options)
{
  guint64 element_bytes = options->profile.precision == STENO_PRECISION_F32 ? 4 : 2, n_weights = 0,
          n_cached = 0;
  guint uses_per_s = network->uses_per_s > 0 ? network->uses_per_s : GUESSED_USES_PER_S;

  for (guint i = 0; i < network->weights.n_items; i++)
    n_weights += (guint64) network->weights.items[i].n_rows * network->weights.items[i].n_cols;
  for (guint i = 0; i < network->n_caches; i++)
    n_cached += network->caches[i].n_rows * steno_cache_row_floats (&network->caches[i]);
  *entry = (StenoLoadEntry){
    .network = network,
    .workload = steno_workload_obtain (options),
    .is_stream = TRUE,
    .demand = { .work = (gdouble) n_weights * uses_per_s,
        .model_bytes = n_weights * element_bytes,
        .state_bytes = n_cached * element_bytes },
  };
}

/* A card that was always the only candidate is not timed, and any speed will do. */
static gdouble
get_speed (const StenoLoadEntry *entry, const StenoCard *card)
{
  gdouble speed = entry ? steno_workload_get_speed (entry->workload, card) : 0;

  return speed > 0 ? speed : card->speed > 0 ? card->speed : 1;
}

static void
move (StenoLoadEntry *entry, StenoCard *card)
{
  if (entry->card)
    g_queue_unlink (&entries, &entry->link);
  if (entry->card && card && entry->is_stream) {
    gdouble speed = steno_workload_get_speed (entry->workload, card);

    entry->busy_s *=
        speed > 0 ? steno_workload_get_speed (entry->workload, entry->card) / speed : 0;
  }
  entry->card = card;
  entry->link.data = entry;
  if (card)
    g_queue_push_tail_link (&entries, &entry->link);
}

void
steno_load_move (StenoLoadEntry *entry, StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  move (entry, card);
}

static void
count_stream (StenoCardStatus *status, const StenoLoadEntry *stream, gint64 now_us)
{
  status->n_streams++;
  if (stream->audio_s == 0) {
    status->load += stream->demand.work / get_speed (stream, stream->card);
  } else if (now_us < stream->idle_after_us) {
    gdouble load = stream->busy_s / stream->audio_s;

    status->load += load;
    status->live_load += stream->live ? load : 0;
  }
}

static StenoCardStatus
get_status (const StenoCard *card, const StenoLoadEntry *placed)
{
  StenoCardStatus status = { .is_reserve = card->kind == STENO_BACKEND_CPU,
    .speed = get_speed (placed, card),
    .last_turn = card->last_turn,
    .free_bytes = card->free_bytes };
  gint64 now_us = g_get_monotonic_time ();

  for (const GList *link = entries.head; link; link = link->next) {
    const StenoLoadEntry *entry = link->data;

    status.holds_model |=
        placed && entry != placed && entry->card == card && entry->network == placed->network;
    if (entry->is_stream && (entry->card == card || steno_cards_are_twins (entry->card, card)))
      count_stream (&status, entry, now_us);
  }
  return status;
}

static void
log_status (const StenoCard *card, const StenoCardStatus *status)
{
  g_debug ("%s: %.3g GMAC/s, %u streams, load %.2f (live %.2f), %" G_GUINT64_FORMAT " MiB free%s",
      card->name, status->speed * 1e-9, status->n_streams, status->load, status->live_load,
      status->free_bytes >> 20, status->holds_model ? ", holds the model" : "");
}

StenoCard *
steno_load_place (StenoLoadEntry *entry, StenoDistribution strategy, GPtrArray *cards)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoCardStatus *statuses = g_newa (StenoCardStatus, cards->len);
  StenoCard *card;

  for (guint i = 0; i < cards->len; i++) {
    statuses[i] = get_status (cards->pdata[i], entry);
    if (cards->len > 1)
      log_status (cards->pdata[i], &statuses[i]);
  }
  card = cards->pdata[steno_placement_choose (strategy, statuses, cards->len, &entry->demand)];
  g_debug ("Placing on %s, %s", card->name,
      cards->len > 1 ? "the best of these for the distribution strategy" : "the only candidate");
  move (entry, card);
  if (entry->is_stream)
    card->last_turn = ++n_turns;
  return card;
}

StenoCard *
steno_load_reconsider (StenoLoadEntry *entry, StenoDistribution strategy, GPtrArray *cards)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoCardStatus *statuses = g_newa (StenoCardStatus, cards->len);
  StenoDemand demand = entry->demand;
  guint current, best;

  if (!entry->live || entry->audio_s == 0 || !g_ptr_array_find (cards, entry->card, &current))
    return NULL;
  for (guint i = 0; i < cards->len; i++) {
    const StenoCard *card = cards->pdata[i];

    statuses[i] = get_status (card, entry);
    if (steno_card_is_backing_off (card) && i != current)
      statuses[i].live_load = INFINITY;
  }
  demand.work = entry->busy_s / entry->audio_s * statuses[current].speed;
  best = steno_placement_reconsider (strategy, statuses, cards->len, &demand, current);
  if (best == current)
    return NULL;
  g_debug ("Moving a live stream from %s, at a load of %.2f, to %s, at %.2f", entry->card->name,
      statuses[current].live_load, ((StenoCard *) cards->pdata[best])->name,
      statuses[best].live_load);
  move (entry, cards->pdata[best]);
  return entry->card;
}

void
steno_load_charge (StenoLoadEntry *entry, gboolean live, guint64 busy_ns, guint64 audio_ns)
{
  gdouble audio_s = (gdouble) audio_ns * 1e-9, kept = exp (-audio_s / MEMORY_S);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  entry->live = live;
  entry->busy_s = entry->busy_s * kept + (gdouble) busy_ns * 1e-9;
  entry->audio_s = entry->audio_s * kept + audio_s;
  entry->idle_after_us =
      g_get_monotonic_time () + (gint64) (MAX (busy_ns, audio_ns) / 1000) + IDLE_US;
}

gdouble
steno_load_get_live (StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return get_status (card, NULL).live_load;
}

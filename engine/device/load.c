/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Streams and models, their measured costs, and snapshots of the cards for placement.
 */
#include "device/load.h"

#include <math.h>

/* About how often a second of audio uses each weight, for a stream that is not measured yet. */
#define GUESSED_USES_PER_S 100
#define MEMORY_S 10.0
/* A stream that has been away this long beyond its step is paused, and costs nothing. */
#define IDLE_US (5 * G_TIME_SPAN_SECOND)

/* Under steno_cards_lock. */
static GQueue load_entries;
static guint64 n_turns;

void
steno_load_entry_init_stream (
    StenoLoadEntry *load_entry, const StenoNetwork *network, StenoPrecision precision)
{
  guint64 element_bytes = precision == STENO_PRECISION_F32 ? 4 : 2, n_weights = 0, n_cached = 0;

  for (guint i = 0; i < network->weights.n_items; i++)
    n_weights += (guint64) network->weights.items[i].n_rows * network->weights.items[i].n_cols;
  for (guint i = 0; i < network->n_caches; i++)
    n_cached +=
        (guint64) network->caches[i].n_rows * network->caches[i].n_heads * 2 * STENO_HEAD_SIZE;
  *load_entry = (StenoLoadEntry){ network, TRUE,
    { (gdouble) n_weights * GUESSED_USES_PER_S, n_weights * element_bytes,
        n_cached * element_bytes } };
}

/* A card that never had a competitor is not timed, and any speed will do. */
static gdouble
speed_of (const StenoCard *card)
{
  return card->speed > 0 ? card->speed : 1;
}

static void
move (StenoLoadEntry *load_entry, StenoCard *card)
{
  if (load_entry->card)
    g_queue_unlink (&load_entries, &load_entry->link);
  if (load_entry->card && card)
    load_entry->busy_s *= card->speed > 0 ? load_entry->card->speed / card->speed : 0;
  load_entry->card = card;
  load_entry->link.data = load_entry;
  if (card)
    g_queue_push_tail_link (&load_entries, &load_entry->link);
}

void
steno_load_move (StenoLoadEntry *load_entry, StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  move (load_entry, card);
}

static void
count_stream (StenoCardStatus *snapshot, const StenoLoadEntry *stream, gint64 now_us)
{
  snapshot->n_streams++;
  if (stream->audio_s == 0) {
    snapshot->load += stream->demand.work / snapshot->speed;
  } else if (now_us < stream->idle_after_us) {
    gdouble load = stream->busy_s / stream->audio_s;

    snapshot->load += load;
    snapshot->live_load += stream->live ? load : 0;
  }
}

static StenoCardStatus
take_snapshot (const StenoCard *card, const StenoNetwork *network)
{
  StenoCardStatus snapshot = { card->info.type, speed_of (card), .last_turn = card->last_turn,
    .free_bytes = card->free_bytes };
  gint64 now_us = g_get_monotonic_time ();

  for (const GList *link = load_entries.head; link; link = link->next) {
    const StenoLoadEntry *load_entry = link->data;

    snapshot.holds_model |= load_entry->card == card && load_entry->network == network;
    if (load_entry->is_stream &&
        (load_entry->card == card || steno_cards_are_twins (load_entry->card, card)))
      count_stream (&snapshot, load_entry, now_us);
  }
  return snapshot;
}

StenoCard *
steno_load_place (StenoLoadEntry *load_entry, StenoDistribution strategy, GPtrArray *cards)
{
  static const StenoDemand nothing;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoCardStatus *snapshots = g_newa (StenoCardStatus, cards->len);
  StenoCard *card;

  for (guint i = 0; i < cards->len; i++)
    snapshots[i] = take_snapshot (cards->pdata[i], load_entry ? load_entry->network : NULL);
  card = cards->pdata[steno_placement_choose (
      strategy, snapshots, cards->len, load_entry ? &load_entry->demand : &nothing)];
  if (load_entry) {
    move (load_entry, card);
    card->last_turn = ++n_turns;
  }
  return card;
}

StenoCard *
steno_load_reconsider (StenoLoadEntry *load_entry, StenoDistribution strategy, GPtrArray *cards)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoCardStatus *snapshots = g_newa (StenoCardStatus, cards->len);
  StenoDemand demand = load_entry->demand;
  guint current, best;

  if (!load_entry->live || load_entry->audio_s == 0 ||
      !g_ptr_array_find (cards, load_entry->card, &current))
    return NULL;
  for (guint i = 0; i < cards->len; i++) {
    const StenoCard *card = cards->pdata[i];

    snapshots[i] = take_snapshot (card, load_entry->network);
    if (!card->trusted && i != current)
      snapshots[i].live_load = INFINITY;
  }
  demand.work = load_entry->busy_s / load_entry->audio_s * snapshots[current].speed;
  best = steno_placement_reconsider (strategy, snapshots, cards->len, &demand, current);
  if (best == current)
    return NULL;
  move (load_entry, cards->pdata[best]);
  return load_entry->card;
}

void
steno_load_charge (StenoLoadEntry *load_entry, gboolean live, guint64 busy_ns, guint64 audio_ns)
{
  gdouble audio_s = (gdouble) audio_ns * 1e-9, kept = exp (-audio_s / MEMORY_S);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  load_entry->live = live;
  load_entry->busy_s = load_entry->busy_s * kept + (gdouble) busy_ns * 1e-9;
  load_entry->audio_s = load_entry->audio_s * kept + audio_s;
  load_entry->idle_after_us =
      g_get_monotonic_time () + (gint64) (MAX (busy_ns, audio_ns) / 1000) + IDLE_US;
}

gdouble
steno_load_get_live (StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return take_snapshot (card, NULL).live_load;
}

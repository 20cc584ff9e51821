/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Tenants, their measured costs, and snapshots of the cards for placement.
 */
#include "device/load.h"

#include <math.h>

/* About how often a second of audio uses each weight, for a stream that is not measured yet. */
#define GUESSED_USES_PER_S 100
#define MEMORY_S 10.0
/* A stream that has been away this long beyond its step is paused, and costs nothing. */
#define IDLE_US (5 * G_TIME_SPAN_SECOND)

/* Under steno_cards_lock. */
static GQueue tenants;
static guint64 n_turns;

void
steno_tenant_init_stream (
    StenoTenant *tenant, const StenoNetwork *network, StenoPrecision precision)
{
  guint64 element_bytes = precision == STENO_PRECISION_F32 ? 4 : 2, n_weights = 0, n_cached = 0;

  for (guint i = 0; i < network->weights.n_items; i++)
    n_weights += (guint64) network->weights.items[i].n_rows * network->weights.items[i].n_cols;
  for (guint i = 0; i < network->n_caches; i++)
    n_cached +=
        (guint64) network->caches[i].n_rows * network->caches[i].n_heads * 2 * STENO_HEAD_SIZE;
  *tenant = (StenoTenant){ network, TRUE,
    { (gdouble) n_weights * GUESSED_USES_PER_S, n_weights * element_bytes,
        n_cached * element_bytes } };
}

/* A card that never had a rival is not timed, and any speed will do. */
static gdouble
speed_of (const StenoCard *card)
{
  return card->speed > 0 ? card->speed : 1;
}

static void
move (StenoTenant *tenant, StenoCard *card)
{
  if (tenant->card)
    g_queue_unlink (&tenants, &tenant->link);
  if (tenant->card && card)
    tenant->busy_s *= card->speed > 0 ? tenant->card->speed / card->speed : 0;
  tenant->card = card;
  tenant->link.data = tenant;
  if (card)
    g_queue_push_tail_link (&tenants, &tenant->link);
}

void
steno_ledger_move (StenoTenant *tenant, StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  move (tenant, card);
}

static void
count_stream (StenoSnapshot *snapshot, const StenoTenant *stream, gint64 now_us)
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

static StenoSnapshot
take_snapshot (const StenoCard *card, const StenoNetwork *network)
{
  StenoSnapshot snapshot = { card->info.type, speed_of (card), .last_turn = card->last_turn,
    .free_bytes = card->free_bytes };
  gint64 now_us = g_get_monotonic_time ();

  for (const GList *link = tenants.head; link; link = link->next) {
    const StenoTenant *tenant = link->data;

    snapshot.holds_model |= tenant->card == card && tenant->network == network;
    if (tenant->is_stream && (tenant->card == card || steno_cards_are_twins (tenant->card, card)))
      count_stream (&snapshot, tenant, now_us);
  }
  return snapshot;
}

StenoCard *
steno_ledger_place (StenoTenant *tenant, StenoDistribution strategy, GPtrArray *cards)
{
  static const StenoDemand nothing;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoSnapshot *snapshots = g_newa (StenoSnapshot, cards->len);
  StenoCard *card;

  for (guint i = 0; i < cards->len; i++)
    snapshots[i] = take_snapshot (cards->pdata[i], tenant ? tenant->network : NULL);
  card = cards->pdata[steno_placement_choose (
      strategy, snapshots, cards->len, tenant ? &tenant->demand : &nothing)];
  if (tenant) {
    move (tenant, card);
    card->last_turn = ++n_turns;
  }
  return card;
}

StenoCard *
steno_ledger_reconsider (StenoTenant *tenant, StenoDistribution strategy, GPtrArray *cards)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoSnapshot *snapshots = g_newa (StenoSnapshot, cards->len);
  StenoDemand demand = tenant->demand;
  guint current, best;

  if (!tenant->live || tenant->audio_s == 0 || !g_ptr_array_find (cards, tenant->card, &current))
    return NULL;
  for (guint i = 0; i < cards->len; i++) {
    const StenoCard *card = cards->pdata[i];

    snapshots[i] = take_snapshot (card, tenant->network);
    if (!card->trusted && i != current)
      snapshots[i].live_load = INFINITY;
  }
  demand.work = tenant->busy_s / tenant->audio_s * snapshots[current].speed;
  best = steno_placement_reconsider (strategy, snapshots, cards->len, &demand, current);
  if (best == current)
    return NULL;
  move (tenant, cards->pdata[best]);
  return tenant->card;
}

void
steno_ledger_charge (StenoTenant *tenant, gboolean live, guint64 busy_ns, guint64 audio_ns)
{
  gdouble audio_s = (gdouble) audio_ns * 1e-9, kept = exp (-audio_s / MEMORY_S);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  tenant->live = live;
  tenant->busy_s = tenant->busy_s * kept + (gdouble) busy_ns * 1e-9;
  tenant->audio_s = tenant->audio_s * kept + audio_s;
  tenant->idle_after_us =
      g_get_monotonic_time () + (gint64) (MAX (busy_ns, audio_ns) / 1000) + IDLE_US;
}

gdouble
steno_ledger_get_live_load (StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return take_snapshot (card, NULL).live_load;
}

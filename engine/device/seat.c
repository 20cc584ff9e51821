/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A seat: placing a stream, moving it, and keeping its accounts.
 */
#include "device/seat.h"

#include "device/scheduler.h"
#include "device/search.h"

struct StenoSeat {
  StenoContext *context;
  const StenoNetwork *network;
  StenoDeviceOptions options;
  StenoProfile profile;
  StenoWarningFunc warning;
  StenoProgressFunc pack_progress;
  gpointer user_data;

  StenoPlanCache *cache;
  StenoDeviceState *state;
  StenoSchedulerClient *client;
  gchar *arithmetic;
  StenoLoadEntry load_entry;
  GPtrArray *candidates;   /* the cards that it may move between */
  GPtrArray *failed_cards; /* those that have failed it */

  gboolean in_update;
  gboolean live;
  gint64 deadline_us;
  guint64 update_ns; /* compute time that is not charged yet */
  gboolean was_unusual;
  gboolean is_setting_up; /* in this update, which so says nothing of the cost of speech */

  GMutex stats_lock;
  StenoStats stats;
};

static StenoCard *
get_card (const StenoSeat *seat)
{
  return seat->cache->device->card;
}

static void
leave (StenoSeat *seat)
{
  g_clear_pointer (&seat->arithmetic, g_free);
  g_clear_pointer (&seat->client, steno_scheduler_client_free);
  g_clear_pointer (&seat->state, steno_device_state_free);
  g_clear_pointer (&seat->cache, steno_plan_cache_leave);
}

static gchar *
describe_arithmetic (const StenoDevice *device, const StenoProfile *profile)
{
  const StenoCard *card = device->card;
  g_autofree gchar *kernels = device->backend->describe_arithmetic
      ? device->backend->describe_arithmetic (device->handle, profile->precision)
      : NULL;

  return g_strdup_printf ("%s card=%.*s driver=%.*s kernels=%s precision=%d fusion=%d",
      steno_backend_kind_get_name (card->kind), (gint) sizeof card->info.name, card->info.name,
      (gint) sizeof card->info.driver, card->info.driver, kernels ? kernels : "",
      profile->precision, profile->fusion);
}

/* The old place is given up only once the new one stands. */
static gboolean
settle (StenoDevice *device, gpointer user_data, GCancellable *cancellable, GError **error)
{
  StenoSeat *seat = user_data;
  const StenoNetwork *network = seat->network;
  const StenoProgress progress = { .func = seat->pack_progress, .user_data = seat->user_data };
  StenoPlanCache *cache = steno_plan_cache_join (
      seat->context, network, device, &seat->profile, progress, cancellable, error);
  StenoDeviceState *state;

  if (!cache)
    return FALSE;
  state = steno_device_state_new (
      device, network->caches, network->n_caches, cache->profile.precision, error);
  if (!state) {
    steno_plan_cache_leave (cache);
    return FALSE;
  }

  leave (seat);
  seat->cache = cache;
  seat->is_setting_up = TRUE;
  seat->state = state;
  seat->arithmetic = describe_arithmetic (device, &cache->profile);
  seat->client = steno_scheduler_client_new (cache, state->handle);
  if (seat->in_update)
    steno_scheduler_client_begin_update (seat->client, seat->live, seat->deadline_us);

  g_mutex_lock (&seat->stats_lock);
  g_strlcpy (seat->stats.device, steno_device_get_name (device), sizeof seat->stats.device);
  seat->stats.precision = cache->profile.precision;
  seat->stats.n_lanes = steno_device_has_separate_lanes (device) ? device->n_lanes : 1;
  g_mutex_unlock (&seat->stats_lock);
  return TRUE;
}

/* A stage has the same ops at every size, so its smallest stands for all. */
static gboolean
admit (const StenoCard *card, gpointer user_data, GError **error)
{
  StenoSeat *seat = user_data;
  const StenoNetwork *network = seat->network;

  for (guint i = 0; card->backend->supports && i < network->n_stages; i++) {
    const StenoStage *stage = &network->stages[i];
    g_autoptr (StenoGraph) graph =
        stage->build (network, stage->buckets[0], MIN (stage->buckets[0], stage->max_picks));
    g_autoptr (GError) lack = NULL;

    if (!steno_card_supports (card, graph, &lack)) {
      g_debug ("Seat %p passes over %s", (gpointer) seat, lack->message);
      g_set_error (error, lack->domain, lack->code,
          "%s, which this model needs. Use the back end auto or cpu", lack->message);
      return FALSE;
    }
  }
  return TRUE;
}

static StenoSearch
new_search (StenoSeat *seat)
{
  return (StenoSearch){
    .options = &seat->options,
    .precision = seat->profile.precision,
    .load_entry = &seat->load_entry,
    .failed_cards = seat->failed_cards,
    .settle = settle,
    .user_data = seat,
    .admit = admit,
  };
}

static void
warn (StenoSeat *seat, const GError *warning)
{
  if (seat->warning)
    seat->warning (warning, seat->user_data);
}

/* Gives one warning: of @cause, or else of the first device that had to be passed over. */
static gboolean
place (StenoSeat *seat, const GError *cause, GCancellable *cancellable, GError **error)
{
  g_auto (StenoSearch) search = new_search (seat);
  g_autoptr (GError) warning = NULL;

  if (!steno_search_run (&search, cancellable, error))
    return FALSE;
  g_clear_pointer (&seat->candidates, g_ptr_array_unref);
  seat->candidates = g_steal_pointer (&search.candidates);
  g_debug ("Seat %p is placed on %s at %s, out of %u candidates", (gpointer) seat,
      get_card (seat)->name, steno_precision_get_name (seat->cache->profile.precision),
      seat->candidates->len);
  cause = cause ? cause : search.fault;
  if (cause) {
    warning = g_error_new (
        cause->domain, cause->code, "%s. Going on with %s", cause->message, get_card (seat)->name);
    warn (seat, warning);
  }
  return TRUE;
}

StenoSeat *
steno_seat_new (StenoContext *context, const StenoNetwork *network,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  StenoSeat *seat = g_new (StenoSeat, 1);

  *seat = (StenoSeat){
    .context = steno_context_ref (context),
    .network = network,
    .options = options->device,
    .profile = options->profile,
    .warning = options->warning,
    .user_data = options->user_data,
    .pack_progress = options->pack_progress,
    .failed_cards = g_ptr_array_new (),
  };
  g_mutex_init (&seat->stats_lock);
  steno_load_entry_init_stream (&seat->load_entry, network, options);
  if (!steno_profile_validate (&seat->profile, error) || !place (seat, NULL, cancellable, error))
    g_clear_pointer (&seat, steno_seat_free);
  return seat;
}

void
steno_seat_free (StenoSeat *seat)
{
  leave (seat);
  steno_load_move (&seat->load_entry, NULL);
  g_clear_pointer (&seat->candidates, g_ptr_array_unref);
  g_ptr_array_unref (seat->failed_cards);
  g_mutex_clear (&seat->stats_lock);
  steno_context_unref (seat->context);
  g_free (seat);
}

void
steno_seat_begin_update (StenoSeat *seat, gboolean live, gint64 deadline_us)
{
  seat->in_update = TRUE;
  seat->is_setting_up = FALSE;
  seat->live = live;
  seat->deadline_us = deadline_us;
  steno_scheduler_client_begin_update (seat->client, live, deadline_us);
}

void
steno_seat_end_update (StenoSeat *seat, guint64 audio_ns)
{
  guint64 busy_ns =
      (guint64) ((gdouble) seat->update_ns / steno_device_get_parallelism (seat->cache->device));

  steno_scheduler_client_end_update (seat->client);
  if (busy_ns > 0 && !seat->is_setting_up)
    busy_ns = steno_workload_charge (
        seat->load_entry.workload, get_card (seat), busy_ns, audio_ns, &seat->was_unusual);
  steno_load_charge (&seat->load_entry, seat->live, busy_ns, audio_ns);
  seat->in_update = FALSE;
  seat->update_ns = 0;
}

static void
account (StenoSeat *seat, const StenoJobStats *job_stats)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&seat->stats_lock);

  seat->stats.compute_ns += job_stats->compute_ns;
  seat->stats.plans_compiled += job_stats->plans_compiled;
  seat->stats.plan_cache_hits += job_stats->plan_cache_hits;
  seat->stats.captures += job_stats->counters.captures;
  seat->stats.replays += job_stats->counters.replays;
  seat->stats.dispatches += job_stats->counters.dispatches;
  seat->stats.bytes_moved += job_stats->counters.bytes_moved;
}

static gboolean
check_job (const StenoSeat *seat, const StenoJob *job, GError **error)
{
  const StenoStage *stage = &seat->network->stages[job->stage];

  if (job->n_rows > 0 && job->n_rows <= stage->buckets[stage->n_buckets - 1] &&
      job->n_picks <= MIN (job->n_rows, stage->max_picks))
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "A job of %u rows and %u picks does not fit stage %u", job->n_rows, job->n_picks, job->stage);
  return FALSE;
}

gboolean
steno_seat_run (StenoSeat *seat, const StenoJob *job, GCancellable *cancellable, GError **error)
{
  StenoJobStats job_stats = { 0 };
  gboolean ok = check_job (seat, job, error) &&
      steno_scheduler_client_run (seat->client, job, &job_stats, cancellable, error);

  account (seat, &job_stats);
  /* Setting up says nothing about the load to come. */
  if (!job->once && job_stats.plans_compiled == 0)
    seat->update_ns += job_stats.compute_ns;
  else
    seat->is_setting_up = TRUE;
  if (job_stats.warning) {
    g_prefix_error (&job_stats.warning, "%s: ", get_card (seat)->name);
    warn (seat, job_stats.warning);
    g_error_free (job_stats.warning);
  }
  return ok;
}

gboolean
steno_seat_read_cache (
    StenoSeat *seat, guint cache, guint first_row, guint n_rows, float *rows, GError **error)
{
  StenoDevice *device = seat->cache->device;
  GError *cause = NULL;

  return device->backend->read_cache (
             device->handle, seat->state->handle, cache, first_row, n_rows, rows, &cause) ||
      steno_device_report (device, cause, error);
}

gboolean
steno_seat_write_cache (
    StenoSeat *seat, guint cache, guint first_row, guint n_rows, const float *rows, GError **error)
{
  StenoDevice *device = seat->cache->device;
  GError *cause = NULL;

  return device->backend->write_cache (
             device->handle, seat->state->handle, cache, first_row, n_rows, rows, &cause) ||
      steno_device_report (device, cause, error);
}

gboolean
steno_seat_fail_over (
    StenoSeat *seat, const GError *cause, GCancellable *cancellable, GError **error)
{
  g_autoptr (GError) failure = NULL;

  if (steno_error_is_device_fault (cause)) {
    g_debug ("Seat %p fails over: %s", (gpointer) seat, cause->message);
    g_ptr_array_add (seat->failed_cards, get_card (seat));
    if (place (seat, cause, cancellable, &failure))
      return TRUE;
    g_debug ("Seat %p found no other device: %s", (gpointer) seat, failure->message);
    g_ptr_array_remove (seat->failed_cards, get_card (seat));
    steno_load_move (&seat->load_entry, get_card (seat));
  }
  g_propagate_error (
      error, g_error_copy (failure && !steno_error_is_device_fault (failure) ? failure : cause));
  return FALSE;
}

gboolean
steno_seat_rebalance (StenoSeat *seat, GCancellable *cancellable)
{
  g_auto (StenoSearch) search = new_search (seat);
  g_autoptr (GError) error = NULL;
  StenoCard *card = NULL;

  if (seat->candidates->len > 1)
    card = steno_load_reconsider (&seat->load_entry, seat->options.distribution, seat->candidates);
  if (!card)
    return FALSE;
  g_debug ("Seat %p moves from the overloaded %s to %s", (gpointer) seat, get_card (seat)->name,
      card->name);
  if (steno_search_try (&search, card, cancellable, &error))
    return TRUE;
  g_debug ("Seat %p stays: %s", (gpointer) seat, error->message);
  if (steno_error_is_device_fault (error))
    g_ptr_array_remove (seat->candidates, card);
  steno_load_move (&seat->load_entry, get_card (seat));
  return FALSE;
}

StenoPrecision
steno_seat_get_precision (StenoSeat *seat)
{
  return seat->cache->profile.precision;
}

const gchar *
steno_seat_get_arithmetic (StenoSeat *seat)
{
  return seat->arithmetic;
}

void
steno_seat_get_stats (StenoSeat *seat, StenoStats *stats)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&seat->stats_lock);

  g_strlcpy (stats->device, seat->stats.device, sizeof stats->device);
  stats->precision = seat->stats.precision;
  stats->n_lanes = seat->stats.n_lanes;
  stats->compute_ns = seat->stats.compute_ns;
  stats->plans_compiled = seat->stats.plans_compiled;
  stats->plan_cache_hits = seat->stats.plan_cache_hits;
  stats->captures = seat->stats.captures;
  stats->replays = seat->stats.replays;
  stats->dispatches = seat->stats.dispatches;
  stats->bytes_moved = seat->stats.bytes_moved;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The plan cache.
 */
#include "device/plan-cache.h"

#include "base/context.h"
#include "base/wait.h"

typedef struct {
  const StenoPlanCache *wanted;
  StenoProgress progress;
} Request;

static gpointer
cache_load (gpointer user_data, GCancellable *cancellable, GError **error)
{
  const Request *request = user_data;
  g_autofree StenoPlanCache *cache = g_memdup2 (request->wanted, sizeof (StenoPlanCache));
  const StenoNetwork *network = cache->network;
  StenoWeights source;
  StenoWatchedWeights *watched =
      steno_weights_watch (&network->weights, request->progress, &source);

  cache->weights = steno_device_weights_load (
      cache->device, &source, cache->profile.precision, cancellable, error);
  steno_watched_weights_finish (watched, cache->weights != NULL);
  if (!cache->weights)
    return NULL;

  steno_device_ref (cache->device);
  g_mutex_init (&cache->lock);
  g_cond_init (&cache->compiled);
  cache->stages = g_new0 (StenoCachedStage, network->n_stages);
  for (guint i = 0; i < network->n_stages; i++) {
    const StenoStage *stage = &network->stages[i];

    cache->stages[i].plans = g_new0 (StenoPlan *, stage->n_buckets);
    cache->stages[i].max_batch_rows = stage->buckets[stage->n_buckets - 1];
  }
  cache->load_entry.network = network;
  steno_load_move (&cache->load_entry, cache->device->card);
  return g_steal_pointer (&cache);
}

static void
unload (StenoPlanCache *cache)
{
  if (!cache->weights)
    return;
  steno_load_move (&cache->load_entry, NULL);
  for (guint i = 0; i < cache->network->n_stages; i++) {
    for (guint bucket = 0; bucket < cache->network->stages[i].n_buckets; bucket++)
      g_clear_pointer (&cache->stages[i].plans[bucket], steno_plan_free);
    g_free (cache->stages[i].plans);
  }
  g_clear_pointer (&cache->stages, g_free);
  g_clear_pointer (&cache->weights, steno_device_weights_free);
  g_clear_pointer (&cache->device, steno_device_unref);
}

static void
cache_free (gpointer data)
{
  StenoPlanCache *cache = data;

  unload (cache);
  g_cond_clear (&cache->compiled);
  g_mutex_clear (&cache->lock);
  g_free (cache);
}

StenoPlanCache *
steno_plan_cache_join (StenoContext *context, const StenoNetwork *network, StenoDevice *device,
    const StenoProfile *profile, StenoProgress progress, GCancellable *cancellable, GError **error)
{
  StenoPlanCache wanted = { .network = network, .device = device,
    .profile = { .precision = steno_device_resolve_precision (device, profile->precision), .fusion = profile->fusion != FALSE, }, };
  Request request = { .wanted = &wanted, .progress = progress };
  g_autofree gchar *key = g_strdup_printf ("plans of %p on %u, %d %d", (gconstpointer) network,
      device->serial, wanted.profile.precision, wanted.profile.fusion);
  StenoPlanCache *cache =
      steno_context_obtain (context, key, cache_load, &request, cache_free, cancellable, error);
  gboolean loaded;

  if (!cache)
    return NULL;
  g_mutex_lock (&cache->lock);
  loaded = cache->weights != NULL;
  cache->n_users += loaded;
  g_mutex_unlock (&cache->lock);
  if (loaded)
    return cache;
  g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED, "%s has just failed",
      steno_device_get_name (device));
  return NULL;
}

void
steno_plan_cache_leave (StenoPlanCache *cache)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&cache->lock);

  if (--cache->n_users == 0 && steno_device_has_failed (cache->device))
    unload (cache);
}

static guint
find_bucket (const StenoStage *stage, guint n_rows)
{
  guint bucket = 0;

  while (bucket + 1 < stage->n_buckets && stage->buckets[bucket] < n_rows)
    bucket++;
  return bucket;
}

static StenoPlan **
find_slot (StenoPlanCache *cache, guint stage, guint n_rows)
{
  return &cache->stages[stage].plans[find_bucket (&cache->network->stages[stage], n_rows)];
}

StenoPlan *
steno_plan_cache_lookup (StenoPlanCache *cache, guint stage, guint n_rows)
{
  return g_atomic_pointer_get (find_slot (cache, stage, n_rows));
}

StenoPlan *
steno_plan_cache_compile (
    StenoPlanCache *cache, guint stage, guint n_rows, GCancellable *cancellable, GError **error)
{
  const StenoStage *source = &cache->network->stages[stage];
  guint capacity = source->buckets[find_bucket (source, n_rows)];
  StenoGraph *graph = source->build (cache->network, capacity, MIN (capacity, source->max_picks));

  return steno_plan_compile (
      graph, cache->device, cache->weights, &cache->profile, cancellable, error);
}

gboolean
steno_plan_cache_fill (StenoPlanCache *cache, guint stage, guint n_rows, gboolean *compiled,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&cache->lock);
  StenoPlan *plan;

  while (cache->compiling)
    if (!steno_wait (&cache->compiled, &cache->lock, cancellable, error))
      return FALSE;
  if (steno_plan_cache_lookup (cache, stage, n_rows))
    return TRUE;

  cache->compiling = TRUE;
  g_mutex_unlock (&cache->lock);
  plan = steno_plan_cache_compile (cache, stage, n_rows, cancellable, error);
  g_mutex_lock (&cache->lock);
  cache->compiling = FALSE;
  g_atomic_pointer_set (find_slot (cache, stage, n_rows), plan);
  g_cond_broadcast (&cache->compiled);
  *compiled = plan != NULL;
  return plan != NULL;
}

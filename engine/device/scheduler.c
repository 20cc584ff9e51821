/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Which jobs run next, together with which, and on whose thread.
 *
 * Jobs wait in one queue: live before files, then by deadline. Whoever changes anything calls
 * dispatch, which turns the queue's front into batches while lanes are free.
 */
#include "device/scheduler.h"

#include "base/log.h"
#include "base/wait.h"
#include "device/batch.h"

#include <math.h>

/* How long a batch waits for a stream that is about to bring its next job. For files it is the
 * length of a run, within these bounds: what the latecomer would otherwise cost. */
#define MIN_PATIENCE_US (2 * G_TIME_SPAN_MILLISECOND)
#define MAX_PATIENCE_US (40 * G_TIME_SPAN_MILLISECOND)
/* Beside live streams, file jobs are not joined into a run that takes longer than this. */
#define FILE_SLICE_US (30 * G_TIME_SPAN_MILLISECOND)
/* A live stream that has the device to itself may take this long over an update. */
#define EASY_UPDATE_US (40 * G_TIME_SPAN_MILLISECOND)
/* How often the oldest file job may give way to a larger group at another stage. */
#define MAX_GIVE_WAYS 4
/* After a shortage of memory, batches stay small for this many runs. */
#define N_CAUTIOUS_RUNS 256

typedef enum {
  AWAY, /* no job, or a finished one */
  QUEUED,
  LEADING,   /* its thread is to run its lane's batch */
  FOLLOWING, /* in a batch that another thread runs */
} Phase;

typedef struct {
  gboolean busy;
  StenoPlanCache *cache;
  guint stage;
  gboolean live;
  gdouble slack;
  StenoPlan *plan; /* if NULL, only the leader has left the queue, to compile it */
  StenoSchedulerClient *clients[STENO_MAX_SEGMENTS];
  StenoBatch batch;
  GCancellable *batch_cancellable; /* ends a shared run, so that a cancelled client can leave */
} Lane;

struct StenoScheduler {
  GMutex lock; /* over all of the scheduler, its lanes and its clients */
  Lane *lanes;
  guint n_lanes;
  guint n_free;
  gboolean separate_lanes;
  GQueue clients;
  GQueue queue;
  guint n_live; /* of the clients */
  gint64 (*get_time_us) (void);
  gint64 hold_until_us;
  gdouble run_us;        /* a moving average */
  guint n_cautious_runs; /* that are left */
};

struct StenoSchedulerClient {
  StenoScheduler *scheduler;
  StenoPlanCache *cache;
  gpointer state;
  GList client_link;

  gboolean live;
  gint64 deadline_us;
  gint64 began_us;
  gboolean in_update;
  gboolean had_job;  /* in its latest update */
  gboolean eager;    /* its latest update followed at once on the one before */
  gint64 seen_at_us; /* its last sign that a job may follow */

  Phase phase;
  GList queue_link;
  GCond woken;
  gint64 sleeps_until_us;
  guint n_give_ways;
  Lane *lane;
  const StenoJob *job;
  GCancellable *cancellable;
  StenoJobStats *job_stats;
  GError *error;
};

StenoScheduler *
steno_scheduler_new (guint n_lanes, gboolean separate_lanes)
{
  StenoScheduler *scheduler = g_new0 (StenoScheduler, 1);

  g_mutex_init (&scheduler->lock);
  scheduler->lanes = g_new0 (Lane, n_lanes);
  scheduler->n_lanes = scheduler->n_free = n_lanes;
  scheduler->separate_lanes = separate_lanes;
  scheduler->get_time_us = g_get_monotonic_time;
  for (guint i = 0; i < n_lanes; i++)
    scheduler->lanes[i].batch_cancellable = g_cancellable_new ();
  return scheduler;
}

void
steno_scheduler_free (StenoScheduler *scheduler)
{
  for (guint i = 0; i < scheduler->n_lanes; i++) {
    steno_batch_clear (&scheduler->lanes[i].batch);
    g_object_unref (scheduler->lanes[i].batch_cancellable);
  }
  g_free (scheduler->lanes);
  g_mutex_clear (&scheduler->lock);
  g_free (scheduler);
}

void
steno_scheduler_set_clock (StenoScheduler *scheduler, gint64 (*get_time_us) (void))
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&scheduler->lock);

  scheduler->get_time_us = get_time_us;
  for (const GList *link = scheduler->clients.head; link; link = link->next) {
    StenoSchedulerClient *client = link->data;

    if (client->began_us == 0) {
      client->eager = TRUE;
      client->seen_at_us = get_time_us ();
    }
  }
}

guint
steno_scheduler_count_waiting (StenoScheduler *scheduler)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&scheduler->lock);

  return scheduler->queue.length;
}

/* Choosing */

static gboolean
goes_before (const StenoSchedulerClient *a, const StenoSchedulerClient *b)
{
  if (a->live != b->live)
    return a->live;
  return a->deadline_us != b->deadline_us ? a->deadline_us < b->deadline_us
                                          : a->began_us < b->began_us;
}

static void
enqueue (StenoSchedulerClient *client)
{
  GQueue *queue = &client->scheduler->queue;
  GList *before = queue->tail;

  while (before && goes_before (client, before->data))
    before = before->prev;
  g_queue_insert_after_link (queue, before, &client->queue_link);
  client->phase = QUEUED;
}

/* On shared lanes, a job does better to wait for the streams of a run under way and batch with
 * them. A live one waits only for a live run of its own stage. */
static gboolean
follows_a_run (const StenoSchedulerClient *client)
{
  const StenoScheduler *scheduler = client->scheduler;

  for (guint i = 0; i < scheduler->n_lanes && !scheduler->separate_lanes; i++) {
    const Lane *lane = &scheduler->lanes[i];

    if (lane->busy && lane->cache == client->cache &&
        (!client->live || (lane->live && lane->stage == client->job->stage)))
      return TRUE;
  }
  return FALSE;
}

/* Whether @first should let @other, which has no job yet, bring one. */
static gboolean
is_worth_waiting_for (const StenoSchedulerClient *first, const StenoSchedulerClient *other)
{
  gboolean last_lane = first->scheduler->n_free == 1;

  if (other->phase != AWAY)
    return FALSE;
  if (!other->in_update && (other->live || !other->eager))
    return FALSE;
  if (other->live != first->live)
    return other->live && last_lane;
  return other->cache == first->cache && (last_lane || !first->scheduler->separate_lanes);
}

static gint64
get_hold_until_us (const StenoSchedulerClient *first)
{
  const StenoScheduler *scheduler = first->scheduler;
  gint64 patience_us = first->live ? 0 : (gint64) scheduler->run_us, until_us = 0;

  patience_us = CLAMP (patience_us, MIN_PATIENCE_US, MAX_PATIENCE_US);
  for (const GList *link = scheduler->clients.head; link; link = link->next) {
    const StenoSchedulerClient *other = link->data;

    if (is_worth_waiting_for (first, other))
      until_us = MAX (until_us, other->seen_at_us + patience_us);
  }
  return until_us;
}

static gboolean
can_share (const StenoSchedulerClient *client, const StenoPlanCache *cache, guint stage)
{
  return client->cache == cache && client->job->stage == stage && !client->job->once;
}

/* Files have no deadline to keep, so the stage with the most jobs goes first. That keeps batches
 * large although streams need different numbers of passes. Returns that stage's first job. */
static StenoSchedulerClient *
find_largest_group (StenoSchedulerClient *first)
{
  StenoSchedulerClient *best = first;
  guint best_size = 0;

  if (first->live || first->job->once || first->n_give_ways >= MAX_GIVE_WAYS)
    return first;
  for (guint stage = 0; stage < first->cache->network->n_stages; stage++) {
    StenoSchedulerClient *front = NULL;
    guint size = 0;

    for (const GList *link = &first->queue_link; link; link = link->next)
      if (can_share (link->data, first->cache, stage) && size++ == 0)
        front = link->data;
    if (size > best_size || (size == best_size && front == first)) {
      best = front;
      best_size = size;
    }
  }
  first->n_give_ways += best != first;
  return best;
}

static gboolean
fits_in_batch (const Lane *lane, const StenoSchedulerClient *client)
{
  const StenoCachedStage *stage = &lane->cache->stages[lane->stage];
  const StenoBatch *batch = &lane->batch;
  guint n_rows = batch->n_rows + client->job->n_rows;

  if (g_cancellable_is_cancelled (client->cancellable))
    return FALSE;
  if (!client->live && client->scheduler->n_live > 0 &&
      (stage->us_per_row == 0 || n_rows * stage->us_per_row > FILE_SLICE_US))
    return FALSE;
  return batch->n_jobs < STENO_MAX_SEGMENTS && n_rows <= stage->max_batch_rows &&
      batch->n_picks + client->job->n_picks <= lane->cache->network->stages[lane->stage].max_picks;
}

static void
add_to_batch (Lane *lane, StenoSchedulerClient *client)
{
  lane->clients[lane->batch.n_jobs] = client;
  steno_batch_add (&lane->batch, client->job, client->state);
}

static gdouble
find_slack (const StenoSchedulerClient *client)
{
  const StenoScheduler *scheduler = client->scheduler;
  const gdouble run_us = client->cache->stages[client->job->stage].us_per_row * client->job->n_rows;
  const gint64 left_us = client->began_us + EASY_UPDATE_US - scheduler->get_time_us ();

  return client->live && scheduler->clients.length == 1 && run_us > 0
      ? MAX ((gdouble) left_us / run_us - 1, 0)
      : 0;
}

/* Fills a free lane from @first on. @self, whose thread is awake, leads if it is in the batch. */
static void
start_batch (StenoSchedulerClient *first, StenoSchedulerClient *self)
{
  StenoScheduler *scheduler = first->scheduler;
  Lane *lane = scheduler->lanes;
  StenoSchedulerClient *leader = first;

  while (lane->busy)
    lane++;
  scheduler->n_free--;
  lane->busy = TRUE;
  lane->cache = first->cache;
  lane->stage = first->job->stage;
  lane->live = first->live;
  lane->slack = find_slack (first);
  steno_batch_empty (&lane->batch);
  add_to_batch (lane, first);
  for (const GList *link = first->queue_link.next; link && !first->job->once; link = link->next) {
    if (can_share (link->data, lane->cache, lane->stage) && fits_in_batch (lane, link->data)) {
      add_to_batch (lane, link->data);
      leader = link->data == self ? self : leader;
    }
  }

  lane->plan = steno_plan_cache_lookup (lane->cache, lane->stage, lane->batch.n_rows);
  for (guint i = 0; i < lane->batch.n_jobs; i++) {
    StenoSchedulerClient *client = lane->clients[i];

    if (lane->plan || client == leader) {
      g_queue_unlink (&scheduler->queue, &client->queue_link);
      client->phase = client == leader ? LEADING : FOLLOWING;
      client->lane = lane;
    }
  }
  if (leader != self)
    g_cond_signal (&leader->woken);
}

static void
dispatch (StenoSchedulerClient *self)
{
  StenoScheduler *scheduler = self->scheduler;
  GList *link = scheduler->queue.head;

  scheduler->hold_until_us = 0;
  while (link && scheduler->n_free > 0) {
    StenoSchedulerClient *first = link->data;
    gint64 until_us;

    if (follows_a_run (first)) {
      link = link->next;
      continue;
    }
    until_us = get_hold_until_us (first);
    if (until_us > scheduler->get_time_us ()) {
      /* The held job's thread keeps the time. */
      scheduler->hold_until_us = until_us;
      if (first->sleeps_until_us > until_us)
        g_cond_signal (&first->woken);
      return;
    }
    start_batch (find_largest_group (first), self);
    link = scheduler->queue.head;
  }
}

/* Running. Only a lane's leader touches the batch, and it does so without the lock. */

typedef struct {
  gboolean ran;
  gint64 took_us;
  StenoRunCounters counters;
  GError *error;
} Outcome;

static void
run_lane (StenoSchedulerClient *leader, Outcome *outcome)
{
  Lane *lane = leader->lane;
  StenoJobStats *job_stats = leader->job_stats;
  StenoRun run = { .lane = (guint) (lane - leader->scheduler->lanes),
    .cancellable = lane->batch.n_jobs > 1 ? lane->batch_cancellable : leader->cancellable,
    .counters = &outcome->counters,
    .warning = &job_stats->warning,
    .slack = lane->slack };
  g_autoptr (StenoPlan) one_off = NULL;
  gboolean compiled = FALSE;
  gint64 start_us;

  if (!lane->plan && leader->job->once) {
    one_off = steno_plan_cache_compile (
        lane->cache, lane->stage, lane->batch.n_rows, leader->cancellable, &outcome->error);
    compiled = one_off != NULL;
  } else if (!lane->plan) {
    steno_plan_cache_fill (lane->cache, lane->stage, lane->batch.n_rows, &compiled,
        leader->cancellable, &outcome->error);
  }
  job_stats->plans_compiled += compiled;
  if (!lane->plan && !one_off)
    return;

  start_us = g_get_monotonic_time ();
  outcome->ran =
      steno_batch_run (&lane->batch, one_off ? one_off : lane->plan, &run, &outcome->error);
  /* The whole lane would have been faster, though not in proportion. */
  outcome->took_us = (gint64) ((gdouble) (g_get_monotonic_time () - start_us) *
      sqrt (1 - outcome->counters.idle_share));
  if (lane->batch.n_jobs > 1)
    steno_debug ("%s: a %s batch of %u jobs and %u rows of stage %u took %" G_GINT64_FORMAT
                 " us on lane %u",
        steno_device_get_name (lane->cache->device), lane->live ? "live" : "file",
        lane->batch.n_jobs, lane->batch.n_rows, lane->stage, outcome->took_us, run.lane);
}

static void
average (gdouble *mean, gdouble sample)
{
  *mean = *mean == 0 ? sample : 0.75 * *mean + 0.25 * sample;
}

/* Segment @i's share of @total, by rows. The shares add up exactly. */
static guint64
share_of (guint64 total, const StenoBatch *batch, guint i)
{
  const StenoSegment *segment = &batch->segments[i];

  return total * (segment->first_row + segment->n_rows) / batch->n_rows -
      total * segment->first_row / batch->n_rows;
}

static void
write_job_stats (StenoSchedulerClient *leader, const Outcome *outcome)
{
  const Lane *lane = leader->lane;
  const StenoBatch *batch = &lane->batch;

  leader->job_stats->counters.captures = outcome->counters.captures;
  for (guint i = 0; i < batch->n_jobs; i++) {
    StenoJobStats *job_stats = lane->clients[i]->job_stats;

    job_stats->compute_ns = share_of ((guint64) outcome->took_us * 1000, batch, i);
    job_stats->plan_cache_hits = job_stats->plans_compiled == 0;
    job_stats->counters.replays = outcome->counters.replays;
    job_stats->counters.dispatches = share_of (outcome->counters.dispatches, batch, i);
    job_stats->counters.bytes_moved = share_of (outcome->counters.bytes_moved, batch, i);
  }
  if (!leader->job->once) {
    average (&leader->scheduler->run_us, (gdouble) outcome->took_us);
    average (
        &lane->cache->stages[lane->stage].us_per_row, (gdouble) outcome->took_us / batch->n_rows);
  }
}

static void
relax_batch_limit (StenoScheduler *scheduler, const Lane *lane)
{
  const StenoStage *stage = &lane->cache->network->stages[lane->stage];
  guint *max_rows = &lane->cache->stages[lane->stage].max_batch_rows;

  if (scheduler->n_cautious_runs > 0) {
    scheduler->n_cautious_runs--;
  } else if (*max_rows < stage->buckets[stage->n_buckets - 1]) {
    *max_rows = stage->buckets[stage->n_buckets - 1];
    g_debug ("%s: batches of stage %u may have %u rows again",
        steno_device_get_name (lane->cache->device), lane->stage, *max_rows);
  }
}

/* Whether the jobs go back in the queue. A job only overwrites its own cache rows, so running it
 * again is harmless. */
static gboolean
should_retry (StenoScheduler *scheduler, const Lane *lane, const Outcome *outcome)
{
  if (!outcome->error)
    return !outcome->ran;
  if (lane->batch.n_jobs == 1)
    return FALSE;
  if (g_error_matches (outcome->error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY) ||
      g_error_matches (outcome->error, STENO_ERROR, STENO_ERROR_NO_DEVICE)) {
    lane->cache->stages[lane->stage].max_batch_rows = lane->batch.n_rows / 2;
    scheduler->n_cautious_runs = N_CAUTIOUS_RUNS;
    g_debug ("Retrying %u jobs of stage %u in batches of up to %u rows: %s", lane->batch.n_jobs,
        lane->stage, lane->batch.n_rows / 2, outcome->error->message);
    return TRUE;
  }
  if (!g_error_matches (outcome->error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return FALSE;
  g_debug ("%s: a stream was cancelled, so the others of its batch of %u run again",
      steno_device_get_name (lane->cache->device), lane->batch.n_jobs);
  return TRUE;
}

static void
release (StenoSchedulerClient *client, gboolean retry, const GError *error)
{
  if (!retry && error)
    client->error = g_error_copy (error);
  if (retry && !g_cancellable_set_error_if_cancelled (client->cancellable, &client->error)) {
    enqueue (client);
  } else {
    client->phase = AWAY;
    client->seen_at_us = client->scheduler->get_time_us ();
  }
  g_cond_signal (&client->woken);
}

static void
lead (StenoSchedulerClient *leader)
{
  StenoScheduler *scheduler = leader->scheduler;
  Lane *lane = leader->lane;
  Outcome outcome = { 0 };
  gboolean retry;

  g_mutex_unlock (&scheduler->lock);
  run_lane (leader, &outcome);
  g_mutex_lock (&scheduler->lock);

  if (outcome.ran) {
    write_job_stats (leader, &outcome);
    relax_batch_limit (scheduler, lane);
  }
  retry = should_retry (scheduler, lane, &outcome);
  for (guint i = 0; i < lane->batch.n_jobs; i++)
    if (lane->plan || lane->clients[i] == leader)
      release (lane->clients[i], retry, outcome.error);
  g_clear_error (&outcome.error);
  if (g_cancellable_is_cancelled (lane->batch_cancellable))
    g_cancellable_reset (lane->batch_cancellable);
  lane->busy = FALSE;
  scheduler->n_free++;
}

/* The leader is inside the back end, so the other clients watch its cancellable too. */
static void
break_up_if_cancelled (Lane *lane)
{
  for (guint i = 0; i < lane->batch.n_jobs; i++)
    if (g_cancellable_is_cancelled (lane->clients[i]->cancellable))
      g_cancellable_cancel (lane->batch_cancellable);
}

static void
wait_for_turn (StenoSchedulerClient *client)
{
  StenoScheduler *scheduler = client->scheduler;
  gint64 now_us = scheduler->get_time_us ();

  client->sleeps_until_us = now_us + STENO_POLL_US;
  if (client->phase == QUEUED && scheduler->hold_until_us > 0)
    client->sleeps_until_us = MIN (client->sleeps_until_us, scheduler->hold_until_us);
  g_cond_wait_until (&client->woken, &scheduler->lock,
      g_get_monotonic_time () + (client->sleeps_until_us - now_us));
  client->sleeps_until_us = 0;
}

gboolean
steno_scheduler_client_run (StenoSchedulerClient *client, const StenoJob *job,
    StenoJobStats *job_stats, GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&client->scheduler->lock);

  client->job = job;
  client->job_stats = job_stats;
  client->cancellable = cancellable;
  client->n_give_ways = 0;
  client->had_job = TRUE;
  enqueue (client);
  for (;;) {
    if (client->phase == QUEUED &&
        g_cancellable_set_error_if_cancelled (cancellable, &client->error)) {
      g_queue_unlink (&client->scheduler->queue, &client->queue_link);
      client->phase = AWAY;
      client->seen_at_us = 0;
    }
    dispatch (client);
    if (client->phase == AWAY)
      break;
    if (client->phase == FOLLOWING)
      break_up_if_cancelled (client->lane);
    if (client->phase == LEADING)
      lead (client);
    else
      wait_for_turn (client);
  }
  if (!client->error)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&client->error));
  return FALSE;
}

/* Coming and going */

StenoSchedulerClient *
steno_scheduler_client_new (StenoPlanCache *cache, gpointer state)
{
  StenoSchedulerClient *client = g_new (StenoSchedulerClient, 1);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&cache->device->scheduler->lock);

  *client = (StenoSchedulerClient){
    .scheduler = cache->device->scheduler,
    .cache = cache,
    .state = state,
    .client_link.data = client,
    .had_job = TRUE,
    .queue_link.data = client,
  };
  g_cond_init (&client->woken);
  g_queue_push_tail_link (&client->scheduler->clients, &client->client_link);
  return client;
}

void
steno_scheduler_client_free (StenoSchedulerClient *client)
{
  StenoScheduler *scheduler = client->scheduler;

  g_mutex_lock (&scheduler->lock);
  g_queue_unlink (&scheduler->clients, &client->client_link);
  scheduler->n_live -= client->live;
  dispatch (client);
  g_mutex_unlock (&scheduler->lock);
  g_cond_clear (&client->woken);
  g_free (client);
}

void
steno_scheduler_client_begin_update (
    StenoSchedulerClient *client, gboolean live, gint64 deadline_us)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&client->scheduler->lock);
  gint64 now_us = client->scheduler->get_time_us ();

  client->scheduler->n_live += (live != FALSE) - client->live;
  client->live = live != FALSE;
  client->deadline_us = deadline_us;
  client->eager = client->began_us == 0 || now_us - client->seen_at_us < MAX_PATIENCE_US;
  client->began_us = now_us;
  /* A stream that races through silence must not keep the others waiting. */
  if (client->had_job)
    client->seen_at_us = now_us;
  client->had_job = FALSE;
  client->in_update = TRUE;
}

void
steno_scheduler_client_end_update (StenoSchedulerClient *client)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&client->scheduler->lock);

  client->in_update = FALSE;
  dispatch (client);
}

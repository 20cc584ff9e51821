/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A device's scheduler. It has no thread: one of the streams in a batch runs it for the others.
 */
#pragma once

#include "device/plan-cache.h"
#include "device/seat.h"

/* A seat as the scheduler sees it. */
typedef struct StenoSchedulerClient StenoSchedulerClient;

/* A job's part of what was done for it. */
typedef struct {
  guint64 compute_ns;
  guint64 plans_compiled;
  guint64 plan_cache_hits;
  StenoRunCounters counters;
  GError *warning; /* the caller's to free */
} StenoJobStats;

/* With @separate_lanes each lane has processors of its own, so an idle one is a waste. Otherwise
 * lanes share the device, and a larger batch is better than a second one. */
StenoScheduler *steno_scheduler_new (guint n_lanes, gboolean separate_lanes);
void steno_scheduler_free (StenoScheduler *scheduler);
/* For tests: what times the waits for other streams, in place of g_get_monotonic_time. Streams that
 * have not begun an update yet count as seen now. */
void steno_scheduler_set_clock (StenoScheduler *scheduler, gint64 (*get_time_us) (void));
/* The jobs that are not in a run yet. */
guint steno_scheduler_count_waiting (StenoScheduler *scheduler);

/* Joins the scheduler of @cache's device. @state is the back end's. */
StenoSchedulerClient *steno_scheduler_client_new (StenoPlanCache *cache, gpointer state);
void steno_scheduler_client_free (StenoSchedulerClient *client);

/* As for a seat. */
void steno_scheduler_client_begin_update (
    StenoSchedulerClient *client, gboolean live, gint64 deadline_us);
void steno_scheduler_client_end_update (StenoSchedulerClient *client);
gboolean steno_scheduler_client_run (StenoSchedulerClient *client, const StenoJob *job,
    StenoJobStats *job_stats, GCancellable *cancellable, GError **error);

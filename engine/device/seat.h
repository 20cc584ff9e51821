/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An audio stream's place on a device: its caches there, and its turn in the device's scheduler.
 * One thread at a time uses a seat.
 */
#pragma once

#include "graph/network.h"

typedef struct StenoSeat StenoSeat;

/* One stream's share of a run. Rows and picks fit the stage's largest bucket.
 *
 * A job must be safe to repeat: a batch runs again when another of its streams is cancelled or
 * memory is short, perhaps after a part of it has run. So a job may not overwrite a cache row whose
 * earlier contents it reads, nor have an output that overlaps an input. State that changes in place
 * stays on the host, and passes through ports. */
typedef struct {
  guint stage;
  guint n_rows;
  guint position;
  guint n_keys;
  const guint32 *picks; /* ascending rows of this job */
  guint n_picks;
  gconstpointer inputs[STENO_MAX_PORTS];
  gpointer outputs[STENO_MAX_PORTS];
  gboolean once; /* a one-off size: do not keep its plan or the scratch memory that it needs */
} StenoJob;

/* Places the stream by @options' device, profile and warning fields. Weights and plans stay in
 * @context, which must keep @network alive. */
StenoSeat *steno_seat_new (StenoContext *context, const StenoNetwork *network,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);
void steno_seat_free (StenoSeat *seat);

/* Brackets the jobs of one update, which follow each other at once. @deadline_us is on the
 * monotonic clock. Every step of audio is reported, also one that needed no job. */
void steno_seat_begin_update (StenoSeat *seat, gboolean live, gint64 deadline_us);
void steno_seat_end_update (StenoSeat *seat, guint64 audio_ns);
/* Waits until the job has run, perhaps in a batch with those of other streams. */
gboolean steno_seat_run (
    StenoSeat *seat, const StenoJob *job, GCancellable *cancellable, GError **error);

/* As in StenoBackend. */
gboolean steno_seat_read_cache (
    StenoSeat *seat, guint cache, guint first_row, guint n_rows, float *rows, GError **error);
gboolean steno_seat_write_cache (
    StenoSeat *seat, guint cache, guint first_row, guint n_rows, const float *rows, GError **error);

/* After a failed call: moves to another device, with one warning and empty caches. Fails, with the
 * cause, when the fault is not the device's or the options allow no other. */
gboolean steno_seat_fail_over (
    StenoSeat *seat, const GError *cause, GCancellable *cancellable, GError **error);
/* At a pause: returns TRUE if the seat moved to a less loaded device, with empty caches. */
gboolean steno_seat_rebalance (StenoSeat *seat, GCancellable *cancellable);

StenoPrecision steno_seat_get_precision (StenoSeat *seat);
/* Differs between any two places whose results could, and is the same in every process, so it can
 * key a disk cache. It lasts until the seat moves. */
const gchar *steno_seat_get_arithmetic (StenoSeat *seat);
/* Fills device, precision, compute_ns, the plan counters and those of StenoRunCounters. Any thread.
 */
void steno_seat_get_stats (StenoSeat *seat, StenoStats *stats);

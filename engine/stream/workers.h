/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The threads that transcribe a chunked stream, each with a serial stream of its own. They take the
 * chunks in order. One thread at a time makes these calls.
 */
#pragma once

#include "stream/joiner.h"
#include "stream/stream.h"

typedef struct StenoWorkers StenoWorkers;

/* What may change in the course of a stream. */
typedef struct {
  gchar *language;
  gchar *prompt;
  StenoTask task;
  guint end_of_turn_ms;
} StenoChunkOptions;

StenoWorkers *steno_workers_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, guint max_workers, GCancellable *cancellable,
    GError **error);
void steno_workers_free (StenoWorkers *self);
/* Stops the work, and forgets every chunk. */
void steno_workers_reset (StenoWorkers *self);
/* How many chunks are worth transcribing at once. */
guint steno_workers_get_limit (StenoWorkers *self);
guint64 steno_workers_get_step_ns (StenoWorkers *self);
void steno_workers_set_live (StenoWorkers *self, gboolean live);
/* Their sum. Any thread may ask. */
void steno_workers_get_stats (StenoWorkers *self, StenoStats *stats);

void steno_workers_open_chunk (StenoWorkers *self, guint64 start_ns);
/* These queue work for the newest chunk. */
void steno_workers_configure (StenoWorkers *self, const StenoChunkOptions *options);
void steno_workers_feed (StenoWorkers *self, const float *samples, gsize n_samples);
void steno_workers_end_turn (StenoWorkers *self);
void steno_workers_close_chunk (StenoWorkers *self, StenoChunkEnd end);

/* Takes the next result in the audio's order, and gives the warnings so far. Sets @result to NULL
 * if none is ready or, with @wait, if the queued work has given its last. */
gboolean steno_workers_take (StenoWorkers *self, gboolean wait, StenoChunkResult **result,
    GCancellable *cancellable, GError **error);

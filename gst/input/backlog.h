/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The queue from the streaming thread to the worker. Live audio that does not fit is skipped;
 * other audio waits.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef enum {
  STENO_JOB_AUDIO,
  STENO_JOB_RUN_END,
  STENO_JOB_SKIP, /* audio is missing here */
  STENO_JOB_EVENT,
} StenoJobKind;

typedef struct {
  StenoJobKind kind;
  guint64 run;
  GstClockTime timestamp; /* of the first sample, or of the run's end */
  GArray *samples;        /* floats at the engine's rate */
  GstEvent *event;
} StenoJob;

void steno_job_free (StenoJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoJob, steno_job_free)

typedef struct StenoBacklog StenoBacklog;

/* Warnings about skipped audio are posted on @element. */
StenoBacklog *steno_backlog_new (GstElement *element);
void steno_backlog_free (StenoBacklog *self);

/* Empties the backlog and lets it take jobs, with at most @limit of live audio. */
void steno_backlog_open (StenoBacklog *self, GstClockTime limit);
/* Empties the backlog, wakes whoever waits on it, and refuses jobs. */
void steno_backlog_close (StenoBacklog *self);

/* Takes the contents of @job. Returns FALSE if the backlog is closed. */
gboolean steno_backlog_push (StenoBacklog *self, const StenoJob *job, gboolean live);
/* Returns FALSE if no job comes within @timeout and the backlog stays open. */
gboolean steno_backlog_wait (StenoBacklog *self, GstClockTime timeout);
/* Waits for a job that is not audio, or for at least @batch of audio, and returns the oldest job.
 * Returns NULL if the backlog is closed. */
StenoJob *steno_backlog_pop (StenoBacklog *self, GstClockTime batch);
/* The next job if it is there and is audio, else NULL. */
StenoJob *steno_backlog_try_pop_audio (StenoBacklog *self);

GstClockTime steno_backlog_get_queued (StenoBacklog *self);
/* Since the backlog was made. */
GstClockTime steno_backlog_get_skipped (StenoBacklog *self);

G_END_DECLS

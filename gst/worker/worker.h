/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The thread that loads the model and runs inference, from the backlog to the publisher.
 */
#pragma once

#include "gst/input/backlog.h"
#include "gst/worker/publisher.h"

G_BEGIN_DECLS

typedef struct StenoWorker StenoWorker;

StenoWorker *steno_worker_new (StenoBacklog *backlog, StenoPublisher *publisher);
void steno_worker_free (StenoWorker *self);

/* With no thread running. The strings in @options must last until steno_worker_unload. */
void steno_worker_configure (StenoWorker *self, StenoContext *context,
    const StenoStreamOptions *options, GstClockTime max_backlog);
/* Frees the stream and lets go of the context, with no thread running. */
void steno_worker_unload (StenoWorker *self);

/* Opens the backlog and starts the thread, which loads the model unless it has already. */
void steno_worker_start (StenoWorker *self);
/* Closes the backlog and cancels what the thread is doing. Any thread may call; it does not wait.
 */
void steno_worker_interrupt (StenoWorker *self);
/* Interrupts the thread and waits for it. The text pad must be flushing. */
void steno_worker_stop (StenoWorker *self);

/* Whether an error has been posted since the start. */
gboolean steno_worker_has_failed (StenoWorker *self);

G_END_DECLS

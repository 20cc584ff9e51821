/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The thread that loads the model and runs inference, from the backlog to the publisher.
 */
#pragma once

#include "gst/element/settings.h"
#include "gst/input/backlog.h"
#include "gst/worker/publisher.h"

G_BEGIN_DECLS

typedef struct StenoWorker StenoWorker;

/* Called on the worker when it has refused the value @refused, and goes on with @kept. */
typedef void (*StenoRefusalFunc) (
    GstElement *element, StenoProperty property, const GValue *refused, const GValue *kept);

StenoWorker *steno_worker_new (
    StenoBacklog *backlog, StenoPublisher *publisher, StenoRefusalFunc on_refusal);
void steno_worker_free (StenoWorker *self);

/* With no thread running. Copies @settings, and fails if one is bad. */
gboolean steno_worker_configure (
    StenoWorker *self, StenoContext *context, const StenoSettings *settings, GError **error);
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

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Fetches and loads the model, telling the bus about downloads and packing.
 */
#pragma once

#include "gst/element/latency.h"

#include <steno.h>

G_BEGIN_DECLS

typedef struct StenoLoader StenoLoader;

StenoLoader *steno_loader_new (StenoLatency *latency);
void steno_loader_free (StenoLoader *self);
/* The stream posts its warnings through @self, which must outlive it. */
StenoStream *steno_loader_load (StenoLoader *self, StenoContext *context,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);

G_END_DECLS

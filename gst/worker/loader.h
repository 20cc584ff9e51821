/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Fetches and loads the model, telling the bus about downloads.
 */
#pragma once

#include <gst/gst.h>
#include <steno.h>

G_BEGIN_DECLS

/* The stream posts its warnings on @element, which must outlive it. */
StenoStream *steno_load_stream (GstElement *element, StenoContext *context,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);

G_END_DECLS

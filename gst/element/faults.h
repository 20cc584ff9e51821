/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The engine's errors as bus messages.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Posts @error as @type, an error or a warning, in the GStreamer domain that fits. */
void steno_post_fault (GstElement *element, GstMessageType type, const GError *error);

G_END_DECLS

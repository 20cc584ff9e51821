/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stenotranscriber element.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_TYPE_STENO_TRANSCRIBER (gst_steno_transcriber_get_type ())
G_DECLARE_FINAL_TYPE (
    GstStenoTranscriber, gst_steno_transcriber, GST, STENO_TRANSCRIBER, GstElement)

G_END_DECLS

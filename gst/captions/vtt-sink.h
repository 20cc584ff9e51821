/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stenovttsink element.
 */
#pragma once

#include <gst/base/gstbasesink.h>

G_BEGIN_DECLS

#define GST_TYPE_STENO_VTT_SINK (gst_steno_vtt_sink_get_type ())
G_DECLARE_FINAL_TYPE (GstStenoVttSink, gst_steno_vtt_sink, GST, STENO_VTT_SINK, GstBaseSink)

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stenoccenc element.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_TYPE_STENO_CC_ENC (gst_steno_cc_enc_get_type ())
G_DECLARE_FINAL_TYPE (GstStenoCcEnc, gst_steno_cc_enc, GST, STENO_CC_ENC, GstElement)

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The caption bytes of one video frame.
 */
#pragma once

#include "gst/captions/scheduler.h"

G_BEGIN_DECLS

/* The rates for which CEA-708 defines a frame's share of the channel, the default first. */
#define STENO_CC_FRAME_RATES "{ 30000/1001, 30/1, 25/1, 60000/1001, 60/1, 50/1, 24000/1001, 24/1 }"
#define STENO_CC_MAX_FRAME_BYTES (3 * 25)

typedef enum {
  STENO_CC_FORMAT_CC_DATA,
  STENO_CC_FORMAT_608_RAW,
  STENO_CC_FORMAT_608_S334_1A,
} StenoCcFormat;

typedef struct {
  StenoCcFormat format;
  gint fps_n, fps_d;

  gboolean is_second_field; /* above 30 frames a second, frames take turns at 608's two fields */
  guint n_packets;
} StenoCcPacker;

/* Fills @bytes for the frame at @now, and returns how many they are. */
gsize steno_cc_packer_pack (StenoCcPacker *self, StenoCcScheduler *scheduler, GstClockTime now,
    guint8 bytes[STENO_CC_MAX_FRAME_BYTES]);

G_END_DECLS

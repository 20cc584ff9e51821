/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Cuts timed text into the WebVTT segments of an HLS rendition. Times are running times.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct StenoSegmenter StenoSegmenter;

/* @mpegts_offset is the video's 90 kHz timestamp at running time 0. */
StenoSegmenter *steno_segmenter_new (
    GstClockTime start, GstClockTime segment_duration, guint64 mpegts_offset);
void steno_segmenter_free (StenoSegmenter *self);

/* @text may hold any bytes. A cue whose segments have gone is moved into the open one. */
void steno_segmenter_add_cue (
    StenoSegmenter *self, const gchar *text, gsize length, GstClockTime start, GstClockTime end);
/* No more cues start before @position. */
void steno_segmenter_advance (StenoSegmenter *self, GstClockTime position);
/* No more cues come, so the last segment may be short. */
void steno_segmenter_finish (StenoSegmenter *self);
/* The next complete segment's file, or NULL. */
gchar *steno_segmenter_pop (StenoSegmenter *self, GstClockTime *duration);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoSegmenter, steno_segmenter_free)

G_END_DECLS

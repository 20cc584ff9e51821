/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whether the input is live, the latency, and what the clock makes due. Any thread may call.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct {
  GstElement *element;
  GstPad *sinkpad;

  GMutex lock;
  GstClockTime own;
  GstClockTime upstream;
  gboolean live;
  gboolean playing;
  guint n_state_changes;
  gboolean stale_answer; /* a LATENCY query got an answer that upstream did not back */
} StenoLatency;

void steno_latency_init (StenoLatency *self, GstElement *element, GstPad *sinkpad);
void steno_latency_clear (StenoLatency *self);

/* Sets the element's latency and forgets upstream's. */
void steno_latency_reset (StenoLatency *self, GstClockTime latency);
void steno_latency_set_playing (StenoLatency *self, gboolean playing);
/* Asks upstream whether it is live. Returns whether it answered. */
gboolean steno_latency_ask_upstream (StenoLatency *self);
/* Answers a LATENCY query, whether or not upstream does, adding @latency if it is live. */
void steno_latency_answer (StenoLatency *self, GstQuery *query, GstClockTime latency);

/* Whether the pipeline is prerolling and a bin such as decodebin has yet to start or to find its
 * streams. */
gboolean steno_latency_is_upstream_starting (StenoLatency *self);
gboolean steno_latency_is_playing (StenoLatency *self);
gboolean steno_latency_is_live (StenoLatency *self);
GstClockTime steno_latency_get_own (StenoLatency *self);
/* How long ago the clock passed @position, which may be negative. GST_CLOCK_STIME_NONE unless live
 * and playing forwards. */
GstClockTimeDiff steno_latency_get_age (
    StenoLatency *self, const GstSegment *segment, GstClockTime position);
/* How long until @position must have left; negative once it is due. GST_CLOCK_STIME_NONE when the
 * clock sets no deadline. */
GstClockTimeDiff steno_latency_get_time_left (
    StenoLatency *self, const GstSegment *segment, GstClockTime position);

G_END_DECLS

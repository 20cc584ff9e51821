/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Maps the engine's time, which counts samples, to buffer timestamps.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Timestamps within this of the sample count are taken to be rounded, as a container's are. */
#define STENO_TIME_MAP_TOLERANCE (2 * GST_MSECOND)

typedef struct {
  GArray *anchors;
  GstClockTime floor; /* no result is earlier */
} StenoTimeMap;

void steno_time_map_init (StenoTimeMap *self);
void steno_time_map_clear (StenoTimeMap *self);
void steno_time_map_reset (StenoTimeMap *self);

/* Notes that the sample at @sample_ns has @timestamp. @sample_ns never falls. */
void steno_time_map_add (StenoTimeMap *self, guint64 sample_ns, GstClockTime timestamp);
/* At least one timestamp must have been added. */
GstClockTime steno_time_map_lookup (const StenoTimeMap *self, guint64 sample_ns);
/* The same for a time that may have been passed, with no regard to order. */
GstClockTime steno_time_map_estimate (const StenoTimeMap *self, guint64 sample_ns);
/* Forgets the time before @sample_ns. No later lookup gives less than @timestamp, which keeps words
 * in order when timestamps jitter. */
void steno_time_map_pass (StenoTimeMap *self, guint64 sample_ns, GstClockTime timestamp);

G_END_DECLS

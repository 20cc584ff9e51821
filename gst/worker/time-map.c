/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Sample time to timestamps, with an anchor wherever the two part.
 */
#include "gst/worker/time-map.h"

typedef struct {
  guint64 sample_ns;
  GstClockTime timestamp;
} Anchor;

void
steno_time_map_init (StenoTimeMap *self)
{
  *self = (StenoTimeMap){ .anchors = g_array_new (FALSE, FALSE, sizeof (Anchor)) };
}

void
steno_time_map_clear (StenoTimeMap *self)
{
  g_clear_pointer (&self->anchors, g_array_unref);
}

void
steno_time_map_reset (StenoTimeMap *self)
{
  g_array_set_size (self->anchors, 0);
  self->floor = 0;
}

/* The last anchor at or before @sample_ns, else the first. */
static guint
find_anchor (const StenoTimeMap *self, guint64 sample_ns)
{
  guint index = self->anchors->len - 1;

  while (index > 0 && g_array_index (self->anchors, Anchor, index).sample_ns > sample_ns)
    index--;
  return index;
}

static GstClockTime
extrapolate (const StenoTimeMap *self, guint64 sample_ns)
{
  const Anchor *anchor = &g_array_index (self->anchors, Anchor, find_anchor (self, sample_ns));

  return anchor->timestamp + (MAX (sample_ns, anchor->sample_ns) - anchor->sample_ns);
}

void
steno_time_map_add (StenoTimeMap *self, guint64 sample_ns, GstClockTime timestamp)
{
  Anchor anchor = { .sample_ns = sample_ns, .timestamp = timestamp };

  if (self->anchors->len > 0) {
    GstClockTimeDiff error = GST_CLOCK_DIFF (extrapolate (self, sample_ns), timestamp);

    if (ABS (error) <= STENO_TIME_MAP_TOLERANCE)
      return;
  }
  g_array_append_val (self->anchors, anchor);
}

GstClockTime
steno_time_map_lookup (const StenoTimeMap *self, guint64 sample_ns)
{
  GstClockTime timestamp = extrapolate (self, sample_ns);

  return MAX (timestamp, self->floor);
}

GstClockTime
steno_time_map_estimate (const StenoTimeMap *self, guint64 sample_ns)
{
  const Anchor *first = &g_array_index (self->anchors, Anchor, 0);

  if (sample_ns >= first->sample_ns)
    return extrapolate (self, sample_ns);
  return first->timestamp - MIN (first->sample_ns - sample_ns, first->timestamp);
}

void
steno_time_map_pass (StenoTimeMap *self, guint64 sample_ns, GstClockTime timestamp)
{
  g_array_remove_range (self->anchors, 0, find_anchor (self, sample_ns));
  self->floor = MAX (self->floor, timestamp);
}

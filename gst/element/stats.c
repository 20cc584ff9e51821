/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Adds up the engine's counters across state changes.
 */
#include "gst/element/stats.h"

static const struct {
  const gchar *name;
  gsize offset;
} counters[] = {
  { "audio-time", offsetof (StenoStats, audio_ns) },
  { "compute-time", offsetof (StenoStats, compute_ns) },
  { "missed-time", offsetof (StenoStats, missed_ns) },
  { "plans-compiled", offsetof (StenoStats, plans_compiled) },
  { "plan-cache-hits", offsetof (StenoStats, plan_cache_hits) },
  { "captures", offsetof (StenoStats, captures) },
  { "replays", offsetof (StenoStats, replays) },
  { "encoder-passes", offsetof (StenoStats, encoder_passes) },
  { "encoder-rows", offsetof (StenoStats, encoder_rows) },
  { "decoder-passes", offsetof (StenoStats, decoder_passes) },
  { "decoder-rows", offsetof (StenoStats, decoder_rows) },
  { "dispatches", offsetof (StenoStats, dispatches) },
  { "bytes-moved", offsetof (StenoStats, bytes_moved) },
};

#define COUNTER(stats, index) G_STRUCT_MEMBER (guint64, (stats), counters[index].offset)

void
steno_element_stats_init (StenoElementStats *self)
{
  *self = (StenoElementStats){ 0 };
  g_mutex_init (&self->lock);
}

void
steno_element_stats_clear (StenoElementStats *self)
{
  g_mutex_clear (&self->lock);
}

static StenoStats
get_totals (StenoElementStats *self)
{
  StenoStats totals = self->past;

  if (self->stream != NULL) {
    steno_stream_get_stats (self->stream, &totals);
    for (guint i = 0; i < G_N_ELEMENTS (counters); i++)
      COUNTER (&totals, i) += COUNTER (&self->past, i);
  }
  return totals;
}

void
steno_element_stats_set_stream (StenoElementStats *self, StenoStream *stream)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->past = get_totals (self);
  self->stream = stream;
}

void
steno_element_stats_set_unheard (StenoElementStats *self, GstClockTime unheard)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->unheard = unheard;
}

void
steno_element_stats_note_delay (StenoElementStats *self, GstClockTime delay)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->max_delay = MAX (self->max_delay, delay);
}

GstStructure *
steno_element_stats_describe (StenoElementStats *self, GstClockTime queued)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  StenoStats totals = get_totals (self);
  const gchar *precision = *totals.device ? steno_precision_get_name (totals.precision) : "";
  GstStructure *stats = gst_structure_new ("stats", "device", G_TYPE_STRING, totals.device,
      "precision", G_TYPE_STRING, precision, "lanes", G_TYPE_UINT64, totals.n_lanes, "backlog",
      G_TYPE_UINT64, queued + self->unheard, "max-observed-delay", G_TYPE_UINT64, self->max_delay,
      NULL);

  for (guint i = 0; i < G_N_ELEMENTS (counters); i++)
    gst_structure_set (stats, counters[i].name, G_TYPE_UINT64, COUNTER (&totals, i), NULL);
  return stats;
}

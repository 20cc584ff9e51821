/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Liveness, latency and deadlines.
 */
#include "gst/element/latency.h"

#include "gst/element/log.h"

/* A pad's task aims this far before a deadline, since it does not wake at once. */
#define WAKE_UP_TIME (10 * GST_MSECOND)

void
steno_latency_init (StenoLatency *self, GstElement *element, GstPad *sinkpad)
{
  *self = (StenoLatency){ .element = element, .sinkpad = sinkpad };
  g_mutex_init (&self->lock);
}

void
steno_latency_clear (StenoLatency *self)
{
  g_mutex_clear (&self->lock);
}

void
steno_latency_reset (StenoLatency *self, GstClockTime latency)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->own = latency;
  self->upstream = 0;
  self->live = self->playing = self->stale_answer = FALSE;
}

void
steno_latency_set_playing (StenoLatency *self, gboolean playing)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->playing = playing;
  self->n_state_changes++;
}

gboolean
steno_latency_is_playing (StenoLatency *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->playing;
}

static gboolean
query_upstream (StenoLatency *self, GstQuery *query)
{
  GstClockTime minimum;
  gboolean live;

  if (!gst_pad_peer_query (self->sinkpad, query))
    return FALSE;
  gst_query_parse_latency (query, &live, &minimum, NULL);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (live != self->live)
    GST_DEBUG_OBJECT (self->element, "upstream is %s", live ? "live" : "not live");
  self->live = live;
  self->upstream = live ? minimum : 0;
  return TRUE;
}

/* Returns the earlier value. */
static gboolean
set_stale_answer (StenoLatency *self, gboolean stale)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean earlier = self->stale_answer;

  self->stale_answer = stale;
  return earlier;
}

gboolean
steno_latency_ask_upstream (StenoLatency *self)
{
  g_autoptr (GstQuery) query = gst_query_new_latency ();

  if (!query_upstream (self, query))
    return FALSE;
  /* Sinks preroll before a source is ready, so the pipeline may have asked too early. */
  if (steno_latency_is_live (self) && set_stale_answer (self, FALSE))
    gst_element_post_message (self->element, gst_message_new_latency (GST_OBJECT (self->element)));
  return TRUE;
}

void
steno_latency_answer (StenoLatency *self, GstQuery *query, GstClockTime latency)
{
  GstClockTime minimum = 0, maximum = GST_CLOCK_TIME_NONE;
  gboolean live = FALSE;

  if (query_upstream (self, query))
    gst_query_parse_latency (query, &live, &minimum, &maximum);
  set_stale_answer (self, !live);
  if (live) {
    minimum += latency;
    if (GST_CLOCK_TIME_IS_VALID (maximum))
      maximum += latency;
  }
  gst_query_set_latency (query, live, minimum, maximum);
}

static gboolean
is_bound_for_paused (GstElement *element)
{
  GST_OBJECT_LOCK (element);
  gboolean bound = GST_STATE_TARGET (element) >= GST_STATE_PAUSED;
  GST_OBJECT_UNLOCK (element);
  return bound;
}

/* A bin starts its sinks first, and the thread that does so may stall before it gets to @child. */
static gboolean
is_about_to_start (GstElement *child)
{
  g_autoptr (GstObject) parent = gst_object_get_parent (GST_OBJECT (child));

  return parent != NULL && is_bound_for_paused (GST_ELEMENT (parent)) &&
      !gst_element_is_locked_state (child) && !is_bound_for_paused (child);
}

/* Returns 0 for a match. */
static gint
match_starting_bin (gconstpointer item, gconstpointer unused)
{
  GstElement *element = g_value_get_object (item);

  if (!GST_IS_BIN (element))
    return 1;
  if (is_about_to_start (element))
    return 0;

  GST_OBJECT_LOCK (element);
  gboolean starting = GST_STATE_RETURN (element) == GST_STATE_CHANGE_ASYNC &&
      !GST_OBJECT_FLAG_IS_SET (element, GST_ELEMENT_FLAG_SINK);
  GST_OBJECT_UNLOCK (element);
  return !starting;
}

gboolean
steno_latency_is_upstream_starting (StenoLatency *self)
{
  g_autoptr (GstObject) top = gst_object_ref (GST_OBJECT (self->element));
  g_auto (GValue) found = G_VALUE_INIT;

  for (GstObject *parent; (parent = gst_object_get_parent (top)) != NULL; top = parent)
    gst_object_unref (top);
  if (steno_latency_is_playing (self) || !GST_IS_BIN (top))
    return FALSE;

  g_autoptr (GstIterator) elements = gst_bin_iterate_recurse (GST_BIN (top));

  return gst_iterator_find_custom (elements, match_starting_bin, &found, NULL);
}

gboolean
steno_latency_is_live (StenoLatency *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->live;
}

GstClockTime
steno_latency_get_own (StenoLatency *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->own;
}

GstClockTimeDiff
steno_latency_get_age (StenoLatency *self, const GstSegment *segment, GstClockTime position)
{
  g_mutex_lock (&self->lock);
  gboolean timed = self->live && self->playing && segment->rate > 0;
  guint n_state_changes = self->n_state_changes;
  g_mutex_unlock (&self->lock);

  GstClockTime now =
      timed ? gst_element_get_current_running_time (self->element) : GST_CLOCK_TIME_NONE;
  guint64 running_time;
  gint sign = gst_segment_to_running_time_full (segment, GST_FORMAT_TIME, position, &running_time);

  /* The clock runs on in PAUSED, so a reading that a pause overtook is no running time. */
  g_mutex_lock (&self->lock);
  timed = n_state_changes == self->n_state_changes;
  g_mutex_unlock (&self->lock);
  if (!timed || !GST_CLOCK_TIME_IS_VALID (now) || sign == 0)
    return GST_CLOCK_STIME_NONE;
  return (GstClockTimeDiff) (sign > 0 ? now - running_time : now + running_time);
}

GstClockTimeDiff
steno_latency_get_time_left (StenoLatency *self, const GstSegment *segment, GstClockTime position)
{
  GstClockTimeDiff age = steno_latency_get_age (self, segment, position);

  if (!GST_CLOCK_STIME_IS_VALID (age))
    return GST_CLOCK_STIME_NONE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return (GstClockTimeDiff) (self->upstream + self->own - WAKE_UP_TIME - age);
}

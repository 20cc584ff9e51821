/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A source pad's task. It goes on emptying its queue after a bad flow return, so that nothing waits
 * on a pad that is unlinked or done while the other one plays.
 */
#include "gst/pads/src-task.h"

#include "gst/element/log.h"

/* Waits use real time, which the pipeline's clock need not follow, so they are kept short. */
#define LONGEST_WAIT (100 * GST_MSECOND)

/* Runs with the pad's stream lock held, so whoever holds that lock has the task at rest. */
static void
run_task (gpointer data)
{
  StenoSrcTask *self = data;

  g_mutex_lock (&self->lock);
  self->thread = g_thread_self ();
  while (!self->flushing) {
    self->relinked = FALSE;
    self->klass->iterate (self);
  }
  self->thread = NULL;
  g_mutex_unlock (&self->lock);
  gst_pad_pause_task (self->pad);
}

/* With the lock held. */
static void
set_flushing (StenoSrcTask *self)
{
  self->flushing = TRUE;
  g_cond_broadcast (&self->work);
  g_cond_broadcast (&self->room);
}

/* Returns whether it was flushing already. */
static gboolean
start_flushing (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean was_flushing = self->flushing;

  set_flushing (self);
  return was_flushing;
}

/* With the stream lock held: forgets the stream, and runs the task if the pad is active. */
static gboolean
restart (StenoSrcTask *self)
{
  g_mutex_lock (&self->lock);
  gboolean runs = self->active && !self->released;

  self->klass->reset (self);
  self->flow = GST_FLOW_OK;
  self->flushing = !runs;
  g_mutex_unlock (&self->lock);

  /* This posts a message, whose handler may query the pad. */
  return !runs || gst_pad_start_task (self->pad, run_task, self, NULL);
}

static void
stop (StenoSrcTask *self)
{
  g_mutex_lock (&self->lock);
  self->active = FALSE;
  set_flushing (self);
  g_mutex_unlock (&self->lock);
  /* After this, a flush on another thread cannot start the task again. */
  GST_PAD_STREAM_LOCK (self->pad);
  restart (self);
  GST_PAD_STREAM_UNLOCK (self->pad);
  gst_pad_stop_task (self->pad);
}

static gboolean
activate_mode (GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  StenoSrcTask *self = steno_src_task_from_pad (pad);

  if (mode != GST_PAD_MODE_PUSH)
    return FALSE;
  if (!active) {
    stop (self);
    return TRUE;
  }

  g_autoptr (GRecMutexLocker) at_rest = g_rec_mutex_locker_new (GST_PAD_GET_STREAM_LOCK (pad));

  g_mutex_lock (&self->lock);
  self->active = TRUE;
  g_mutex_unlock (&self->lock);
  return restart (self);
}

static void
free_task (gpointer data)
{
  StenoSrcTask *self = data;

  if (self->klass->clear != NULL)
    self->klass->clear (self);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->work);
  g_cond_clear (&self->room);
  g_free (self);
}

void
steno_src_task_init (StenoSrcTask *self, const StenoSrcTaskClass *klass, GstPad *pad,
    StenoLatency *latency, StenoEosFunc before_eos)
{
  *self = (StenoSrcTask){
    .klass = klass, .pad = pad, .latency = latency, .before_eos = before_eos, .flushing = TRUE
  };
  g_mutex_init (&self->lock);
  g_cond_init (&self->work);
  g_cond_init (&self->room);
  gst_pad_set_element_private (pad, self);
  gst_pad_set_activatemode_function_full (pad, activate_mode, self, free_task);
}

StenoSrcTask *
steno_src_task_from_pad (GstPad *pad)
{
  return gst_pad_get_element_private (pad);
}

static void
stop_later (GstElement *element, gpointer pad)
{
  stop (steno_src_task_from_pad (pad));
}

void
steno_src_task_release (StenoSrcTask *self)
{
  g_mutex_lock (&self->lock);
  gboolean on_task = self->thread == g_thread_self ();

  self->released = TRUE;
  set_flushing (self);
  g_mutex_unlock (&self->lock);

  GST_DEBUG_OBJECT (self->pad, "released%s", on_task ? " by its own task, which stops later" : "");
  if (on_task) {
    gst_element_call_async (
        self->latency->element, stop_later, gst_object_ref (self->pad), gst_object_unref);
  } else {
    gst_pad_set_active (self->pad, FALSE);
  }
}

void
steno_src_task_flush_start (StenoSrcTask *self, GstEvent *event)
{
  start_flushing (self);
  gst_pad_push_event (self->pad, gst_event_ref (event));
}

void
steno_src_task_pause (StenoSrcTask *self)
{
  /* Without a flush start the task may be held downstream, and would never come to rest. */
  if (!start_flushing (self))
    gst_pad_push_event (self->pad, gst_event_new_flush_start ());
  GST_PAD_STREAM_LOCK (self->pad);
  GST_PAD_STREAM_UNLOCK (self->pad);
}

void
steno_src_task_flush_stop (StenoSrcTask *self, GstEvent *event)
{
  steno_src_task_pause (self);
  gst_pad_push_event (self->pad, gst_event_ref (event));
  /* An activation on another thread may have started the task since. */
  start_flushing (self);
  GST_PAD_STREAM_LOCK (self->pad);
  restart (self);
  GST_PAD_STREAM_UNLOCK (self->pad);
}

void
steno_src_task_wake (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_cond_signal (&self->work);
}

void
steno_src_task_relink (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->flow == GST_FLOW_NOT_LINKED)
    self->flow = GST_FLOW_OK;
  self->relinked = TRUE;
  g_cond_signal (&self->work);
}

GstFlowReturn
steno_src_task_get_flow (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* Events have no flow return, and silence makes nothing but events. */
  if (self->released || !gst_pad_is_linked (self->pad))
    return GST_FLOW_NOT_LINKED;
  return self->active ? self->flow : GST_FLOW_FLUSHING;
}

void
steno_src_task_wait (StenoSrcTask *self, GstClockTimeDiff timeout)
{
  if (!GST_CLOCK_STIME_IS_VALID (timeout)) {
    g_cond_wait (&self->work, &self->lock);
    return;
  }
  g_cond_wait_until (&self->work, &self->lock,
      g_get_monotonic_time () + GST_TIME_AS_USECONDS (MIN (timeout, LONGEST_WAIT)) + 1);
}

void
steno_src_task_set_flow (StenoSrcTask *self, GstFlowReturn flow)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* That answer may be from before the link. */
  if (flow == GST_FLOW_NOT_LINKED && self->relinked)
    flow = GST_FLOW_OK;
  if (flow != self->flow)
    GST_DEBUG_OBJECT (self->pad, "the flow is now %s", gst_flow_get_name (flow));
  self->flow = flow;
}

void
steno_src_task_push_buffer (StenoSrcTask *self, GstBuffer *buffer)
{
  steno_src_task_set_flow (self, gst_pad_push (self->pad, buffer));
}

void
steno_src_task_push_event (StenoSrcTask *self, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) == GST_EVENT_EOS)
    self->before_eos (self->latency->element);
  else if (GST_EVENT_TYPE (event) == GST_EVENT_STREAM_START)
    steno_src_task_set_flow (self, GST_FLOW_OK);
  gst_pad_push_event (self->pad, event);
}

void
steno_src_task_push_gap (StenoSrcTask *self, GstClockTime start, GstClockTime duration)
{
  GstEvent *gap = gst_event_new_gap (start, duration);

  /* Without the flag, matroskamux 1.28 writes each gap as an empty subtitle. */
  gst_event_set_gap_flags (gap, GST_GAP_FLAG_MISSING_DATA);
  gst_pad_push_event (self->pad, gap);
}

GstClockTime
steno_segment_get_origin (const GstSegment *segment)
{
  GstClockTime origin =
      gst_segment_position_from_running_time (segment, GST_FORMAT_TIME, segment->base);

  return GST_CLOCK_TIME_IS_VALID (origin) ? origin : segment->start;
}

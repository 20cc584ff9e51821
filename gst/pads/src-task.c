/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A source pad's task. It goes on emptying its queue after a bad flow return, so that nothing waits
 * on a pad that is unlinked or done while the other one plays.
 */
#include "gst/pads/src-task.h"

/* Waits use real time, which the pipeline's clock need not follow, so they are kept short. */
#define LONGEST_WAIT (100 * GST_MSECOND)

void
steno_src_task_init (StenoSrcTask *self, const StenoSrcTaskClass *klass, GstElement *element,
    StenoEosFunc before_eos)
{
  *self = (StenoSrcTask){
    .klass = klass, .element = element, .before_eos = before_eos, .flushing = TRUE
  };
  g_mutex_init (&self->lock);
  g_cond_init (&self->work);
  g_cond_init (&self->room);
}

void
steno_src_task_clear (StenoSrcTask *self)
{
  gst_clear_object (&self->pad);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->work);
  g_cond_clear (&self->room);
}

static void
run_task (gpointer data)
{
  StenoSrcTask *self = data;

  g_mutex_lock (&self->lock);
  while (!self->flushing)
    self->klass->iterate (self);
  GstPad *pad = self->pad;
  g_mutex_unlock (&self->lock);

  gst_pad_pause_task (pad);
}

/* Returns whether it was flushing already. */
static gboolean
set_flushing (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean was_flushing = self->flushing;

  self->flushing = TRUE;
  g_cond_broadcast (&self->work);
  g_cond_broadcast (&self->room);
  return was_flushing;
}

/* With the task at rest: forgets the stream, and runs the task if the pad is active. */
static gboolean
restart (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->klass->reset (self);
  self->flow = GST_FLOW_OK;
  self->flushing = !self->active;
  return !self->active || gst_pad_start_task (self->pad, run_task, self, NULL);
}

static gboolean
activate_mode (GstPad *pad, GstObject *parent, GstPadMode mode, gboolean active)
{
  StenoSrcTask *self = gst_pad_get_element_private (pad);

  if (mode != GST_PAD_MODE_PUSH || self == NULL)
    return FALSE;

  g_mutex_lock (&self->lock);
  self->active = active;
  g_mutex_unlock (&self->lock);
  if (!active) {
    set_flushing (self);
    gst_pad_stop_task (pad);
  }
  return restart (self);
}

gboolean
steno_src_task_attach (StenoSrcTask *self, GstPad *pad)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->pad != NULL)
    return FALSE;
  self->pad = gst_object_ref (pad);
  self->attached = TRUE;
  gst_pad_set_element_private (pad, self);
  gst_pad_set_activatemode_function (pad, activate_mode);
  return TRUE;
}

void
steno_src_task_detach (StenoSrcTask *self)
{
  g_autoptr (GstPad) pad = steno_src_task_get_pad (self);

  g_mutex_lock (&self->lock);
  self->attached = FALSE;
  g_mutex_unlock (&self->lock);
  gst_pad_set_active (pad, FALSE);
  gst_pad_set_element_private (pad, NULL);
  g_mutex_lock (&self->lock);
  gst_clear_object (&self->pad);
  g_mutex_unlock (&self->lock);
}

GstPad *
steno_src_task_get_pad (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->pad ? gst_object_ref (self->pad) : NULL;
}

void
steno_src_task_flush_start (StenoSrcTask *self, GstEvent *event)
{
  g_autoptr (GstPad) pad = steno_src_task_get_pad (self);

  if (pad == NULL)
    return;
  set_flushing (self);
  gst_pad_push_event (pad, gst_event_ref (event));
}

void
steno_src_task_pause (StenoSrcTask *self)
{
  g_autoptr (GstPad) pad = steno_src_task_get_pad (self);

  if (pad == NULL)
    return;
  /* Without a flush start the task may be held downstream, and would never come to rest. */
  if (!set_flushing (self))
    gst_pad_push_event (pad, gst_event_new_flush_start ());
  gst_pad_pause_task (pad);
}

void
steno_src_task_flush_stop (StenoSrcTask *self, GstEvent *event)
{
  g_autoptr (GstPad) pad = steno_src_task_get_pad (self);

  if (pad == NULL)
    return;
  steno_src_task_pause (self);
  gst_pad_push_event (pad, gst_event_ref (event));
  restart (self);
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
  g_cond_signal (&self->work);
}

GstFlowReturn
steno_src_task_get_flow (StenoSrcTask *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* Events have no flow return, and silence makes nothing but events. */
  if (!self->attached || !gst_pad_is_linked (self->pad))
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
    self->before_eos (self->element);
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

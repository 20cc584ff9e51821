/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the two source pads share: a queue, the task that empties it, flushing and the flow return.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct StenoSrcTask StenoSrcTask;

typedef struct {
  /* Sends one thing, or waits for something to send. Called with the lock held, and returns so. */
  void (*iterate) (StenoSrcTask *src_task);
  /* Forgets the stream, the queue included. Called with the lock held and the task at rest. */
  void (*reset) (StenoSrcTask *src_task);
} StenoSrcTaskClass;

/* Called on the task before it sends EOS. */
typedef void (*StenoEosFunc) (GstElement *element);

struct StenoSrcTask {
  const StenoSrcTaskClass *klass;
  GstElement *element;
  StenoEosFunc before_eos;

  GMutex lock;
  GCond work;  /* wakes the task */
  GCond room;  /* wakes the thread that fills the queue */
  GstPad *pad; /* NULL without a pad; it stays while the task runs */
  GQueue queue;
  gboolean attached; /* FALSE from the start of a release, which must not stop the other pad */
  gboolean active;
  gboolean flushing; /* also while inactive */
  GstFlowReturn flow;
};

void steno_src_task_init (StenoSrcTask *self, const StenoSrcTaskClass *klass, GstElement *element,
    StenoEosFunc before_eos);
void steno_src_task_clear (StenoSrcTask *self);
/* Runs the task for as long as @pad is active. Returns FALSE if the task has a pad already. */
gboolean steno_src_task_attach (StenoSrcTask *self, GstPad *pad);
/* Stops the task and lets go of the pad. */
void steno_src_task_detach (StenoSrcTask *self);
/* A new reference, or NULL. */
GstPad *steno_src_task_get_pad (StenoSrcTask *self);

/* Starts flushing if nobody has, and waits until the task is at rest. */
void steno_src_task_pause (StenoSrcTask *self);
/* Each sends @event, which it does not take, downstream. */
void steno_src_task_flush_start (StenoSrcTask *self, GstEvent *event);
void steno_src_task_flush_stop (StenoSrcTask *self, GstEvent *event);

/* Makes the task look at the clock and the pad again. */
void steno_src_task_wake (StenoSrcTask *self);
/* The pad has a new peer, which earlier flow returns say nothing about. */
void steno_src_task_relink (StenoSrcTask *self);
GstFlowReturn steno_src_task_get_flow (StenoSrcTask *self);

/* For the task, with the lock held: waits for a wake-up, or about @timeout if that is valid. */
void steno_src_task_wait (StenoSrcTask *self, GstClockTimeDiff timeout);
/* For the task, without the lock. Each takes what it sends. */
void steno_src_task_push_buffer (StenoSrcTask *self, GstBuffer *buffer);
void steno_src_task_push_event (StenoSrcTask *self, GstEvent *event);
void steno_src_task_push_gap (StenoSrcTask *self, GstClockTime start, GstClockTime duration);
void steno_src_task_set_flow (StenoSrcTask *self, GstFlowReturn flow);

/* Where playback of @segment begins. */
GstClockTime steno_segment_get_origin (const GstSegment *segment);

G_END_DECLS

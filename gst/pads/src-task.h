/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the two source pads share: a queue, the task that empties it, flushing and the flow return.
 */
#pragma once

#include "gst/element/latency.h"

G_BEGIN_DECLS

typedef struct StenoSrcTask StenoSrcTask;

typedef struct {
  /* Sends one thing, or waits for something to send. Called with the lock held, and returns so. */
  void (*iterate) (StenoSrcTask *src_task);
  /* Forgets the stream, the queue included. Called with the lock held and the task at rest. */
  void (*reset) (StenoSrcTask *src_task);
  /* Frees what the struct holds, when the pad is finalized. May be NULL. */
  void (*clear) (StenoSrcTask *src_task);
} StenoSrcTaskClass;

/* Called on the task before it sends EOS. */
typedef void (*StenoEosFunc) (GstElement *element);

/* The first member of a pad's own struct. The pad owns it, so a reference to the pad keeps it. */
struct StenoSrcTask {
  const StenoSrcTaskClass *klass;
  GstPad *pad;
  StenoLatency *latency;
  StenoEosFunc before_eos;

  GMutex lock;
  GCond work; /* wakes the task */
  GCond room; /* wakes the thread that fills the queue */
  GQueue queue;
  GThread *thread; /* the task's, while it runs */
  gboolean active;
  gboolean released; /* which must not stop the other pad */
  gboolean flushing; /* also while inactive */
  gboolean relinked; /* during this iteration */
  GstFlowReturn flow;
};

/* Gives @self, which is on the heap, to @pad. The task runs for as long as the pad is active. */
void steno_src_task_init (StenoSrcTask *self, const StenoSrcTaskClass *klass, GstPad *pad,
    StenoLatency *latency, StenoEosFunc before_eos);
StenoSrcTask *steno_src_task_from_pad (GstPad *pad);
/* Stops the task for good. Waits for it, unless the task itself calls, as from a probe. */
void steno_src_task_release (StenoSrcTask *self);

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

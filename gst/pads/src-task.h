/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the two source pads share: a queue, the task that empties it, flushing and the flow return.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct StenoOutlet StenoOutlet;

typedef struct {
  /* Sends one thing, or waits for something to send. Called with the lock held, and returns so. */
  void (*iterate) (StenoOutlet *outlet);
  /* Forgets the stream, the queue included. Called with the lock held and the task at rest. */
  void (*reset) (StenoOutlet *outlet);
} StenoOutletClass;

/* Called on the task before it sends EOS. */
typedef void (*StenoEosFunc) (GstElement *element);

struct StenoOutlet {
  const StenoOutletClass *klass;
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

void steno_outlet_init (
    StenoOutlet *self, const StenoOutletClass *klass, GstElement *element, StenoEosFunc before_eos);
void steno_outlet_clear (StenoOutlet *self);
/* Runs the task for as long as @pad is active. Returns FALSE if the outlet has a pad already. */
gboolean steno_outlet_attach (StenoOutlet *self, GstPad *pad);
/* Stops the task and lets go of the pad. */
void steno_outlet_detach (StenoOutlet *self);
/* A new reference, or NULL. */
GstPad *steno_outlet_get_pad (StenoOutlet *self);

/* Starts flushing if nobody has, and waits until the task is at rest. */
void steno_outlet_pause (StenoOutlet *self);
/* Each sends @event, which it does not take, downstream. */
void steno_outlet_flush_start (StenoOutlet *self, GstEvent *event);
void steno_outlet_flush_stop (StenoOutlet *self, GstEvent *event);

/* Makes the task look at the clock and the pad again. */
void steno_outlet_wake (StenoOutlet *self);
/* The pad has a new peer, which earlier flow returns say nothing about. */
void steno_outlet_relink (StenoOutlet *self);
GstFlowReturn steno_outlet_get_flow (StenoOutlet *self);

/* For the task, with the lock held: waits for a wake-up, or about @timeout if that is valid. */
void steno_outlet_wait (StenoOutlet *self, GstClockTimeDiff timeout);
/* For the task, without the lock. Each takes what it sends. */
void steno_outlet_push_buffer (StenoOutlet *self, GstBuffer *buffer);
void steno_outlet_push_event (StenoOutlet *self, GstEvent *event);
void steno_outlet_push_gap (StenoOutlet *self, GstClockTime start, GstClockTime duration);
void steno_outlet_set_flow (StenoOutlet *self, GstFlowReturn flow);

/* Where playback of @segment begins. */
GstClockTime steno_segment_get_origin (const GstSegment *segment);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Feeds timed text to one element, and keeps its messages.
 */
#pragma once

#include <gst/check/gstharness.h>

#define MS GST_MSECOND

typedef struct {
  GstHarness *harness;
  GstBus *bus;
} Rig;

/* @launch is an element with its properties. @output_caps is NULL for a sink. */
Rig *rig_new (const gchar *launch, const gchar *output_caps);
void rig_free (Rig *self);

GstFlowReturn rig_say (Rig *self, const gchar *text, GstClockTime start, GstClockTime duration);
void rig_send (Rig *self, GstEvent *event);
void rig_send_segment (Rig *self, GstSegment segment);
void rig_flush (Rig *self);
/* The next warning or error has @words in it. With NULL, there is none. */
void rig_expect (Rig *self, GstMessageType type, const gchar *words);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Rig, rig_free)

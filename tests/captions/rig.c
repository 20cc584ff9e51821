/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A test that leaves a warning or an error unread fails.
 */
#include "rig.h"

Rig *
rig_new (const gchar *launch, const gchar *output_caps)
{
  Rig *self = g_new (Rig, 1);
  g_autoptr (GError) error = NULL;
  GstElement *element = gst_parse_launch (launch, &error);

  g_assert_no_error (error);
  gst_object_ref_sink (element);
  self->bus = gst_bus_new ();
  gst_element_set_bus (element, self->bus);
  self->harness = gst_harness_new_with_element (element, "sink", output_caps ? "src" : NULL);
  gst_object_unref (element);
  if (output_caps != NULL)
    gst_harness_set_sink_caps_str (self->harness, output_caps);
  gst_harness_set_src_caps_str (self->harness, "text/x-raw,format=utf8");
  return self;
}

void
rig_free (Rig *self)
{
  rig_expect (self, GST_MESSAGE_ANY, NULL);
  gst_element_set_bus (self->harness->element, NULL);
  gst_harness_teardown (self->harness);
  gst_bus_set_flushing (self->bus, TRUE);
  gst_object_unref (self->bus);
  g_free (self);
}

GstFlowReturn
rig_say (Rig *self, const gchar *text, GstClockTime start, GstClockTime duration)
{
  GstBuffer *buffer = *text ? gst_buffer_new_memdup (text, strlen (text)) : gst_buffer_new ();

  GST_BUFFER_PTS (buffer) = start;
  GST_BUFFER_DURATION (buffer) = duration;
  return gst_harness_push (self->harness, buffer);
}

void
rig_send (Rig *self, GstEvent *event)
{
  g_assert_true (gst_harness_push_event (self->harness, event));
}

void
rig_send_segment (Rig *self, GstSegment segment)
{
  segment.format = GST_FORMAT_TIME;
  segment.applied_rate = 1;
  segment.rate = segment.rate != 0 ? segment.rate : 1;
  segment.stop = segment.stop != 0 ? segment.stop : GST_CLOCK_TIME_NONE;
  rig_send (self, gst_event_new_segment (&segment));
}

void
rig_flush (Rig *self)
{
  rig_send (self, gst_event_new_flush_start ());
  rig_send (self, gst_event_new_flush_stop (TRUE));
}

void
rig_expect (Rig *self, GstMessageType type, const gchar *words)
{
  g_autoptr (GstMessage) message =
      gst_bus_pop_filtered (self->bus, GST_MESSAGE_WARNING | GST_MESSAGE_ERROR);
  g_autoptr (GError) error = NULL;

  if (message != NULL)
    gst_structure_get (gst_message_get_structure (message), "gerror", G_TYPE_ERROR, &error, NULL);
  if (words == NULL) {
    g_assert_no_error (error);
    return;
  }
  g_assert_nonnull (error);
  g_assert_cmpint (GST_MESSAGE_TYPE (message), ==, type);
  if (strstr (error->message, words) == NULL)
    g_error ("\"%s\" does not say \"%s\"", error->message, words);
}

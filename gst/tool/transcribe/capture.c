/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * With PulseAudio or PipeWire the server picks the default source, and may move the recording when
 * that changes or is unplugged. It does not move a recording of the desktop, so that is done here.
 */
#include "gst/tool/transcribe/capture.h"

#include "gst/tool/console.h"
#include "gst/tool/settings.h"
#include "gst/tool/transcribe/microphone.h"

#define CHECK_INTERVAL_US G_TIME_SPAN_SECOND

struct StenoCapture {
  GstElement *bin;
  GstElement *source;
  GstDeviceProvider *server; /* NULL without a sound server */
  gchar *followed_output;    /* of the desktop: the server's name for it */
  gchar *device_name;        /* for a source that cannot say what it records */
  gchar *announced;
  gchar *announced_source; /* the server's name for it */
  gint64 checked_at_us;
};

void
steno_capture_free (StenoCapture *self)
{
  gst_clear_object (&self->server);
  gst_clear_object (&self->bin);
  g_free (self->followed_output);
  g_free (self->device_name);
  g_free (self->announced);
  g_free (self->announced_source);
  g_free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoCapture, steno_capture_free)

static StenoCapture *
capture_new (void)
{
  StenoCapture *self = g_new0 (StenoCapture, 1);

  self->bin = gst_object_ref_sink (gst_bin_new (NULL));
  self->server = gst_device_provider_factory_get_by_name ("pulsedeviceprovider");
  if (self->server && gst_device_provider_start (self->server))
    gst_device_provider_stop (self->server);
  else
    gst_clear_object (&self->server);
  return self;
}

/* The provider learns the defaults when it starts, and in GStreamer 1.22 at no other time. */
static GList *
list_devices (StenoCapture *self)
{
  if (!gst_device_provider_start (self->server))
    return NULL;

  GList *devices = gst_device_provider_get_devices (self->server);

  gst_device_provider_stop (self->server);
  return devices;
}

static gboolean
has_property (GstElement *element, const gchar *name)
{
  return g_object_class_find_property (G_OBJECT_GET_CLASS (element), name) != NULL;
}

/* Takes @source, which is NULL after an error. */
static gboolean
set_source (StenoCapture *self, GstElement *source, GError **error)
{
  GstElement *rest =
      source ? gst_parse_bin_from_description ("audioconvert ! level", TRUE, error) : NULL;

  if (source)
    gst_bin_add (GST_BIN (self->bin), source);
  if (!rest)
    return FALSE;
  /* Two sources must share a clock, and one that is restarted would take its own away. */
  if (has_property (source, "provide-clock"))
    g_object_set (source, "provide-clock", FALSE, NULL);
  self->source = source;
  gst_bin_add (GST_BIN (self->bin), rest);
  gst_element_link (source, rest);

  g_autoptr (GstPad) pad = gst_element_get_static_pad (rest, "src");

  return gst_element_add_pad (self->bin, gst_ghost_pad_new ("src", pad));
}

StenoCapture *
steno_capture_new_microphone (const gchar *wanted, GError **error)
{
  g_autoptr (StenoCapture) self = capture_new ();
  g_autoptr (GstDevice) device = steno_microphone_find (wanted, error);

  if (!device)
    return NULL;
  self->device_name = gst_device_get_display_name (device);

  GstElement *source = self->server && !wanted ? gst_element_factory_make ("pulsesrc", NULL)
                                               : gst_device_create_element (device, NULL);

  if (!source) {
    g_set_error (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_OPEN_READ,
        "GStreamer cannot open %s.", self->device_name);
  }
  return set_source (self, source, error) ? g_steal_pointer (&self) : NULL;
}

/* The server's name for its default output, or NULL. */
static gchar *
find_default_output (StenoCapture *self)
{
  g_autolist (GstDevice) devices = list_devices (self);

  for (GList *link = devices; link; link = link->next) {
    if (gst_device_has_classes (link->data, "Audio/Sink") &&
        steno_sound_device_is_default (link->data))
      return steno_sound_device_get_internal_name (link->data);
  }
  return NULL;
}

/* Takes @output. */
static void
follow_output (StenoCapture *self, gchar *output)
{
  g_autofree gchar *monitor = g_strconcat (output, ".monitor", NULL);

  g_object_set (self->source, "device", monitor, NULL);
  g_free (self->followed_output);
  self->followed_output = output;
}

StenoCapture *
steno_capture_new_desktop (GError **error)
{
  g_autoptr (StenoCapture) self = capture_new ();
  g_autofree gchar *output = self->server ? find_default_output (self) : NULL;

  if (!output) {
    g_set_error (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND,
        "--desktop needs a sound server (PipeWire or PulseAudio) with an output. Run this as the "
        "user of the desktop.");
    return NULL;
  }
  if (!set_source (self, steno_make_element ("pulsesrc", error), error))
    return NULL;
  self->device_name = g_strdup (output);
  follow_output (self, g_steal_pointer (&output));
  return g_steal_pointer (&self);
}

GstElement *
steno_capture_get_source (StenoCapture *self)
{
  return self->bin;
}

static gchar *
describe_source (StenoCapture *self)
{
  g_autofree gchar *current = NULL;

  if (self->server && has_property (self->source, "current-device"))
    g_object_get (self->source, "current-device", &current, NULL);
  if (!current || g_strcmp0 (current, self->announced_source) == 0)
    return g_strdup (self->announced ? self->announced : self->device_name);
  g_free (self->announced_source);
  self->announced_source = g_strdup (current);

  g_autolist (GstDevice) devices = list_devices (self);

  for (GList *link = devices; link; link = link->next) {
    g_autofree gchar *name = steno_sound_device_get_internal_name (link->data);

    if (gst_device_has_classes (link->data, "Audio/Source") && g_strcmp0 (name, current) == 0)
      return gst_device_get_display_name (link->data);
  }
  return g_steal_pointer (&current);
}

void
steno_capture_check (StenoCapture *self)
{
  gint64 now_us = g_get_monotonic_time ();

  if (self->announced && now_us - self->checked_at_us < CHECK_INTERVAL_US)
    return;
  self->checked_at_us = now_us;

  g_autofree gchar *output = self->followed_output ? find_default_output (self) : NULL;

  if (output && !g_str_equal (output, self->followed_output)) {
    gst_element_set_state (self->source, GST_STATE_NULL);
    follow_output (self, g_steal_pointer (&output));
    gst_element_sync_state_with_parent (self->source);
  }

  g_autofree gchar *name = describe_source (self);

  if (!self->announced)
    steno_console_note ("Listening to %s. Press Ctrl-C to stop.", name);
  else if (!g_str_equal (name, self->announced))
    steno_console_say ("The source has changed: now listening to %s.", name);
  g_free (self->announced);
  self->announced = g_steal_pointer (&name);
}

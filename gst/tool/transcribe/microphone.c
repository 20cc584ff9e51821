/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finding microphones.
 */
#include "gst/tool/transcribe/microphone.h"

gchar *
steno_sound_device_get_internal_name (GstDevice *device)
{
  gchar *name = NULL;

  if (g_object_class_find_property (G_OBJECT_GET_CLASS (device), "internal-name"))
    g_object_get (device, "internal-name", &name, NULL);
  return name;
}

gboolean
steno_sound_device_is_default (GstDevice *device)
{
  g_autoptr (GstStructure) properties = gst_device_get_properties (device);
  gboolean is_default = FALSE;

  if (properties)
    gst_structure_get_boolean (properties, "is-default", &is_default);
  return is_default;
}

/* Lower is better. PulseAudio's clients take PULSE_SOURCE over the server's default. */
static gint
get_preference (GstDevice *device)
{
  g_autofree gchar *internal_name = steno_sound_device_get_internal_name (device);

  if (internal_name && g_strcmp0 (internal_name, g_getenv ("PULSE_SOURCE")) == 0)
    return 0;
  return steno_sound_device_is_default (device) ? 1 : 2;
}

static gint
compare_preference (gconstpointer a, gconstpointer b)
{
  return get_preference (GST_DEVICE (a)) - get_preference (GST_DEVICE (b));
}

GList *
steno_microphone_list (void)
{
  g_autoptr (GstDeviceMonitor) monitor = gst_device_monitor_new ();

  gst_device_monitor_add_filter (monitor, "Audio/Source", NULL);

  /* Only a started monitor knows the default. */
  gboolean is_started = gst_device_monitor_start (monitor);
  GList *devices = gst_device_monitor_get_devices (monitor);

  if (is_started)
    gst_device_monitor_stop (monitor);
  return g_list_sort (devices, compare_preference);
}

static gboolean
matches (GstDevice *device, const gchar *wanted)
{
  g_autofree gchar *internal_name = steno_sound_device_get_internal_name (device);
  g_autofree gchar *name = gst_device_get_display_name (device);
  g_autofree gchar *folded_name = g_utf8_casefold (name, -1);
  g_autofree gchar *folded_wanted = g_utf8_casefold (wanted, -1);

  return g_strcmp0 (internal_name, wanted) == 0 || strstr (folded_name, folded_wanted);
}

GstDevice *
steno_microphone_find (const gchar *wanted, GError **error)
{
  g_autolist (GstDevice) devices = steno_microphone_list ();

  for (GList *link = devices; link; link = link->next) {
    if (!wanted || matches (link->data, wanted))
      return gst_object_ref (link->data);
  }
  if (devices) {
    g_set_error (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND,
        "No microphone is called '%s'. 'steno devices' lists them.", wanted);
  } else {
    g_set_error (error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND,
        "No microphone was found. Plug one in, and run this as the user whose sound server "
        "(PipeWire or PulseAudio) has it.");
  }
  return NULL;
}

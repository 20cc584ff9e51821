/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno devices`: what can compute, why a back end cannot, and what can listen.
 */
#include <stdio.h>
#include <steno.h>

#include "gst/tool/commands.h"
#include "gst/tool/transcribe/microphone.h"

static void
print_device (const StenoDeviceDescription *device)
{
  if (!device->name) {
    printf ("  %s: none. %s\n", steno_backend_kind_get_name (device->kind), device->unavailable);
    return;
  }
  g_autofree gchar *memory = g_format_size_full (device->memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
  printf ("  %s (%s, %s)\n", device->name, device->type,
      device->memory_bytes ? memory : "memory unknown");
}

int
steno_command_devices (gchar **args)
{
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (
      context, "Lists compute devices, the back ends that have none and why, and microphones.");
  if (!steno_parse_arguments (context, args))
    return STENO_EXIT_USAGE;

  g_autoptr (GPtrArray) devices = steno_list_devices (STENO_BACKEND_MASK_ALL);
  puts ("Compute devices:");
  for (guint i = 0; i < devices->len; i++)
    print_device (devices->pdata[i]);

  gst_init (NULL, NULL);
  g_autolist (GstDevice) microphones = steno_microphone_list ();
  puts (microphones ? "Microphones:" : "Microphones: none");
  for (GList *link = microphones; link; link = link->next) {
    g_autofree gchar *name = gst_device_get_display_name (link->data);
    printf ("  %s%s\n", name, link == microphones ? " (default)" : "");
  }
  return STENO_EXIT_OK;
}

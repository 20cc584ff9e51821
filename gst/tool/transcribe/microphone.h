/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finding microphones. Unlike autoaudiosrc, this knows their names, and never falls back to
 * generated silence when there is none.
 */
#pragma once

#include <gst/gst.h>

/* Returns GstDevices, the default first. */
GList *steno_microphone_list (void);
/* The first whose name contains @wanted, in any case. NULL means the default. */
GstDevice *steno_microphone_find (const gchar *wanted, GError **error);

/* The sound server's own name for the device, or NULL. */
gchar *steno_sound_device_get_internal_name (GstDevice *device);
gboolean steno_sound_device_is_default (GstDevice *device);

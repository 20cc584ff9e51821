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

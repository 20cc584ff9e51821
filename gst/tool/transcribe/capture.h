/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Live sound from a microphone, or from what the computer plays.
 */
#pragma once

#include <gst/gst.h>

typedef struct StenoCapture StenoCapture;

/* The microphone whose name contains @wanted, or with NULL the default one. */
StenoCapture *steno_capture_new_microphone (const gchar *wanted, GError **error);
StenoCapture *steno_capture_new_desktop (GError **error);
void steno_capture_free (StenoCapture *self);

/* A source of raw audio, which posts "level" messages. It stays the capture's. */
GstElement *steno_capture_get_source (StenoCapture *self);
/* To be called at each of those messages. It follows the desktop to another output, and tells the
 * user what is being recorded, at first and at each change. */
void steno_capture_check (StenoCapture *self);

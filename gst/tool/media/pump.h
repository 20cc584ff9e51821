/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A thread that pushes a reader's audio into appsrc elements: all into one, or a channel into each.
 */
#pragma once

#include "gst/tool/media/reader.h"

typedef struct StenoPump StenoPump;

/* Takes @reader. @heard, if not NULL, is called for each block. */
StenoPump *steno_pump_new (
    StenoReader *reader, gboolean splits, void (*heard) (gpointer), gpointer user_data);
/* Sets @appsrc up as the next destination. It must outlive the pump. */
void steno_pump_add_source (StenoPump *self, GstElement *appsrc);
/* The sources must have started. */
void steno_pump_start (StenoPump *self);
/* The media time up to which it has read. */
GstClockTime steno_pump_get_position (StenoPump *self);
/* Once the sources have ended: whether the reader reached its end without an error. */
gboolean steno_pump_check (StenoPump *self, GError **error);
/* The sources must have ended or stopped. */
void steno_pump_free (StenoPump *self);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The counters behind the stats property. They add up over the element's life. Any thread may call.
 */
#pragma once

#include <gst/gst.h>
#include <steno.h>

G_BEGIN_DECLS

typedef struct {
  GMutex lock;
  StenoStream *stream;
  StenoStats past; /* of the streams before this one */
  GstClockTime unheard;
  GstClockTime max_delay;
} StenoElementStats;

void steno_element_stats_init (StenoElementStats *self);
void steno_element_stats_clear (StenoElementStats *self);

/* Follows @stream, which may be NULL, and keeps the counts of the one followed before. */
void steno_element_stats_set_stream (StenoElementStats *self, StenoStream *stream);
/* Audio that the engine has been fed and has not used yet. */
void steno_element_stats_set_unheard (StenoElementStats *self, GstClockTime unheard);
void steno_element_stats_note_delay (StenoElementStats *self, GstClockTime delay);

/* @queued is the audio that the engine has not been fed. */
GstStructure *steno_element_stats_describe (StenoElementStats *self, GstClockTime queued);

G_END_DECLS

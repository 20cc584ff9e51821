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
} StenoTally;

void steno_tally_init (StenoTally *self);
void steno_tally_clear (StenoTally *self);

/* Follows @stream, which may be NULL, and keeps the counts of the one followed before. */
void steno_tally_set_stream (StenoTally *self, StenoStream *stream);
/* Audio that the engine has been fed and has not used yet. */
void steno_tally_set_unheard (StenoTally *self, GstClockTime unheard);
void steno_tally_note_delay (StenoTally *self, GstClockTime delay);

/* @queued is the audio that the engine has not been fed. */
GstStructure *steno_tally_describe (StenoTally *self, GstClockTime queued);

G_END_DECLS

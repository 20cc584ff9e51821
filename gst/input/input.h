/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The sink pad's stream: cuts it into runs of continuous audio, converts it and queues it for the
 * worker and the audio pad. Used with the sink pad's stream lock held.
 */
#pragma once

#include "gst/input/backlog.h"
#include "gst/pads/audio-pad.h"
#include "gst/pads/text-pad.h"

G_BEGIN_DECLS

typedef struct StenoInput StenoInput;

StenoInput *steno_input_new (
    StenoLatency *latency, StenoBacklog *backlog, StenoTextPad *text_pad, StenoAudioPad *audio_pad);
void steno_input_free (StenoInput *self);

/* Forgets the audio and the segment, and keeps the format. */
void steno_input_flush (StenoInput *self);
/* Forgets the format too. */
void steno_input_reset (StenoInput *self);

/* Neither takes what it is given. Events are serialized ones other than a flush. */
GstFlowReturn steno_input_add_buffer (StenoInput *self, GstBuffer *buffer);
gboolean steno_input_add_event (StenoInput *self, GstEvent *event);

G_END_DECLS

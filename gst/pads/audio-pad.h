/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The audio_src pad: the input, held back until its words are known or the clock makes it due.
 * Without the pad, every call does nothing.
 */
#pragma once

#include "gst/pads/src-task.h"
#include "gst/text/record.h"

G_BEGIN_DECLS

typedef struct StenoAudioPad StenoAudioPad;

/* Where a buffer lies, whether or not it has a timestamp. */
typedef struct {
  guint64 run; /* 0 for audio that is not transcribed */
  GstClockTime start;
  GstClockTime end;
} StenoAudioSpan;

StenoAudioPad *steno_audio_pad_new (StenoLatency *latency, StenoEosFunc before_eos);
void steno_audio_pad_free (StenoAudioPad *self);
/* Gives @pad a task. Returns FALSE if there is a pad already. */
gboolean steno_audio_pad_attach (StenoAudioPad *self, GstPad *pad);
void steno_audio_pad_detach (StenoAudioPad *self);
/* A new reference, or NULL. */
GstPad *steno_audio_pad_get_pad (StenoAudioPad *self);
/* Only before streaming starts. */
void steno_audio_pad_configure (StenoAudioPad *self, GstClockTime max_backlog);

/* For the streaming thread. They wait while downstream does, never for inference, and do not take
 * what they are given. */
void steno_audio_pad_add_buffer (
    StenoAudioPad *self, GstBuffer *buffer, const StenoAudioSpan *span);
void steno_audio_pad_add_event (StenoAudioPad *self, GstEvent *event);
/* For the worker. It never waits. */
void steno_audio_pad_add_update (StenoAudioPad *self, const StenoUpdate *update);

G_END_DECLS

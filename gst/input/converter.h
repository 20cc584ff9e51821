/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Any raw audio to the engine's mono floats. The output is aligned with the input, and does not
 * depend on how the input is cut.
 */
#pragma once

#include <gst/audio/audio.h>
#include <steno.h>

G_BEGIN_DECLS

#define STENO_SAMPLE_DURATION (GST_SECOND / STENO_SAMPLE_RATE)

typedef struct StenoConverter StenoConverter;

/* Returns NULL if GStreamer cannot convert from @info. */
StenoConverter *steno_converter_new (const GstAudioInfo *info);
void steno_converter_free (StenoConverter *self);

/* Returns the floats that @n_frames of @audio, from frame @first on, make available. */
GArray *steno_converter_process (
    StenoConverter *self, const GstAudioBuffer *audio, gsize first, gsize n_frames);
/* The same for @n_frames of silence. */
GArray *steno_converter_add_silence (StenoConverter *self, gsize n_frames);
/* Returns the floats still held, and starts afresh. */
GArray *steno_converter_drain (StenoConverter *self);
/* How far the next output lies before the next input. */
GstClockTime steno_converter_get_delay (const StenoConverter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoConverter, steno_converter_free)

G_END_DECLS

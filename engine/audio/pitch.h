/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whether a sound has the pitch of a voice. Every syllable that is not whispered does, at any
 * volume, and breath, clicks, rain and engines do not. Music and animals may.
 */
#pragma once

#include <glib.h>

#define STENO_PITCH_SAMPLES 560

/* Looks at STENO_PITCH_SAMPLES @samples for a period of 70 to 400 Hz. */
gboolean steno_has_pitch (const float *samples);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Mixes channels to one without losing speech that is on few of them or in opposite phase.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct StenoDownmix StenoDownmix;

StenoDownmix *steno_downmix_new (guint n_channels, guint rate);
void steno_downmix_free (StenoDownmix *self);
/* @samples is interleaved unless @planar, and may hold anything; @mono is finite. The result does
 * not depend on how the audio is cut into calls. */
void steno_downmix_process (
    StenoDownmix *self, const gfloat *samples, gboolean planar, gsize n_frames, gfloat *mono);

G_END_DECLS

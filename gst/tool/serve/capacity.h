/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How many streams the server can keep up with. Any thread may call these.
 *
 * Every stream is counted as if it were speaking in real time. The load of the moment would
 * mislead both ways: silent lines cost nothing until all speak at once, and one upload fills a
 * device although it gives way to every newcomer.
 */
#pragma once

#include "gst/tool/transcription.h"

typedef struct {
  guint max_streams;
  guint max_load_percent; /* 0 turns the measured limit off */

  GMutex lock;
  guint n_streams;
  GHashTable *devices; /* the interned names of those that have had a stream */
  gdouble audio_s;     /* recent speech, the older counting for less */
  gdouble compute_s;   /* what that took of a whole device */
} StenoCapacity;

void steno_capacity_init (StenoCapacity *self, guint max_streams, guint max_load_percent);
void steno_capacity_clear (StenoCapacity *self);
/* Takes a first measurement, for the clients that come before any speech has. */
gboolean steno_capacity_calibrate (
    StenoCapacity *self, const StenoToolSettings *settings, GError **error);
/* A stream went from @before to @after, and there was speech in between. */
void steno_capacity_measure (
    StenoCapacity *self, const StenoProgress *before, const StenoProgress *after);

/* Fails with G_IO_ERROR_BUSY when there is no room. */
gboolean steno_capacity_admit (StenoCapacity *self, GError **error);
void steno_capacity_release (StenoCapacity *self);
/* At least 1: a server that admitted nobody could never measure again. */
guint steno_capacity_get_limit (StenoCapacity *self);
guint steno_capacity_get_headroom_percent (StenoCapacity *self);

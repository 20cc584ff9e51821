/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Keeps count of the audio that could not be read, and puts it into words.
 */
#pragma once

#include "gst/tool/media/reader.h"

typedef struct {
  const StenoReaderOptions *options;
  guint n_faults;     /* since the last good audio */
  gchar *cause;       /* of the first of them */
  gboolean is_severe; /* the demuxer has lost its way, so more than a packet may be gone */
  gboolean has_audio;
  guint n_leaps;
  guint n_places;
  GstClockTime last_place;
} StenoLosses;

/* Takes @cause. */
void steno_losses_add_fault (StenoLosses *self, gchar *cause, gboolean is_severe);
/* The timestamps leap by @length at @position, which the times leave out. */
void steno_losses_add_leap (StenoLosses *self, GstClockTime position, GstClockTime length);
/* Good audio goes on at @position. */
void steno_losses_resume (StenoLosses *self, GstClockTime position);
/* The audio has ended at @position. @promised is the end that the header gave, or 0. */
void steno_losses_end (
    StenoLosses *self, GstClockTime position, gboolean is_cut_short, GstClockTime promised);
void steno_losses_warn (const StenoLosses *self, const gchar *format, ...) G_GNUC_PRINTF (2, 3);
void steno_losses_clear (StenoLosses *self);

/* As in 1:02:03.4 */
#define STENO_TIME_FORMAT "%u:%02u:%02u.%u"
#define STENO_TIME_ARGS(time)                                                                      \
  (guint) ((time) / GST_SECOND / 3600), (guint) ((time) / GST_SECOND / 60 % 60),                   \
      (guint) ((time) / GST_SECOND % 60), (guint) ((time) / (GST_SECOND / 10) % 10)

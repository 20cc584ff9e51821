/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Gives the engine's results buffer times and hands them to the application and both pads. It
 * belongs to the worker, except where a field says otherwise.
 */
#pragma once

#include "gst/element/stats.h"
#include "gst/pads/audio-pad.h"
#include "gst/pads/text-pad.h"
#include "gst/text/replacer.h"
#include "gst/worker/time-map.h"

G_BEGIN_DECLS

typedef struct {
  StenoLatency *latency;
  StenoTextPad *text_pad;
  StenoAudioPad *audio_pad;
  StenoElementStats *stats;
  guint transcript_signal;
  gint post_messages; /* atomic */

  GstSegment segment;
  guint64 run;
  StenoTimeMap map;
  const gchar *language;
  gchar *partial; /* the text of the partial result that stands, or NULL */
  StenoReplacer replacer;
  guint64 settled_ns; /* the engine's, but not past a word that the replacer holds */

  gchar *speaker;         /* of the last final word, or NULL */
  GQueue speaker_changes; /* those that no final word has reached */

  gboolean finalizing;
  GstClockTime turn_end; /* while finalizing: one that has yet to be posted, if valid */
} StenoPublisher;

void steno_publisher_init (StenoPublisher *self, StenoLatency *latency, StenoTextPad *text_pad,
    StenoAudioPad *audio_pad, StenoElementStats *stats, guint transcript_signal);
void steno_publisher_clear (StenoPublisher *self);
/* Forgets the stream, and keeps the settings. */
void steno_publisher_reset (StenoPublisher *self);

/* The engine's time starts at zero again, at @timestamp. */
void steno_publisher_start (StenoPublisher *self, guint64 run, GstClockTime timestamp);
void steno_publisher_add_result (StenoPublisher *self, const StenoResult *result);
/* The words from @sample_ns on are @speaker's, which may be NULL. */
void steno_publisher_set_speaker (StenoPublisher *self, guint64 sample_ns, const gchar *speaker);
/* Around the results of a turn that the application ends. Exactly one message says that it has. */
void steno_publisher_begin_finalize (StenoPublisher *self);
void steno_publisher_end_finalize (StenoPublisher *self);
/* Lets the pads go on to @sample_ns, though the engine has not settled it. */
void steno_publisher_advance_unsettled (StenoPublisher *self, guint64 sample_ns);
/* Ends the utterance where audio was skipped. */
void steno_publisher_break (StenoPublisher *self);
void steno_publisher_end_run (StenoPublisher *self, guint64 run, GstClockTime timestamp);
/* Does not take @event. */
void steno_publisher_add_event (StenoPublisher *self, GstEvent *event);

G_END_DECLS

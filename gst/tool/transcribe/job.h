/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One input of `steno transcribe`, or its live sound, from the source to the outputs.
 */
#pragma once

#include <stdio.h>

#include "gst/tool/transcribe/capture.h"
#include "gst/tool/transcribe/targets.h"
#include "gst/tool/transcription.h"

typedef struct {
  const StenoToolSettings *settings;
  const gchar *input; /* a reader's location; NULL for live sound */
  StenoReaderOptions reading;
  gboolean splits_channels;
  GPtrArray *captures;    /* of live sound */
  gchar *const *speakers; /* a name for each channel or capture, or NULL */
  GArray *targets;        /* StenoTarget */
  FILE *terminal;         /* for live captions, or NULL */
  GCancellable *cancellable;

  /* For the thread that draws the bar. Atomic. */
  gint per_mille; /* -1 while the length is unknown */
  gint audio_s;
  gint is_done;

  gboolean has_failed;
} StenoFileJob;

/* Tells the user of warnings and failures itself. */
void steno_file_job_run (StenoFileJob *job);
/* Whether the user has asked to throw the transcript away. Live sound takes a second request: the
 * first one ends it, and the transcript is completed. */
gboolean steno_file_job_is_interrupted (const StenoFileJob *job);

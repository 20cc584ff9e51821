/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One input of `steno transcribe`, from its source to its output.
 */
#pragma once

#include "gst/tool/transcribe/output.h"
#include "gst/tool/transcription.h"

typedef struct {
  const StenoToolSettings *settings;
  const StenoFormat *format;
  const gchar *input; /* a path, or "-"; NULL for a microphone */
  GstDevice *microphone;
  gchar *output; /* NULL for standard output */

  /* For the thread that draws the bar. Atomic. */
  gint per_mille; /* -1 while the length is unknown */
  gint audio_s;
  gint is_done;

  gboolean has_failed;
} StenoFileJob;

/* Tells the user of warnings and failures itself. */
void steno_file_job_run (StenoFileJob *job);

/* From now on SIGINT, SIGTERM and SIGHUP stop the jobs instead of killing the process. A
 * microphone's transcript is completed; a file's is thrown away. */
void steno_file_jobs_catch_signals (void);
/* The signal that stopped them, or 0. */
int steno_file_jobs_get_signal (void);

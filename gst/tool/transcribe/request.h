/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The command line of `steno transcribe`.
 */
#pragma once

#include "gst/tool/media/reader.h"
#include "gst/tool/settings.h"
#include "gst/tool/transcribe/targets.h"

typedef struct {
  StenoToolSettings settings;
  gchar **inputs; /* NULL for live sound */
  StenoReaderOptions reading;
  gboolean splits_channels;
  gchar **speakers;
  gboolean uses_microphone;
  gchar *microphone_name;
  gboolean uses_desktop;
  gboolean has_short_latency; /* words come while the sound does */
  StenoTargetOptions targets;
  gint max_jobs;
  gboolean quiet;
} StenoRequest;

/* Initialises @self. Returns an exit status, having told the user of any misuse. */
int steno_request_parse (StenoRequest *self, gchar **args);
void steno_request_clear (StenoRequest *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoRequest, steno_request_clear)

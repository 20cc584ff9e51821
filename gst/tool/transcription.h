/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One pipeline from a source to results, which the caller's thread pulls at its own pace.
 */
#pragma once

#include "gst/tool/decoder.h"
#include "gst/tool/settings.h"

typedef struct StenoTranscription StenoTranscription;

/* Each may be NULL. */
typedef struct {
  /* Called once, on a streaming thread, when there is audio and before a transcriber is made. */
  gboolean (*admit) (gpointer user_data, GError **error);
  /* Called on a streaming thread for each buffer of audio. */
  void (*heard) (gpointer user_data);
  /* Called by steno_transcription_pull. */
  void (*warn) (gpointer user_data, const gchar *text);
  gpointer user_data;
} StenoHooks;

typedef enum {
  STENO_PULL_RESULT,
  STENO_PULL_WAITING,
  STENO_PULL_END,
  STENO_PULL_ERROR,
} StenoPull;

/* @results_type is one of the element's source caps. */
StenoTranscription *steno_transcription_new (
    const StenoToolSettings *settings, const gchar *results_type, const StenoHooks *hooks);
/* Each takes the floating @source: of raw audio, or of a container's bytes. */
gboolean steno_transcription_start_raw (
    StenoTranscription *self, GstElement *source, GError **error);
gboolean steno_transcription_start_media (
    StenoTranscription *self, GstElement *source, StenoMediaTrust trust, GError **error);
/* Waits a tenth of a second at most. */
StenoPull steno_transcription_pull (StenoTranscription *self, GstSample **result, GError **error);
/* Pulls to the end, and throws the results away. */
gboolean steno_transcription_skip_to_end (StenoTranscription *self, GError **error);
/* Appends the text of @result. */
void steno_append_result (GString *text, GstSample *result);
/* Ends the audio here; the words that were heard still come. */
void steno_transcription_end_input (StenoTranscription *self);
void steno_transcription_free (StenoTranscription *self);

typedef struct {
  guint64 audio_ns;   /* transcribed so far */
  guint64 compute_ns; /* on one of the device's lanes */
  guint64 n_lanes;
  guint64 total_ns;    /* 0 if unknown */
  const gchar *device; /* interned; NULL before there is audio */
} StenoProgress;

StenoProgress steno_transcription_get_progress (StenoTranscription *self);

/* Fetches and loads the model, and keeps it in @settings. Every fault of the model, language or
 * device shows here, once, rather than for each input. */
gboolean steno_warm_up (StenoToolSettings *settings, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTranscription, steno_transcription_free)

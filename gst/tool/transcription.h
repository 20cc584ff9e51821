/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One pipeline from sources of audio to passages, which the caller's thread pulls at its own pace.
 * Each source has its own transcriber.
 */
#pragma once

#include "gst/tool/media/reader.h"
#include "gst/tool/passage.h"
#include "gst/tool/settings.h"

typedef struct StenoTranscription StenoTranscription;

/* Each may be NULL. */
typedef struct {
  /* Called on another thread for each block that a reader gives. */
  void (*heard) (gpointer user_data);
  /* The rest are called by steno_transcription_pull. */
  void (*warn) (gpointer user_data, const gchar *text);
  /* The element and progress messages of a source and its transcriber, in order. With this hook,
   * the transcriber posts its partial and final results. */
  void (*message) (gpointer user_data, guint source, GstMessage *message);
  gpointer user_data;
} StenoHooks;

typedef enum {
  STENO_PULL_RESULT,
  STENO_PULL_WAITING,
  STENO_PULL_END,
  STENO_PULL_ERROR,
} StenoPull;

StenoTranscription *steno_transcription_new (
    const StenoToolSettings *settings, const StenoHooks *hooks);
/* Takes the floating @source, of raw audio. @speaker may be NULL. */
gboolean steno_transcription_add_source (
    StenoTranscription *self, GstElement *source, const gchar *speaker, GError **error);
/* Instead of sources. Takes @reader, which a thread of the transcription will read. With @speakers,
 * which ends with NULL, each channel is a source; otherwise they are mixed. A reader's error comes
 * after the words before it. */
gboolean steno_transcription_add_reader (
    StenoTranscription *self, StenoReader *reader, const gchar *const *speakers, GError **error);
/* If this fails, a pull tells why. */
void steno_transcription_start (StenoTranscription *self);

/* Waits a tenth of a second at most. */
StenoPull steno_transcription_pull (
    StenoTranscription *self, StenoPassage **passage, GError **error);
/* Pulls to the end, and throws the results away. */
gboolean steno_transcription_skip_to_end (StenoTranscription *self, GError **error);
/* Ends the sources' audio here; the words that were heard still come. */
void steno_transcription_end_input (StenoTranscription *self);
/* A reader that may be waiting for its bytes must have been cancelled. */
void steno_transcription_free (StenoTranscription *self);

typedef struct {
  guint64 audio_ns;   /* transcribed so far, of the slowest source */
  guint64 compute_ns; /* on one of the device's lanes */
  guint64 n_lanes;
  guint64 total_ns;    /* by the reader's header; 0 if unknown */
  guint64 read_ns;     /* the media time up to which the reader has got */
  const gchar *device; /* interned */
} StenoProgress;

StenoProgress steno_transcription_get_progress (StenoTranscription *self);

/* Fetches and loads the model, and keeps it in @settings, beside any earlier one. Every fault of
 * the model, language or device shows here, once, rather than for each input. */
gboolean steno_warm_up (StenoToolSettings *settings, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTranscription, steno_transcription_free)

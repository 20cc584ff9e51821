/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whether a window holds speech at all, and in which language.
 */
#pragma once

#include "models/whisper/runner.h"
#include "stream/token.h"

typedef struct {
  gint wanted;            /* a language, or STENO_LANGUAGE_AUTO */
  gint language;          /* the one in use; STENO_LANGUAGE_AUTO until one is known */
  gint64 n_speech_frames; /* for which the language has been in doubt */
} StenoSpeaker;

void steno_speaker_init (StenoSpeaker *speaker, gint wanted);

/* Judges a window without words, which has grown by @n_new_frames. Returns whether to decode it
 * now, in the language that is then set. */
gboolean steno_speaker_listen (StenoSpeaker *speaker, const StenoImpression *impression,
    gint64 n_new_frames, gboolean closing);
/* Whether the window's first guess is speech, and not words put to a noise. */
gboolean steno_speaker_believes (const StenoToken *tokens, guint n_tokens);
/* Judges a window that kept words. Returns TRUE if the language has changed. */
gboolean steno_speaker_reconsider (StenoSpeaker *speaker, const StenoImpression *impression);

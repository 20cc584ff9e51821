/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stretch of audio that the model is working on, and the rules by which its words become final.
 * A window opens at a sound, grows with each update, restarts further on when it is full or stuck,
 * and closes at a pause.
 */
#pragma once

#include "audio/frames.h"
#include "models/whisper/hypothesis.h"
#include "models/whisper/policy.h"
#include "models/whisper/speech-check.h"
#include "text/transcript.h"

typedef struct {
  StenoWhisperRunner *runner;
  StenoFrames *frames;
  StenoTranscript *transcript;
  guint latency_ms;
  StenoWhisperPolicy policy; /* for the language in use */
  StenoSpeechCheck check;
  StenoHypothesis hypothesis;

  gint64 start;
  gint64 end;               /* the newest frame, except while an update works its way there */
  gint64 frozen;            /* frames before this keep their keys and values */
  gint64 encoded;           /* the end of the last update's audio; never before start */
  gboolean needs_detection; /* it has restarted, and the model has not been asked about it since */
  gint64 limit;             /* where it ends early, so that skipped speech is heard; or 0 */
  gint64
      mixed_until; /* before this frame languages take turns, and each sentence is judged alone */
  gint64 halved_until; /* the sound before this frame gave no words, and is heard in parts */
  gboolean is_speech;  /* that is settled, though no word is committed yet */
} StenoWindow;

void steno_window_open (StenoWindow *window, gint64 start);
/* Forgets the window and its words. */
void steno_window_drop (StenoWindow *window);
/* Goes on after the last committed word, if there is one, with no text. */
void steno_window_leave_words (StenoWindow *window);
/* Says that the seat's caches are empty. Committed words stay. */
void steno_window_invalidate (StenoWindow *window);

/* Transcribes up to the newest frame, into the transcript. With @closing every word becomes final
 * and the window closes. After a failure the call may be repeated, and no word is lost or doubled.
 */
gboolean steno_window_update (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error);

/* The same for a translation. In translation.c. */
gboolean steno_window_translate (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error);

/* The parts of an update. This one encodes up to the window's end, and replaces the guess. */
gboolean steno_window_guess (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error);
/* Moves the start on, and drops the guess and the first committed tokens. */
void steno_window_restart (
    StenoWindow *window, gint64 start, guint n_dropped_tokens, const gchar *reason);
/* In turns.c. Ends the guess before a sentence that may be in another language, and says if it did.
 */
gboolean steno_window_cut_at_turn (StenoWindow *window);
/* In commit.c. These add the guess's words to the transcript: as final, those that are ready or
 * @everything, and as partial, the rest. */
void steno_window_commit (StenoWindow *window, gboolean everything);
void steno_window_put_partial_words (StenoWindow *window);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whether a window holds speech at all, in which language, and how loud.
 */
#pragma once

#include "models/whisper/hypothesis.h"
#include "models/whisper/languages.h"

typedef struct {
  gint wanted;          /* a language, or STENO_LANGUAGE_AUTO */
  gint language;        /* the one in use; STENO_LANGUAGE_AUTO until one is known */
  gint64 n_held_frames; /* for which speech has been waiting for its language to be known */
  gint64 n_sound_frames;
  gint accent;          /* the rival that last raised a false alarm; or STENO_LANGUAGE_AUTO */
  gboolean was_garbled; /* a sentence in this language has raised such an alarm */
  guint8 was_spoken[STENO_WHISPER_N_LANGUAGES]; /* beyond doubt, in this stream */
  float no_speech;                              /* of the last detection */
  gboolean is_likely;                           /* that detection alone says speech */
  gboolean is_doubted;  /* it says not, and the window is decoded only for its pitch */
  gboolean is_reply;    /* the sound is short and voiced, and has ended */
  gboolean is_remnant;  /* the window has restarted within a sound, and begins with its tail */
  gboolean is_faint;    /* 10 dB or more below level_log10 */
  float level_log10;    /* of the last speaker, or of a soft voice if that is less */
  gboolean is_in_doubt; /* the language rests on little, and is judged again at each update */

  /* Set before admitting a window. */
  gint64 n_pitch_frames;
  float clarity_log10; /* its level over its noise */
  gboolean is_retry;   /* its sound has been refused before, as part of a longer one */
  gboolean can_wait;   /* the latency is long */
} StenoSpeechCheck;

void steno_speech_check_init (StenoSpeechCheck *check, gint wanted);

/* Judges a window without words, which has grown by @n_new_frames and holds @n_sound_frames of
 * sound. Returns whether to decode it now, in the language that is then set. */
gboolean steno_speech_check_admit (StenoSpeechCheck *check, const StenoWhisperDetection *detection,
    gint64 n_new_frames, gint64 n_sound_frames, gboolean closing);
/* Whether the window's first guess is speech, and not words put to a noise. */
gboolean steno_speech_check_accepts (
    const StenoSpeechCheck *check, const StenoToken *tokens, guint n_tokens);
/* Whether a big step may hold turns in other languages than the one in use. */
gboolean steno_speech_check_suspects_turns (
    StenoSpeechCheck *check, const StenoWhisperDetection *detection);
/* Judges a window that kept words. Returns TRUE if the language has changed. */
gboolean steno_speech_check_reconsider (
    StenoSpeechCheck *check, const StenoWhisperDetection *detection, gint64 n_sound_frames);
/* Takes the level that the window is encoded at. */
void steno_speech_check_note_level (StenoSpeechCheck *check, float level_log10, gboolean has_words);

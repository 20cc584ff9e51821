/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A window's text: the committed tokens, and the greedy guess at what follows them.
 */
#pragma once

#include "audio/frames.h"
#include "models/whisper/runner.h"
#include "text/token.h"

#define STENO_HYPOTHESIS_MAX_TOKENS 448

/* Whether the model would rather have written a banned token, such as the bracket of "[Music]". For
 * the first token of speech it gives those about a tenth at most, and for a noise a quarter or
 * more. */
static inline gboolean
steno_token_replaces_tag (const StenoToken *token)
{
  return token->unbanned < 0.8f * token->probability;
}

/* Where in the stream a guess looks. */
typedef struct {
  const StenoFrames *frames;
  gint64 start; /* the window's frames */
  gint64 end;
  gint64 stop;         /* a word that starts here or later ends the guess */
  gboolean is_doubted; /* a first token that stands in for a sound tag ends it */
} StenoHypothesisSpan;

typedef struct {
  StenoWhisperRunner *runner;
  guint32 ids[STENO_HYPOTHESIS_MAX_TOKENS]; /* the prompt and the task, then the tokens' */
  guint n_prefix;
  gboolean is_translation; /* its words do not keep the audio's order */
  guint n_cached;          /* ids whose keys and values the decoder holds */

  StenoToken tokens[STENO_HYPOTHESIS_MAX_TOKENS];
  guint32 comma;
  StenoToken displaced; /* by the last comma that was put in */
  guint n_unpunctuated; /* words since the last mark, before these tokens */
  guint n_committed;
  guint n_tokens;
  guint n_agreed;     /* of the first tokens, those that the guess before had too */
  gint64 heard;       /* the end of the last guess's audio */
  gboolean has_ended; /* the guess stopped for want of more speech */
} StenoHypothesis;

/* @prompt may be NULL. */
void steno_hypothesis_init (
    StenoHypothesis *hypothesis, StenoWhisperRunner *runner, const gchar *prompt, StenoTask task);
void steno_hypothesis_set_language (StenoHypothesis *hypothesis, guint language);
/* Drops the guess and the first @n_dropped committed tokens, and forgets the decoder's cache. */
void steno_hypothesis_restart (StenoHypothesis *hypothesis, guint n_dropped);
/* Forgets what is carried from one window's text to the next. */
void steno_hypothesis_reset (StenoHypothesis *hypothesis);
/* How many more tokens could be committed. */
guint steno_hypothesis_get_room (const StenoHypothesis *hypothesis);

/* The last of the first @n_tokens that is no mark. */
const StenoToken *steno_hypothesis_get_last_spoken (
    const StenoHypothesis *hypothesis, guint n_tokens);
/* About the frame at which the last word among the first @n_tokens began its last token or digit.
 */
gint64 steno_hypothesis_get_reach (const StenoHypothesis *hypothesis, guint n_tokens);

/* Whether the word of @length tokens at @index is a third or later copy that has no sound of
 * its own. */
gboolean steno_hypothesis_is_echo (
    const StenoHypothesis *hypothesis, const StenoFrames *frames, guint index, guint length);

/* Replaces the guess, checking the last one in a single pass. */
gboolean steno_hypothesis_guess (StenoHypothesis *hypothesis, const StenoHypothesisSpan *span,
    GCancellable *cancellable, GError **error);

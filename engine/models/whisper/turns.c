/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where a file's big step may go on in another language.
 */
#include "models/whisper/window.h"

#include "base/log.h"

#include <math.h>

/* Lengths are frames of 20 ms. */

#define TURN_GAP 25
#define TURN_PAUSE 15
#define SENTENCE_GAP 40
#define SENTENCE_TOKENS 8
#define GARBLED_TOKEN 0.6f

/* Whether the model is unsure of all the sentence that starts at token @first. Held to another
 * language, it translates a turn or spells out its sounds. */
static gboolean
is_garbled (const StenoHypothesis *hypothesis, guint first)
{
  const StenoToken *tokens = hypothesis->tokens;
  float log_sum = 0;
  guint count = 0;

  for (guint i = first; i < hypothesis->n_tokens &&
       (i == first || tokens[i].frame < tokens[i - 1].frame + SENTENCE_GAP);
       i++) {
    if (!tokens[i].is_mark) {
      log_sum += logf (MAX (tokens[i].unbanned, G_MINFLOAT));
      count++;
    }
  }
  return count >= SENTENCE_TOKENS && log_sum < (float) count * logf (GARBLED_TOKEN);
}

gboolean
steno_window_cut_at_turn (StenoWindow *window)
{
  StenoHypothesis *hypothesis = &window->hypothesis;
  StenoSpeechCheck *check = &window->check;
  const gboolean may_suspect = check->wanted == STENO_LANGUAGE_AUTO && check->can_wait &&
      !check->was_garbled && window->limit == 0;

  for (guint i = MAX (hypothesis->n_committed, 1); i < hypothesis->n_tokens; i++) {
    const StenoToken *token = &hypothesis->tokens[i];
    gboolean follows_pause;

    if (!token->starts_word || !token[-1].is_mark || token->frame < token[-1].frame + TURN_GAP)
      continue;
    follows_pause = steno_frames_find_pause (window->frames, TURN_PAUSE, token[-1].frame,
                        token->frame + STENO_TOKEN_FRAMES) < token->frame + STENO_TOKEN_FRAMES;
    /* The detection goes by a window's first speech, and can be sure in spite of later turns. */
    if (may_suspect && follows_pause && is_garbled (hypothesis, i)) {
      steno_debug (
          "the sentence at %.2f s may be in another language", STENO_FRAMES_TO_S (token->frame));
      check->was_garbled = TRUE;
      window->mixed_until = MAX (window->mixed_until, window->end);
    } else if (window->start >= window->mixed_until ||
        !(follows_pause || steno_token_is_full_stop (token - 1))) {
      continue;
    }
    hypothesis->n_tokens = i;
    return TRUE;
  }
  return FALSE;
}

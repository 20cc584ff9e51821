/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Which of a window's guessed words become final, and their times.
 */
#include "models/whisper/window.h"

#include "base/log.h"
#include "models/whisper/languages.h"

/* Lengths are frames of 20 ms. */

#define COMPUTE_TIME 6 /* of a word's latency, kept for the update itself */
#define WORD_ENDED 20  /* after its last token, a word that ends the text is finished */
#define ONSET_LAG 2    /* from a word's start until the gate passes it */
#define MAX_ONSET_SHIFT 25
#define SURE_MARK 0.5f
#define SURE_OPENING 0.6f
#define OPENING_HOLD 60
/* What each token of a sure word needs, in one guess or in the second of two that agree. */
#define SURE_TOKEN 0.85f
#define AGREED_TOKEN 0.5f

/* When the word that starts at token @index began. */
static gint64
get_word_start (const StenoWindow *window, guint index)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 heard =
      steno_word_get_frame (hypothesis->tokens + index, hypothesis->n_tokens - index);
  const gint64 start = MAX (heard - window->runner->model->alignment_lag_frames, window->start);

  /* For a window's first word, attention often rests on the silence before it. */
  for (gint64 frame = start; index == 0 && frame < start + MAX_ONSET_SHIFT; frame++) {
    if (steno_frames_count_sound (window->frames, frame, frame + ONSET_LAG + 1) > 0)
      return frame;
  }
  return start;
}

/* The edge for the guess's first word, which ends before token @end. */
static gint64
choose_edge (const StenoWindow *window, guint end)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  gboolean is_agreed = TRUE;
  float least = 1;

  for (guint i = hypothesis->n_committed; i < end; i++) {
    is_agreed &= i < hypothesis->n_agreed || hypothesis->tokens[i].is_mark;
    least = MIN (least, hypothesis->tokens[i].probability);
    /* Numbers are often counted or grouped anew. */
    if (steno_token_count_digits (&hypothesis->tokens[i]) > 0)
      return window->policy.edge;
  }
  return least >= (is_agreed ? AGREED_TOKEN : SURE_TOKEN) ? window->policy.sure_edge
                                                          : window->policy.edge;
}

/* Whether the guess's first word, which has @length tokens, is ready to be final. */
static gboolean
is_ready (const StenoWindow *window, guint length)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const StenoWhisperPolicy *policy = &window->policy;
  const guint next = hypothesis->n_committed + length;
  const gint64 now = window->end, age = now - hypothesis->tokens[next - 1].frame;
  const gboolean is_followed =
      next < hypothesis->n_tokens && hypothesis->tokens[hypothesis->n_tokens - 1].is_spoken;
  const gboolean is_finished = is_followed || (hypothesis->has_ended && age >= WORD_ENDED);
  const gint64 deadline =
      get_word_start (window, hypothesis->n_committed) + policy->latency - COMPUTE_TIME;

  if (!hypothesis->tokens[next - 1].is_spoken ||
      (!is_followed && hypothesis->tokens[next - 1].n_missing_bytes))
    return FALSE;
  /* The model follows its own lead: after "Bye," it hears no "five" for the rest of the window. */
  if (hypothesis->n_committed == 0 && hypothesis->tokens[0].probability < SURE_OPENING &&
      age < OPENING_HOLD && deadline >= now + policy->step)
    return FALSE;
  if (is_followed &&
      now - steno_word_get_frame (hypothesis->tokens + next, hypothesis->n_tokens - next) >=
          choose_edge (window, next))
    return TRUE;
  return age >= policy->hold || (is_finished && deadline < now + policy->step);
}

static void
put_word (StenoWindow *window, guint index, guint length, gboolean is_final)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const StenoToken *last = &hypothesis->tokens[index + length - 1];
  const gint64 start = get_word_start (window, index);
  gint64 end = last->frame - window->runner->model->alignment_lag_frames + STENO_TOKEN_FRAMES;

  if (!last->is_spoken)
    return;
  if (index + length < hypothesis->n_tokens &&
      hypothesis->tokens[hypothesis->n_tokens - 1].is_spoken)
    end = MIN (end + STENO_TOKEN_FRAMES, get_word_start (window, index + length));
  if (!hypothesis->tokens[index].starts_word && hypothesis->tokens[index].is_mark && length == 1)
    end = start;
  steno_transcript_add (window->transcript, hypothesis->tokens + index, length,
      start * STENO_FRAME_NS, end * STENO_FRAME_NS, is_final);
}

static guint
get_word_length (const StenoHypothesis *hypothesis, guint index)
{
  return steno_word_get_length (hypothesis->tokens + index, hypothesis->n_tokens - index);
}

/* Whisper likes to close its text with a full stop, even at a mere hesitation, and then goes on as
 * if a sentence had ended. Unless it is sure, leave that to an update that hears what follows. */
static guint
drop_doubtful_marks (StenoHypothesis *hypothesis)
{
  const guint n_tokens = hypothesis->n_tokens;

  while (hypothesis->n_tokens > hypothesis->n_committed &&
      hypothesis->tokens[hypothesis->n_tokens - 1].is_mark &&
      hypothesis->tokens[hypothesis->n_tokens - 1].probability < SURE_MARK &&
      hypothesis->tokens[hypothesis->n_tokens - 1].bytes[0] < 0x80)
    hypothesis->n_tokens--;
  return n_tokens - hypothesis->n_tokens;
}

void
steno_window_commit (StenoWindow *window, gboolean everything)
{
  StenoHypothesis *hypothesis = &window->hypothesis;

  steno_transcript_set_language (
      window->transcript, steno_whisper_language_get_code (window->check.language));
  while (hypothesis->n_committed < hypothesis->n_tokens) {
    guint length = get_word_length (hypothesis, hypothesis->n_committed);

    if (!everything && !is_ready (window, length))
      break;
    /* Whisper goes on only after the copies that it wants, so a spare one stays in its text. At the
     * end it would stand in the way of a real one. */
    if (steno_hypothesis_is_echo (hypothesis, window->frames, hypothesis->n_committed, length)) {
      steno_debug ("the repeat at %.2f s is left out: it has no sound of its own",
          STENO_FRAMES_TO_S (hypothesis->tokens[hypothesis->n_committed].frame));
      if (hypothesis->n_committed + length < hypothesis->n_tokens)
        hypothesis->n_committed += length;
      else
        hypothesis->n_tokens = hypothesis->n_committed;
      continue;
    }
    if (!everything && hypothesis->n_committed + length == hypothesis->n_tokens)
      length -= drop_doubtful_marks (hypothesis);
    for (guint i = 0; i < length; i++)
      hypothesis->tokens[hypothesis->n_committed + i].is_late =
          !hypothesis->tokens[hypothesis->n_committed].starts_word;
    if (length > 0)
      put_word (window, hypothesis->n_committed, length, TRUE);
    hypothesis->n_committed += length;
  }
}

void
steno_window_put_partial_words (StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;

  for (guint i = hypothesis->n_committed, length; i < hypothesis->n_tokens; i += length) {
    length = get_word_length (hypothesis, i);
    put_word (window, i, length, FALSE);
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Which of a window's guessed words become final, and their times.
 */
#include "models/whisper/window.h"

/* Lengths are frames of 20 ms. */

#define COMPUTE_TIME 6 /* of a word's latency, kept for the update itself */
#define WORD_ENDED 20  /* after its last token, a word that ends the text is finished */
#define ONSET_LAG 2    /* from a word's start until the gate passes it */
#define MAX_ONSET_SHIFT 25
#define SURE_MARK 0.5f

/* When the word that starts at token @index began. */
static gint64
get_word_start (const StenoWindow *window, guint index)
{
  const StenoText *text = &window->text;
  const gint64 heard = steno_word_get_frame (text->tokens + index, text->n_tokens - index);
  const gint64 start = MAX (heard - window->runner->model->alignment_lag_frames, window->start);

  /* For a window's first word, attention often rests on the silence before it. */
  for (gint64 frame = start; index == 0 && frame < start + MAX_ONSET_SHIFT; frame++) {
    if (steno_features_count_sound (window->features, frame, frame + ONSET_LAG + 1) > 0)
      return frame;
  }
  return start;
}

/* Whether the guess's first word, which has @length tokens, is ready to be final. */
static gboolean
is_ready (const StenoWindow *window, guint length)
{
  const StenoText *text = &window->text;
  const StenoPolicy *policy = &window->policy;
  const guint next = text->n_committed + length;
  const gint64 now = window->end, age = now - text->tokens[next - 1].frame;
  const gboolean is_followed = next < text->n_tokens && text->tokens[text->n_tokens - 1].is_spoken;
  const gboolean is_finished = is_followed || (text->has_ended && age >= WORD_ENDED);
  const gint64 deadline =
      get_word_start (window, text->n_committed) + policy->latency - COMPUTE_TIME;

  if (!text->tokens[next - 1].is_spoken || (!is_followed && text->tokens[next - 1].n_missing_bytes))
    return FALSE;
  if (is_followed &&
      now - steno_word_get_frame (text->tokens + next, text->n_tokens - next) >= policy->edge)
    return TRUE;
  return age >= policy->hold || (is_finished && deadline < now + policy->step);
}

static void
put_word (StenoWindow *window, guint index, guint length, gboolean is_final)
{
  const StenoText *text = &window->text;
  const StenoToken *last = &text->tokens[index + length - 1];
  const gint64 start = get_word_start (window, index);
  gint64 end = last->frame - window->runner->model->alignment_lag_frames + STENO_TOKEN_FRAMES;

  if (!last->is_spoken)
    return;
  if (index + length < text->n_tokens && text->tokens[text->n_tokens - 1].is_spoken)
    end = MIN (end + STENO_TOKEN_FRAMES, get_word_start (window, index + length));
  if (!text->tokens[index].starts_word && text->tokens[index].is_mark && length == 1)
    end = start;
  steno_transcript_add (window->transcript, text->tokens + index, length, start * STENO_FRAME_NS,
      end * STENO_FRAME_NS, is_final);
}

static guint
get_word_length (const StenoText *text, guint index)
{
  return steno_word_get_length (text->tokens + index, text->n_tokens - index);
}

/* Whisper likes to close its text with a full stop, even at a mere hesitation, and then goes on as
 * if a sentence had ended. Unless it is sure, leave that to an update that hears what follows. */
static guint
drop_doubtful_marks (StenoText *text)
{
  const guint n_tokens = text->n_tokens;

  while (text->n_tokens > text->n_committed && text->tokens[text->n_tokens - 1].is_mark &&
      text->tokens[text->n_tokens - 1].probability < SURE_MARK &&
      text->tokens[text->n_tokens - 1].bytes[0] < 0x80)
    text->n_tokens--;
  return n_tokens - text->n_tokens;
}

void
steno_window_commit (StenoWindow *window, gboolean everything)
{
  StenoText *text = &window->text;

  while (text->n_committed < text->n_tokens) {
    guint length = get_word_length (text, text->n_committed);

    if (!everything && !is_ready (window, length))
      break;
    if (!everything && text->n_committed + length == text->n_tokens)
      length -= drop_doubtful_marks (text);
    if (length > 0)
      put_word (window, text->n_committed, length, TRUE);
    text->n_committed += length;
  }
}

void
steno_window_put_partial_words (StenoWindow *window)
{
  const StenoText *text = &window->text;

  for (guint i = text->n_committed, length; i < text->n_tokens; i += length) {
    length = get_word_length (text, i);
    put_word (window, i, length, FALSE);
  }
}

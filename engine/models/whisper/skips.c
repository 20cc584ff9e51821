/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/skips.h"

#include "audio/speech.h"
#include "base/log.h"

/* Lengths are frames of 20 ms. */

#define LEFT_OVER 60 /* this much sound after the last word deserves a window of its own */
#define SKIPPED 100  /* a guess that jumps over this much sound has left something out */
/* Frames with a pitch say the same on less, since breath and clatter have none. */
#define LEFT_OVER_PITCH 10
#define SKIPPED_PITCH 25
#define WORD_TAIL (2 * STENO_TOKEN_FRAMES) /* after its last token, a word is surely over */
#define WORD_LEAD 6                        /* before its first, it has seldom begun */
#define PAUSE_REACH 50
#define LETTER_FRAMES 2.5f /* of quick speech */
#define SURE_TOKEN 0.5f
#define SHORTEST_WORD 6

/* The first pause after the text's first @n_tokens. A long word may have a stop that sounds like
 * one. Returns its end, or @to. */
static gint64
find_pause_after (const StenoWindow *window, guint n_tokens, gint64 to)
{
  const StenoToken *token = steno_hypothesis_get_last_spoken (&window->hypothesis, n_tokens);
  const gint64 length = (gint64) (LETTER_FRAMES * (float) (token->size - 1));

  return steno_frames_find_pause (window->frames, STENO_SHORT_PAUSE,
      steno_hypothesis_get_reach (&window->hypothesis, n_tokens) +
          MAX (length - STENO_SHORT_PAUSE, 0),
      to);
}

/* Whether there is speech between the guess's token @index and the one before, or the start. */
static gboolean
skips (const StenoWindow *window, guint index)
{
  const StenoFrames *frames = window->frames;
  const gint64 to = window->hypothesis.tokens[index].frame;
  gint64 reach;

  if (index == 0)
    return window->limit == 0 &&
        steno_frames_count_pitch (frames, window->start, to - STENO_TOKEN_FRAMES) >= SKIPPED_PITCH;
  reach = steno_hypothesis_get_reach (&window->hypothesis, index);
  return steno_frames_count_sound (frames, reach + WORD_TAIL, to) >= SKIPPED ||
      steno_frames_count_pitch (frames, reach + WORD_TAIL, to - STENO_TOKEN_FRAMES) >=
      SKIPPED_PITCH ||
      steno_speech_runs_into (frames, reach,
          MIN (find_pause_after (window, index, to), reach + WORD_TAIL), to, to - WORD_LEAD);
}

/* Where the word that ends before the guess's token @index starts, if it may still be taken back
 * and @is_doubted or the model is unsure of it. Or else @index. A window's first word is never sure
 * of its place. */
static guint
find_unsure_word (const StenoHypothesis *hypothesis, guint index, gboolean is_doubted)
{
  for (guint i = index; i-- > hypothesis->n_committed;) {
    const StenoToken *token = &hypothesis->tokens[i];

    is_doubted |= !token->is_mark && token->probability < SURE_TOKEN;
    if (token->starts_word)
      return is_doubted || i == 0 ? i : index;
  }
  return index;
}

/* Looks for a quiet voice between the text's first @n_tokens and frame @to, and nothing before it.
 * Whisper does not hear one beside a loud voice, wherever its window starts. */
static StenoSkip
find_quiet_voice (const StenoWindow *window, guint n_tokens, gint64 to)
{
  const gint64 reach =
      n_tokens > 0 ? steno_hypothesis_get_reach (&window->hypothesis, n_tokens) : window->start;
  StenoSkip skip = { STENO_SKIP_ALONE };

  if (window->limit > 0 ||
      !steno_speech_find_quiet_voice (
          window->frames, MAX (reach, window->start), to, &skip.from, &skip.to) ||
      steno_frames_count_pitch (window->frames, reach + WORD_TAIL, skip.from) >= LEFT_OVER_PITCH)
    skip.kind = STENO_SKIP_NONE;
  return skip;
}

/* Cuts the guess before its token @index, which follows skipped speech. Whisper skips less at a
 * window's start, and what it skips even there it hears alone. */
static StenoSkip
cut_before (StenoWindow *window, guint index)
{
  StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 next = MIN (hypothesis->tokens[index].frame, window->end);

  hypothesis->n_tokens = index;
  if (window->limit > 0)
    return (StenoSkip){ STENO_SKIP_NONE };
  if (index > 0) {
    const gint64 reach = MAX (steno_hypothesis_get_reach (hypothesis, index), window->start);
    const gint64 latest = MIN (next - WORD_LEAD, reach + PAUSE_REACH);
    const gint64 pause = find_pause_after (window, index, latest);
    const StenoToken *last = &hypothesis->tokens[index - 1];

    /* A word that ends no clause may belong after the gap, and would then be written twice. */
    hypothesis->n_tokens =
        find_unsure_word (hypothesis, index, !last->is_mark || last->probability < SURE_TOKEN);
    /* The words of a false start are spread over both tries, so the first is heard again too. */
    if (pause < latest && pause - STENO_SHORT_PAUSE / 2 > window->start)
      return (StenoSkip){ STENO_SKIP_AFTER_PAUSE, .to = pause - STENO_SHORT_PAUSE / 2 };
  }
  if (hypothesis->n_tokens > 0)
    return (StenoSkip){ STENO_SKIP_AFTER_WORDS };
  return (StenoSkip){ STENO_SKIP_ALONE, window->start,
    steno_frames_find_quietest (window->frames, next - WORD_TAIL, next - STENO_TOKEN_FRAMES / 3) };
}

StenoSkip
steno_window_halve (StenoWindow *window)
{
  const StenoFrames *frames = window->frames;
  const gint64 start = window->start, end = window->end;
  const gint64 n_pitch_frames = steno_frames_count_pitch (frames, start, end);
  gint64 best = 0, most = STENO_VOWEL_FRAMES - 1;

  /* One that has just gone back, for another language, has not been heard whole yet. */
  if (window->encoded == start || n_pitch_frames < SKIPPED_PITCH)
    return (StenoSkip){ STENO_SKIP_NONE };
  for (gint64 at = start;
       (at = steno_frames_find_pause (frames, STENO_SHORT_PAUSE, at, end)) < end;) {
    const gint64 before = steno_frames_count_pitch (frames, start, at);

    if (MIN (before, n_pitch_frames - before) > most) {
      most = MIN (before, n_pitch_frames - before);
      best = at;
    }
  }
  if (best == 0)
    return (StenoSkip){ STENO_SKIP_NONE };
  window->halved_until = MAX (window->halved_until, end);
  return (StenoSkip){ STENO_SKIP_AFTER_PAUSE, .to = best - STENO_SHORT_PAUSE / 2 };
}

StenoSkip
steno_window_cut_at_skip (StenoWindow *window, gboolean is_final)
{
  StenoHypothesis *hypothesis = &window->hypothesis;

  for (guint i = hypothesis->n_committed; i < hypothesis->n_tokens; i++) {
    const gint64 frame = hypothesis->tokens[i].frame;
    const gint64 to = MIN (frame, window->end) - STENO_TOKEN_FRAMES;
    /* A window's first word is often put on the first sound, far ahead of the second word. */
    const gboolean is_opening = find_unsure_word (hypothesis, i, FALSE) == 0;
    StenoSkip skip;

    /* A first token that nothing follows yet may lie anywhere. */
    if (i == 0 && frame >= window->end - WORD_TAIL)
      continue;
    skip = find_quiet_voice (window, is_opening ? 0 : i, to);
    if (is_opening && i > 0 && skip.kind == STENO_SKIP_NONE)
      skip = find_quiet_voice (window, i, to);
    if (skip.kind == STENO_SKIP_NONE && !skips (window, i))
      continue;
    steno_debug ("guess cut: it skips the sound before %.2f s", STENO_FRAMES_TO_S (frame));
    hypothesis->has_ended = TRUE;
    if (skip.kind == STENO_SKIP_NONE || (is_opening && skip.from > hypothesis->tokens[0].frame))
      return cut_before (window, i);
    hypothesis->n_tokens = is_opening ? 0 : i;
    return skip;
  }
  if (!is_final)
    return (StenoSkip){ STENO_SKIP_NONE };
  return hypothesis->n_tokens > 0 ? find_quiet_voice (window, hypothesis->n_tokens, window->end)
                                  : steno_window_halve (window);
}

gboolean
steno_window_has_left_over (const StenoWindow *window, gboolean is_final)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  gint64 from;

  if (hypothesis->n_committed == 0)
    return FALSE;
  from = steno_hypothesis_get_reach (hypothesis, hypothesis->n_committed) + WORD_TAIL;
  return steno_frames_count_sound (window->frames, from, window->end) >= LEFT_OVER ||
      (is_final && steno_frames_count_pitch (window->frames, from, window->end) >= LEFT_OVER_PITCH);
}

void
steno_window_cut_completion (StenoWindow *window)
{
  StenoHypothesis *hypothesis = &window->hypothesis;

  for (guint i = hypothesis->n_tokens; i-- > MAX (hypothesis->n_committed, 1);) {
    const StenoToken *token = &hypothesis->tokens[i];

    if (!token->starts_word)
      continue;
    if (steno_frames_count_voice (window->frames, token->frame, window->end) >= SHORTEST_WORD)
      break;
    if (token->probability < SURE_TOKEN)
      hypothesis->n_tokens = i;
  }
}

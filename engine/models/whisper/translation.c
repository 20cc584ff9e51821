/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A translation's words come in another order than the speech, so no prefix of it belongs to a
 * prefix of the audio. It is the audio that is cut, at pauses and sentence ends, and each stretch
 * is translated alone and whole. The running guess only gives the partial words and the cuts.
 */
#include "models/whisper/window.h"

/* Lengths are frames of 20 ms. */

#define MAX_STEP 200
#define SHORTEST 50
#define NEXT_SENTENCE 75 /* of it must be heard, or the full stop may be a mere hesitation */
#define PAUSE 40
#define LONGEST_LIVE 600
#define LONGEST 1200
#define GAP 10
#define LEFT_OVER 60
#define WORDLESS_KEEP 100

/* The middle of the quietest gap that starts among frames @from to @to - 1. */
static gint64
find_gap (const StenoWindow *window, gint64 from, gint64 to)
{
  const StenoFrames *frames = window->frames;
  const gint64 last = window->end - GAP;
  gint64 best = CLAMP (from, window->start, MAX (last, window->start));
  float least = G_MAXFLOAT;

  for (gint64 at = best; at < MIN (to, last); at++) {
    float loudness = 0;

    for (gint64 i = 0; i < GAP; i++)
      loudness += frames->items[at + i - frames->first].loudness;
    if (loudness < least) {
      least = loudness;
      best = at;
    }
  }
  return MIN (best + GAP / 2, window->end);
}

/* The latest frame that the guess's first @n_tokens translate. */
static gint64
get_reach (const StenoWindow *window, guint n_tokens)
{
  gint64 reach = window->start;

  /* The later tokens of a word often attend to nothing but the newest audio. */
  for (guint i = 0; i < n_tokens; i++) {
    if (window->hypothesis.tokens[i].starts_word)
      reach = MAX (reach, window->hypothesis.tokens[i].frame);
  }
  return reach;
}

static gint64
find_gap_after (const StenoWindow *window, gint64 reach)
{
  return find_gap (window, reach, reach + 2 * STENO_TOKEN_FRAMES);
}

/* Where the stretch ends, or 0 if it goes on. */
static gint64
find_cut (const StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 longest = CLAMP (window->policy.latency, LONGEST_LIVE, LONGEST);
  /* The model translates better with more around it, where there is time for that. */
  const gint64 shortest = MAX (window->policy.latency / 6, SHORTEST);
  const gint64 voice_end = window->frames->voice_end;

  for (guint i = 1; i <= hypothesis->n_tokens; i++) {
    const gint64 reach = get_reach (window, i);

    if ((i == hypothesis->n_tokens ||
            (steno_token_is_full_stop (&hypothesis->tokens[i - 1]) &&
                hypothesis->tokens[i].space_before)) &&
        reach >= window->start + shortest &&
        steno_frames_count_sound (window->frames, reach + STENO_TOKEN_FRAMES, window->end) >=
            NEXT_SENTENCE)
      return i == hypothesis->n_tokens
          ? find_gap_after (window, reach)
          : find_gap (window, reach - STENO_TOKEN_FRAMES,
                CLAMP (hypothesis->tokens[i].frame, reach, reach + NEXT_SENTENCE));
  }
  if (hypothesis->n_tokens > 0 && window->end - voice_end >= PAUSE)
    return window->end;
  if (window->end - window->start >= longest)
    return find_gap (window, window->end - longest / 2, get_reach (window, hypothesis->n_tokens));
  return 0;
}

/* Shares the sound before @end among the words, whose own frames are out of order. */
static void
put_words (StenoWindow *window, gint64 end, gboolean is_final)
{
  const StenoToken *tokens = window->hypothesis.tokens;
  const guint n_tokens = window->hypothesis.n_tokens;
  gint64 start = end, span_ns;

  for (guint i = 0; i < n_tokens; i++)
    start = MIN (start, MAX (tokens[i].frame - STENO_TOKEN_FRAMES, window->start));
  end = MIN (end, get_reach (window, n_tokens) + 2 * STENO_TOKEN_FRAMES);
  span_ns = (end - start) * STENO_FRAME_NS;
  for (guint i = 0, length; i < n_tokens; i += length) {
    length = steno_word_get_length (tokens + i, n_tokens - i);
    if (tokens[i + length - 1].is_spoken)
      steno_transcript_add (window->transcript, tokens + i, length,
          start * STENO_FRAME_NS + span_ns * i / n_tokens,
          start * STENO_FRAME_NS + span_ns * (i + length) / n_tokens, is_final);
  }
}

/* Translates up to @cut, and starts the next stretch there, or sooner if the text stops short. */
static gboolean
finish_stretch (StenoWindow *window, gint64 cut, GCancellable *cancellable, GError **error)
{
  gint64 reach;

  window->frozen = window->start;
  window->end = cut;
  window->is_speech = window->hypothesis.n_tokens > 0;
  if (!steno_window_guess (window, TRUE, cancellable, error))
    return FALSE;
  reach = get_reach (window, window->hypothesis.n_tokens);
  if (window->hypothesis.n_tokens > 0 &&
      steno_frames_count_sound (window->frames, reach + 2 * STENO_TOKEN_FRAMES, cut) >= LEFT_OVER)
    cut = find_gap_after (window, reach);
  steno_transcript_set_language (window->transcript, "en");
  put_words (window, cut, TRUE);
  steno_window_restart (window, cut, 0, "a stretch was translated");
  window->encoded = window->start;
  return TRUE;
}

gboolean
steno_window_translate (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error)
{
  const StenoFrames *frames = window->frames;

  while (window->encoded < frames->end || closing) {
    gint64 cut;

    window->end = MIN (frames->end, window->encoded + MAX_STEP);
    if (frames->voice_end <= window->start) {
      /* Just after a loud voice, the gate may not pass a quiet one yet. */
      steno_window_restart (
          window, MAX (window->start, frames->end - WORDLESS_KEEP), 0, "it was silent");
      break;
    }
    if (!steno_window_guess (window, FALSE, cancellable, error))
      return FALSE;
    cut = find_cut (window);
    if (cut == 0 && closing && window->end == frames->end)
      cut = window->end;
    if (cut > 0 && !finish_stretch (window, cut, cancellable, error))
      return FALSE;
    if (cut == 0 && window->hypothesis.n_tokens == 0 && window->check.n_held_frames == 0 &&
        window->end - window->start > 3 * WORDLESS_KEEP)
      steno_window_restart (window, window->end - WORDLESS_KEEP, 0, "it gave no words");
  }
  if (closing)
    steno_transcript_end_utterance (window->transcript);
  else
    put_words (window, window->end, FALSE);
  return TRUE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/window.h"

#include "models/whisper/languages.h"

#include <string.h>

/* Lengths are frames of 20 ms. */

#define TAIL 5       /* padding that is encoded with the audio */
#define RINGING 25   /* after a sound, the model may still find words in it */
#define STUCK 250    /* without a word for this long, a window starts afresh */
#define LEFT_OVER 60 /* this much sound after the last word deserves a window of its own */
/* A window without words grows by this at most. One verdict on a long stretch, perhaps of music and
 * two languages, could lose all of it. */
#define WORDLESS_STEP 200
#define SKIPPED 100 /* a guess that jumps over this much sound has left something out */
#define WORDLESS_KEEP 100
#define CONTEXT_CHOICE 250 /* how much further back a restart may look for a better cut */
#define SENTENCE_BONUS 30
#define MIN_ROOM_TOKENS 24

void
steno_window_invalidate (StenoWindow *window)
{
  window->frozen = window->start;
  steno_text_restart (&window->text, 0);
}

static void
restart (StenoWindow *window, gint64 start, guint n_dropped_tokens)
{
  window->start = CLAMP (start, window->features->first, window->features->end);
  window->frozen = window->start;
  window->encoded = MAX (window->encoded, window->start);
  window->is_unprobed = TRUE;
  steno_text_restart (&window->text, n_dropped_tokens);
  steno_features_drop_before (window->features, window->start);
}

static void
follow_language (StenoWindow *window)
{
  const gint language = window->speaker.language;

  window->policy = steno_policy_for_latency (
      window->latency_ms, language == 0 || language == STENO_LANGUAGE_AUTO);
}

void
steno_window_open (StenoWindow *window, gint64 start)
{
  restart (window, start, window->text.n_committed);
  window->encoded = window->start;
  window->speaker.n_held_frames = 0;
  window->is_open = TRUE;
  follow_language (window);
}

void
steno_window_drop (StenoWindow *window)
{
  steno_text_restart (&window->text, window->text.n_committed);
  window->is_open = FALSE;
}

/* The frame of the last committed token, or else the window's start. */
static gint64
get_last_frame (const StenoWindow *window)
{
  const StenoText *text = &window->text;

  return text->n_committed > 0 ? text->tokens[text->n_committed - 1].frame : window->start;
}

/* Whether the text has stopped short of the sound. */
static gboolean
has_left_over (const StenoWindow *window)
{
  const gint64 from = get_last_frame (window) + 2 * STENO_TOKEN_FRAMES;

  return window->text.n_committed > 0 &&
      steno_features_count_sound (window->features, from, window->end) >= LEFT_OVER;
}

/* Starts again with no text, after the last word. Whisper often falls silent after a sentence or at
 * a change of speaker, and then does well on the same audio alone. */
static void
restart_after_words (StenoWindow *window)
{
  const gint64 last = MAX (get_last_frame (window), window->start);

  restart (window,
      steno_features_find_quietest (
          window->features, last + STENO_TOKEN_FRAMES / 2, last + 2 * STENO_TOKEN_FRAMES),
      window->text.n_committed);
  window->encoded = window->start;
}

static gboolean
is_full_stop (const StenoToken *token)
{
  return token->is_mark && memchr (".?!", token->bytes[token->size - 1], 3);
}

/* Starts again at the widest gap between words, keeping the words after it as context. */
static void
restart_with_context (StenoWindow *window)
{
  const StenoText *text = &window->text;
  const gint64 last = get_last_frame (window), least = window->policy.context;
  gint64 best_score = G_MININT64, before, after;
  guint best = 0;

  for (guint i = text->n_committed - 1; i > 0 && text->n_committed - i <= text->n_committed / 2;
       i--) {
    const StenoToken *token = &text->tokens[i];
    gint64 kept = last - token->frame;
    gint64 score = token->frame - token[-1].frame + (is_full_stop (token - 1) ? SENTENCE_BONUS : 0);

    if (kept > least + MIN (least * 5 / 4, CONTEXT_CHOICE))
      break;
    if (kept < least)
      score = kept - least - STENO_WHISPER_N_POSITIONS;
    if (token->starts_word && !token->is_mark && score > best_score) {
      best_score = score;
      best = i;
    }
  }
  if (best == 0) {
    restart_after_words (window);
    return;
  }
  before = text->tokens[best - 1].frame;
  after = text->tokens[best].frame;
  restart (window,
      steno_features_find_quietest (window->features, MIN (before, after), MAX (before, after) + 1),
      best);
}

static void
restart_without_words (StenoWindow *window)
{
  restart (window, window->end - MIN (WORDLESS_KEEP + window->policy.step / 2, STUCK),
      window->text.n_committed);
}

/* Restarts a window that has stopped giving words. */
static void
recover (StenoWindow *window)
{
  const StenoText *text = &window->text;
  const gboolean is_stuck = window->end - get_last_frame (window) > STUCK;

  /* A window that has just gone back, for another language, has not had its chance yet. */
  if (text->n_tokens > text->n_committed || window->speaker.n_held_frames > 0 ||
      window->encoded == window->start)
    return;
  if (text->n_committed == 0 && is_stuck)
    restart_without_words (window);
  else if (is_stuck || has_left_over (window))
    restart_after_words (window);
}

/* Leaves room for the next update's audio and text. */
static void
make_room (StenoWindow *window)
{
  const StenoText *text = &window->text;
  const gint64 least_start = window->end + MIN (window->policy.step, STUCK) - window->policy.window;

  if (text->n_committed > 0 &&
      (window->start < least_start || steno_text_get_room (text) < MIN_ROOM_TOKENS))
    restart_with_context (window);
  if (window->start < least_start)
    restart_without_words (window);
}

static gboolean
encode (StenoWindow *window, GCancellable *cancellable, GError **error)
{
  const StenoFeatures *features = window->features;
  const gint64 now = window->end, n_frames = now - window->start;
  const gint64 changed = MIN (window->encoded, now - 1);
  const float level_log10 =
      steno_features_get_level_log10 (features, MAX (changed, window->frozen), now);

  if (!steno_runner_encode (window->runner, steno_features_get_power (features, window->start),
          2 * n_frames,
          steno_speaker_get_level (&window->speaker, level_log10, window->text.n_committed > 0),
          window->frozen - window->start, n_frames + TAIL, cancellable, error))
    return FALSE;
  window->frozen = MAX (window->start, now - window->policy.redo);
  return TRUE;
}

/* Asks the model about the window as a whole, where that is due. Sets @proceed if it is worth
 * decoding. */
static gboolean
probe (StenoWindow *window, gboolean closing, gboolean *proceed, GCancellable *cancellable,
    GError **error)
{
  StenoSpeaker *speaker = &window->speaker;
  const gboolean has_words = window->text.n_committed > 0;
  const gboolean may_change =
      speaker->wanted == STENO_LANGUAGE_AUTO && (window->is_unprobed || speaker->is_in_doubt);
  const gint64 n_new_frames = window->end - window->encoded;
  const gint64 n_sound_frames =
      steno_features_count_sound (window->features, window->start, window->end);
  StenoImpression impression;

  window->encoded = window->end;
  *proceed = TRUE;
  if (has_words && !may_change)
    return TRUE;
  if (!steno_runner_probe (window->runner, &impression, cancellable, error))
    return FALSE;
  window->is_unprobed = FALSE;
  window->text.n_cached = 0;

  if (!has_words) {
    *proceed = steno_speaker_listen (speaker, &impression, n_new_frames, n_sound_frames, closing);
  } else if (steno_speaker_reconsider (speaker, &impression, n_sound_frames)) {
    restart_after_words (window);
    *proceed = FALSE;
  }
  return TRUE;
}

/* Ends the guess where it skips a stretch of sound, which then gets a window of its own. */
static void
cut_at_skip (StenoWindow *window)
{
  StenoText *text = &window->text;

  for (guint i = MAX (text->n_committed, 1); i < text->n_tokens; i++) {
    const gint64 from = text->tokens[i - 1].frame + 2 * STENO_TOKEN_FRAMES;

    if (steno_features_count_sound (window->features, from, text->tokens[i].frame) >= SKIPPED) {
      text->n_tokens = i;
      text->has_ended = TRUE;
    }
  }
}

static gboolean
transcribe (StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error)
{
  StenoText *text = &window->text;
  gboolean proceed;

  if (!encode (window, cancellable, error) ||
      !probe (window, closing, &proceed, cancellable, error))
    return FALSE;
  follow_language (window);
  if (proceed) {
    const StenoSpan span = { window->start, window->end,
      closing ? G_MAXINT64 : window->end - window->policy.unread };

    steno_text_set_language (text, window->speaker.language);
    if (!steno_text_guess (text, &span, cancellable, error))
      return FALSE;
    cut_at_skip (window);
  }
  if (!proceed ||
      (text->n_committed == 0 &&
          !steno_speaker_believes (&window->speaker, text->tokens, text->n_tokens)))
    text->n_tokens = text->n_committed;
  steno_window_commit (window, closing);
  return TRUE;
}

/* Whether the model could say anything that it has not said already. */
static gboolean
has_news (const StenoWindow *window)
{
  return window->features->sound_end + RINGING > window->encoded ||
      window->text.n_tokens > window->text.n_committed || window->frozen == window->start;
}

gboolean
steno_window_update (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error)
{
  const gint64 now = window->features->end;
  gboolean is_last;

  /* A restart after words goes back in the audio. A little of that can wait for the next update. */
  do {
    window->end = window->text.n_committed > 0 ? now : MIN (now, window->encoded + WORDLESS_STEP);
    is_last = window->end == now;
    if (window->end > window->start && (closing || has_news (window)) &&
        !transcribe (window, closing && is_last, cancellable, error))
      return FALSE;
    if (!(closing && is_last))
      recover (window);
    else if (has_left_over (window))
      restart_after_words (window);
  } while (!is_last ||
      (window->frozen == window->start && now - window->encoded > (closing ? 0 : WORDLESS_STEP)));

  if (closing) {
    steno_window_drop (window);
    steno_transcript_end_utterance (window->transcript);
  } else {
    steno_window_put_partial_words (window);
    make_room (window);
  }
  return TRUE;
}

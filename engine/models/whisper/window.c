/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/window.h"

#include "audio/speech.h"
#include "base/log.h"
#include "models/whisper/languages.h"
#include "models/whisper/skips.h"

/* Lengths are frames of 20 ms. */

#define TAIL 5     /* padding that is encoded with the audio */
#define RINGING 25 /* after a sound, the model may still find words in it */
#define STUCK 250  /* without a word for this long, a window starts afresh */
/* A window without words grows by this at most. One verdict on a long stretch, perhaps of music and
 * two languages, could lose all of it. */
#define WORDLESS_STEP 200
#define LARGE_LAYERS 32
#define LARGE_TAIL 250
#define WORDLESS_KEEP 100
#define CONTEXT_CHOICE 250 /* how much further back a restart may look for a better cut */
#define SENTENCE_BONUS 30
#define MIN_ROOM_TOKENS 24
#define TRANSLATION_STEP 50 /* each update translates its whole stretch again */

void
steno_window_invalidate (StenoWindow *window)
{
  window->frozen = window->start;
  steno_hypothesis_restart (&window->hypothesis, 0);
}

void
steno_window_restart (
    StenoWindow *window, gint64 start, guint n_dropped_tokens, const gchar *reason)
{
  window->start = CLAMP (start, window->frames->first, window->frames->end);
  steno_debug ("window starts at %.2f s with %u tokens: %s", STENO_FRAMES_TO_S (window->start),
      window->hypothesis.n_committed - n_dropped_tokens, reason);
  window->frozen = window->start;
  window->encoded = MAX (window->encoded, window->start);
  window->needs_detection = TRUE;
  window->is_speech = FALSE;
  window->check.is_remnant = steno_frames_count_voice (window->frames, window->start,
                                 window->start + STENO_SHORT_PAUSE) > 0;
  steno_hypothesis_restart (&window->hypothesis, n_dropped_tokens);
  steno_frames_drop_before (window->frames, window->start);
}

static void
follow_language (StenoWindow *window)
{
  const gint language = window->check.language;

  window->policy = steno_whisper_policy_for_latency (
      window->latency_ms, language == 0 || language == STENO_LANGUAGE_AUTO);
  if (window->hypothesis.is_translation)
    window->policy.step = MAX (window->policy.step, TRANSLATION_STEP);
}

void
steno_window_open (StenoWindow *window, gint64 start)
{
  steno_window_restart (window, start, window->hypothesis.n_committed, "sound began");
  window->encoded = window->start;
  window->check.n_held_frames = 0;
  window->check.is_remnant = FALSE;
  follow_language (window);
}

void
steno_window_drop (StenoWindow *window)
{
  steno_hypothesis_restart (&window->hypothesis, window->hypothesis.n_committed);
  window->limit = 0;
}

/* The frame of the last committed token, or else the window's start. */
static gint64
get_last_frame (const StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;

  return hypothesis->n_committed > 0
      ? steno_hypothesis_get_reach (hypothesis, hypothesis->n_committed)
      : window->start;
}

/* Starts again with no text, after the last word. Whisper often falls silent after a sentence or at
 * a change of speaker, and then does well on the same audio alone. */
static void
restart_after_words (StenoWindow *window, const gchar *reason)
{
  const gint64 last = MAX (get_last_frame (window), window->start);

  steno_window_restart (window,
      steno_frames_find_quietest (
          window->frames, last + STENO_TOKEN_FRAMES / 2, last + 2 * STENO_TOKEN_FRAMES),
      window->hypothesis.n_committed, reason);
  window->encoded = window->start;
}

void
steno_window_leave_words (StenoWindow *window)
{
  if (window->hypothesis.n_committed > 0)
    restart_after_words (window, "the options changed");
}

/* Starts again at the widest gap between words, keeping the words after it as context. */
static void
restart_with_context (StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 last = get_last_frame (window), least = window->policy.context;
  gint64 best_score = G_MININT64, before, after;
  guint best = 0;

  for (guint i = hypothesis->n_committed - 1;
       i > 0 && hypothesis->n_committed - i <= hypothesis->n_committed / 2; i--) {
    const StenoToken *token = &hypothesis->tokens[i];
    gint64 kept = last - token->frame;
    gint64 score = token->frame - token[-1].frame +
        (steno_token_is_full_stop (token - 1) ? SENTENCE_BONUS : 0);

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
    restart_after_words (window, "it was full, with no gap to cut at");
    return;
  }
  before = hypothesis->tokens[best - 1].frame;
  after = hypothesis->tokens[best].frame;
  steno_window_restart (window,
      steno_frames_find_quietest (window->frames, MIN (before, after), MAX (before, after) + 1),
      best, "it was full");
}

static void
look_again (StenoWindow *window, const StenoSkip *skip)
{
  if (skip->kind == STENO_SKIP_AFTER_WORDS) {
    restart_after_words (window, "it skipped some speech");
    return;
  }
  if (skip->kind == STENO_SKIP_ALONE)
    steno_window_restart (
        window, skip->from, window->hypothesis.n_committed, "skipped speech is heard alone");
  else
    steno_debug ("window ends at the pause at %.2f s", STENO_FRAMES_TO_S (skip->to));
  window->limit = skip->to;
  window->encoded = window->frozen =
      CLAMP (window->limit - window->policy.redo, window->start, window->frozen);
}

static void
restart_without_words (StenoWindow *window)
{
  steno_window_restart (window, window->end - MIN (WORDLESS_KEEP + window->policy.step / 2, STUCK),
      window->hypothesis.n_committed, "it gave no words");
}

/* Live, each part of a wordless window has had its own guess. In big steps it has not. */
static void
leave_wordless (StenoWindow *window)
{
  const StenoSkip skip = window->check.can_wait && window->start >= window->halved_until
      ? steno_window_halve (window)
      : (StenoSkip){ STENO_SKIP_NONE };

  if (skip.kind != STENO_SKIP_NONE)
    look_again (window, &skip);
  else
    restart_without_words (window);
}

/* Restarts a window that has stopped giving words. */
static void
recover (StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gboolean is_stuck = window->end - get_last_frame (window) > STUCK;

  /* A window that has just gone back, for another language, has not had its chance yet. */
  if (hypothesis->n_tokens > hypothesis->n_committed || window->check.n_held_frames > 0 ||
      window->encoded == window->start)
    return;
  if (hypothesis->n_committed == 0 && is_stuck)
    leave_wordless (window);
  else if (is_stuck || steno_window_has_left_over (window, FALSE))
    restart_after_words (window, "the text stopped short of the sound");
}

/* Leaves room for the next update's audio and text. */
static void
make_room (StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 least_start = window->end + MIN (window->policy.step, STUCK) - window->policy.window;

  if (hypothesis->n_committed > 0 &&
      (window->start < least_start || steno_hypothesis_get_room (hypothesis) < MIN_ROOM_TOKENS))
    restart_with_context (window);
  if (window->start < least_start)
    restart_without_words (window);
}

static float
choose_level (StenoWindow *window)
{
  const StenoHypothesis *hypothesis = &window->hypothesis;
  const gint64 from = MAX (MIN (window->encoded, window->end - 1), window->frozen);
  const float level_log10 = window->limit > 0
      ? steno_frames_get_own_level_log10 (window->frames, window->start, window->limit)
      : steno_frames_get_level_log10 (window->frames, from, window->end);

  steno_speech_check_note_level (&window->check, level_log10,
      (hypothesis->is_translation ? hypothesis->n_tokens : hypothesis->n_committed) > 0);
  return level_log10;
}

/* The large encoders use the padding to work in. With only the cached one they can be deaf to a
 * window's first seconds of speech. */
static gint64
choose_tail (const StenoWindow *window)
{
  return window->runner->model->config->encoder.n_layers >= LARGE_LAYERS &&
          window->hypothesis.n_committed == 0 &&
          steno_frames_count_pitch (window->frames, window->start, window->end) >=
              STENO_VOWEL_FRAMES
      ? LARGE_TAIL
      : TAIL;
}

static gboolean
encode (StenoWindow *window, GCancellable *cancellable, GError **error)
{
  const gint64 n_frames = window->end - window->start;

  if (!steno_whisper_runner_encode (window->runner,
          steno_frames_get_power (window->frames, window->start), 2 * n_frames,
          choose_level (window), window->frozen - window->start,
          MIN (n_frames + choose_tail (window), STENO_WHISPER_N_POSITIONS), cancellable, error))
    return FALSE;
  window->frozen = MAX (window->start, window->end - window->policy.redo);
  return TRUE;
}

/* Asks the model about the window as a whole, where that is due. Sets @proceed if it is worth
 * decoding. */
static gboolean
detect (StenoWindow *window, gboolean closing, gboolean *proceed, GCancellable *cancellable,
    GError **error)
{
  StenoSpeechCheck *check = &window->check;
  const gboolean has_words = window->hypothesis.n_committed > 0;
  const gint64 n_new_frames = window->end - window->encoded;
  const gboolean is_big_step = n_new_frames > WORDLESS_STEP;
  const gboolean may_change = check->wanted == STENO_LANGUAGE_AUTO &&
      window->encoded >= window->mixed_until &&
      (window->needs_detection || check->is_in_doubt || is_big_step);
  const gint64 n_sound_frames =
      steno_frames_count_sound (window->frames, window->start, window->end);
  StenoWhisperDetection detection;

  window->encoded = window->end;
  *proceed = TRUE;
  if (window->is_speech || (has_words && !may_change))
    return TRUE;
  if (!steno_whisper_runner_detect (window->runner, &detection, cancellable, error))
    return FALSE;
  window->needs_detection = FALSE;
  if (check->wanted == STENO_LANGUAGE_AUTO)
    steno_debug ("up to %.2f s the likeliest language is %s (%.2f)",
        STENO_FRAMES_TO_S (window->end), steno_whisper_language_get_code (detection.language),
        detection.languages[detection.language]);
  window->hypothesis.n_cached = 0;

  if (!has_words) {
    check->n_pitch_frames = steno_frames_count_pitch (window->frames, window->start, window->end);
    check->clarity_log10 =
        steno_frames_get_own_level_log10 (window->frames, window->start, window->end) -
        steno_frames_get_floor_log10 (window->frames, window->start, window->end);
    check->is_retry = window->end <= window->halved_until;
    check->can_wait = window->policy.step > WORDLESS_STEP;
    *proceed = steno_speech_check_admit (check, &detection, n_new_frames, n_sound_frames, closing);
  } else if (is_big_step && steno_speech_check_suspects_turns (check, &detection)) {
    steno_debug ("languages may take turns before %.2f s", STENO_FRAMES_TO_S (window->end));
    window->mixed_until = window->end;
    window->encoded = window->end -= n_new_frames;
    window->frozen = window->start;
    *proceed = FALSE;
  } else if (steno_speech_check_reconsider (check, &detection, n_sound_frames)) {
    restart_after_words (window, "the language changed");
    *proceed = FALSE;
  }
  return TRUE;
}

static void
end_second_look (StenoWindow *window)
{
  steno_window_restart (
      window, window->limit, window->hypothesis.n_committed, "the skipped speech has been heard");
  window->encoded = window->start;
  window->limit = 0;
}

gboolean
steno_window_guess (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error)
{
  StenoHypothesis *hypothesis = &window->hypothesis;
  const StenoSpeechCheck before = window->check;
  gboolean proceed;

  if (!encode (window, cancellable, error) ||
      !detect (window, closing, &proceed, cancellable, error))
    return FALSE;
  follow_language (window);
  if (proceed) {
    const StenoHypothesisSpan span = { .frames = window->frames,
      .start = window->start,
      .end = window->end,
      .stop =
          closing || hypothesis->is_translation ? G_MAXINT64 : window->end - window->policy.unread,
      .is_doubted = window->check.is_doubted && !window->is_speech };

    steno_hypothesis_set_language (hypothesis, window->check.language);
    if (!steno_hypothesis_guess (hypothesis, &span, cancellable, error))
      return FALSE;
    steno_tokens_log (hypothesis->tokens + hypothesis->n_committed,
        hypothesis->n_tokens - hypothesis->n_committed, window->end,
        hypothesis->has_ended ? " [end]" : "");
  }
  if (!proceed ||
      (hypothesis->n_committed == 0 && !window->is_speech &&
          /* There are many ways to translate a sentence, so none is likely. */
          !(hypothesis->is_translation && window->check.is_likely && !window->check.is_doubted) &&
          !steno_speech_check_accepts (&window->check, hypothesis->tokens, hypothesis->n_tokens))) {
    steno_debug ("no words taken at %.2f s: %s (no-speech %.2f)", STENO_FRAMES_TO_S (window->end),
        proceed ? "the guess is too unlikely" : "speech or language in doubt",
        window->check.no_speech);
    hypothesis->n_tokens = hypothesis->n_committed;
    /* Music has a pitch too, and must not set the language. */
    if (hypothesis->n_committed == 0 && window->check.is_doubted) {
      window->check.language = before.language;
      window->check.is_in_doubt = before.is_in_doubt;
    }
  }
  return TRUE;
}

/* Whether the model could say anything that it has not said already. */
static gboolean
has_news (const StenoWindow *window)
{
  return window->frames->sound_end + RINGING > window->encoded ||
      window->hypothesis.n_tokens > window->hypothesis.n_committed ||
      window->frozen == window->start;
}

gboolean
steno_window_update (
    StenoWindow *window, gboolean closing, GCancellable *cancellable, GError **error)
{
  const gint64 now = window->frames->end;

  /* A restart after words goes back in the audio. A little of that can wait for the next update. */
  do {
    const gint64 until = window->limit > 0 ? window->limit : now;
    const gint64 end = window->hypothesis.n_committed > 0 && window->encoded >= window->mixed_until
        ? until
        : MIN (until, window->encoded + WORDLESS_STEP);
    const gboolean is_final = (closing || window->limit > 0) && end == until;
    StenoSkip skip = { STENO_SKIP_NONE };
    gboolean is_turn = FALSE;

    window->end = end;
    if (window->end > window->start && (closing || is_final || has_news (window))) {
      if (!steno_window_guess (window, is_final, cancellable, error))
        return FALSE;
      if (window->end < end)
        continue;
      if (is_final)
        steno_window_cut_completion (window);
      skip = steno_window_cut_at_skip (window, is_final);
      is_turn = steno_window_cut_at_turn (window);
      steno_window_commit (window, is_final || is_turn || skip.kind != STENO_SKIP_NONE);
    }
    if (is_turn)
      restart_after_words (window, "the language may change");
    else if (skip.kind != STENO_SKIP_NONE)
      look_again (window, &skip);
    else if (!is_final)
      recover (window);
    else if (steno_window_has_left_over (window, TRUE))
      restart_after_words (window, "sound was left over at the close");
    else if (window->limit > 0)
      end_second_look (window);
  } while (window->limit > 0 || window->end < now ||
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

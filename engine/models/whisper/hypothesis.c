/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/hypothesis.h"

#include <string.h>

/* Committed tokens that are fed again, since they now see more audio. */
#define N_REFED 3
#define MAX_DRAFT 24
/* A token is looked for from this far before the one before it. */
#define LOOK_BACK_FRAMES 15
#define LOOK_AHEAD_FRAMES 5
/* Within a word, tokens follow closely, and some attend to nothing but the newest audio. */
#define MAX_TOKEN_FRAMES 30
/* A token this close to the newest audio has hardly been heard. */
#define CUT_OFF_FRAMES 2
#define PEAK_RADIUS 2
/* A word that attends less than this to the audio not yet transcribed is invented. */
#define MIN_ATTENTION 0.2f
/* Scripts that take a token a byte need some twenty tokens a second. */
#define FRAMES_PER_TOKEN 2
#define SPARE_TOKENS 6
#define MAX_LOOP_TOKENS 24
#define MIN_UNORDERED_LOOP_TOKENS 4

void
steno_hypothesis_init (
    StenoHypothesis *hypothesis, StenoWhisperRunner *runner, const gchar *prompt, StenoTask task)
{
  const StenoWhisper *model = runner->model;
  const StenoWhisperConfig *config = model->config;
  g_autofree gchar *spaced = g_strconcat (" ", prompt, NULL);
  guint n = 0;

  *hypothesis =
      (StenoHypothesis){ .runner = runner, .is_translation = task == STENO_TASK_TRANSLATE };
  g_strchomp (spaced);
  if (spaced[0] != '\0') {
    /* After an unfinished sentence, Whisper would take the speech's first words as already written.
     */
    gunichar last = g_utf8_get_char (g_utf8_prev_char (spaced + strlen (spaced)));
    g_autofree gchar *finished = g_strconcat (spaced, g_unichar_isalnum (last) ? "." : "", NULL);
    g_autoptr (GArray) ids = steno_tokenizer_encode (model->checkpoint->tokenizer, finished);

    hypothesis->ids[n++] = config->previous;
    /* Like Whisper itself, keep the end of a prompt that is too long. */
    for (guint i = ids->len - MIN (ids->len, model->n_text_positions / 3); i < ids->len; i++)
      hypothesis->ids[n++] = g_array_index (ids, guint, i);
  }
  hypothesis->ids[n++] = config->start;
  if (config->n_languages > 0) {
    hypothesis->ids[n++] = config->start + 1;
    hypothesis->ids[n++] = config->transcribe - (task == STENO_TASK_TRANSLATE);
  }
  hypothesis->ids[n++] = config->no_timestamps;
  hypothesis->n_prefix = n;
}

void
steno_hypothesis_set_language (StenoHypothesis *hypothesis, guint language)
{
  const StenoWhisperConfig *config = hypothesis->runner->model->config;

  if (config->n_languages > 0)
    hypothesis->ids[hypothesis->n_prefix - 3] = config->start + 1 + language;
}

void
steno_hypothesis_restart (StenoHypothesis *hypothesis, guint n_dropped)
{
  hypothesis->n_tokens = hypothesis->n_committed -= n_dropped;
  hypothesis->n_cached = 0;
  memmove (hypothesis->tokens, hypothesis->tokens + n_dropped,
      hypothesis->n_tokens * sizeof *hypothesis->tokens);
  for (guint i = 0; i < hypothesis->n_tokens; i++)
    hypothesis->ids[hypothesis->n_prefix + i] = hypothesis->tokens[i].id;
}

guint
steno_hypothesis_get_room (const StenoHypothesis *hypothesis)
{
  return hypothesis->runner->model->n_text_positions - hypothesis->n_prefix -
      hypothesis->n_committed;
}

/* Finds the peak of @attention among frames @from to @to - 1, and returns its total there. */
static float
locate (const float *attention, gint64 from, gint64 to, gint64 *peak)
{
  float total = 0, best = -1;

  *peak = from;
  for (gint64 i = from; i < to; i++) {
    float near = 0;

    for (gint64 j = MAX (from, i - PEAK_RADIUS); j < MIN (to, i + PEAK_RADIUS + 1); j++)
      near += attention[j];
    if (near > best) {
      best = near;
      *peak = i;
    }
    total += attention[i];
  }
  return total;
}

/* The length of a phrase that ends the text and is said again faster than anyone could say it, or
 * 0. People do repeat themselves, so the words alone prove nothing. */
static guint
count_looped_tokens (const StenoToken *tokens, guint n_tokens, guint min_period)
{
  for (guint period = min_period; period <= MAX_LOOP_TOKENS && 2 * period <= n_tokens; period++) {
    const StenoToken *copy = tokens + n_tokens - period, *original = copy - period;
    gint64 n_words = 0;
    guint same = 0;

    while (same < period && copy[same].id == original[same].id)
      n_words += copy[same++].starts_word;
    if (same == period && n_words > 0 &&
        copy[period - 1].frame - original[period - 1].frame < 3 * n_words)
      return period;
  }
  return 0;
}

typedef enum {
  VERDICT_GO_ON,
  VERDICT_LAST,  /* keep the token, and stop */
  VERDICT_ENDED, /* there is no such token */
} Verdict;

/* Writes the predicted token after the text's last, and judges it. */
static Verdict
consider (
    StenoHypothesis *hypothesis, const StenoHypothesisSpan *span, const StenoPrediction *prediction)
{
  StenoToken *token = &hypothesis->tokens[hypothesis->n_tokens];
  const StenoToken *previous = hypothesis->n_tokens > 0 ? token - 1 : NULL;
  const gint64 last = previous ? MAX (previous->frame, span->start) : span->start;
  const gboolean is_ordered = !hypothesis->is_translation;
  gint64 stop;

  if (prediction->end >= prediction->probability)
    return VERDICT_ENDED;

  *token = (StenoToken){ .id = prediction->token,
    .frame = last,
    .probability = prediction->probability,
    .unbanned = prediction->unbanned };
  token->bytes = steno_tokenizer_get_bytes (
      hypothesis->runner->model->checkpoint->tokenizer, token->id, &token->size);
  steno_token_classify (token, previous);
  if (token->size == 0)
    return VERDICT_ENDED;

  if (!token->is_mark) {
    gint64 to = MIN (span->end - span->start + LOOK_AHEAD_FRAMES, STENO_WHISPER_N_POSITIONS);
    gint64 from = is_ordered ? MAX (last - span->start - LOOK_BACK_FRAMES, 0) : 0;
    guint n_looped;

    if (!token->starts_word && is_ordered)
      to = MIN (to, last - span->start + MAX_TOKEN_FRAMES);
    if (locate (prediction->attention, from, to, &token->frame) < MIN_ATTENTION &&
        token->starts_word && is_ordered)
      return VERDICT_ENDED;
    token->frame += span->start;
    n_looped = count_looped_tokens (
        hypothesis->tokens, hypothesis->n_tokens + 1, is_ordered ? 1 : MIN_UNORDERED_LOOP_TOKENS);
    if (n_looped > 0) {
      if (!is_ordered)
        hypothesis->n_tokens -= n_looped - 1;
      g_debug ("guess cut: it loops at %.2f s", STENO_FRAMES_TO_S (token->frame));
      return VERDICT_ENDED;
    }
  }
  /* Nothing after such a word could become final yet, and most of it would be guessed again. */
  stop = token->starts_word ? span->stop : MAX (span->stop, span->end - CUT_OFF_FRAMES);
  return token->frame >= stop ? VERDICT_LAST : VERDICT_GO_ON;
}

/* The most tokens that the text may have after this guess. */
static guint
get_limit (const StenoHypothesis *hypothesis, const StenoHypothesisSpan *span)
{
  gint64 from = hypothesis->n_committed > 0 ? hypothesis->tokens[hypothesis->n_committed - 1].frame
                                            : span->start;
  gint64 n_frames = MAX (span->end - MAX (from, span->start), 0);

  return hypothesis->n_committed +
      MIN (SPARE_TOKENS + n_frames / FRAMES_PER_TOKEN, steno_hypothesis_get_room (hypothesis));
}

gboolean
steno_hypothesis_guess (StenoHypothesis *hypothesis, const StenoHypothesisSpan *span,
    GCancellable *cancellable, GError **error)
{
  const guint limit = get_limit (hypothesis, span),
              n_known = hypothesis->n_prefix + hypothesis->n_committed;
  guint32 *ids = hypothesis->ids + hypothesis->n_prefix;
  const guint n_drafted = hypothesis->n_tokens;
  guint n_fed = MIN (n_drafted, hypothesis->n_committed + MAX_DRAFT);
  guint position = hypothesis->n_committed > 0 ? MIN (hypothesis->n_cached, n_known - N_REFED) : 0;
  Verdict verdict = VERDICT_GO_ON;
  gboolean follows_draft = TRUE;

  hypothesis->n_tokens = hypothesis->n_committed;
  while (verdict == VERDICT_GO_ON && hypothesis->n_tokens < limit) {
    const StenoPrediction *prediction = steno_whisper_runner_decode (hypothesis->runner,
        hypothesis->ids + position, hypothesis->n_prefix + n_fed - position, position,
        n_fed - hypothesis->n_tokens + 1, cancellable, error);
    gboolean as_drafted = TRUE;

    if (!prediction)
      return FALSE;
    for (; as_drafted && verdict == VERDICT_GO_ON && hypothesis->n_tokens < limit; prediction++) {
      hypothesis->n_cached = position = hypothesis->n_prefix + hypothesis->n_tokens;
      verdict = consider (hypothesis, span, prediction);
      if (verdict != VERDICT_ENDED) {
        follows_draft &=
            hypothesis->n_tokens < n_drafted && ids[hypothesis->n_tokens] == prediction->token;
        as_drafted = follows_draft && hypothesis->n_tokens < n_fed;
        ids[hypothesis->n_tokens++] = prediction->token;
      }
    }
    n_fed =
        follows_draft ? MIN (n_drafted, hypothesis->n_tokens + MAX_DRAFT) : hypothesis->n_tokens;
  }
  hypothesis->has_ended = verdict == VERDICT_ENDED;
  return TRUE;
}

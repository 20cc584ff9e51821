/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/hypothesis.h"

#include "audio/speech.h"
#include "base/log.h"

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
/* A word's vowel begins within this of its token. */
#define VOWEL_LAG_FRAMES 6
#define PEAK_RADIUS 2
/* A word that attends less than this to the audio not yet transcribed is invented. */
#define MIN_ATTENTION 0.2f
/* Scripts that take a token a byte need some twenty tokens a second. */
#define FRAMES_PER_TOKEN 2
#define SPARE_TOKENS 6
/* Digits are words of their own, with pauses between them, even where they are written as one. */
#define MAX_DIGIT_FRAMES 90
#define DIGIT_FRAMES 22
/* A token that comes again within so many attends to all its copies. Its own is the next one. */
#define REPEAT_TOKENS 8
#define REPEAT_FRAMES 12
#define SHORTEST_WORD_FRAMES 8
#define SYLLABLE_REACH 8 /* a word's first syllable begins this near its token */
#define SHARED_FRAMES 4  /* two words this close are on the same sound */
#define SURE_REPEAT 0.85f
#define REPEAT_PEAK_SHARE 0.3f
#define LAST_CYRILLIC_BYTE 0xD4 /* that starts a character in UTF-8 */
#define MAX_LOOP_TOKENS 24
#define MIN_UNORDERED_LOOP_TOKENS 4

void
steno_hypothesis_init (
    StenoHypothesis *hypothesis, StenoWhisperRunner *runner, const gchar *prompt, StenoTask task)
{
  const StenoWhisper *model = runner->model;
  const StenoWhisperConfig *config = model->config;
  g_autofree gchar *spaced = g_strconcat (" ", prompt, NULL);
  g_autoptr (GArray) comma = steno_tokenizer_encode (model->checkpoint->tokenizer, ",");
  guint n = 0;

  *hypothesis =
      (StenoHypothesis){ .runner = runner, .is_translation = task == STENO_TASK_TRANSLATE };
  hypothesis->comma = comma->len == 1 ? g_array_index (comma, guint, 0) : STENO_NO_TOKEN;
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

/* The words since the last mark among the first @n_tokens, or before them. */
static guint
count_unpunctuated (const StenoHypothesis *hypothesis, guint n_tokens)
{
  guint count = 0;

  while (n_tokens-- > 0) {
    const StenoToken *token = &hypothesis->tokens[n_tokens];

    /* Other scripts have other commas, or units that are not words. */
    if (token->is_spaceless ||
        token->bytes[token->size > 1 && token->space_before] > LAST_CYRILLIC_BYTE ||
        (steno_token_ends_clause (token) && !token->is_late))
      return count;
    count += token->starts_word;
  }
  return count + hypothesis->n_unpunctuated;
}

const StenoToken *
steno_hypothesis_get_last_spoken (const StenoHypothesis *hypothesis, guint n_tokens)
{
  const StenoToken *token = &hypothesis->tokens[n_tokens - 1];

  while (token > hypothesis->tokens && token->is_mark)
    token--;
  return token;
}

gint64
steno_hypothesis_get_reach (const StenoHypothesis *hypothesis, guint n_tokens)
{
  const StenoToken *token = steno_hypothesis_get_last_spoken (hypothesis, n_tokens);

  return token->frame + DIGIT_FRAMES * (gint64) (MAX (steno_token_count_digits (token), 1) - 1);
}

void
steno_hypothesis_restart (StenoHypothesis *hypothesis, guint n_dropped)
{
  hypothesis->n_unpunctuated = count_unpunctuated (hypothesis, n_dropped);
  hypothesis->n_tokens = hypothesis->n_committed -= n_dropped;
  hypothesis->n_cached = 0;
  memmove (hypothesis->tokens, hypothesis->tokens + n_dropped,
      hypothesis->n_tokens * sizeof *hypothesis->tokens);
  for (guint i = 0; i < hypothesis->n_tokens; i++)
    hypothesis->ids[hypothesis->n_prefix + i] = hypothesis->tokens[i].id;
}

void
steno_hypothesis_reset (StenoHypothesis *hypothesis)
{
  hypothesis->n_unpunctuated = 0;
  hypothesis->displaced = (StenoToken){ 0 };
}

guint
steno_hypothesis_get_room (const StenoHypothesis *hypothesis)
{
  return hypothesis->runner->model->n_text_positions - hypothesis->n_prefix -
      hypothesis->n_committed;
}

static float
sum_near (const float *attention, gint64 at, gint64 from, gint64 to)
{
  float sum = 0;

  for (gint64 i = MAX (from, at - PEAK_RADIUS); i < MIN (to, at + PEAK_RADIUS + 1); i++)
    sum += attention[i];
  return sum;
}

/* Finds the peak of @attention among frames @from to @to - 1, and returns its total there. */
static float
locate (const float *attention, gint64 from, gint64 to, gint64 *peak)
{
  float total = 0, best = -1;

  *peak = from;
  for (gint64 i = from; i < to; i++) {
    const float near = sum_near (attention, i, from, to);

    if (near > best) {
      best = near;
      *peak = i;
    }
    total += attention[i];
  }
  return total;
}

/* Whether a syllable begins near @frame that is not the first one of @copy. */
static gboolean
has_own_syllable (const StenoFrames *frames, const StenoToken *copy, gint64 frame)
{
  const gint64 to = frame + SYLLABLE_REACH;

  return steno_speech_find_syllable (frames, copy->frame,
             MAX (frame - SYLLABLE_REACH, copy->frame + SYLLABLE_REACH), to) < to;
}

/* Moves the @peak of a token that repeats @copy to the first real one from frame @from on at which
 * a syllable begins, if there is any. */
static void
locate_repeat (const StenoHypothesisSpan *span, const StenoToken *copy, const float *attention,
    gint64 from, gint64 to, gint64 *peak)
{
  const float least = REPEAT_PEAK_SHARE * sum_near (attention, *peak, 0, to);

  for (gint64 i = MAX (from, copy->frame - span->start + REPEAT_FRAMES); i < to; i++) {
    const float near = sum_near (attention, i, 0, to);

    if (near >= least && near > sum_near (attention, i - 1, 0, to) &&
        near >= sum_near (attention, i + 1, 0, to) &&
        has_own_syllable (span->frames, copy, span->start + i)) {
      *peak = i;
      return;
    }
  }
}

/* The earlier copy of the token after these, if it repeats the last word or goes on repeating a
 * phrase. */
static const StenoToken *
find_copy (const StenoToken *tokens, guint n_tokens)
{
  for (guint back = 1; back <= MIN (n_tokens, REPEAT_TOKENS); back++) {
    const StenoToken *token = &tokens[n_tokens], *copy = token - back;

    if (steno_token_equal (copy, token) &&
        (back == 1 ||
            (token[-1].is_mark ? back == 2
                               : copy > tokens && steno_token_equal (copy - 1, token - 1))))
      return copy;
  }
  return NULL;
}

/* The word before the one of @length tokens at @index, if it is the same but for its marks. */
static const StenoToken *
find_same_word (const StenoToken *tokens, guint index, guint length)
{
  guint end = index;

  while (length > 1 && tokens[index + length - 1].is_mark)
    length--;
  while (end > 0 && tokens[end - 1].is_mark)
    end--;
  if (end < length || !tokens[index].starts_word || !tokens[end - length].starts_word)
    return NULL;
  for (guint i = 0; i < length; i++) {
    if (!steno_token_equal (&tokens[end - length + i], &tokens[index + i]))
      return NULL;
  }
  return &tokens[end - length];
}

gboolean
steno_hypothesis_is_echo (
    const StenoHypothesis *hypothesis, const StenoFrames *frames, guint index, guint length)
{
  const StenoToken *word = &hypothesis->tokens[index];
  const StenoToken *copy = find_same_word (hypothesis->tokens, index, length);
  guint next = index + length;
  gboolean is_shared;
  gint64 to, pause;

  /* Whisper does count to two, and the likes of "nous nous" hardly dip between their words. */
  if (!copy || !find_same_word (hypothesis->tokens, copy - hypothesis->tokens, word - copy) ||
      hypothesis->is_translation)
    return FALSE;
  is_shared = next < hypothesis->n_tokens && word[length].frame < word->frame + SHARED_FRAMES;
  if (is_shared)
    next += steno_word_get_length (word + length, hypothesis->n_tokens - next);

  /* Attention may have missed a word, where the sound has one that the text lacks. */
  to = next < hypothesis->n_tokens ? hypothesis->tokens[next].frame - SYLLABLE_REACH
                                   : hypothesis->heard;
  for (pause = word[-1].frame;
       (pause = steno_frames_find_pause (frames, STENO_SHORT_PAUSE, pause, to)) < to;) {
    const gint64 end = MIN (pause + REPEAT_FRAMES, to);

    if (!(is_shared && ABS (pause - word->frame) <= REPEAT_FRAMES) &&
        steno_speech_find_syllable (frames, copy->frame, pause - 1, end) < end)
      return FALSE;
  }
  return is_shared || !has_own_syllable (frames, copy, word->frame);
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

    /* A stammer, "t-t-t", is written as one word. */
    for (; same < period && copy[same].id == original[same].id; same++)
      n_words += copy[same].starts_word || steno_token_count_digits (&copy[same]) > 0 ||
          ((copy + same)[-1].is_mark && !copy[same].is_mark);
    if (same == period && n_words > 0 &&
        copy[period - 1].frame - original[period - 1].frame < 3 * n_words)
      return period;
  }
  return 0;
}

/* Drops the @length tokens that end with the one after the text's last, as far as they are not out
 * yet. The first of them may end the word before, which stays whole. */
static void
drop_copy (StenoHypothesis *hypothesis, guint length)
{
  const guint last = hypothesis->n_tokens, first = MAX (last + 1 - length, hypothesis->n_committed);
  guint word = first;

  while (word <= last && !hypothesis->tokens[word].starts_word)
    word++;
  hypothesis->n_tokens = word <= last ? word : first;
}

typedef enum {
  VERDICT_GO_ON,
  VERDICT_LAST,  /* keep the token, and stop */
  VERDICT_ENDED, /* there is no such token */
} Verdict;

/* Writes token @id after the text's last. */
static StenoToken *
write_token (StenoHypothesis *hypothesis, guint32 id, gint64 frame, float probability)
{
  StenoToken *token = &hypothesis->tokens[hypothesis->n_tokens];

  *token =
      (StenoToken){ .id = id, .frame = frame, .probability = probability, .unbanned = probability };
  token->bytes = steno_tokenizer_get_bytes (
      hypothesis->runner->model->checkpoint->tokenizer, id, &token->size);
  steno_token_classify (token, hypothesis->n_tokens > 0 ? token - 1 : NULL);
  return token;
}

/* For a window's first word, attention often rests on the silence before it. A restart after that
 * place would hear the word again. */
static gint64
skip_to_first_vowel (const StenoHypothesisSpan *span, gint64 frame)
{
  for (gint64 at = frame; at < frame + MAX_TOKEN_FRAMES; at++) {
    if (steno_frames_count_pitch (span->frames, span->start, at + VOWEL_LAG_FRAMES) > 0)
      return at;
  }
  return frame;
}

/* Moves the token after the text's last to where it is heard. Returns FALSE if that is nowhere. */
static gboolean
place (StenoHypothesis *hypothesis, const StenoHypothesisSpan *span, const float *attention)
{
  StenoToken *token = &hypothesis->tokens[hypothesis->n_tokens];
  const StenoToken *copy = find_copy (hypothesis->tokens, hypothesis->n_tokens);
  const gint64 last = token->frame - span->start;
  gint64 to = MIN (span->end - span->start + LOOK_AHEAD_FRAMES, STENO_WHISPER_N_POSITIONS), peak;

  if (hypothesis->is_translation) {
    locate (attention, 0, to, &peak);
  } else {
    if (!token->starts_word && steno_token_count_digits (token) > 0)
      to = MIN (to,
          steno_hypothesis_get_reach (hypothesis, hypothesis->n_tokens) - span->start +
              MAX_DIGIT_FRAMES);
    else if (!token->starts_word)
      to = MIN (to, last + MAX_TOKEN_FRAMES);
    if (locate (attention, MAX (last - LOOK_BACK_FRAMES, 0), to, &peak) < MIN_ATTENTION &&
        token->starts_word)
      return FALSE;
    if (copy && (token->starts_word || steno_token_count_digits (token) > 0)) {
      locate_repeat (span, copy, attention, last, to, &peak);
      /* Having written a few copies, Whisper adds more where the last one fades away. */
      if (steno_frames_count_voice (span->frames, span->start + peak, span->end) <
          SHORTEST_WORD_FRAMES)
        return FALSE;
    }
  }
  token->frame = span->start + peak;
  if (hypothesis->n_tokens == 0)
    token->frame = skip_to_first_vowel (span, token->frame);
  return TRUE;
}

/* Whisper goes on in the style of its own text, so that once it has left out some marks it writes
 * no more. One comma brings them back. @gap is the frames to the next word. */
static gboolean
needs_comma (const StenoHypothesis *hypothesis, gint64 gap)
{
  return hypothesis->n_tokens > hypothesis->n_committed &&
      !hypothesis->tokens[hypothesis->n_tokens - 1].is_mark &&
      steno_clause_needs_comma (count_unpunctuated (hypothesis, hypothesis->n_tokens), gap) &&
      hypothesis->comma != STENO_NO_TOKEN && !hypothesis->is_translation;
}

/* After a comma that is not its own, the model may go on with the next clause, and leave out the
 * word that it was about to write. */
static gboolean
skips_displaced (const StenoHypothesis *hypothesis)
{
  const StenoToken *token = &hypothesis->tokens[hypothesis->n_tokens];
  const StenoToken *displaced = &hypothesis->displaced;

  return hypothesis->n_tokens > 0 && token[-1].id == hypothesis->comma &&
      displaced->frame > token[-1].frame && token->frame >= displaced->frame + STENO_TOKEN_FRAMES;
}

/* Whisper counts repeats badly: with more audio, it may drop one that it has heard. Says whether
 * the last guess's next token is such a word. */
static gboolean
is_heard_repeat (const StenoHypothesis *hypothesis)
{
  const StenoToken *token = &hypothesis->tokens[hypothesis->n_tokens];
  const StenoToken *copy = find_copy (hypothesis->tokens, hypothesis->n_tokens);

  return copy && token->starts_word && token->probability >= SURE_REPEAT &&
      !hypothesis->is_translation && token->frame >= token[-1].frame + REPEAT_FRAMES &&
      token->frame + REPEAT_FRAMES <= hypothesis->heard;
}

/* Writes the predicted token after the text's last, and judges it. */
static Verdict
consider (
    StenoHypothesis *hypothesis, const StenoHypothesisSpan *span, const StenoPrediction *prediction)
{
  const guint n_tokens = hypothesis->n_tokens;
  const gint64 last = MAX (n_tokens > 0 ? hypothesis->tokens[n_tokens - 1].frame : 0, span->start);
  StenoToken *token;
  gint64 stop;

  if (prediction->end >= prediction->probability) {
    if (!needs_comma (hypothesis, 0))
      return VERDICT_ENDED;
    /* In slow speech each word may be out before the next is heard. */
    write_token (hypothesis, hypothesis->comma, last, 1);
    return VERDICT_LAST;
  }
  token = write_token (hypothesis, prediction->token, last, prediction->probability);
  token->unbanned = prediction->unbanned;
  if (token->size == 0 || (n_tokens == 0 && span->is_doubted && steno_token_replaces_tag (token)))
    return VERDICT_ENDED;

  if (!token->is_mark) {
    guint n_looped;

    if (!place (hypothesis, span, prediction->attention))
      return VERDICT_ENDED;
    n_looped = count_looped_tokens (hypothesis->tokens, n_tokens + 1,
        hypothesis->is_translation ? MIN_UNORDERED_LOOP_TOKENS : 1);
    if (n_looped > 0) {
      steno_debug ("guess cut: it loops at %.2f s", STENO_FRAMES_TO_S (token->frame));
      drop_copy (hypothesis, n_looped);
      return VERDICT_ENDED;
    }
    if (token->space_before && needs_comma (hypothesis, token->frame - last)) {
      hypothesis->displaced = *token;
      write_token (hypothesis, hypothesis->comma, last, 1);
    } else if (skips_displaced (hypothesis)) {
      *token = hypothesis->displaced;
    }
  }
  /* Nothing after such a word could become final yet, and most of it would be guessed again. */
  stop = token->starts_word ? span->stop : MAX (span->stop, span->end - CUT_OFF_FRAMES);
  return token->frame >= stop ? VERDICT_LAST : VERDICT_GO_ON;
}

/* The same, where the last guess has come this far too and has a token to follow. */
static Verdict
reconsider (
    StenoHypothesis *hypothesis, const StenoHypothesisSpan *span, const StenoPrediction *prediction)
{
  const guint index = hypothesis->n_tokens;
  const StenoToken drafted = hypothesis->tokens[index];
  const gboolean is_kept = is_heard_repeat (hypothesis);
  const Verdict verdict = consider (hypothesis, span, prediction);

  if (!is_kept ||
      (verdict != VERDICT_ENDED &&
          hypothesis->tokens[index].frame < drafted.frame + STENO_TOKEN_FRAMES))
    return verdict;
  steno_debug ("the repeat at %.2f s is kept", STENO_FRAMES_TO_S (drafted.frame));
  hypothesis->n_tokens = index;
  hypothesis->tokens[index] = drafted;
  return VERDICT_GO_ON;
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

  hypothesis->n_tokens = hypothesis->n_agreed = hypothesis->n_committed;
  while (verdict == VERDICT_GO_ON && hypothesis->n_tokens < limit) {
    const StenoPrediction *prediction = steno_whisper_runner_decode (hypothesis->runner,
        hypothesis->ids + position, hypothesis->n_prefix + n_fed - position, position,
        n_fed - hypothesis->n_tokens + 1, cancellable, error);
    gboolean as_drafted = TRUE;

    if (!prediction)
      return FALSE;
    for (; as_drafted && verdict == VERDICT_GO_ON && hypothesis->n_tokens < limit; prediction++) {
      hypothesis->n_cached = position = hypothesis->n_prefix + hypothesis->n_tokens;
      verdict = follows_draft && hypothesis->n_tokens < n_drafted
          ? reconsider (hypothesis, span, prediction)
          : consider (hypothesis, span, prediction);
      if (verdict != VERDICT_ENDED) {
        follows_draft &= hypothesis->n_tokens < n_drafted &&
            ids[hypothesis->n_tokens] == hypothesis->tokens[hypothesis->n_tokens].id;
        as_drafted = follows_draft && hypothesis->n_tokens < n_fed;
        ids[hypothesis->n_tokens] = hypothesis->tokens[hypothesis->n_tokens].id;
        hypothesis->n_tokens++;
        hypothesis->n_agreed += follows_draft;
      }
    }
    n_fed =
        follows_draft ? MIN (n_drafted, hypothesis->n_tokens + MAX_DRAFT) : hypothesis->n_tokens;
  }
  hypothesis->heard = span->end;
  hypothesis->has_ended = verdict == VERDICT_ENDED;
  return TRUE;
}

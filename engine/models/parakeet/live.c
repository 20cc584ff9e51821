/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Streaming a model that attends to whole utterances. An update encodes the new rows and a few
 * before them; older ones are frozen, and keep their keys, values and convolution input. The lower
 * layers hear less far ahead than the upper ones, so their rows are frozen sooner.
 */
#include "models/parakeet/phrase.h"
#include "models/parakeet/recognizer.h"

#define ROW STENO_PARAKEET_ROW_FRAMES
/* Rows that are frozen before the model has heard speech can lock it into blanks for a sentence. So
 * none is, until this long after a window's first word. */
#define WARM_UP 120
#define STALL 120  /* this long without a word starts a new window */
#define REACH 160  /* a window without words keeps this much */
#define RINGING 25 /* after a sound, the model may still find words in it */
#define DOUBT 100  /* a doubtful word waits this long for a sure one to follow */
/* A word under this probability that only one guess has is held this much longer. */
#define LIKELY_WORD 0.8f
#define SECOND_THOUGHT 20
#define UNSURE_EDGE 50 /* and if two guesses have it, it waits for this much of what follows */
#define AFTER_WORD 16
#define STEM_LETTERS 5
/* The audio before a window that counts in the features' statistics. */
#define STATISTICS_LEAD 400
#define MAX_STEP 200 /* less than a pass can freeze, so that the rest cannot pile up */
#define MAX_FREEZE (STENO_PARAKEET_N_KEPT * ROW)
#define COMPUTE_TIME 10 /* of a word's latency, kept for the update itself */
#define MAX_POSITION (1u << 30)

void
steno_parakeet_drop_past (StenoParakeetRecognizer *self)
{
  self->position = self->n_settled = 0;
  self->is_primed = FALSE;
}

/* Starts a window with no past and a fresh predictor. */
static void
restart (StenoParakeetRecognizer *self, gint64 frame, const gchar *reason)
{
  const gint64 end = self->end;

  steno_parakeet_start_window (self, frame, reason);
  steno_parakeet_decoder_restart (&self->decoder, frame);
  self->end = end;
  steno_parakeet_drop_past (self);
}

static gboolean
guess (StenoParakeetRecognizer *self, gint64 end, GCancellable *cancellable, GError **error)
{
  StenoNormalizer normalizer;
  const StenoParakeetPass pass = {
    .normalizer = &normalizer,
    .power = steno_frames_get_power (self->frames, self->frozen),
    .n_mel_frames = 2 * (end - self->frozen),
    .has_lead = self->frozen > self->start,
    .position = self->position,
    .n_settled = self->n_settled,
  };

  steno_normalizer_init_running (&normalizer, self->frames, self->frozen, end, &self->features,
      (end - self->start + STATISTICS_LEAD) / ROW);
  if (!steno_parakeet_runner_encode (self->runner, &pass, cancellable, error) ||
      !steno_parakeet_decoder_guess (&self->decoder, self->frozen, end, cancellable, error))
    return FALSE;
  steno_parakeet_take_guess (self, end);
  self->kept_end = self->frozen + MAX_FREEZE;
  if (self->frozen == self->start)
    self->first_word = self->words->len > 0 ? steno_parakeet_get_word (self, 0)->frame : -1;
  return TRUE;
}

/* The model first takes the rest of a compound for a new word, though it is not sure of that. */
static gboolean
is_whole (const StenoParakeetRecognizer *self, const StenoGuessedWord *word)
{
  return word->was_followed || word->n_marks > 0 || word->n_letters < STEM_LETTERS ||
      g_array_index (self->decoder.tokens, StenoToken, word[1].first).probability >=
      STENO_SURE_WORD;
}

/* How many of the guess's words are ready to be out. */
static guint
count_ready (const StenoParakeetRecognizer *self)
{
  const StenoParakeetPolicy *policy = &self->policy;
  guint n = self->n_out;

  for (; n < self->words->len; n++) {
    const StenoGuessedWord *word = steno_parakeet_get_word (self, n);
    const gboolean has_next = n + 1 < self->words->len;
    const gboolean is_due = word->frame + policy->latency - COMPUTE_TIME < self->end + policy->step;
    const gboolean is_hasty = !word->is_agreed && word->probability < LIKELY_WORD;
    const gint64 edge = MAX (policy->edge, word->probability < LIKELY_WORD ? UNSURE_EDGE : 0);
    const gint64 age = self->end - word->last_frame;

    if (steno_parakeet_is_doubtful (self, n)
            ? age < MAX (DOUBT, policy->hold)
            : !(has_next && word->is_agreed && is_whole (self, word) &&
                  (is_due || word[1].frame <= self->end - edge)) &&
                age < policy->hold + (is_hasty ? SECOND_THOUGHT : 0))
      break;
  }
  return n;
}

/* Freezes the rows before @frame, and in the lower layers those before @lower_frame. */
static void
freeze (StenoParakeetRecognizer *self, gint64 frame, gint64 lower_frame)
{
  const gint64 settled = self->frozen + self->n_settled * ROW;

  frame = CLAMP (frame, self->frozen, self->kept_end);
  lower_frame = CLAMP (lower_frame, MAX (frame, settled), self->kept_end);
  self->position += (frame - self->frozen) / ROW;
  self->n_settled = (lower_frame - frame) / ROW;
  self->frozen = frame;
}

/* The latest frame up to @frame at which a row starts. */
static gint64
snap (const StenoParakeetRecognizer *self, gint64 frame)
{
  return self->end - (self->end - frame + ROW - 1) / ROW * ROW;
}

/* Starts a window without words again at @start. The model can stay deaf to a sentence that it came
 * in on, so what is left behind gets a second look, with as much as there is after it. */
static gboolean
drop_wordless (
    StenoParakeetRecognizer *self, gint64 start, GCancellable *cancellable, GError **error)
{
  const guint n_final = self->transcript->n_final;

  if (start > self->explained) {
    const gint64 cut = steno_frames_find_quietest (
        self->frames, MAX (start, self->end - 3 * RINGING), self->end - RINGING);

    if (!steno_parakeet_explain (self, cut, cancellable, error))
      return FALSE;
    if (self->transcript->n_final > n_final)
      start = snap (self, cut);
  }
  restart (self, start, "it gave no words");
  return TRUE;
}

/* Freezes rows, or starts a new window where this one has stopped giving words. */
static gboolean
move_on (StenoParakeetRecognizer *self, GCancellable *cancellable, GError **error)
{
  const guint n_words = self->words->len;
  const gint64 earliest = self->end - REACH - self->policy.step;
  gint64 last = n_words > 0 ? steno_parakeet_get_word (self, n_words - 1)->last_frame : -1;

  /* A guess may lack words that have left, and a new window must not go back over them. */
  if (self->has_history)
    last = MAX (last, self->history.words[self->history.n_words - 1].last_frame);
  if (last >= 0 && self->end - last < MAX (STALL, self->policy.hold)) {
    if (self->end - self->first_word >= WARM_UP || self->end - self->frozen > 2 * MAX_FREEZE) {
      freeze (self, self->end - self->policy.redo, self->end - self->policy.lower_redo);
      steno_parakeet_decoder_freeze (&self->decoder, self->frozen);
    }
  } else if (last >= 0) {
    const gint64 start = snap (
        self, CLAMP (last + AFTER_WORD, MAX (earliest, self->frames->first) + ROW - 1, self->end));

    if (!steno_parakeet_commit (self, n_words, TRUE, cancellable, error) ||
        !steno_parakeet_explain (self, start, cancellable, error))
      return FALSE;
    restart (self, start, "the words stopped");
  } else if (self->is_primed ? self->end - self->start >= STALL : self->start < earliest) {
    return drop_wordless (
        self, snap (self, MAX (self->start, earliest + ROW - 1)), cancellable, error);
  }
  return TRUE;
}

/* The next window goes on from this one's speech, which keeps a short reply in its language. */
static void
keep_as_past (StenoParakeetRecognizer *self, gint64 end)
{
  const gint64 whole_end = self->frozen + (end - self->frozen) / ROW * ROW;

  self->is_primed = self->words->len > 0 && whole_end <= self->kept_end;
  if (self->is_primed)
    freeze (self, whole_end, whole_end);
}

/* Whether the audio up to @now is worth a pass. */
static gboolean
has_news (const StenoParakeetRecognizer *self, gint64 now, gboolean closing)
{
  /* A window without words is encoded whole each time, so music and noise take double steps. */
  if (!closing && self->words->len == 0 && self->end - self->start >= REACH &&
      now - self->end < 2 * self->policy.step && self->policy.step < REACH / 4)
    return FALSE;
  return now > self->end &&
      (self->frames->voice_end + RINGING > self->end || self->n_out < self->words->len);
}

gboolean
steno_parakeet_update_live (
    StenoParakeetRecognizer *self, gboolean closing, GCancellable *cancellable, GError **error)
{
  const gint64 now = closing ? steno_parakeet_get_closing_end (self)
                             : self->frozen + (self->frames->end - self->frozen) / ROW * ROW;
  gboolean is_last = FALSE;

  while (!is_last && now > self->frozen && (self->is_stale || has_news (self, now, closing))) {
    const gint64 end = MIN (now, self->end + MAX_STEP);

    if (self->position > MAX_POSITION)
      steno_parakeet_drop_past (self);
    if (!guess (self, end, cancellable, error))
      return FALSE;
    self->is_stale = FALSE;
    is_last = end == now;
    if (!(closing && is_last) &&
        !(steno_parakeet_commit (self, count_ready (self), FALSE, cancellable, error) &&
            move_on (self, cancellable, error)))
      return FALSE;
  }

  if (!closing) {
    steno_parakeet_put_partial_words (self);
    steno_frames_drop_before (self->frames,
        MIN (
            self->frozen - ROW, MAX (self->explained, self->frozen - REACH) - STENO_PARAKEET_LEAD));
    return TRUE;
  }
  if (!steno_parakeet_commit (self, self->words->len, TRUE, cancellable, error) ||
      !steno_parakeet_explain (self, now, cancellable, error))
    return FALSE;
  keep_as_past (self, self->end);
  return TRUE;
}

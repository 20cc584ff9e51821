/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Sound that gave no words is transcribed again, as a file of its own, before it is given up.
 */
#include "audio/speech.h"
#include "models/parakeet/commit.h"
#include "models/parakeet/phrase.h"

#define WORD_TAIL STENO_PARAKEET_WORD_TAIL
#define WORD_LEAD 12 /* before its frame, a word may have begun */
/* This much sound without words deserves a second look: between words, and where there are none. */
#define SKIPPED_SOUND 50
#define LONE_SOUND 10
#define MAX_SECOND_LOOK 500
#define TIGHT_MARGIN 4
#define CLICK 2
#define SHORTEST_WORD 8
#define ONSET_REACH 8 /* after its estimated start, a word has surely begun */
#define SENTENCE_PITCH 50
#define SHORTEST_PIECE 25
#define CONTEXT_AFTER 30

/* Drops the words from @next on, or all if it is not among them. */
static void
keep_words_before (GArray *words, const StenoGuessedWord *next)
{
  guint n = words->len;

  while (n > 0 && !steno_guessed_word_equal (&g_array_index (words, StenoGuessedWord, n - 1), next))
    n--;
  g_array_set_size (words, MAX (n, 1) - 1);
}

/* Transcribes the frames @from to @to - 1 as a file, for the words after those that have left. If
 * they hold the word @next too, it stays out. */
static gboolean
look_again (StenoParakeetRecognizer *self, gint64 from, gint64 to, const StenoGuessedWord *next,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (StenoGuessedWord));
  const StenoParakeetGuess guess = {
    .tokens = self->second_look.tokens, .words = words, .end = G_MAXINT64
  };
  const gint64 earliest = self->explained - WORD_TAIL / 2;

  if (!steno_parakeet_guess_alone (self, &self->second_look, from, to, cancellable, error))
    return FALSE;
  steno_tokens_log ((const StenoToken *) guess.tokens->data, guess.tokens->len, to, " [alone]");
  steno_guessed_words_split (words, guess.tokens);
  if (next) {
    keep_words_before (words, next);
  } else if (from < self->explained) {
    guint n_old = steno_word_history_match (&self->history, NULL, words);

    while (n_old < words->len && steno_parakeet_guess_get_word (&guess, n_old)->frame < earliest)
      n_old++;
    g_array_remove_range (words, 0, n_old);
  }
  steno_debug ("a second look at %.2f to %.2f s gave %u words", STENO_FRAMES_TO_S (from),
      STENO_FRAMES_TO_S (to), words->len);
  for (guint i = 0; i < words->len; i++) {
    if (steno_phrase_is_believed (words, i, self->frames, STENO_HEARD_ON_A_SECOND_LOOK)) {
      steno_parakeet_put_word (
          self, &guess, i, steno_parakeet_guess_get_word (&guess, i)->n_tokens, TRUE);
      self->is_word_open = FALSE;
    }
  }
  return TRUE;
}

/* Whether the frames from @edge on, in the @direction of 1 or -1, begin with silence or a click. */
static gboolean
is_spare (const StenoFrames *frames, gint64 edge, gint64 direction)
{
  const gint64 near = edge + direction * TIGHT_MARGIN, far = near + direction * STENO_LONG_PAUSE;

  return steno_frames_count_voice (frames, MIN (edge, near), MAX (edge, near)) == 0 ||
      steno_frames_count_voice (frames, MIN (edge, far), MAX (edge, far)) <= CLICK;
}

/* Looks at the sound among @from to @to - 1 alone: silence round a word makes it less sure. */
static gboolean
look_alone (StenoParakeetRecognizer *self, gint64 from, gint64 to, GCancellable *cancellable,
    GError **error)
{
  while (from < to && is_spare (self->frames, from, 1))
    from++;
  while (from < to && is_spare (self->frames, to, -1))
    to--;
  if (steno_frames_count_voice (self->frames, from, to) == 0)
    return TRUE;
  return look_again (self, from, to, NULL, cancellable, error);
}

/* An odd start, such as a stammer, can make the model deaf to a whole sentence. */
static gboolean
look_in_pieces (StenoParakeetRecognizer *self, gint64 from, gint64 to, GCancellable *cancellable,
    GError **error)
{
  while (from < to) {
    const gint64 pause =
        steno_frames_find_pause (self->frames, STENO_SHORT_PAUSE, from + SHORTEST_PIECE, to);
    const gint64 end = pause < to ? pause - STENO_SHORT_PAUSE / 2 : to;

    if (steno_frames_count_pitch (self->frames, from, end) >= STENO_VOWEL_FRAMES &&
        !look_alone (self, from, end, cancellable, error))
      return FALSE;
    from = MAX (end, self->explained);
  }
  return TRUE;
}

/* The speech before it keeps a short stretch in its language, but can also be what silences the
 * model. So try with it, then without, and then piece by piece. */
static gboolean
look_at_stretch (StenoParakeetRecognizer *self, gint64 from, gint64 to, GCancellable *cancellable,
    GError **error)
{
  const gint64 explained = self->explained;
  const gint64 lead = MAX (from - STENO_PARAKEET_LEAD, self->frames->first);

  if (self->last_sure > lead && !look_again (self, lead, to, NULL, cancellable, error))
    return FALSE;
  if (self->explained == explained && !look_alone (self, from, to, cancellable, error))
    return FALSE;
  if (self->explained > explained ||
      steno_frames_count_pitch (self->frames, from, to) < SENTENCE_PITCH ||
      steno_frames_find_pause (self->frames, STENO_SHORT_PAUSE, from + SHORTEST_PIECE, to) == to)
    return TRUE;
  return look_in_pieces (self, from, to, cancellable, error);
}

/* Where sound goes on after the first pause since the last word, or @to. That word was written
 * early, perhaps before a pause of its own, so it must have had some sound first. */
static gint64
find_pause_after_words (const StenoParakeetRecognizer *self, gint64 to)
{
  gint64 from = MAX (self->explained - WORD_TAIL, self->frames->first);

  while (from < MIN (to, self->last_start + 2 * SHORTEST_WORD) &&
      self->last_start >= self->frames->first &&
      steno_frames_count_voice (self->frames, self->last_start, from) < SHORTEST_WORD)
    from++;
  return steno_frames_find_pause (self->frames, STENO_SHORT_PAUSE, from, to);
}

/* Narrows @from and @to to the sound between their first and last pauses, if that is voiced. */
static gboolean
find_lone_sound (const StenoParakeetRecognizer *self, gint64 *from, gint64 *to)
{
  const StenoFrames *frames = self->frames;
  gint64 start = find_pause_after_words (self, *to), end = *to;

  if (start < *from - TIGHT_MARGIN)
    start = steno_frames_find_pause (frames, STENO_SHORT_PAUSE, start, end);
  if (steno_frames_count_voice (frames, end - STENO_SHORT_PAUSE / 2, end) > 0) {
    while (end > start && steno_frames_count_voice (frames, end - STENO_LONG_PAUSE, end) > 0)
      end--;
  }
  if (steno_frames_count_voice (frames, start, end) < SHORTEST_WORD ||
      steno_frames_count_pitch (frames, start, end) < STENO_VOWEL_FRAMES)
    return FALSE;
  *from = MAX (start - TIGHT_MARGIN, *from);
  *to = end;
  return TRUE;
}

static gboolean
explain (StenoParakeetRecognizer *self, gint64 frame, gint64 least, GCancellable *cancellable,
    GError **error)
{
  const StenoFrames *frames = self->frames;

  self->explained = MAX (self->explained, frames->first);
  if (self->lost > self->explained - 2 * WORD_TAIL && self->lost < frame)
    least = LONE_SOUND;
  while (self->explained < frame) {
    const gint64 from = self->explained;
    const gint64 to = frame - from <= MAX_SECOND_LOOK
        ? frame
        : steno_frames_find_quietest (frames, from + MAX_SECOND_LOOK / 2, from + MAX_SECOND_LOOK);
    gint64 start = from, end = to;

    if ((steno_frames_count_voice (frames, from, to) >= least ||
            find_lone_sound (self, &start, &end)) &&
        !look_at_stretch (self, start, end, cancellable, error))
      return FALSE;
    self->explained = MAX (self->explained, to);
  }
  return TRUE;
}

gboolean
steno_parakeet_explain (
    StenoParakeetRecognizer *self, gint64 frame, GCancellable *cancellable, GError **error)
{
  const gboolean has_words = self->words->len > 0 || self->has_history;
  const gboolean is_before_word = self->n_out < self->words->len &&
      steno_parakeet_get_word (self, self->n_out)->frame - frame <= WORD_LEAD;
  /* Sound that runs on past @frame with no word is one piece of a longer stretch. */
  const gboolean is_cut = !is_before_word &&
      steno_frames_count_voice (self->frames, frame, frame + WORD_LEAD) > WORD_LEAD / 2;

  return explain (
      self, frame, has_words && !is_cut ? SKIPPED_SOUND : LONE_SOUND, cancellable, error);
}

gboolean
steno_parakeet_explain_before (StenoParakeetRecognizer *self, const StenoGuessedWord *word,
    gint64 start, GCancellable *cancellable, GError **error)
{
  const StenoFrames *frames = self->frames;
  const guint n_final = self->transcript->n_final;
  const gint64 previous = MAX (self->explained - WORD_TAIL, frames->first);
  const gint64 new_start = find_pause_after_words (self, start);
  const gint64 onset = steno_frames_find_pause (
      frames, STENO_SHORT_PAUSE, word->frame - WORD_LEAD - STENO_SHORT_PAUSE, start + ONSET_REACH);
  gint64 to = word->frame - WORD_LEAD;
  const gint64 n_voice = steno_frames_count_voice (frames, self->explained, to);

  /* The word's frame may be early, and lie in the sound before the pause that it follows. */
  if (onset < start + ONSET_REACH && n_voice >= STENO_VOWEL_FRAMES)
    to = onset - STENO_SHORT_PAUSE / 2;
  if (!explain (self, to, SKIPPED_SOUND, cancellable, error))
    return FALSE;
  if (self->transcript->n_final > n_final || n_voice >= SKIPPED_SOUND ||
      !steno_speech_runs_into (frames, previous, new_start, start, start - TIGHT_MARGIN / 2))
    return TRUE;
  /* Of a false start the model writes only one try. The second one is heard with the word that it
   * runs into, since no time says well enough where that begins. */
  return look_again (self, new_start - STENO_SHORT_PAUSE,
      MIN (MAX (word->last_frame, start) + CONTEXT_AFTER, frames->end), word, cancellable, error);
}

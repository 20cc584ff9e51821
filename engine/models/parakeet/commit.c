/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From a guess's words to the transcript: their times and punctuation, and the words that were put
 * to a noise.
 */
#include "models/parakeet/commit.h"

#include "models/parakeet/phrase.h"

#include <math.h>
#include <string.h>

#define ROW STENO_PARAKEET_ROW_FRAMES
#define WORD_TAIL STENO_PARAKEET_WORD_TAIL
#define CLOSING_TAIL 20        /* of silence, encoded after the last sound */
#define SETTLED_EARLINESS (-2) /* with all the audio after it heard */
#define SETTLED_AGE 110
#define MAX_ONSET_SHIFT 20
#define SURE_MARK 0.5f
/* For this long after a sure word a stream is amid speech. */
#define SPEECH_MEMORY 250

void
steno_parakeet_start_window (StenoParakeetRecognizer *self, gint64 frame, const gchar *reason)
{
  steno_debug ("window starts at %.2f s: %s", STENO_FRAMES_TO_S (frame), reason);
  self->start = self->frozen = self->end = frame;
  self->first_word = -1;
  self->n_out = 0;
  self->has_history = self->is_word_open = FALSE;
  g_array_set_size (self->words, 0);
}

gint64
steno_parakeet_get_closing_end (const StenoParakeetRecognizer *self)
{
  return CLAMP (self->frames->voice_end + CLOSING_TAIL, self->end, self->frames->end);
}

gboolean
steno_parakeet_guess_alone (StenoParakeetRecognizer *self, StenoParakeetDecoder *decoder,
    gint64 from, gint64 to, GCancellable *cancellable, GError **error)
{
  StenoNormalizer normalizer;
  const StenoParakeetPass pass = {
    .normalizer = &normalizer,
    .power = steno_frames_get_power (self->frames, from),
    .n_mel_frames = 2 * (to - from),
    .is_alone = TRUE,
  };

  steno_normalizer_init (&normalizer, self->frames, from, to);
  steno_parakeet_decoder_restart (decoder, from);
  return steno_parakeet_runner_encode (self->runner, &pass, cancellable, error) &&
      steno_parakeet_decoder_guess (decoder, from, to, cancellable, error);
}

/* Compares the words that are not out with the @n_pending that were not in the guess before. */
static void
compare_guesses (StenoParakeetRecognizer *self, const StenoGuessedWord *pending, guint n_pending)
{
  if (n_pending > 0 && self->n_out == self->words->len)
    self->lost = pending->last_frame;
  for (guint i = 0; i < MIN (n_pending, self->words->len - self->n_out); i++) {
    StenoGuessedWord *word = &g_array_index (self->words, StenoGuessedWord, self->n_out + i);

    word->is_agreed = steno_guessed_word_equal (word, &pending[i]);
    word->was_followed = i + 1 < n_pending;
    word->moved = word->is_agreed ? word->frame - pending[i].frame : 0;
  }
}

void
steno_parakeet_take_guess (StenoParakeetRecognizer *self, gint64 end)
{
  const guint n_pending = self->words->len - self->n_out;
  const StenoGuessedWord *pending = n_pending ? steno_parakeet_get_word (self, self->n_out) : NULL;
  GArray *words = self->earlier;
  guint first = 0;

  self->earlier = self->words;
  self->words = words;
  steno_guessed_words_split (words, self->decoder.tokens);
  self->n_out = self->has_history ? steno_word_history_match (&self->history, pending, words) : 0;
  compare_guesses (self, pending, n_pending);
  if (self->n_out > 0) {
    const StenoGuessedWord *last = steno_parakeet_get_word (self, self->n_out - 1);

    first = last->first;
    /* The last word that left has moved since, and a second look must not hear its end. */
    if (last->frame < self->explained + WORD_TAIL)
      self->explained = MAX (self->explained, last->last_frame + WORD_TAIL);
  }
  self->end = end;
  steno_tokens_log (&g_array_index (self->decoder.tokens, StenoToken, first),
      self->decoder.tokens->len - first, end, "");
}

/* How many frames before its true time word @index was written. Near the newest audio the model
 * runs ahead of the speech, by about 0.2 s. It does less so where it then had to wait for the next
 * word, or has already moved the word. The weights are a regression on aligned LibriSpeech. */
static gint64
get_earliness (const StenoParakeetGuess *guess, guint index)
{
  const StenoGuessedWord *word = steno_parakeet_guess_get_word (guess, index);
  const gint64 next =
      index + 1 < guess->words->len ? word[1].frame : word->last_frame + STENO_PHRASE_GAP;

  if (guess->end - SETTLED_AGE > word->frame)
    return SETTLED_EARLINESS;
  return lrint (20 - 0.35 * (double) MIN (next - word->frame, 30) -
      0.3 * (double) MIN (next - word->last_frame, 30) -
      0.52 * (double) CLAMP (word->moved, -8, 24) -
      0.26 * (double) MAX (guess->end - word->frame - 60, 0));
}

static gint64
get_start (const StenoParakeetRecognizer *self, const StenoParakeetGuess *guess, guint index)
{
  const gint64 start =
      steno_parakeet_guess_get_word (guess, index)->frame + get_earliness (guess, index);

  /* No word starts in silence. */
  for (gint64 frame = start; frame < start + MAX_ONSET_SHIFT; frame++) {
    if (steno_frames_count_voice (self->frames, frame, frame + 1) > 0)
      return frame;
  }
  return start;
}

/* In hurried speech the model can go a minute without a mark, which no caption can break well. */
static gboolean
needs_comma (const StenoParakeetRecognizer *self, const StenoParakeetGuess *guess, guint index)
{
  const StenoGuessedWord *word = steno_parakeet_guess_get_word (guess, index);

  return word->n_marks == 0 && index + 1 < guess->words->len &&
      steno_clause_needs_comma (self->n_unpunctuated + 1, word[1].frame - word->last_frame);
}

void
steno_parakeet_put_word (StenoParakeetRecognizer *self, const StenoParakeetGuess *guess,
    guint index, guint n_tokens, gboolean is_final)
{
  const StenoGuessedWord *word = steno_parakeet_guess_get_word (guess, index);
  const gboolean adds_comma = is_final && needs_comma (self, guess, index);
  g_autofree StenoToken *tokens = g_new (StenoToken, n_tokens + 1);
  g_autoptr (GString) capital = NULL;
  gint64 end = word->last_frame + get_earliness (guess, index) + WORD_TAIL;

  memcpy (
      tokens, &g_array_index (guess->tokens, StenoToken, word->first), n_tokens * sizeof *tokens);
  tokens[n_tokens] = (StenoToken){ .bytes = (const guint8 *) ",", .size = 1, .is_mark = TRUE };
  if (index + 1 < guess->words->len)
    end = MIN (end + WORD_TAIL, get_start (self, guess, index + 1));
  /* The full stop that left with the last word may be gone from this guess. */
  if (is_final && self->ended_sentence && tokens->size > 1 && tokens->bytes[0] == ' ' &&
      g_utf8_validate_len ((const gchar *) tokens->bytes, tokens->size, NULL)) {
    const gchar *letter = (const gchar *) tokens->bytes + 1, *rest = g_utf8_next_char (letter);

    capital =
        g_string_append_unichar (g_string_new (" "), g_unichar_totitle (g_utf8_get_char (letter)));
    g_string_append_len (capital, rest, letter - 1 + tokens->size - rest);
    tokens->bytes = (const guint8 *) capital->str;
    tokens->size = capital->len;
  }
  steno_transcript_add (self->transcript, tokens, n_tokens + adds_comma,
      get_start (self, guess, index) * STENO_FRAME_NS, end * STENO_FRAME_NS, is_final);
  if (!is_final)
    return;
  for (guint i = 0; i < n_tokens; i++)
    steno_bias_note_final (&self->bias, tokens[i].id);
  if (word->probability >= STENO_SURE_WORD)
    self->last_sure = word->last_frame;
  self->last_start = get_start (self, guess, index);
  self->explained = MAX (self->explained, word->last_frame + WORD_TAIL);
  self->n_unpunctuated =
      steno_token_ends_clause (&tokens[n_tokens + adds_comma - 1]) ? 0 : self->n_unpunctuated + 1;
  self->is_word_open = !adds_comma && n_tokens == word->n_tokens - word->n_marks;
  self->ended_sentence =
      !self->is_word_open && !self->transcript->in_utterance && index + 1 == guess->words->len;
}

gboolean
steno_parakeet_is_doubtful (const StenoParakeetRecognizer *self, guint index)
{
  const gboolean is_amid_speech = self->last_sure >= 0 &&
      steno_parakeet_get_word (self, index)->frame - self->last_sure < SPEECH_MEMORY;

  return !steno_phrase_is_believed (self->words, index, self->frames,
      is_amid_speech ? STENO_HEARD_AMID_SPEECH : STENO_HEARD_AFTER_NO_SPEECH);
}

/* The letters and punctuation that the last word has gained since it left. */
static void
put_late_rest (StenoParakeetRecognizer *self, const StenoParakeetGuess *guess)
{
  StenoGuessedWord *before = &self->history.words[self->history.n_words - 1];
  const StenoGuessedWord *word = steno_parakeet_guess_get_word (guess, self->n_out - 1);
  const StenoToken *tokens = &g_array_index (guess->tokens, StenoToken, word->first);
  const gboolean has_grown = steno_guessed_word_extends (word, before);
  g_autoptr (GString) text = g_string_new (NULL);
  StenoToken rest = { .probability = word->probability, .is_spoken = TRUE, .is_mark = !has_grown };
  const gchar *at;

  for (guint i = has_grown ? 0 : word->n_tokens - word->n_marks; i < word->n_tokens; i++)
    g_string_append_len (text, (const gchar *) tokens[i].bytes, (gssize) tokens[i].size);
  if (!g_utf8_validate_len (text->str, text->len, NULL))
    return;
  at = text->str;
  for (guint n = 0; has_grown && n < before->n_letters; at = g_utf8_next_char (at))
    n += g_unichar_isalnum (g_utf8_get_char (at));
  rest.bytes = (const guint8 *) at;
  rest.size = strlen (at);
  steno_transcript_add (self->transcript, &rest, 1, 0,
      has_grown ? (word->last_frame + WORD_TAIL / 2) * STENO_FRAME_NS : 0, TRUE);
  if (has_grown)
    *before = *word;
  if (steno_token_ends_clause (&tokens[word->n_tokens - 1]))
    self->n_unpunctuated = 0;
}

/* Held to the wrong script, the model writes little, and most of that is refused. */
static void
check_script (StenoParakeetRecognizer *self, const StenoGuessedWord *word)
{
  g_autoptr (GError) warning = NULL;

  if (!steno_bias_misfits (
          &self->bias, &g_array_index (self->decoder.tokens, StenoToken, word->first)) ||
      !self->warning)
    return;
  warning = g_error_new (STENO_ERROR, STENO_ERROR_LANGUAGE,
      "The speech does not seem to be in the language that was given, %s, and words are being "
      "lost. Give its own language, or auto.",
      self->language);
  self->warning (warning, self->user_data);
}

gboolean
steno_parakeet_commit (StenoParakeetRecognizer *self, guint n_words, gboolean is_last,
    GCancellable *cancellable, GError **error)
{
  const StenoParakeetGuess guess = {
    .tokens = self->decoder.tokens, .words = self->words, .end = is_last ? G_MAXINT64 : self->end
  };

  if (self->is_word_open && self->n_out > 0 && (is_last || self->n_out < n_words)) {
    put_late_rest (self, &guess);
    self->is_word_open = FALSE;
  }
  for (; self->n_out < n_words; self->n_out++) {
    const StenoGuessedWord *word = steno_parakeet_guess_get_word (&guess, self->n_out);
    const StenoToken *last =
        &g_array_index (guess.tokens, StenoToken, word->first + word->n_tokens - 1);
    /* A full stop at the newest audio often marks only that. */
    const gboolean has_doubtful_marks =
        !is_last && self->n_out + 1 == self->words->len && last->probability < SURE_MARK;

    check_script (self, word);
    if (!steno_parakeet_is_doubtful (self, self->n_out)) {
      if (!steno_parakeet_explain_before (
              self, word, get_start (self, &guess, self->n_out), cancellable, error))
        return FALSE;
      steno_parakeet_put_word (self, &guess, self->n_out,
          word->n_tokens - (has_doubtful_marks ? word->n_marks : 0), TRUE);
    } else {
      steno_debug ("word at %.2f s refused: it has %.2f, in a doubtful phrase",
          STENO_FRAMES_TO_S (word->frame), word->probability);
      self->is_word_open = FALSE;
      self->lost = word->last_frame;
    }
    if (!self->has_history)
      self->history.n_words = 0;
    self->has_history = TRUE;
    steno_word_history_add (&self->history, word);
  }
  return TRUE;
}

void
steno_parakeet_put_partial_words (StenoParakeetRecognizer *self)
{
  const StenoParakeetGuess guess = {
    .tokens = self->decoder.tokens, .words = self->words, .end = self->end
  };

  for (guint i = self->n_out; i < self->words->len; i++) {
    if (!steno_parakeet_is_doubtful (self, i))
      steno_parakeet_put_word (
          self, &guess, i, steno_parakeet_guess_get_word (&guess, i)->n_tokens, FALSE);
  }
}

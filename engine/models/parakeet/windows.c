/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * At a long latency each stretch of audio is encoded once, whole, as the model was trained. Windows
 * are under 30 s, since it drops sentences from longer ones, and are cut between two words.
 */
#include "models/parakeet/recognizer.h"

#include <string.h>

#define LOOK_AHEAD 75 /* a word that leaves has this much audio after it */
#define SENTENCE_BONUS 25
#define LAST_TOKEN 6 /* a word's last token lasts at least this long */
#define CUT_MARGIN 4

static gboolean
ends_sentence (const StenoParakeetRecognizer *self, const StenoGuessedWord *word)
{
  const StenoToken *token =
      &g_array_index (self->decoder.tokens, StenoToken, word->first + word->n_tokens - 1);

  return memchr (".?!", token->bytes[token->size - 1], 3) != NULL;
}

/* Returns the frame of the widest gap in the window's last third, at a sentence's end if there is
 * one, and sets @n_words to the words before it. */
static gint64
choose_cut (const StenoParakeetRecognizer *self, guint *n_words)
{
  const gint64 latest = self->end - LOOK_AHEAD, earliest = latest - self->policy.window / 3;
  gint64 best_score = G_MININT64, from = earliest, to = latest;

  *n_words = 0;
  for (guint n = 0; n <= self->words->len; n++) {
    const StenoGuessedWord *before = n > 0 ? steno_parakeet_get_word (self, n - 1) : NULL;
    const gint64 gap_start = before ? before->last_frame : self->start;
    const gint64 gap_end =
        n < self->words->len ? steno_parakeet_get_word (self, n)->frame : self->end;
    const gint64 score =
        gap_end - gap_start + (before && ends_sentence (self, before) ? SENTENCE_BONUS : 0);

    if (gap_end >= earliest && (gap_start < latest || best_score == G_MININT64) &&
        score > best_score) {
      best_score = score;
      *n_words = n;
      from = MAX (gap_start + MAX ((gap_end - gap_start) / 3, LAST_TOKEN), earliest);
      to = gap_end;
    }
  }
  /* Where the words end early, what follows may be speech that the model has dropped. */
  to = MIN (to, MAX (latest, from) + CUT_MARGIN);
  return steno_frames_find_quietest (self->frames, MIN (from, to - 1), to);
}

static gboolean
transcribe (StenoParakeetRecognizer *self, gint64 end, gboolean closing, GCancellable *cancellable,
    GError **error)
{
  guint n_words;
  gint64 cut;

  g_array_set_size (self->words, self->n_out = 0);
  if (!steno_parakeet_guess_alone (self, &self->decoder, self->start, end, cancellable, error))
    return FALSE;
  steno_parakeet_take_guess (self, end);

  n_words = self->words->len;
  cut = closing ? end : choose_cut (self, &n_words);
  if (!steno_parakeet_commit (self, MAX (n_words, self->n_out), TRUE, cancellable, error) ||
      !steno_parakeet_explain (self, cut, cancellable, error))
    return FALSE;
  if (!closing) {
    /* The words after the cut stay, as the partial result. */
    steno_debug ("window cut at %.2f s", STENO_FRAMES_TO_S (cut));
    self->start = cut;
    self->has_history = FALSE;
    steno_frames_drop_before (self->frames, cut);
  }
  return TRUE;
}

gboolean
steno_parakeet_update_window (
    StenoParakeetRecognizer *self, gboolean closing, GCancellable *cancellable, GError **error)
{
  const gint64 end = closing ? steno_parakeet_get_closing_end (self) : self->frames->end;

  if (end >= self->start + (closing ? 1 : self->policy.window) &&
      !transcribe (self, end, closing, cancellable, error))
    return FALSE;
  if (!closing)
    steno_parakeet_put_partial_words (self);
  return TRUE;
}

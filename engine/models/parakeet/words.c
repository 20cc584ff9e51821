/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/words.h"

#include <math.h>
#include <string.h>

/* How far the last word that left may have moved since, in frames of 20 ms. */
#define MAX_LATER 48
#define MAX_EARLIER 32
/* As many frames of movement cost as much as one wrong letter. */
#define FRAMES_A_LETTER 40
#define MAX_LETTERS (STENO_N_REMEMBERED_WORDS * STENO_GUESSED_MAX_LETTERS)

static void
add_letters (StenoGuessedWord *word, const StenoToken *token)
{
  const gchar *at = (const gchar *) token->bytes, *end;

  g_utf8_validate_len (at, token->size, &end);
  for (; at < end; at = g_utf8_next_char (at)) {
    if (g_unichar_isalnum (g_utf8_get_char (at)) && word->n_letters < STENO_GUESSED_MAX_LETTERS)
      word->letters[word->n_letters++] = g_unichar_tolower (g_utf8_get_char (at));
  }
}

void
steno_guessed_words_split (GArray *words, const GArray *list)
{
  g_array_set_size (words, 0);
  for (guint first = 0, length; first < list->len; first += length) {
    const StenoToken *tokens = &g_array_index (list, StenoToken, first);
    StenoGuessedWord word = { .first = first };
    float log_sum = 0;
    guint n_spoken = 0;

    word.n_tokens = length = steno_word_get_length (tokens, list->len - first);
    word.frame = steno_word_get_frame (tokens, length);
    for (guint i = 0; i < length; i++) {
      word.n_marks = tokens[i].is_mark ? word.n_marks + 1 : 0;
      if (tokens[i].is_mark)
        continue;
      add_letters (&word, &tokens[i]);
      word.last_frame = tokens[i].frame;
      log_sum += logf (MAX (tokens[i].unbanned, G_MINFLOAT));
      n_spoken++;
    }
    if (n_spoken > 0) {
      word.probability = expf (log_sum / (float) n_spoken);
      g_array_append_val (words, word);
    }
  }
}

gboolean
steno_guessed_word_equal (const StenoGuessedWord *a, const StenoGuessedWord *b)
{
  return a->n_letters == b->n_letters &&
      memcmp (a->letters, b->letters, a->n_letters * sizeof (gunichar)) == 0;
}

gboolean
steno_guessed_word_extends (const StenoGuessedWord *word, const StenoGuessedWord *before)
{
  return word->n_letters > before->n_letters && ABS (word->frame - before->frame) <= MAX_EARLIER &&
      memcmp (word->letters, before->letters, before->n_letters * sizeof (gunichar)) == 0;
}

void
steno_word_history_add (StenoWordHistory *history, const StenoGuessedWord *word)
{
  if (history->n_words == STENO_N_REMEMBERED_WORDS)
    memmove (history->words, history->words + 1, --history->n_words * sizeof *word);
  history->words[history->n_words++] = *word;
}

/* Writes the last letters of @words, at most @limit, from the end backwards. */
static guint
spell_backwards (const StenoGuessedWord *words, guint n_words, guint limit, gunichar *letters)
{
  guint n = 0;

  while (n_words-- > 0 && n < limit) {
    for (guint i = words[n_words].n_letters; i-- > 0 && n < limit;)
      letters[n++] = words[n_words].letters[i];
  }
  return n;
}

/* The edit distance from @a to the start of @b that suits it best, of @n_least or more. */
static guint
get_edit_distance (const gunichar *a, guint n_a, const gunichar *b, guint n_b, guint n_least)
{
  guint costs[MAX_LETTERS + 1], least = G_MAXUINT;

  for (guint j = 0; j <= n_b; j++)
    costs[j] = j;
  for (guint i = 0; i < n_a; i++) {
    guint diagonal = costs[0]++;

    for (guint j = 0; j < n_b; j++) {
      const guint cost = MIN (diagonal + (a[i] != b[j]), MIN (costs[j], costs[j + 1]) + 1);

      diagonal = costs[j + 1];
      costs[j + 1] = cost;
    }
  }
  for (guint j = MIN (n_least, n_b); j <= n_b; j++)
    least = MIN (least, costs[j]);
  return least;
}

/* The edit distance from @word to the start of what @words spell. */
static guint
get_distance_ahead (const StenoGuessedWord *word, const StenoGuessedWord *words, guint n_words)
{
  gunichar letters[2 * STENO_GUESSED_MAX_LETTERS];
  guint n = 0;

  for (guint i = 0; i < n_words && n < word->n_letters; n += words[i++].n_letters)
    memcpy (letters + n, words[i].letters, words[i].n_letters * sizeof *letters);
  return get_edit_distance (word->letters, word->n_letters, letters, n, 0);
}

guint
steno_word_history_match (
    const StenoWordHistory *history, const StenoGuessedWord *next, const GArray *list)
{
  const StenoGuessedWord *words = (const StenoGuessedWord *) list->data, *last;
  gunichar said[MAX_LETTERS], guessed[MAX_LETTERS];
  const guint n_said = spell_backwards (history->words, history->n_words, MAX_LETTERS, said);
  gint64 least = G_MAXINT64;
  guint best = list->len;

  if (history->n_words == 0)
    return 0;
  last = &history->words[history->n_words - 1];
  for (guint n = 0; n <= list->len && (n == 0 || words[n - 1].frame <= last->frame + MAX_LATER);
       n++) {
    guint n_guessed, n_whole, n_added = 0;
    gint64 cost;

    if (n < list->len && words[n].frame < last->frame - MAX_EARLIER)
      continue;
    /* The last word may have grown, as "box" into "boxcar". That counts as one wrong letter. */
    if (n > 0 && steno_guessed_word_extends (&words[n - 1], last))
      n_added = words[n - 1].n_letters - last->n_letters;
    /* A long new word must not pass for a short old one with a letter or two in common. */
    n_whole = n > 0 ? words[n - 1].n_letters - n_added : 0;
    n_guessed =
        spell_backwards (words, n, MIN (2 * n_said + n_whole + n_added, MAX_LETTERS), guessed);
    cost = (gint64) FRAMES_A_LETTER *
            (get_edit_distance (said, n_said, guessed + n_added, n_guessed - n_added, n_whole) +
                (n_added > 0)) +
        (n > 0 ? MIN (ABS (words[n - 1].frame - last->frame), MAX_LATER) : MAX_LATER);
    /* What follows shows that "mister" is "Mr" spelt anew. At a lower weight, it never pays for
     * passing over a new word. */
    if (next)
      cost +=
          FRAMES_A_LETTER * 3 / 4 * (gint64) get_distance_ahead (next, words + n, list->len - n);
    if (cost < least) {
      least = cost;
      best = n;
    }
  }
  return best;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/phrase.h"

#include "audio/speech.h"

/* Probabilities below STENO_SURE_WORD. */
#define LIKELY 0.8f
#define PLAUSIBLE 0.65f
#define POSSIBLE 0.45f
/* A word's sound lies within so many frames of its tokens, which come early at the newest audio. */
#define SOUND_BEFORE 12
#define SOUND_AFTER 20
#define LATEST_SOUND 30
#define SHORTEST_SOUND 8 /* of a phrase */
#define LEAST_SOUND 3    /* of a word */
/* A voice has a pitch in this share of its sound. */
#define VOWEL_SHARE 0.3f

/* "Mm-hmm", "Uh", "Huh" and their like, which is how the model spells any hum or grunt. */
static gboolean
is_hesitation (const StenoGuessedWord *word)
{
  for (guint i = 0; i < word->n_letters; i++) {
    if (!g_utf8_strchr ("hmu", -1, word->letters[i]))
      return FALSE;
  }
  return TRUE;
}

/* The model spells most other noises as one of these, at about the probability of an unclear word.
 */
static gboolean
is_interjection (const StenoGuessedWord *word)
{
  static const gchar *const spellings[] = { "yeah", "ha", "oh", "what", NULL };
  g_autofree gchar *text = g_ucs4_to_utf8 (word->letters, word->n_letters, NULL, NULL, NULL);

  return is_hesitation (word) || g_strv_contains (spellings, text);
}

/* Frames that are no longer kept count as sound. */
static gint64
count_sound (const StenoFrames *frames, const StenoGuessedWord *first, const StenoGuessedWord *last)
{
  const gint64 from = first->frame - SOUND_BEFORE;

  return MAX (frames->first - first->frame, 0) +
      steno_frames_count_voice (frames, from, last->last_frame + SOUND_AFTER);
}

/* Whether the sound has a voice's pitch, which clatter lacks, and stops, as music does not. */
static gboolean
is_reply (const StenoFrames *frames, const StenoGuessedWord *first, const StenoGuessedWord *last)
{
  const gint64 after = MIN (last->last_frame + STENO_PHRASE_GAP, frames->end);
  const gint64 n_pitched = steno_frames_count_pitch (
      frames, first->frame - SOUND_BEFORE, last->last_frame + SOUND_AFTER);

  return n_pitched >= STENO_VOWEL_FRAMES &&
      (float) n_pitched >= VOWEL_SHARE * (float) count_sound (frames, first, last) &&
      (steno_frames_count_voice (frames, after - STENO_LONG_PAUSE, after) == 0 ||
          steno_frames_find_pause (frames, 2 * STENO_LONG_PAUSE, last->last_frame, after) < after);
}

gboolean
steno_phrase_is_believed (
    const GArray *words, guint index, const StenoFrames *frames, StenoHeard heard)
{
  const StenoGuessedWord *start = (const StenoGuessedWord *) words->data, *word = start + index;
  const StenoGuessedWord *first = word, *last = word;
  float best = 0, mean = 0;

  while (first > start && first->frame - first[-1].last_frame < STENO_PHRASE_GAP)
    first--;
  while (last + 1 < start + words->len && last[1].frame - last->last_frame < STENO_PHRASE_GAP)
    last++;
  for (const StenoGuessedWord *at = first; at <= last; at++) {
    if (heard == STENO_HEARD_AMID_SPEECH || !is_hesitation (at))
      best = MAX (best, at->probability);
    mean += at->probability / (float) (last + 1 - first);
  }

  if (best < POSSIBLE ||
      (count_sound (frames, first, last) < SHORTEST_SOUND && mean < STENO_SURE_WORD))
    return FALSE;
  /* The model likes to go on in the silence after a sentence or a list. A token comes early rather
   * than late, so a real word has some of its sound after it. */
  if (word->frame >= frames->first &&
      steno_frames_count_voice (frames, word->frame, word->last_frame + LATEST_SOUND) <
          LEAST_SOUND &&
      (word->probability < STENO_SURE_WORD || mean < PLAUSIBLE))
    return FALSE;
  if (heard == STENO_HEARD_ON_A_SECOND_LOOK)
    return (mean >= PLAUSIBLE && best >= LIKELY) ||
        (mean >= (is_interjection (first) ? PLAUSIBLE : POSSIBLE) &&
            is_reply (frames, first, last));
  return best >= STENO_SURE_WORD || heard == STENO_HEARD_AMID_SPEECH || mean >= LIKELY ||
      is_reply (frames, first, last);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/speech.h"

/* Ratios of power: between a syllable and the dip before it, and to the loudest so far. The burst
 * that ends "eight" follows a dip too, but stays weak. */
#define DIP 3.0f
#define WEAKEST 0.1f
#define LASTING_FRAMES 3 /* the vowel of "kept" is hardly longer */
#define ONSET_FRAMES 6   /* within which a syllable's pitch sets in */
#define QUIET_LOG10 1.5f
#define LEVEL_REACH 30 /* into the next word */

/* The loudness that lasts from frame @at on, as far as that has been heard. A
 * click or a burst has none. */
static float
get_lasting_loudness (const StenoFrames *frames, gint64 at)
{
  float least = G_MAXFLOAT;

  for (gint64 i = at; i < MIN (at + LASTING_FRAMES, frames->end); i++)
    least = MIN (least, frames->items[i - frames->first].loudness);
  return least;
}

gint64
steno_speech_find_syllable (const StenoFrames *frames, gint64 from, gint64 earliest, gint64 to)
{
  float loudest = 0, peak = 0, dip = G_MAXFLOAT;

  for (gint64 at = MAX (from, frames->first); at < MIN (to, frames->end); at++) {
    const float loudness = frames->items[at - frames->first].loudness;

    if (loudness / DIP > dip && loudness >= WEAKEST * loudest &&
        get_lasting_loudness (frames, at) * DIP >= WEAKEST * loudest) {
      if (at >= earliest)
        return at;
      peak = 0;
      dip = G_MAXFLOAT;
    }
    loudest = MAX (loudest, loudness);
    peak = MAX (peak, loudness);
    if (loudness * DIP < peak)
      dip = MIN (dip, loudness);
  }
  return to;
}

gboolean
steno_speech_runs_into (
    const StenoFrames *frames, gint64 previous, gint64 from, gint64 next, gint64 to)
{
  guint n_syllables = 0;

  for (gint64 at = from; at < next; at++) {
    if (steno_frames_count_voice (frames, at - STENO_LONG_PAUSE, at) == 0)
      from = at;
  }
  for (gint64 at = from - 1; (at = steno_speech_find_syllable (frames, previous, at, to)) < to;
       at += STENO_VOWEL_FRAMES)
    n_syllables +=
        steno_frames_count_pitch (frames, at, at + ONSET_FRAMES) >= STENO_VOWEL_FRAMES / 2;
  return n_syllables >= 2 && steno_frames_count_pitch (frames, from, to) >= 2 * STENO_VOWEL_FRAMES;
}

gboolean
steno_speech_find_quiet_voice (
    const StenoFrames *frames, gint64 from, gint64 to, gint64 *start, gint64 *end)
{
  const float loud_log10 = steno_frames_get_level_log10 (frames, from, to + LEVEL_REACH);
  gint64 at = steno_frames_find_pause (frames, STENO_LONG_PAUSE, from, to);
  gboolean is_found = FALSE;

  while (at < to) {
    const gint64 next = steno_frames_find_pause (frames, STENO_LONG_PAUSE, at, to);
    const gboolean is_quiet =
        steno_frames_get_own_level_log10 (frames, at, next) + QUIET_LOG10 < loud_log10;

    /* A sound that goes on after @to may be the soft start of a loud word. */
    if ((is_found && !is_quiet) ||
        (next == to && steno_frames_count_voice (frames, to - STENO_SHORT_PAUSE, to) > 0))
      break;
    if (!is_found && is_quiet &&
        steno_frames_count_pitch (frames, at, next) >= STENO_VOWEL_FRAMES) {
      is_found = TRUE;
      *start = at - STENO_LONG_PAUSE;
    }
    *end = next < to ? next - STENO_SHORT_PAUSE : to;
    at = next;
  }
  return is_found;
}

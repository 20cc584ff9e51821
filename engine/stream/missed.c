/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stream/missed.h"

/* Lengths are frames of 20 ms. */

#define MARGIN 15     /* by which a word's times may be out */
#define CONSONANTS 15 /* the longest gap between vowels that is still speech */
#define SHORTEST_WORD 8

void
steno_missed_init (StenoMissed *missed)
{
  missed->waiting = g_array_new (FALSE, FALSE, sizeof (gint64));
  steno_missed_reset (missed);
}

void
steno_missed_reset (StenoMissed *missed)
{
  *missed =
      (StenoMissed){ .waiting = g_array_set_size (missed->waiting, 0), .last = -CONSONANTS - 1 };
}

void
steno_missed_clear (StenoMissed *missed)
{
  g_array_unref (missed->waiting);
}

void
steno_missed_push (StenoMissed *missed, const StenoFrames *frames)
{
  const gint64 frame = frames->end - 1;

  if (steno_frames_count_pitch (frames, frame, frames->end) > 0)
    g_array_append_val (missed->waiting, frame);
}

/* Gives up the waiting frames before @end, and returns the length of the speech among them. */
static gint64
give_up (StenoMissed *missed, gint64 end)
{
  const gint64 *frames = (const gint64 *) missed->waiting->data;
  gint64 n_frames = 0;
  guint i;

  for (i = 0; i < missed->waiting->len && frames[i] < end; i++) {
    if (frames[i] < missed->covered)
      continue;
    if (frames[i] - missed->last > CONSONANTS) {
      missed->last = frames[i] - 1;
      missed->n_run_frames = 0;
      missed->is_counting = FALSE;
    }
    missed->n_run_frames += frames[i] - missed->last;
    missed->last = frames[i];
    missed->is_counting |= missed->n_run_frames >= SHORTEST_WORD;
    if (missed->is_counting) {
      n_frames += missed->n_run_frames;
      missed->n_run_frames = 0;
    }
  }
  g_array_remove_range (missed->waiting, 0, i);
  return n_frames;
}

guint64
steno_missed_settle (StenoMissed *missed, const StenoTranscript *transcript)
{
  gint64 n_frames = 0;

  for (guint i = 0; i < transcript->n_final; i++) {
    const StenoWord *word = &g_array_index (transcript->words, StenoWord, i);

    n_frames += give_up (missed, (gint64) word->start_ns / STENO_FRAME_NS - MARGIN);
    missed->covered = (gint64) word->end_ns / STENO_FRAME_NS + MARGIN;
  }
  n_frames += give_up (missed, (gint64) transcript->settled_ns / STENO_FRAME_NS - MARGIN);
  return n_frames * STENO_FRAME_NS;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Groups words into cues of two lines, broken at punctuation and pauses.
 */
#include "gst/text/cues.h"

#include "gst/text/lines.h"

#define SHORTEST_CUE GST_SECOND
/* A breath: a place to break a full cue, though no reason to end one. */
#define BREATH (300 * GST_MSECOND)
/* How many characters of imbalance a line break after punctuation is worth. */
#define CLAUSE_BONUS 24
/* A full cue is not broken early if that leaves it narrower than this. */
#define NARROWEST_BREAK 24

/* How many of the first @n_words go on the upper line, or 0 if they do not fit two lines. */
static guint
choose_line_break (const GArray *cue, guint n_words)
{
  guint best = 0;
  gint best_cost = G_MAXINT;

  if (steno_lines_get_width (cue, 0, n_words) <= STENO_LINE_WIDTH)
    return n_words;
  for (guint n_upper = 1; n_upper < n_words; n_upper++) {
    gint upper = steno_lines_get_width (cue, 0, n_upper);
    gint lower = steno_lines_get_width (cue, n_upper, n_words - n_upper);
    gint cost = ABS (upper - lower) -
        (steno_lines_ends_clause (steno_words_at (cue, n_upper - 1)) ? CLAUSE_BONUS : 0);

    if (upper <= STENO_LINE_WIDTH && lower <= STENO_LINE_WIDTH && cost < best_cost) {
      best = n_upper;
      best_cost = cost;
    }
  }
  return best;
}

static void
send_words (GArray *cue, guint n_words, GstClockTime limit, StenoTimeline *timeline)
{
  GstClockTime start = steno_words_at (cue, 0)->start;
  GstClockTime spoken_end = steno_words_at (cue, n_words - 1)->end;
  GstClockTime end = MAX (spoken_end, MIN (start + SHORTEST_CUE, limit));

  steno_timeline_put (timeline, steno_lines_format (cue, choose_line_break (cue, n_words), n_words),
      steno_words_copy (cue, 0, n_words), start, MIN (end, start + STENO_LONGEST_CUE));
  g_array_remove_range (cue, 0, n_words);
}

static gboolean
is_overfull (const GArray *cue)
{
  GstClockTime duration = steno_words_last (cue)->end - steno_words_at (cue, 0)->start;

  return cue->len > 1 && (duration > STENO_LONGEST_CUE || choose_line_break (cue, cue->len) == 0);
}

/* How many words of an overfull cue to send: up to its last clause, else its last breath, else all
 * but the word that did not fit. */
static guint
choose_cue_break (const GArray *cue)
{
  guint breath = 0;

  for (guint n = cue->len - 1; n > 0 && steno_lines_get_width (cue, 0, n) >= NARROWEST_BREAK; n--) {
    const StenoTimedWord *word = steno_words_at (cue, n - 1);

    if (steno_lines_ends_clause (word))
      return n;
    if (breath == 0 && steno_words_at (cue, n)->start >= word->end + BREATH)
      breath = n;
  }
  return breath > 0 ? breath : cue->len - 1;
}

void
steno_cue_add (GArray *cue, const StenoTimedWord *word, StenoTimeline *timeline)
{
  if (steno_lines_can_join (cue, word))
    steno_words_extend (cue, word);
  else
    steno_words_append (cue, word);

  while (is_overfull (cue)) {
    guint n_words = choose_cue_break (cue);

    send_words (cue, n_words, steno_words_at (cue, n_words)->start, timeline);
  }
}

gboolean
steno_cue_is_over (const GArray *cue, GstClockTime time)
{
  return time >= steno_words_last (cue)->end + STENO_CUE_PAUSE ||
      time >= steno_words_at (cue, 0)->start + STENO_LONGEST_CUE;
}

void
steno_cue_close (GArray *cue, GstClockTime limit, StenoTimeline *timeline)
{
  if (cue->len > 0)
    send_words (cue, cue->len, limit, timeline);
}

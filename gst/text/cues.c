/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Breaks the waiting words into cues, and each cue into lines, at the least cost in all: a shortest
 * path over the places between words.
 */
#include "gst/text/cues.h"

#include "gst/text/lines.h"
#include "gst/text/phrases.h"

#include <math.h>

/* Costs count only against each other. A cue that ends between two plain words costs 30. */
#define COST_CUE 10
#define COST_FURTHER_LINE 4
#define COST_UNEVEN_LINES 25 /* for a full line beside an empty one */
#define COST_TOO_BRIEF 150   /* and as much again as the time falls to nothing */
#define COST_TOO_FAST 30     /* for no time to read at all */
#define COST_LONE_WORD 150   /* cut off from its sentence */
#define COST_LONE_REPLY 45   /* a sentence of one word */
#define COST_NARROW 40       /* for an empty cue that is part of a sentence */
#define COST_SENTENCES_JOINED 30
#define COST_PAUSE_SPANNED 60 /* a second, beyond a breath */
#define COST_UNKNOWN_SEQUEL 20
#define BONUS_NEW_PHRASE 10
#define BONUS_BREATH 15
#define LINE_TO_CUE_BREAK 0.7

#define BREATH (400 * GST_MSECOND)
/* A cue stays no longer than this after its last word, however long it is to read. */
#define LONGEST_LINGER (1500 * GST_MSECOND)

static const gdouble ending_costs[] = {
  [STENO_ENDING_SENTENCE] = 0,
  [STENO_ENDING_CLAUSE] = 6,
  [STENO_ENDING_PLAIN] = 30,
  [STENO_ENDING_LEANING] = 55,
  [STENO_ENDING_WEAK] = 140,
};

static const gdouble break_costs[] = {
  [STENO_BREAK_ALLOWED] = 0,
  [STENO_BREAK_IN_WORD] = 60,
  [STENO_BREAK_FORBIDDEN] = 1000,
  [STENO_BREAK_IN_CHARACTER] = 5000,
};

/* The place before a word, or after the last. */
typedef struct {
  guint left_column;  /* where the text before it ends, were all on one line */
  guint right_column; /* where the text after it starts */
  GstClockTime next_start;
  gboolean ends_sentence;
  gdouble break_cost; /* of ending a cue here */
  gdouble join_cost;  /* of a cue that goes on here */

  gdouble rest_cost; /* of the best cues from here on */
  guint n_lines;     /* of the first of them */
  guint line_ends[STENO_MAX_CUE_LINES];
} Place;

typedef struct {
  const StenoCues *cues;
  guint n_words;
  Place *places;
  gboolean is_open; /* more words may join the last cue */
} Plan;

/* The best way to set the words from a cue's first up to some place in some number of lines. */
typedef struct {
  gdouble cost;
  guint line_start;
} Setting;

void
steno_cues_init (StenoCues *self)
{
  *self = (StenoCues){
    .limits = STENO_DEFAULT_CUE_LIMITS,
    .words = steno_words_new (),
    .is_last = g_array_new (FALSE, TRUE, sizeof (gboolean)),
  };
}

void
steno_cues_clear (StenoCues *self)
{
  g_clear_pointer (&self->words, g_array_unref);
  g_clear_pointer (&self->is_last, g_array_unref);
}

static GstClockTime
subtract (GstClockTime a, GstClockTime b)
{
  return a - MIN (a, b);
}

static void
rate_place (Place *place, StenoEnding before, StenoEnding after, GstClockTime pause)
{
  place->ends_sentence = before == STENO_ENDING_SENTENCE ||
      (before < STENO_ENDING_LEANING && pause >= STENO_CUE_PAUSE);
  place->break_cost = ending_costs[before];
  if (before >= STENO_ENDING_PLAIN) {
    place->break_cost -= BONUS_BREATH * (gdouble) MIN (pause, BREATH) / BREATH;
    place->break_cost -= after == STENO_ENDING_WEAK ? BONUS_NEW_PHRASE : 0;
  }
  place->join_cost = COST_PAUSE_SPANNED * (gdouble) subtract (pause, BREATH) / GST_SECOND +
      (before == STENO_ENDING_SENTENCE ? COST_SENTENCES_JOINED : 0);
}

static Place *
find_places (const StenoCues *self, GstClockTime next_start)
{
  const GArray *words = self->words;
  g_autofree StenoBreak *breaks = steno_lines_find_breaks (words);
  Place *places = g_new0 (Place, words->len + 1);
  StenoEnding before = steno_phrase_get_ending (steno_words_at (words, 0)->text, self->language);

  places[0].ends_sentence = !self->is_in_sentence;
  for (guint i = 1; i <= words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i - 1);
    const StenoTimedWord *next = i < words->len ? steno_words_at (words, i) : NULL;
    StenoEnding after =
        next ? steno_phrase_get_ending (next->text, self->language) : STENO_ENDING_PLAIN;
    Place *place = &places[i];

    place->left_column = places[i - 1].right_column + steno_lines_measure (word->text);
    place->right_column = place->left_column + (next && next->space_before);
    place->next_start = next ? next->start : MAX (next_start, word->end);
    rate_place (place, before, after, subtract (place->next_start, word->end));
    place->break_cost += next ? break_costs[breaks[i]] : 0;
    before = after;
  }
  return places;
}

static guint
get_width (const Plan *plan, guint first, guint end)
{
  return plan->places[end].left_column - plan->places[first].right_column;
}

static GstClockTime
get_reading_time (const Plan *plan, guint first, guint end)
{
  return get_width (plan, first, end) * GST_SECOND / plan->cues->limits.reading_speed;
}

/* How long the words from @first to @end would stay up. */
static GstClockTime
get_duration (const Plan *plan, guint first, guint end)
{
  const StenoCueLimits *limits = &plan->cues->limits;
  GstClockTime start = steno_words_at (plan->cues->words, first)->start;
  GstClockTime spoken = subtract (steno_words_at (plan->cues->words, end - 1)->end, start);
  GstClockTime read = MIN (get_reading_time (plan, first, end), spoken + LONGEST_LINGER);
  GstClockTime wanted = MAX (MAX (spoken, read), limits->min_duration);
  GstClockTime room = subtract (plan->places[end].next_start, start);

  return MIN (MIN (wanted, limits->max_duration), MAX (subtract (room, limits->gap), room / 2));
}

static gdouble
get_shortfall (gdouble value, gdouble wanted)
{
  return value < wanted ? 1 - value / wanted : 0;
}

/* All but the cost of its lines. */
static gdouble
rate_cue (const Plan *plan, guint first, guint end)
{
  const StenoCueLimits *limits = &plan->cues->limits;
  const Place *last = &plan->places[end];
  gboolean may_grow = plan->is_open && end == plan->n_words;
  gboolean is_whole = plan->places[first].ends_sentence && last->ends_sentence;
  gdouble cost = COST_CUE;

  for (guint i = first + 1; i < end; i++)
    cost += plan->places[i].join_cost;
  /* Only the first cue is about to leave, so a later one can still be mended. */
  if (may_grow && first > 0 && !last->ends_sentence)
    return cost + ending_costs[STENO_ENDING_PLAIN];

  gdouble duration = (gdouble) get_duration (plan, first, end);
  gdouble brevity =
      get_shortfall (duration, (gdouble) MIN (limits->min_duration, limits->max_duration));

  cost += last->break_cost + (may_grow && !last->ends_sentence ? COST_UNKNOWN_SEQUEL : 0);
  if (!may_grow || first == 0) {
    cost += brevity > 0 ? COST_TOO_BRIEF * (1 + brevity) : 0;
    cost += COST_TOO_FAST * get_shortfall (duration, (gdouble) get_reading_time (plan, first, end));
  }
  if (end - first == 1)
    cost += is_whole ? COST_LONE_REPLY : COST_LONE_WORD;
  if (!is_whole)
    cost +=
        COST_NARROW * get_shortfall (get_width (plan, first, end), limits->max_line_length / 2.0);
  return cost;
}

/* The squares of the lines' widths add up to the least when they are even. */
static gdouble
square_width (const Plan *plan, guint width)
{
  return 2 * COST_UNEVEN_LINES * pow ((gdouble) width / plan->cues->limits.max_line_length, 2);
}

/* @settings[n - 1][i] is for the words from @first to the place i, in n lines. Fills in @end. */
static void
set_lines (const Plan *plan, Setting *const *settings, guint first, guint end)
{
  const StenoCues *cues = plan->cues;
  guint room = cues->limits.max_line_length;
  guint width = cues->indent + get_width (plan, first, end);

  settings[0][end] = (Setting){
    .cost = width <= room || end == first + 1 ? square_width (plan, width) : INFINITY,
    .line_start = first,
  };
  for (guint line = 1; line < cues->limits.max_lines; line++) {
    settings[line][end].cost = INFINITY;
    for (guint i = end - 1; i > first && get_width (plan, i, end) <= room; i--) {
      const Place *place = &plan->places[i];
      gdouble cost = settings[line - 1][i].cost + square_width (plan, get_width (plan, i, end)) +
          COST_FURTHER_LINE + LINE_TO_CUE_BREAK * place->break_cost - place->join_cost / 3;

      if (cost < settings[line][end].cost)
        settings[line][end] = (Setting){ .cost = cost, .line_start = i };
    }
  }
}

/* Returns the best number of lines, or 0 if the words do not fit. What fits one line gets one. */
static guint
count_lines (const Plan *plan, Setting *const *settings, guint first, guint end, gdouble *cost)
{
  gdouble whole = square_width (plan, plan->cues->indent + get_width (plan, first, end));
  guint best = 0;

  *cost = INFINITY;
  for (guint n = 1; n <= plan->cues->limits.max_lines && best != 1; n++) {
    if (settings[n - 1][end].cost - whole / n < *cost) {
      *cost = settings[n - 1][end].cost - whole / n;
      best = n;
    }
  }
  return best;
}

static gboolean
may_join (const Plan *plan, guint first, guint index)
{
  const GArray *words = plan->cues->words;
  const StenoTimedWord *word = steno_words_at (words, index);

  return index == first ||
      (word->end <= steno_words_at (words, first)->start + plan->cues->limits.max_duration &&
          word->start < steno_words_at (words, index - 1)->end + STENO_CUE_PAUSE);
}

/* The places after @first have been planned. */
static void
plan_from (Plan *plan, Setting *const *settings, guint first)
{
  Place *place = &plan->places[first];

  place->rest_cost = INFINITY;
  for (guint end = first + 1; end <= plan->n_words && may_join (plan, first, end - 1); end++) {
    gdouble cost;

    set_lines (plan, settings, first, end);

    guint n_lines = count_lines (plan, settings, first, end, &cost);

    if (n_lines == 0)
      break;
    cost += rate_cue (plan, first, end) + plan->places[end].rest_cost;
    if (cost >= place->rest_cost)
      continue;
    place->rest_cost = cost;
    place->n_lines = n_lines;
    for (guint line = n_lines, at = end; line-- > 0; at = settings[line][at].line_start)
      place->line_ends[line] = at;
  }
}

static void
make_plan (Plan *plan)
{
  g_autofree Setting *all = g_new0 (Setting, STENO_MAX_CUE_LINES * (plan->n_words + 1));
  Setting *settings[STENO_MAX_CUE_LINES];

  for (guint line = 0; line < STENO_MAX_CUE_LINES; line++)
    settings[line] = all + line * (plan->n_words + 1);
  for (guint first = plan->n_words; first-- > 0;)
    plan_from (plan, settings, first);
}

/* Returns the place where the cue ends. */
static guint
send_cue (const Plan *plan, guint first, StenoTimeline *timeline)
{
  const StenoCues *cues = plan->cues;
  const Place *place = &plan->places[first];
  GstClockTime start = steno_words_at (cues->words, first)->start;
  GString *text = g_string_new (NULL);
  gboolean ends_utterance = FALSE;
  guint end = first;

  for (guint i = 0; i < place->n_lines; end = place->line_ends[i++]) {
    g_autofree gchar *line = steno_words_join (cues->words, end, place->line_ends[i] - end);
    g_autofree gchar *safe =
        cues->keeps_markup ? steno_lines_strip_controls (line) : steno_lines_strip_markup (line);

    g_string_append_printf (text, "%s%s", i > 0 ? "\n" : "", safe);
  }
  steno_timeline_put (timeline, g_string_free (text, FALSE),
      steno_words_copy (cues->words, first, end - first), start,
      start + get_duration (plan, first, end));
  for (guint i = first; i < end; i++)
    ends_utterance |= g_array_index (cues->is_last, gboolean, i);
  if (ends_utterance)
    steno_timeline_end_utterance (timeline);
  return end;
}

/* Sends the cues that start before @due. */
static void
send_due (StenoCues *self, GstClockTime due, GstClockTime next_start, gboolean is_open,
    StenoTimeline *timeline)
{
  if (self->words->len == 0 || steno_words_at (self->words, 0)->start >= due)
    return;
  g_assert_cmpuint (self->limits.max_lines - 1, <, STENO_MAX_CUE_LINES);

  g_autofree Place *places = find_places (self, next_start);
  Plan plan = { .cues = self, .n_words = self->words->len, .places = places, .is_open = is_open };
  guint n_sent = 0;

  places[plan.n_words].ends_sentence |= !is_open;
  make_plan (&plan);
  while (n_sent < plan.n_words && steno_words_at (self->words, n_sent)->start < due)
    n_sent = send_cue (&plan, n_sent, timeline);
  self->is_in_sentence = !places[n_sent].ends_sentence;
  g_array_remove_range (self->words, 0, n_sent);
  g_array_remove_range (self->is_last, 0, n_sent);
}

void
steno_cues_add (StenoCues *self, const StenoTimedWord *word)
{
  g_autoptr (GArray) parts = steno_lines_cut_word (word, self->limits.max_line_length);

  for (guint i = 0; i < parts->len; i++)
    steno_lines_add_word (self->words, steno_words_at (parts, i), self->limits.max_line_length);
  g_array_set_size (self->is_last, self->words->len);
}

void
steno_cues_end_utterance (StenoCues *self)
{
  g_return_if_fail (self->words->len > 0);
  g_array_index (self->is_last, gboolean, self->words->len - 1) = TRUE;
}

void
steno_cues_settle (StenoCues *self, GstClockTime settled, StenoTimeline *timeline)
{
  const StenoCueLimits *limits = &self->limits;
  GstClockTime due = subtract (settled + 1, limits->max_duration + self->lookahead);

  self->settled = settled;
  if (self->words->len == 0)
    return;

  gboolean has_paused = settled >= steno_words_last (self->words)->end + STENO_CUE_PAUSE;
  gboolean has_room =
      settled >= steno_words_last (self->words)->start + limits->min_duration + limits->gap;

  send_due (
      self, has_paused && has_room ? GST_CLOCK_TIME_NONE : due, settled, !has_paused, timeline);
}

void
steno_cues_force (StenoCues *self, GstClockTime position, StenoTimeline *timeline)
{
  send_due (self, position, MAX (self->settled, position), TRUE, timeline);
}

void
steno_cues_flush (StenoCues *self, GstClockTime next_start, StenoTimeline *timeline)
{
  send_due (self, GST_CLOCK_TIME_NONE, next_start, FALSE, timeline);
}

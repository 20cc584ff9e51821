/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Text waits as captions, which can be dropped whole. A caption that has begun is always finished.
 */
#include "gst/captions/scheduler.h"

#include "gst/captions/wrap.h"

/* Loading a cue of 84 plain characters takes 2.2 s at 24 frames a second. */
#define POP_ON_LEAD (3 * GST_SECOND)
/* A pop-on caption that comes late still stays this long, unless it was meant to be briefer. */
#define SHORTEST_SHOWING GST_SECOND
/* More than can wait. It bounds the work that one buffer can cause. */
#define MAX_TEXT_BYTES ((gsize) 2 * STENO_CC_MAX_WAITING * STENO_CC_COLUMNS)

/* A pop-on caption, or one row of roll-up. */
typedef struct {
  StenoCells rows[STENO_CC_MAX_ROWS];
  guint n_rows;
  GstClockTime start;
  GstClockTime end;                   /* of pop-on it may be GST_CLOCK_TIME_NONE */
  GstClockTime due[STENO_CC_COLUMNS]; /* roll-up: when each cell's word starts */
} Caption;

struct StenoCcScheduler {
  StenoCcSettings settings;
  GQueue waiting;
  Caption *current; /* being written, or being loaded */
  StenoCodes codes; /* of @current */
  GstClockTime erase_time;
  guint n_dropped;

  Caption *open_row; /* roll-up: @current or the last waiting row, if words may join it */
  guint n_coded;     /* roll-up: the cells of @current that have become codes */
  guint window;      /* pop-on: the 708 window to load */
};

StenoCcScheduler *
steno_cc_scheduler_new (const StenoCcSettings *settings)
{
  StenoCcScheduler *self = g_new (StenoCcScheduler, 1);

  *self = (StenoCcScheduler){ .settings = *settings, .erase_time = 0 };
  steno_codes_init (&self->codes);
  return self;
}

void
steno_cc_scheduler_free (StenoCcScheduler *self)
{
  g_queue_clear_full (&self->waiting, g_free);
  steno_codes_clear (&self->codes);
  g_free (self->current);
  g_free (self);
}

GstClockTime
steno_cc_get_lead (StenoCcMode mode)
{
  return mode == STENO_CC_POP_ON ? POP_ON_LEAD : 0;
}

static void
free_caption (StenoCcScheduler *self, Caption *caption)
{
  if (self->open_row == caption)
    self->open_row = NULL;
  g_free (caption);
}

static void
drop_oldest (StenoCcScheduler *self)
{
  Caption *caption = g_queue_pop_head (&self->waiting);

  self->n_dropped += caption->n_rows;
  free_caption (self, caption);
}

static Caption *
add_caption (StenoCcScheduler *self, guint n_rows, GstClockTime start, GstClockTime end)
{
  Caption *caption = g_new (Caption, 1);

  if (self->waiting.length == STENO_CC_MAX_WAITING)
    drop_oldest (self);
  *caption = (Caption){ .n_rows = n_rows, .start = start, .end = end };
  g_queue_push_tail (&self->waiting, caption);
  return caption;
}

static void
add_word (StenoCcScheduler *self, const StenoCells *word, GstClockTime start, GstClockTime end)
{
  Caption *row = self->open_row;
  guint first = row ? row->rows[0].n_cells : 0;

  if (row == NULL || !steno_cells_append (&row->rows[0], word, STENO_CC_COLUMNS)) {
    row = self->open_row = add_caption (self, 1, start, end);
    row->rows[0] = *word;
    first = 0;
  }
  for (guint i = first; i < row->rows[0].n_cells; i++)
    row->due[i] = start;
  row->end = MAX (row->end, end);
}

/* The words of one buffer share its time. */
static void
add_words (StenoCcScheduler *self, const GArray *words, GstClockTime start, GstClockTime duration)
{
  for (guint i = 0; i < words->len; i++) {
    add_word (self, &g_array_index (words, StenoCells, i),
        start + gst_util_uint64_scale (duration, i, words->len), start + duration);
  }
}

/* A cue of too many rows becomes several captions, which share its time. */
static void
add_cue (StenoCcScheduler *self, const GArray *words, GstClockTime start, GstClockTime duration)
{
  g_autoptr (GArray) rows = steno_wrap_cue (words);
  guint n_captions = (rows->len + STENO_CC_MAX_ROWS - 1) / STENO_CC_MAX_ROWS;
  gboolean is_timed = GST_CLOCK_TIME_IS_VALID (duration);
  GstClockTime span = is_timed ? duration : n_captions * POP_ON_LEAD;

  for (guint i = 0; i < n_captions; i++) {
    guint first = i * rows->len / n_captions, last = (i + 1) * rows->len / n_captions;
    Caption *caption =
        add_caption (self, last - first, start + gst_util_uint64_scale (span, first, rows->len),
            is_timed ? start + gst_util_uint64_scale (span, last, rows->len) : GST_CLOCK_TIME_NONE);

    memcpy (caption->rows, &g_array_index (rows, StenoCells, first),
        caption->n_rows * sizeof (StenoCells));
  }
}

gunichar
steno_cc_scheduler_add_text (StenoCcScheduler *self, const gchar *text, gsize length,
    GstClockTime start, GstClockTime duration)
{
  gunichar missing = 0;
  g_autoptr (GArray) words = steno_charset_spell (text, MIN (length, MAX_TEXT_BYTES), &missing);

  if (length > MAX_TEXT_BYTES)
    self->n_dropped += (length - MAX_TEXT_BYTES + STENO_CC_COLUMNS - 1) / STENO_CC_COLUMNS;
  if (self->settings.mode == STENO_CC_POP_ON)
    add_cue (self, words, start, duration);
  else
    add_words (self, words, start, GST_CLOCK_TIME_IS_VALID (duration) ? duration : 0);
  return missing;
}

void
steno_cc_scheduler_end_row (StenoCcScheduler *self)
{
  self->open_row = NULL;
}

/* The first caption that is not too far behind. */
static Caption *
peek_waiting (StenoCcScheduler *self, GstClockTime now)
{
  Caption *caption;

  while ((caption = g_queue_peek_head (&self->waiting)) != NULL &&
      caption->start + self->settings.max_backlog < now)
    drop_oldest (self);
  return caption;
}

static void
set_current (StenoCcScheduler *self, Caption *caption)
{
  free_caption (self, self->current);
  self->current = caption;
  self->n_coded = 0;
}

static void
erase_after_silence (StenoCcScheduler *self, GstClockTime silence_start)
{
  GstClockTime wait = self->settings.clear_after;

  self->erase_time = wait > 0 ? silence_start + wait : GST_CLOCK_TIME_NONE;
}

static StenoCode
erase (StenoCcScheduler *self, guint8 kept_windows)
{
  self->erase_time = GST_CLOCK_TIME_NONE;
  return steno_code_erase (kept_windows);
}

static gboolean
is_writing_row (const StenoCcScheduler *self)
{
  return self->current != NULL &&
      (self->n_coded < self->current->rows[0].n_cells || !steno_codes_is_empty (&self->codes));
}

static StenoCode
next_of_roll_up (StenoCcScheduler *self, GstClockTime now)
{
  if (!is_writing_row (self)) {
    Caption *next = peek_waiting (self, now);

    if (now >= self->erase_time) {
      set_current (self, NULL);
      return erase (self, 0);
    }
    if (next == NULL || next->start > now)
      return (StenoCode){ 0 };
    set_current (self, g_queue_pop_head (&self->waiting));
    steno_codes_add_new_row (&self->codes, self->settings.n_rows);
  }

  const Caption *row = self->current;

  while (self->n_coded < row->rows[0].n_cells && row->due[self->n_coded] <= now)
    steno_codes_add_cell (&self->codes, &row->rows[0].cells[self->n_coded++]);
  if (steno_codes_is_empty (&self->codes))
    return (StenoCode){ 0 };

  StenoCode code = steno_codes_pop (&self->codes);

  steno_code_end_text (&code);
  erase_after_silence (self, MAX (now, row->end));
  return code;
}

static StenoCode
show (StenoCcScheduler *self, GstClockTime now)
{
  const Caption *caption = self->current;
  StenoCode code = steno_code_show (self->window);

  if (GST_CLOCK_TIME_IS_VALID (caption->end))
    self->erase_time =
        MAX (caption->end, now + MIN (caption->end - caption->start, SHORTEST_SHOWING));
  else
    erase_after_silence (self, now);
  self->window ^= 1;
  set_current (self, NULL);
  return code;
}

static StenoCode
next_of_pop_on (StenoCcScheduler *self, GstClockTime now)
{
  if (self->current == NULL && now < self->erase_time && peek_waiting (self, now) != NULL) {
    set_current (self, g_queue_pop_head (&self->waiting));
    steno_codes_add_caption (
        &self->codes, self->current->rows, self->current->n_rows, self->window);
  }

  gboolean is_due = self->current != NULL && self->current->start <= now;

  if (is_due && steno_codes_is_empty (&self->codes))
    return show (self, now);
  if (!is_due && now >= self->erase_time)
    return erase (self, self->current ? 1 << self->window : 0);
  return steno_codes_is_empty (&self->codes) ? (StenoCode){ 0 } : steno_codes_pop (&self->codes);
}

StenoCode
steno_cc_scheduler_next (StenoCcScheduler *self, GstClockTime now)
{
  return self->settings.mode == STENO_CC_POP_ON ? next_of_pop_on (self, now)
                                                : next_of_roll_up (self, now);
}

gboolean
steno_cc_scheduler_has_text (const StenoCcScheduler *self)
{
  return self->waiting.length > 0 ||
      (self->settings.mode == STENO_CC_POP_ON ? self->current != NULL : is_writing_row (self));
}

gboolean
steno_cc_scheduler_is_idle (const StenoCcScheduler *self)
{
  return !steno_cc_scheduler_has_text (self) && !GST_CLOCK_TIME_IS_VALID (self->erase_time);
}

guint
steno_cc_scheduler_take_dropped (StenoCcScheduler *self)
{
  guint n_dropped = self->n_dropped;

  self->n_dropped = 0;
  return n_dropped;
}

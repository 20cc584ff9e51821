/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The text layouts: timed words, cues, rolling lines, running text and JSON Lines.
 */
#include "gst/text/composer.h"

#include "gst/text/lines.h"

#include <string.h>

void
steno_composer_init (StenoComposer *self)
{
  *self = (StenoComposer){ .shown = steno_words_new () };
  steno_cues_init (&self->cues);
}

void
steno_composer_clear (StenoComposer *self)
{
  steno_timeline_clear (&self->timeline);
  steno_cues_clear (&self->cues);
  g_clear_pointer (&self->shown, g_array_unref);
  g_clear_pointer (&self->orphan, g_free);
}

static void
put_word (StenoComposer *self, gchar *text, const StenoTimedWord *word)
{
  GArray *words = steno_words_new ();

  steno_words_append (words, word);
  steno_timeline_put (&self->timeline, text, words, word->start, word->end);
}

static void
roll (StenoComposer *self, const StenoTimedWord *word)
{
  const StenoCueLimits *limits = &self->cues.limits;
  g_autoptr (GArray) parts = steno_lines_cut_word (word, limits->max_line_length);

  for (guint i = 0; i < parts->len; i++) {
    steno_lines_add_word (self->shown, steno_words_at (parts, i), limits->max_line_length);

    g_autofree gchar *lines =
        steno_lines_roll (self->shown, limits->max_line_length, limits->max_lines);

    put_word (self, g_strdup (lines), steno_words_at (parts, i));
    steno_timeline_fill (&self->timeline, lines, STENO_ROLLING_HOLD);
  }
}

/* Clears the rolling lines that @word comes too late to join. */
static void
make_way (StenoComposer *self, const StenoTimedWord *word)
{
  if (MAX (word->start, self->timeline.position) >= self->timeline.filler_end)
    g_array_set_size (self->shown, 0);
}

/* A fragment whose word has left waits for the next word. Punctuation would mislead in front of
 * that, but letters must be shown. */
static void
keep_orphan (StenoComposer *self, const gchar *text)
{
  g_autofree gchar *earlier = self->orphan;

  if (earlier != NULL)
    self->orphan = g_strconcat (earlier, text, NULL);
  else
    self->orphan = steno_text_has_letters (text) ? g_strdup (text) : NULL;
}

static void
add_timed (StenoComposer *self, const StenoTimedWord *word)
{
  make_way (self, word);
  /* More digits are spoken words, and may be all that comes. */
  if (word->fragment && self->cues.words->len == 0 && self->shown->len == 0 &&
      !strpbrk (word->text, "0123456789")) {
    keep_orphan (self, word->text);
    return;
  }

  g_autofree gchar *orphan = g_steal_pointer (&self->orphan);
  g_autofree gchar *text =
      g_strconcat (orphan ? orphan : "", orphan && word->space_before ? " " : "", word->text, NULL);
  StenoTimedWord whole = *word;

  whole.text = text;
  if (self->layout == STENO_LAYOUT_WORDS)
    put_word (self, steno_lines_strip_markup (text), &whole);
  else if (self->layout == STENO_LAYOUT_ROLLING)
    roll (self, &whole);
  else
    steno_cues_add (&self->cues, &whole);
  self->in_utterance = TRUE;
}

/* For an orphan that no word will follow soon. Its own time has passed. */
static void
release_orphan (StenoComposer *self)
{
  g_autofree gchar *text = g_steal_pointer (&self->orphan);
  const GstClockTime start = self->timeline.position;

  if (text != NULL)
    add_timed (self, &(StenoTimedWord){ .text = text, .start = start, .end = start + GST_MSECOND });
}

static void
add_plain (StenoComposer *self, const StenoTimedWord *word, gboolean ends_line)
{
  const gchar *space = self->in_utterance && word->space_before ? " " : "";

  put_word (self, g_strconcat (space, word->text, ends_line ? "\n" : "", NULL), word);
  self->in_utterance = TRUE;
}

static void
add_record (StenoComposer *self, const StenoUpdate *update, const GstSegment *segment)
{
  const GArray *words = update->words;
  StenoRecord record = { .words = words,
    .final = TRUE,
    .language = update->language,
    .speaker = update->speaker,
    .segment = segment };
  g_autofree gchar *json = steno_record_to_json (&record);

  steno_timeline_put (&self->timeline, g_strconcat (json, "\n", NULL),
      steno_words_copy (words, 0, words->len), steno_words_at (words, 0)->start,
      steno_words_last (words)->end);
  self->in_utterance = TRUE;
}

static void
end_utterance (StenoComposer *self, gboolean needs_newline)
{
  self->in_utterance = FALSE;
  if (self->cues.words->len > 0) {
    steno_cues_end_utterance (&self->cues);
    return;
  }
  if (needs_newline)
    steno_timeline_put (&self->timeline, g_strdup ("\n"), steno_words_new (), 0, 0);
  steno_timeline_end_utterance (&self->timeline);
}

static void
settle (StenoComposer *self, GstClockTime settled, gboolean run_end)
{
  if (run_end)
    steno_cues_flush (&self->cues, settled, &self->timeline);
  steno_cues_settle (&self->cues, settled, &self->timeline);
  if (self->cues.words->len > 0)
    settled = MIN (settled, steno_words_at (self->cues.words, 0)->start);
  steno_timeline_advance (&self->timeline, settled);
}

void
steno_composer_update (StenoComposer *self, const StenoUpdate *update, const GstSegment *segment)
{
  guint n_words = update->words->len;
  gboolean ends = update->utterance_end || update->run_end;

  self->cues.language = update->language;
  if (self->layout == STENO_LAYOUT_JSON && n_words > 0)
    add_record (self, update, segment);
  for (guint i = 0; i < n_words; i++) {
    const StenoTimedWord *word = steno_words_at (update->words, i);

    if (self->layout == STENO_LAYOUT_PLAIN)
      add_plain (self, word, ends && i + 1 == n_words);
    else if (self->layout != STENO_LAYOUT_JSON)
      add_timed (self, word);
  }
  if (update->run_end || (ends && update->settled >= self->timeline.position + GST_MSECOND))
    release_orphan (self);
  if (ends && self->in_utterance)
    end_utterance (self, self->layout == STENO_LAYOUT_PLAIN && n_words == 0);
  settle (self, update->settled, update->run_end);
}

void
steno_composer_break (StenoComposer *self, GstClockTime start)
{
  if (self->in_utterance)
    end_utterance (self, self->layout == STENO_LAYOUT_PLAIN);
  steno_cues_flush (&self->cues, start, &self->timeline);
  g_array_set_size (self->shown, 0);
}

void
steno_composer_force (StenoComposer *self, GstClockTime position)
{
  steno_cues_force (&self->cues, position, &self->timeline);
  steno_timeline_advance (&self->timeline, position);
}

void
steno_composer_set_limits (StenoComposer *self, const StenoCueLimits *limits)
{
  self->cues.limits = *limits;
}

void
steno_composer_set_layout (StenoComposer *self, StenoLayout layout)
{
  if (layout == self->layout)
    return;
  steno_cues_flush (&self->cues, 0, &self->timeline);
  g_array_set_size (self->shown, 0);
  steno_timeline_jump (&self->timeline, self->timeline.position);
  self->layout = layout;
}

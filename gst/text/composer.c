/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The text layouts: timed words, cues, rolling lines, running text and JSON Lines.
 */
#include "gst/text/composer.h"

#include "gst/text/cues.h"
#include "gst/text/lines.h"

void
steno_composer_init (StenoComposer *self)
{
  *self = (StenoComposer){ .cue = steno_words_new (), .shown = steno_words_new () };
}

void
steno_composer_clear (StenoComposer *self)
{
  steno_timeline_clear (&self->timeline);
  g_clear_pointer (&self->cue, g_array_unref);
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
close_cue (StenoComposer *self, GstClockTime limit)
{
  steno_cue_close (self->cue, limit, &self->timeline);
  if (self->cue_is_last)
    steno_timeline_end_utterance (&self->timeline);
  self->cue_is_last = FALSE;
}

static void
roll (StenoComposer *self, const StenoTimedWord *word)
{
  if (steno_lines_can_join (self->shown, word))
    steno_words_extend (self->shown, word);
  else
    steno_words_append (self->shown, word);

  guint n_upper = steno_lines_count_fitting (self->shown, 0);
  guint n_lower = steno_lines_count_fitting (self->shown, n_upper);

  if (n_upper + n_lower < self->shown->len) {
    g_array_remove_range (self->shown, 0, n_upper);
    n_upper = n_lower;
  }

  g_autofree gchar *lines = steno_lines_format (self->shown, n_upper, self->shown->len);

  put_word (self, g_strdup (lines), word);
  steno_timeline_fill (&self->timeline, lines, STENO_ROLLING_HOLD);
}

/* Sends or clears what @word comes too late to join. */
static void
make_way (StenoComposer *self, const StenoTimedWord *word)
{
  if (self->cue->len > 0 && !word->fragment &&
      (self->cue_is_last || steno_cue_is_over (self->cue, word->start)))
    close_cue (self, word->start);
  if (MAX (word->start, self->timeline.position) >= self->timeline.filler_end)
    g_array_set_size (self->shown, 0);
}

static gboolean
has_letters (const gchar *text)
{
  for (; *text != '\0'; text = g_utf8_next_char (text)) {
    if (g_unichar_isalnum (g_utf8_get_char (text)))
      return TRUE;
  }
  return FALSE;
}

/* A fragment whose word has left is no buffer of its own. Punctuation would mislead in front of
 * the next word, but letters must be shown. */
static void
keep_orphan (StenoComposer *self, const gchar *text)
{
  g_autofree gchar *earlier = self->orphan;

  if (earlier != NULL)
    self->orphan = g_strconcat (earlier, text, NULL);
  else
    self->orphan = has_letters (text) ? g_strdup (text) : NULL;
}

static void
add_to_lines (StenoComposer *self, const StenoTimedWord *word)
{
  g_autoptr (GArray) parts = steno_lines_cut_word (word);

  for (guint i = 0; i < parts->len; i++) {
    if (self->layout == STENO_LAYOUT_ROLLING)
      roll (self, steno_words_at (parts, i));
    else
      steno_cue_add (self->cue, steno_words_at (parts, i), &self->timeline);
  }
}

static void
add_timed (StenoComposer *self, const StenoTimedWord *word)
{
  make_way (self, word);
  if (word->fragment && self->cue->len == 0 && self->shown->len == 0) {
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
  else
    add_to_lines (self, &whole);
  self->in_utterance = TRUE;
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
  if (self->cue->len > 0) {
    /* The cue waits to learn how long it can stay up. */
    self->cue_is_last = TRUE;
    return;
  }
  if (needs_newline)
    steno_timeline_put (&self->timeline, g_strdup ("\n"), steno_words_new (), 0, 0);
  steno_timeline_end_utterance (&self->timeline);
}

static void
settle (StenoComposer *self, GstClockTime settled, gboolean run_end)
{
  if (self->cue->len > 0 && (run_end || steno_cue_is_over (self->cue, settled)))
    close_cue (self, settled);
  if (self->cue->len > 0)
    settled = MIN (settled, steno_words_at (self->cue, 0)->start);
  steno_timeline_advance (&self->timeline, settled);
}

void
steno_composer_update (StenoComposer *self, const StenoUpdate *update, const GstSegment *segment)
{
  guint n_words = update->words->len;
  gboolean ends = update->utterance_end || update->run_end;

  if (self->layout == STENO_LAYOUT_JSON && n_words > 0)
    add_record (self, update, segment);
  for (guint i = 0; i < n_words; i++) {
    const StenoTimedWord *word = steno_words_at (update->words, i);

    if (self->layout == STENO_LAYOUT_PLAIN)
      add_plain (self, word, ends && i + 1 == n_words);
    else if (self->layout != STENO_LAYOUT_JSON)
      add_timed (self, word);
  }
  if (ends && self->in_utterance)
    end_utterance (self, self->layout == STENO_LAYOUT_PLAIN && n_words == 0);
  settle (self, update->settled, update->run_end);
}

void
steno_composer_break (StenoComposer *self, GstClockTime start)
{
  if (self->in_utterance)
    end_utterance (self, self->layout == STENO_LAYOUT_PLAIN);
  close_cue (self, start);
  g_array_set_size (self->shown, 0);
}

void
steno_composer_force (StenoComposer *self, GstClockTime position)
{
  if (self->cue->len > 0 && steno_words_at (self->cue, 0)->start < position)
    close_cue (self, position);
  steno_timeline_advance (&self->timeline, position);
}

void
steno_composer_set_layout (StenoComposer *self, StenoLayout layout)
{
  if (layout == self->layout)
    return;
  close_cue (self, 0);
  g_array_set_size (self->shown, 0);
  steno_timeline_jump (&self->timeline, self->timeline.position);
  self->layout = layout;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Each speaker is segmented alone, so a sentence stays whole when another speaker cuts in.
 */
#include "gst/tool/formats/segmenter.h"

#include "gst/text/lines.h"

/* Speech without punctuation or pause is cut where Whisper's own segments end at the latest. */
#define LONGEST_UTTERANCE (30 * GST_SECOND)
/* Nobody waits for a cue here, as a live pad's reader does, so it can see its sentence's end. */
#define CUE_LOOKAHEAD (20 * GST_SECOND)

typedef struct {
  const gchar *speaker;
  const gchar *language;
  GArray *utterance;
  StenoComposer composer;
  GstClockTime settled;
} Track;

struct StenoSegmenter {
  StenoSegmenterOptions options;
  Track *tracks;
  guint n_tracks;
  GQueue segments; /* by their start */
  gboolean is_finished;
};

StenoSegmenter *
steno_segmenter_new (const StenoSegmenterOptions *options)
{
  StenoSegmenter *self = g_new0 (StenoSegmenter, 1);

  self->options = *options;
  self->n_tracks = options->speakers ? g_strv_length ((gchar **) options->speakers) : 1;
  self->tracks = g_new0 (Track, self->n_tracks);
  for (guint i = 0; i < self->n_tracks; i++) {
    Track *track = &self->tracks[i];
    StenoCues *cues = &track->composer.cues;

    track->speaker = options->speakers ? options->speakers[i] : NULL;
    track->utterance = steno_words_new ();
    steno_composer_init (&track->composer);
    steno_composer_set_layout (&track->composer, options->style.unit);
    steno_composer_set_limits (&track->composer, &options->style.limits);
    cues->lookahead = CUE_LOOKAHEAD;
    cues->keeps_markup = options->keeps_markup;
    if (track->speaker && options->shows_labels)
      cues->indent = steno_lines_measure (track->speaker) + strlen (": ");
    cues->indent = MIN (cues->indent, cues->limits.max_line_length / 2);
  }
  return self;
}

void
steno_segmenter_free (StenoSegmenter *self)
{
  for (guint i = 0; i < self->n_tracks; i++) {
    g_array_unref (self->tracks[i].utterance);
    steno_composer_clear (&self->tracks[i].composer);
  }
  g_queue_clear_full (&self->segments, (GDestroyNotify) steno_segment_free);
  g_free (self->tracks);
  g_free (self);
}

/* Takes @text and @words. */
static StenoSegment *
insert (StenoSegmenter *self, const Track *track, GstClockTime start, gchar *text, GArray *words)
{
  StenoSegment *segment = g_new (StenoSegment, 1);
  GList *earlier = self->segments.tail;

  *segment = (StenoSegment){ .start = start,
    .end = words->len > 0 ? steno_words_last (words)->end : start,
    .text = text,
    .words = words,
    .speaker = track->speaker };
  while (earlier && ((StenoSegment *) earlier->data)->start > start)
    earlier = earlier->prev;
  g_queue_insert_after (&self->segments, earlier, segment);
  return segment;
}

static void
end_utterance (StenoSegmenter *self, Track *track)
{
  GArray *words = track->utterance;

  if (words->len == 0)
    return;

  g_autofree gchar *text = steno_words_join (words, 0, words->len);

  insert (self, track, steno_words_at (words, 0)->start, steno_lines_strip_controls (text), words);
  track->utterance = steno_words_new ();
}

static void
add_to_utterance (StenoSegmenter *self, Track *track, const StenoPassage *passage)
{
  for (guint i = 0; i < passage->words->len; i++) {
    const StenoTimedWord *word = steno_words_at (passage->words, i);

    if (track->utterance->len > 0 && !word->fragment &&
        word->end > steno_words_at (track->utterance, 0)->start + LONGEST_UTTERANCE)
      end_utterance (self, track);
    steno_words_extend (track->utterance, word);
  }
  if (passage->ends_utterance)
    end_utterance (self, track);
}

static void
compose (StenoSegmenter *self, Track *track, StenoUpdate *update)
{
  GQueue *pieces = &track->composer.timeline.pieces;

  update->language = track->language;
  steno_composer_update (&track->composer, update, NULL);
  while (!g_queue_is_empty (pieces)) {
    g_autoptr (StenoPiece) piece = g_queue_pop_head (pieces);

    if (piece->kind == STENO_PIECE_TEXT) {
      insert (self, track, piece->start, g_steal_pointer (&piece->text),
          g_steal_pointer (&piece->words))
          ->end = piece->start + piece->duration;
    }
  }
}

void
steno_segmenter_add (StenoSegmenter *self, const StenoPassage *passage)
{
  g_return_if_fail (passage->source < self->n_tracks);
  Track *track = &self->tracks[passage->source];
  GArray *words = passage->words;

  track->settled = MAX (track->settled, passage->settled);
  if (passage->language)
    track->language = passage->language;
  switch (self->options.kind) {
    case STENO_SEGMENT_RECORDS:
      if (words->len > 0) {
        insert (self, track, steno_words_at (words, 0)->start, g_strdup (passage->json),
            g_array_ref (words));
      }
      break;
    case STENO_SEGMENT_UTTERANCES:
      add_to_utterance (self, track, passage);
      break;
    case STENO_SEGMENT_CUES:
      compose (self, track, &(StenoUpdate){ .words = words, .settled = track->settled });
      break;
  }
}

void
steno_segmenter_finish (StenoSegmenter *self)
{
  const StenoCueLimits *limits = &self->options.style.limits;
  g_autoptr (GArray) none = steno_words_new ();

  for (guint i = 0; i < self->n_tracks; i++) {
    Track *track = &self->tracks[i];
    const GArray *waiting = track->composer.cues.words;
    /* The last cue outlasts the audio only to be seen at all. */
    GstClockTime seen = waiting->len ? steno_words_last (waiting)->start + limits->min_duration : 0;

    end_utterance (self, track);
    if (waiting->len > 0) {
      compose (self, track,
          &(StenoUpdate){ .words = none,
              .settled = MAX (track->settled, seen) + limits->gap,
              .run_end = TRUE });
    }
  }
  self->is_finished = TRUE;
}

/* No segment that is still to come starts before this. */
static GstClockTime
get_horizon (const StenoSegmenter *self)
{
  GstClockTime horizon = GST_CLOCK_TIME_NONE;

  for (guint i = 0; i < self->n_tracks && self->n_tracks > 1 && !self->is_finished; i++) {
    const Track *track = &self->tracks[i];
    const GArray *waiting =
        track->utterance->len > 0 ? track->utterance : track->composer.cues.words;

    horizon = MIN (horizon, waiting->len ? steno_words_at (waiting, 0)->start : track->settled);
  }
  return horizon;
}

/* A cue makes way for another speaker's, unless the two really speak at once. */
static void
make_way (const StenoSegmenter *self, StenoSegment *cue)
{
  GstClockTime gap = self->options.style.limits.gap;
  GstClockTime spoken_end = cue->words->len > 0 ? steno_words_last (cue->words)->end : cue->start;
  GstClockTime seen = cue->start + self->options.style.limits.min_duration / 2;

  for (const GList *link = self->segments.head; link; link = link->next) {
    const StenoSegment *next = link->data;

    if (next->start >= MAX (spoken_end, seen + gap)) {
      cue->end = MIN (cue->end, next->start - gap);
      return;
    }
  }
}

StenoSegment *
steno_segmenter_pop (StenoSegmenter *self)
{
  StenoSegment *first = g_queue_peek_head (&self->segments);
  gboolean is_cue = self->options.kind == STENO_SEGMENT_CUES;

  if (!first ||
      (is_cue ? first->end + self->options.style.limits.gap : first->start) > get_horizon (self))
    return NULL;
  g_queue_pop_head (&self->segments);
  if (is_cue && self->n_tracks > 1)
    make_way (self, first);
  return first;
}

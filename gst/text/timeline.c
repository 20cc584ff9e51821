/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Places text on the pad's timeline and covers the rest with gaps.
 */
#include "gst/text/timeline.h"

#define SHORTEST_TEXT GST_MSECOND

void
steno_piece_free (StenoPiece *piece)
{
  g_free (piece->text);
  g_clear_pointer (&piece->words, g_array_unref);
  g_free (piece);
}

static void
append (StenoTimeline *self, StenoPieceKind kind, GstClockTime end, gchar *text, GArray *words)
{
  StenoPiece *piece = g_new (StenoPiece, 1);

  *piece = (StenoPiece){ .kind = kind,
    .start = self->position,
    .duration = end - self->position,
    .text = text,
    .words = words };
  g_queue_push_tail (&self->pieces, piece);
  self->position = end;
}

void
steno_timeline_clear (StenoTimeline *self)
{
  g_queue_clear_full (&self->pieces, (GDestroyNotify) steno_piece_free);
  steno_timeline_jump (self, 0);
  self->n_moved = 0;
}

void
steno_timeline_jump (StenoTimeline *self, GstClockTime position)
{
  g_clear_pointer (&self->filler, g_free);
  self->filler_end = 0;
  self->position = position;
}

void
steno_timeline_advance (StenoTimeline *self, GstClockTime position)
{
  GstClockTime filled = MIN (position, self->filler_end);

  if (filled > self->position)
    append (self, STENO_PIECE_TEXT, filled, g_strdup (self->filler), steno_words_new ());
  if (position > self->position)
    append (self, STENO_PIECE_GAP, position, NULL, NULL);
}

void
steno_timeline_put (
    StenoTimeline *self, gchar *text, GArray *words, GstClockTime start, GstClockTime end)
{
  steno_timeline_advance (self, start);
  for (guint i = 0; i < words->len; i++)
    self->n_moved += steno_words_at (words, i)->start < self->position;
  end = words->len > 0 ? MAX (end, self->position + SHORTEST_TEXT) : self->position;
  append (self, STENO_PIECE_TEXT, end, text, words);
}

void
steno_timeline_fill (StenoTimeline *self, const gchar *text, GstClockTime duration)
{
  g_free (self->filler);
  self->filler = g_strdup (text);
  self->filler_end = self->position + duration;
}

void
steno_timeline_end_utterance (StenoTimeline *self)
{
  append (self, STENO_PIECE_UTTERANCE_END, self->position, NULL, NULL);
}

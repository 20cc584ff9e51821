/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The text pad's timeline: ordered pieces that neither overlap nor leave a hole. It knows nothing
 * of pads, threads or clocks.
 */
#pragma once

#include "gst/text/words.h"

G_BEGIN_DECLS

typedef enum {
  STENO_PIECE_TEXT,
  STENO_PIECE_GAP,
  STENO_PIECE_UTTERANCE_END,
} StenoPieceKind;

typedef struct {
  StenoPieceKind kind;
  GstClockTime start;
  GstClockTime duration;
  gchar *text;   /* of a text piece */
  GArray *words; /* those that a text piece adds, with their true times */
} StenoPiece;

typedef struct {
  GQueue pieces;         /* StenoPiece, for the owner to take from the head */
  GstClockTime position; /* the end of the last piece */
  gchar *filler;         /* text that stands in for gaps until filler_end */
  GstClockTime filler_end;
  guint n_moved; /* words that came after the position had passed their start */
} StenoTimeline;

void steno_piece_free (StenoPiece *piece);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoPiece, steno_piece_free)

/* A zeroed timeline is ready for use, and so is a cleared one. */
void steno_timeline_clear (StenoTimeline *self);
/* Sets the position without covering what lies between. */
void steno_timeline_jump (StenoTimeline *self, GstClockTime position);
/* Covers the time up to @position, if it is not yet covered. */
void steno_timeline_advance (StenoTimeline *self, GstClockTime position);
/* Adds text from @start to @end. Late text starts at the position and keeps its end if it can, so
 * later text keeps its times. Takes @text and @words; text without words takes no time. */
void steno_timeline_put (
    StenoTimeline *self, gchar *text, GArray *words, GstClockTime start, GstClockTime end);
/* Shows @text instead of gaps for the next @duration. */
void steno_timeline_fill (StenoTimeline *self, const gchar *text, GstClockTime duration);
void steno_timeline_end_utterance (StenoTimeline *self);

G_END_DECLS

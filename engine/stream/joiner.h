/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Makes the results of consecutive chunks read as those of one stream.
 */
#pragma once

#include "steno.h"

typedef enum {
  STENO_CHUNK_GOES_ON,
  STENO_CHUNK_CUT,  /* its audio has ended, and the next chunk has the rest */
  STENO_CHUNK_LAST, /* the whole stream's has */
} StenoChunkEnd;

/* A result that outlives its update, in the whole stream's time. Free it with g_free. */
typedef struct {
  StenoResult result;
  StenoChunkEnd end;
  guint64 pause_ns;  /* the silence that ends a turn */
  StenoWord words[]; /* and then their texts */
} StenoChunkResult;

StenoChunkResult *steno_chunk_result_new (const StenoResult *result, guint64 offset_ns);

/* Zero it to start. */
typedef struct {
  StenoResult last; /* without its words */
  StenoWord no_words[1];
  gboolean is_turn_cut; /* the last chunk ended in a turn, which the next may go on with */
  guint64 turn_end_ns;
} StenoJoiner;

/* Returns the result in @next, fitted to those before it. Or else one of the joiner's own, which
 * goes first: then call again with the same @next. */
const StenoResult *steno_joiner_add (StenoJoiner *joiner, StenoChunkResult *next);

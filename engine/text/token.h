/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Decoded tokens, and where words begin among them. A token's bytes may be any part of a character.
 */
#pragma once

#include <glib.h>

/* The frames that a token is taken to last, where nothing follows it. */
#define STENO_TOKEN_FRAMES 15

typedef struct {
  guint32 id;
  const guint8 *bytes;
  gsize size;
  gint64 frame; /* where it is heard, in the stream */
  float probability;
  float unbanned;   /* as in StenoPrediction */
  gboolean is_late; /* it was committed after its word, so timed text may lack it */

  /* Set by steno_token_classify. */
  gboolean starts_word;  /* or a short unit, in a script without spaces */
  gboolean space_before; /* it starts a word that is set off from the one before */
  gboolean is_mark;      /* it has no letter or digit */
  /* The word up to and including this token: */
  gboolean is_spoken;    /* it has a letter or digit */
  gboolean is_spaceless; /* its last letter is of a script without spaces */
  guint n_missing_bytes; /* of its last character */
} StenoToken;

/* @previous is NULL for a window's first token. */
void steno_token_classify (StenoToken *token, const StenoToken *previous);

/* The same bytes, in either case. */
gboolean steno_token_equal (const StenoToken *a, const StenoToken *b);
gboolean steno_token_is_full_stop (const StenoToken *token);
gboolean steno_token_ends_clause (const StenoToken *token);
/* Each digit is a spoken word, so such a token lasts longer. */
guint steno_token_count_digits (const StenoToken *token);

/* The number of tokens in the word that begins @tokens. */
guint steno_word_get_length (const StenoToken *tokens, guint n_tokens);
/* The frame of its first spoken token. */
gint64 steno_word_get_frame (const StenoToken *tokens, guint n_tokens);
/* Whether a comma is due after @n_words without a mark, where the next word is @gap frames off. */
gboolean steno_clause_needs_comma (guint n_words, gint64 gap);
/* Logs a guess at the audio before frame @end, with its tokens' times and probabilities. */
void steno_tokens_log (const StenoToken *tokens, guint n_tokens, gint64 end, const gchar *remark);

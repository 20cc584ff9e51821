/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A window's text: the committed tokens, and the greedy guess at what follows them.
 */
#pragma once

#include "models/whisper/runner.h"
#include "text/token.h"

#define STENO_TEXT_MAX_TOKENS 448

/* Where in the stream a guess looks. */
typedef struct {
  gint64 start; /* the window's frames */
  gint64 end;
  gint64 stop; /* a word that starts here or later ends the guess */
} StenoSpan;

typedef struct {
  StenoRunner *runner;
  guint32 ids[STENO_TEXT_MAX_TOKENS]; /* the prompt and the task, then the tokens' */
  guint n_prefix;
  guint n_cached; /* ids whose keys and values the decoder holds */

  StenoToken tokens[STENO_TEXT_MAX_TOKENS];
  guint n_committed;
  guint n_tokens;
  gboolean has_ended; /* the guess stopped for want of more speech */
} StenoText;

/* @prompt may be NULL. */
void steno_text_init (StenoText *text, StenoRunner *runner, const gchar *prompt);
void steno_text_set_language (StenoText *text, guint language);
/* Drops the guess and the first @n_dropped committed tokens, and forgets the decoder's cache. */
void steno_text_restart (StenoText *text, guint n_dropped);
/* How many more tokens could be committed. */
guint steno_text_get_room (const StenoText *text);

/* Replaces the guess, checking the last one in a single pass. */
gboolean steno_text_guess (
    StenoText *text, const StenoSpan *span, GCancellable *cancellable, GError **error);

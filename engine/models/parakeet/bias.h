/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Which token is written, once the model has decided to write one: the phrases of the prompt get a
 * bonus, and other scripts a penalty.
 */
#pragma once

#include "models/parakeet/model.h"
#include "text/token.h"

#define STENO_BIAS_MAX_PROMPT_BYTES 16384

typedef struct {
  const StenoParakeet *model;
  GArray *trie;          /* of the phrases' tokens; node 0 is the root */
  GUnicodeScript script; /* COMMON if any will do */
  gboolean is_strict;    /* other scripts are banned, and not just unlikely */
  GUnicodeScript recent; /* the script of the last final tokens, and how many they are */
  guint n_recent;
  gint misfit; /* evidence that the speech is of a banned script; -1 once it has been reported */
} StenoBias;

/* @language and @prompt may be NULL. Commas, semicolons and line ends part the prompt's phrases. */
void steno_bias_init (
    StenoBias *self, const StenoParakeet *model, const gchar *language, const gchar *prompt);
void steno_bias_clear (StenoBias *self);

/* Without a language, the script follows the final tokens, until it is forgotten. */
void steno_bias_note_final (StenoBias *self, guint token);
void steno_bias_forget (StenoBias *self);
/* Notes a word's first token. Returns TRUE, once, when too many have had to replace a banned one.
 */
gboolean steno_bias_misfits (StenoBias *self, const StenoToken *token);

/* Returns a token other than blank in place of the likeliest, @wanted. Moves @node, which starts at
 * 0, through the trie. */
guint steno_bias_choose (const StenoBias *self, const float *logits, guint wanted, guint *node);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A BPE tokenizer: byte-level as in Whisper, or SentencePiece's over characters. Immutable.
 */
#pragma once

#include "steno.h"

typedef struct StenoTokenizer StenoTokenizer;

#define STENO_TOKENIZER_FILE "tokenizer.json"
#define STENO_VOCABULARY_FILE "vocab.json"
#define STENO_MERGES_FILE "merges.txt"
#define STENO_ADDED_TOKENS_FILE "added_tokens.json"

#define STENO_MAX_TOKENS (1u << 20)
#define STENO_NO_TOKEN G_MAXUINT32

typedef enum {
  STENO_SPECIAL_END,
  STENO_SPECIAL_START,
  STENO_SPECIAL_TRANSCRIBE,
  STENO_SPECIAL_PREVIOUS,
  STENO_SPECIAL_NO_TIMESTAMPS,
  STENO_N_SPECIALS,
} StenoSpecial;

/* Reads tokenizer.json or, without it, the other three files. The result is kept in a cache file
 * under @fingerprint, unless that is NULL. */
StenoTokenizer *steno_tokenizer_open (
    const gchar *folder, const gchar *fingerprint, GCancellable *cancellable, GError **error);
void steno_tokenizer_free (StenoTokenizer *tokenizer);

/* STENO_NO_TOKEN if the files do not name it. */
guint steno_tokenizer_get_special (const StenoTokenizer *tokenizer, StenoSpecial special);
gboolean steno_tokenizer_is_byte_level (const StenoTokenizer *tokenizer);
/* One more than the highest token that stands for text. */
guint steno_tokenizer_get_n_text_tokens (const StenoTokenizer *tokenizer);
/* A token's raw bytes, which may be part of a character. Empty for a special or unknown token. */
const guint8 *steno_tokenizer_get_bytes (const StenoTokenizer *tokenizer, guint token, gsize *size);
/* Returns the guint tokens of UTF-8 @text, none of them special. */
GArray *steno_tokenizer_encode (const StenoTokenizer *tokenizer, const gchar *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTokenizer, steno_tokenizer_free)

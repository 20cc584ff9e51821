/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's byte-level BPE. Immutable.
 */
#pragma once

#include "steno.h"

typedef struct StenoTokenizer StenoTokenizer;

/* A token's raw bytes, which may be part of a character. Empty for a special or unknown token. */
const guint8 *steno_tokenizer_get_bytes (const StenoTokenizer *tokenizer, guint token, gsize *size);
/* Returns the guint tokens of UTF-8 @text, none of them special. */
GArray *steno_tokenizer_encode (const StenoTokenizer *tokenizer, const gchar *text);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A tokenizer as one block of memory that can be mapped from a file:
 *
 *   StenoTokenTable
 *   guint32 offsets[n_tokens + 1]   token t is text[offsets[t]] up to text[offsets[t + 1]]
 *   guint8 text[text_bytes]
 *   StenoMerge merges[n_merges]     sorted by left, then right
 */
#pragma once

#include "text/tokenizer.h"

#define STENO_TOKEN_TABLE_VERSION "2"

typedef struct {
  guint32 n_tokens;
  guint32 n_merges;
  guint32 text_bytes;    /* a multiple of 4 */
  guint32 is_byte_level; /* otherwise merges start from whole characters */
  guint32 specials[STENO_N_SPECIALS];
  guint32 byte_tokens[256]; /* STENO_NO_TOKEN for a byte that the vocabulary lacks */
} StenoTokenTable;

typedef struct {
  guint32 left;
  guint32 right;
  guint32 result;
  guint32 rank; /* the lowest merges first */
} StenoMerge;

static inline gint
steno_merge_compare (gconstpointer a, gconstpointer b)
{
  const StenoMerge *x = a;
  const StenoMerge *y = b;

  if (x->left != y->left)
    return x->left < y->left ? -1 : 1;
  return x->right < y->right ? -1 : x->right > y->right;
}

/* Builds the table from @folder's tokenizer files. */
GBytes *steno_token_table_build (const gchar *folder, GCancellable *cancellable, GError **error);

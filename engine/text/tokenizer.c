/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * BPE over a packed table. The table's size is checked when it is mapped and each entry
 * when it is used, so only the pages in use become resident.
 */
#include "text/tokenizer-table.h"

#include "base/cache-file.h"

#define CACHE_KIND "tokenizer"
/* Unicode's white space. PCRE's \s has U+180E too. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
/* GPT-2's rule for cutting text into the pieces that merges stay within. */
#define PIECE_PATTERN                                                                              \
  "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE "\\p{L}\\p{N}]+"                           \
  "|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+"
#define WORD_PATTERN " ?[^ ]+"
/* Merging is quadratic, so a piece far longer than any word is cut. */
#define MAX_PIECE_BYTES 1024

struct StenoTokenizer {
  GBytes *bytes;
  const StenoTokenTable *table;
  const guint32 *offsets;
  const guint8 *text;
  const StenoMerge *merges;
};

/* NULL unless @bytes has the size that its own header implies. */
static StenoTokenizer *
tokenizer_new (GBytes *bytes)
{
  gsize size = 0;
  const StenoTokenTable *table = bytes ? g_bytes_get_data (bytes, &size) : NULL;
  StenoTokenizer *tokenizer;

  if (!table || size < sizeof *table || table->text_bytes % 4 != 0 ||
      size !=
          sizeof *table + ((guint64) table->n_tokens + 1) * sizeof (guint32) + table->text_bytes +
              (guint64) table->n_merges * sizeof (StenoMerge))
    return NULL;
  tokenizer = g_new (StenoTokenizer, 1);
  tokenizer->bytes = g_bytes_ref (bytes);
  tokenizer->table = table;
  tokenizer->offsets = (const guint32 *) (table + 1);
  tokenizer->text = (const guint8 *) (tokenizer->offsets + table->n_tokens + 1);
  tokenizer->merges = (const StenoMerge *) (tokenizer->text + table->text_bytes);
  return tokenizer;
}

StenoTokenizer *
steno_tokenizer_open (
    const gchar *folder, const gchar *fingerprint, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *key = g_strconcat (STENO_TOKEN_TABLE_VERSION " ", fingerprint, NULL);
  g_autoptr (GBytes) stored = fingerprint ? steno_cache_file_load (CACHE_KIND, key) : NULL;
  g_autoptr (GBytes) built = NULL;
  StenoTokenizer *tokenizer = tokenizer_new (stored);

  if (tokenizer)
    return tokenizer;
  built = steno_token_table_build (folder, cancellable, error);
  if (built && fingerprint)
    steno_cache_file_save (
        CACHE_KIND, key, g_bytes_get_data (built, NULL), g_bytes_get_size (built));
  return tokenizer_new (built);
}

void
steno_tokenizer_free (StenoTokenizer *tokenizer)
{
  g_bytes_unref (tokenizer->bytes);
  g_free (tokenizer);
}

guint
steno_tokenizer_get_special (const StenoTokenizer *tokenizer, StenoSpecial special)
{
  return tokenizer->table->specials[special];
}

gboolean
steno_tokenizer_is_byte_level (const StenoTokenizer *tokenizer)
{
  return tokenizer->table->is_byte_level != 0;
}

guint
steno_tokenizer_get_n_text_tokens (const StenoTokenizer *tokenizer)
{
  return tokenizer->table->n_tokens;
}

const guint8 *
steno_tokenizer_get_bytes (const StenoTokenizer *tokenizer, guint token, gsize *size)
{
  const guint32 *offsets = tokenizer->offsets;

  *size = 0;
  if (token >= tokenizer->table->n_tokens || offsets[token] > offsets[token + 1] ||
      offsets[token + 1] > tokenizer->table->text_bytes)
    return tokenizer->text;
  *size = offsets[token + 1] - offsets[token];
  return tokenizer->text + offsets[token];
}

/* A token of a piece, and its merge with the next one, if there is any. */
typedef struct {
  guint token;
  const StenoMerge *merge;
} Symbol;

static void
find_merge (const StenoTokenizer *tokenizer, Symbol *symbols, guint n_symbols, guint index)
{
  const StenoMerge *merge = NULL;

  if (index + 1 < n_symbols) {
    StenoMerge pair = { symbols[index].token, symbols[index + 1].token };

    merge = bsearch (
        &pair, tokenizer->merges, tokenizer->table->n_merges, sizeof pair, steno_merge_compare);
  }
  symbols[index].merge = merge && merge->result < tokenizer->table->n_tokens ? merge : NULL;
}

/* The first symbol whose merge ranks best, or @n_symbols. */
static guint
find_best (const Symbol *symbols, guint n_symbols)
{
  guint best = n_symbols;

  for (guint i = 0; i < n_symbols; i++) {
    if (symbols[i].merge &&
        (best == n_symbols || symbols[i].merge->rank < symbols[best].merge->rank))
      best = i;
  }
  return best;
}

static guint
find_character (const StenoTokenizer *tokenizer, const guint8 *bytes, gsize size)
{
  for (guint token = 0; token < tokenizer->table->n_tokens; token++) {
    gsize token_size;
    const guint8 *spelling = steno_tokenizer_get_bytes (tokenizer, token, &token_size);

    if (token_size == size && memcmp (spelling, bytes, size) == 0)
      return token;
  }
  return STENO_NO_TOKEN;
}

static void
encode_piece (const StenoTokenizer *tokenizer, const guint8 *piece, gint size, GArray *tokens)
{
  Symbol symbols[MAX_PIECE_BYTES];
  guint n = 0;
  guint best;

  for (gint i = 0, length; i < size; i += length) {
    guint token;

    length = tokenizer->table->is_byte_level ? 1 : MIN (g_utf8_skip[piece[i]], size - i);
    token = length == 1 ? tokenizer->table->byte_tokens[piece[i]]
                        : find_character (tokenizer, piece + i, length);
    if (token < tokenizer->table->n_tokens)
      symbols[n++].token = token;
  }
  for (guint i = 0; i < n; i++)
    find_merge (tokenizer, symbols, n, i);

  while ((best = find_best (symbols, n)) < n) {
    symbols[best].token = symbols[best].merge->result;
    n--;
    memmove (symbols + best + 1, symbols + best + 2, (n - best - 1) * sizeof *symbols);
    find_merge (tokenizer, symbols, n, best);
    if (best > 0)
      find_merge (tokenizer, symbols, n, best - 1);
  }
  for (guint i = 0; i < n; i++)
    g_array_append_val (tokens, symbols[i].token);
}

GArray *
steno_tokenizer_encode (const StenoTokenizer *tokenizer, const gchar *text)
{
  g_autofree gchar *valid = g_utf8_make_valid (text, -1);
  g_autoptr (GRegex) regex =
      g_regex_new (tokenizer->table->is_byte_level ? PIECE_PATTERN : WORD_PATTERN, 0, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  GArray *tokens = g_array_new (FALSE, FALSE, sizeof (guint));

  for (g_regex_match (regex, valid, 0, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL)) {
    gint start = 0;
    gint end = 0;

    g_match_info_fetch_pos (match, 0, &start, &end);
    for (; start < end; start += MAX_PIECE_BYTES)
      encode_piece (
          tokenizer, (const guint8 *) valid + start, MIN (end - start, MAX_PIECE_BYTES), tokens);
  }
  return tokens;
}

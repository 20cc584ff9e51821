/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From Hugging Face's tokenizer files to the packed table.
 */
#include "text/tokenizer-table.h"

#include "files/json.h"
#include "files/model-file.h"

#define MAX_MERGES 200000
#define MAX_TOKEN_BYTES 1024
#define METASPACE 0x2581

static const gchar *const special_names[STENO_N_SPECIALS] = {
  [STENO_SPECIAL_END] = "<|endoftext|>",
  [STENO_SPECIAL_START] = "<|startoftranscript|>",
  [STENO_SPECIAL_TRANSCRIBE] = "<|transcribe|>",
  [STENO_SPECIAL_PREVIOUS] = "<|startofprev|>",
  [STENO_SPECIAL_NO_TIMESTAMPS] = "<|notimestamps|>",
};

typedef struct {
  StenoTokenTable head;
  JsonNode *vocabulary; /* borrowed: a token for each spelling */
  GByteArray *table;
  GArray *merges;
} Builder;

/* A vocabulary spells each byte as a printable character. The printable bytes of Latin-1 stand for
 * themselves, and the 68 others, in order, take the characters from U+0100 on. Returns -1 for any
 * other character. */
static gint
byte_of_character (gunichar c)
{
  if ((c > 0x20 && c < 0x7f) || (c > 0xa0 && c < 0x100 && c != 0xad))
    return (gint) c;
  if (c >= 0x100 && c <= 0x120)
    return (gint) c - 0x100;
  if (c > 0x120 && c < 0x143)
    return (gint) c - 0x121 + 0x7f;
  return c == 0x143 ? 0xad : -1;
}

/* SentencePiece spells text as itself, but for the space. Angle brackets hold a byte or no text. */
static void
append_piece (GByteArray *text, const gchar *piece)
{
  if (piece[0] == '<' && g_str_has_suffix (piece, ">")) {
    if (g_pattern_match_simple ("<0x?"
                                "?>",
            piece))
      g_byte_array_append (text, &(guint8){ g_ascii_strtoull (piece + 1, NULL, 16) }, 1);
    return;
  }
  for (const gchar *at = piece; *at; at = g_utf8_next_char (at)) {
    if (g_utf8_get_char (at) == METASPACE)
      g_byte_array_append (text, (const guint8 *) " ", 1);
    else
      g_byte_array_append (text, (const guint8 *) at, g_utf8_next_char (at) - at);
  }
}

static gboolean
append_spelling (const Builder *builder, GByteArray *text, const gchar *spelling)
{
  if (strlen (spelling) > MAX_TOKEN_BYTES)
    return FALSE;
  if (!builder->head.is_byte_level) {
    append_piece (text, spelling);
    return TRUE;
  }
  for (const gchar *at = spelling; *at; at = g_utf8_next_char (at)) {
    gint byte = byte_of_character (g_utf8_get_char (at));

    if (byte < 0)
      return FALSE;
    g_byte_array_append (text, &(guint8){ byte }, 1);
  }
  return TRUE;
}

/* Returns whether @spelling is that of a special token, and notes those that the model uses. */
static gboolean
note_special (Builder *builder, const gchar *spelling, JsonNode *token)
{
  if (!spelling || !g_str_has_prefix (spelling, "<|") || !g_str_has_suffix (spelling, "|>"))
    return FALSE;
  for (guint i = 0; i < STENO_N_SPECIALS; i++) {
    if (g_str_equal (spelling, special_names[i]))
      steno_json_get_uint (token, STENO_MAX_TOKENS - 1, &builder->head.specials[i]);
  }
  return TRUE;
}

/* Sets @spellings[token] for each text token. */
static gboolean
list_spellings (Builder *builder, GPtrArray *spellings, const gchar *path, GError **error)
{
  JsonObject *object = steno_json_get_object (builder->vocabulary);
  JsonObjectIter iter;
  const gchar *spelling;
  JsonNode *node;

  if (object)
    json_object_iter_init (&iter, object);
  while (object && json_object_iter_next (&iter, &spelling, &node)) {
    guint token;

    if (note_special (builder, spelling, node))
      continue;
    if (!steno_json_get_uint (node, STENO_MAX_TOKENS - 1, &token))
      return steno_model_file_fail (
          error, path, STENO_REMEDY_DAMAGED, "the token \"%s\" has a bad id", spelling);
    if (token >= spellings->len)
      g_ptr_array_set_size (spellings, (gint) token + 1);
    if (spellings->pdata[token])
      return steno_model_file_fail (
          error, path, STENO_REMEDY_DAMAGED, "two tokens have the id %u", token);
    spellings->pdata[token] = (gpointer) spelling;
  }
  return spellings->len > 0 ||
      steno_model_file_fail (error, path, STENO_REMEDY_OTHER_MODEL, "it has no BPE vocabulary");
}

static gboolean
add_vocabulary (Builder *builder, JsonNode *vocabulary, const gchar *path, GError **error)
{
  g_autoptr (GPtrArray) spellings = g_ptr_array_new ();
  g_autoptr (GByteArray) text = g_byte_array_new ();

  builder->vocabulary = vocabulary;
  if (!list_spellings (builder, spellings, path, error))
    return FALSE;
  for (guint token = 0; token < spellings->len; token++) {
    const gchar *spelling = spellings->pdata[token];
    guint32 offset = text->len;

    g_byte_array_append (builder->table, (const guint8 *) &offset, sizeof offset);
    if (spelling && !append_spelling (builder, text, spelling))
      return steno_model_file_fail (
          error, path, STENO_REMEDY_OTHER_MODEL, "token %u is not a byte-level BPE token", token);
    if (text->len == offset + 1)
      builder->head.byte_tokens[text->data[offset]] = token;
  }
  g_byte_array_append (builder->table, (const guint8 *) &text->len, sizeof (guint32));
  g_byte_array_append (text, (const guint8 *) "\0\0\0", -text->len % 4);
  g_byte_array_append (builder->table, text->data, text->len);
  builder->head.n_tokens = spellings->len;
  builder->head.text_bytes = text->len;
  return TRUE;
}

static gboolean
find_token (const Builder *builder, const gchar *spelling, guint32 *token)
{
  return spelling &&
      steno_json_get_uint (
          steno_json_get_member (builder->vocabulary, spelling), builder->head.n_tokens - 1, token);
}

static gboolean
add_merge (Builder *builder, const gchar *left, const gchar *right)
{
  StenoMerge merge = { .rank = builder->merges->len };
  g_autofree gchar *joined = NULL;

  if (merge.rank == MAX_MERGES || !find_token (builder, left, &merge.left) ||
      !find_token (builder, right, &merge.right))
    return FALSE;
  joined = g_strconcat (left, right, NULL);
  if (!find_token (builder, joined, &merge.result))
    return FALSE;
  g_array_append_val (builder->merges, merge);
  return TRUE;
}

static gboolean
add_merge_line (Builder *builder, const gchar *line)
{
  g_auto (GStrv) parts = g_strsplit (line, " ", 2);

  return parts[0] && add_merge (builder, parts[0], parts[1]);
}

/* The tokenizers library wrote "left right" before version 0.20, and [left, right] since. */
static gboolean
add_merge_node (Builder *builder, JsonNode *node)
{
  const gchar *line = steno_json_get_string (node);

  if (line)
    return add_merge_line (builder, line);
  return add_merge (builder, steno_json_get_string (steno_json_get_element (node, 0)),
      steno_json_get_string (steno_json_get_element (node, 1)));
}

static gboolean
fail_at_merge (const Builder *builder, const gchar *path, GError **error)
{
  return steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED,
      "merge %u does not fit the vocabulary", builder->merges->len + 1);
}

static gboolean
read_whole_tokenizer (
    Builder *builder, const gchar *folder, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, STENO_TOKENIZER_FILE, NULL);
  g_autoptr (JsonNode) root = steno_json_load (path, error);
  JsonNode *model = steno_json_get_member (root, "model");
  JsonNode *merges = steno_json_get_member (model, "merges");
  JsonNode *added = steno_json_get_member (root, "added_tokens");
  JsonNode *decoder = steno_json_get_member (steno_json_get_member (root, "decoder"), "type");

  builder->head.is_byte_level = g_strcmp0 (steno_json_get_string (decoder), "Metaspace") != 0;
  if (!root || g_cancellable_set_error_if_cancelled (cancellable, error) ||
      !add_vocabulary (builder, steno_json_get_member (model, "vocab"), path, error))
    return FALSE;
  for (guint i = 0; i < steno_json_get_length (added); i++) {
    JsonNode *token = steno_json_get_element (added, i);

    note_special (builder, steno_json_get_string (steno_json_get_member (token, "content")),
        steno_json_get_member (token, "id"));
  }
  for (guint i = 0; i < steno_json_get_length (merges); i++) {
    if (!add_merge_node (builder, steno_json_get_element (merges, i)))
      return fail_at_merge (builder, path, error);
  }
  return TRUE;
}

static gboolean
read_merges (Builder *builder, const gchar *folder, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, STENO_MERGES_FILE, NULL);
  g_autofree gchar *text = steno_model_file_read_text (path, error);
  gchar *rest = text;

  while (rest) {
    const gchar *line = g_strstrip (strsep (&rest, "\r\n"));

    if (*line && !g_str_has_prefix (line, "#version") && !add_merge_line (builder, line))
      return fail_at_merge (builder, path, error);
  }
  return text != NULL;
}

static gboolean
read_added_tokens (Builder *builder, const gchar *folder, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, STENO_ADDED_TOKENS_FILE, NULL);
  g_autoptr (JsonNode) root = NULL;

  if (!steno_model_file_exists (folder, STENO_ADDED_TOKENS_FILE))
    return TRUE;
  root = steno_json_load (path, error);
  for (guint i = 0; i < STENO_N_SPECIALS; i++)
    note_special (builder, special_names[i], steno_json_get_member (root, special_names[i]));
  return root != NULL;
}

static gboolean
read_split_tokenizer (
    Builder *builder, const gchar *folder, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, STENO_VOCABULARY_FILE, NULL);
  g_autoptr (JsonNode) root = steno_json_load (path, error);

  return root && !g_cancellable_set_error_if_cancelled (cancellable, error) &&
      add_vocabulary (builder, root, path, error) && read_merges (builder, folder, error) &&
      read_added_tokens (builder, folder, error);
}

static gboolean
read_files (Builder *builder, const gchar *folder, GCancellable *cancellable, GError **error)
{
  if (steno_model_file_exists (folder, STENO_TOKENIZER_FILE))
    return read_whole_tokenizer (builder, folder, cancellable, error);
  if (steno_model_file_exists (folder, STENO_VOCABULARY_FILE))
    return read_split_tokenizer (builder, folder, cancellable, error);
  return steno_model_file_fail (error, folder,
      "Copy tokenizer.json from the model that this one was trained from",
      "there is neither a " STENO_TOKENIZER_FILE " nor a " STENO_VOCABULARY_FILE);
}

GBytes *
steno_token_table_build (const gchar *folder, GCancellable *cancellable, GError **error)
{
  g_autoptr (GByteArray) table = g_byte_array_new ();
  g_autoptr (GArray) merges = g_array_new (FALSE, FALSE, sizeof (StenoMerge));
  Builder builder = { .table = table, .merges = merges };

  memset (&builder.head, 0xff, sizeof builder.head); /* STENO_NO_TOKEN */
  builder.head.is_byte_level = TRUE;
  g_byte_array_set_size (table, sizeof builder.head);
  if (!read_files (&builder, folder, cancellable, error))
    return NULL;

  g_array_sort (merges, steno_merge_compare);
  g_byte_array_append (table, (const guint8 *) merges->data, merges->len * sizeof (StenoMerge));
  builder.head.n_merges = merges->len;
  memcpy (table->data, &builder.head, sizeof builder.head);
  return g_byte_array_free_to_bytes (g_steal_pointer (&table));
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs each parser, and checks what the rest of the engine relies on.
 */
#include "fuzz-targets.h"

#include "base/cache-file.h"
#include "generator.h"
#include "models/parakeet/bias.h"
#include "models/whisper/config.h"
#include "parakeet.h"
#include "text/tokenizer-table.h"

#define TABLE_FILE "packed-tokenizer"
#define SMALL_HEADER                                                                               \
  "{\"__metadata__\":{\"f\":\"pt\"},"                                                              \
  "\"a\":{\"dtype\":\"F32\",\"shape\":[2,2],\"data_offsets\":[0,16]},"                             \
  "\"b\":{\"dtype\":\"F16\",\"shape\":[4],\"data_offsets\":[16,24]},"                              \
  "\"c\":{\"dtype\":\"BF16\",\"shape\":[1,4],\"data_offsets\":[24,32]}}"

static gboolean
use_tokenizer (const StenoTokenizer *tokenizer)
{
  g_autoptr (GArray) tokens = NULL;
  g_autoptr (GByteArray) text = g_byte_array_new ();

  if (!tokenizer)
    return FALSE;
  tokens = steno_tokenizer_encode (tokenizer, " a b aa ab, é 12");
  for (guint i = 0; i < tokens->len; i++)
    g_assert_cmpuint (
        g_array_index (tokens, guint, i), <, steno_tokenizer_get_n_text_tokens (tokenizer));
  for (guint token = 0; token < 400; token++) {
    gsize size;
    const guint8 *bytes = steno_tokenizer_get_bytes (tokenizer, token, &size);

    g_byte_array_append (text, bytes, size);
  }
  return TRUE;
}

static gboolean
run_tokenizer (const gchar *folder, GError **error)
{
  g_autoptr (StenoTokenizer) tokenizer = steno_tokenizer_open (folder, NULL, NULL, error);

  return use_tokenizer (tokenizer);
}

/* The table comes with a valid checksum. A refused one is rebuilt from files, which are absent. */
static gboolean
run_table (const gchar *folder, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, TABLE_FILE, NULL);
  g_autofree gchar *data = NULL;
  g_autoptr (StenoTokenizer) tokenizer = NULL;
  gsize size;

  g_assert_true (g_file_get_contents (path, &data, &size, NULL));
  g_assert_true (
      steno_cache_file_save ("tokenizer", STENO_TOKEN_TABLE_VERSION " fuzz", data, size));
  tokenizer = steno_tokenizer_open (path, "fuzz", NULL, error);
  return use_tokenizer (tokenizer);
}

static gboolean
run_checkpoint (const gchar *folder, GError **error)
{
  g_autoptr (StenoWhisperCheckpoint) checkpoint =
      steno_whisper_checkpoint_open (folder, NULL, error);
  const StenoWhisperConfig *config;
  guint64 heads = 0;

  if (!checkpoint)
    return FALSE;
  config = &checkpoint->config;
  g_assert_cmpuint (config->end, <, config->start);
  g_assert_cmpuint (config->start + config->n_languages, <, config->transcribe);
  g_assert_cmpuint (config->no_timestamps, <, MIN (config->n_vocabulary, config->end + 128));
  for (guint i = 0; i < config->suppressed->len; i++)
    g_assert_cmpuint (g_array_index (config->suppressed, guint, i), <, config->n_vocabulary);
  for (guint i = 0; i < config->decoder.n_layers; i++)
    heads |= config->alignment_heads[i];
  g_assert_true (heads != 0 && heads >> config->decoder.n_heads == 0);
  return TRUE;
}

/* Whatever is accepted must build into graphs, and take a prompt. */
static gboolean
run_parakeet (const gchar *folder, GError **error)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  const StenoParakeet *model = steno_parakeet_obtain (context, folder, NULL, error);
  g_autofree float *logits = NULL;
  StenoBias bias;

  if (!model)
    return FALSE;
  for (guint i = 0; i < model->network.n_stages; i++) {
    const StenoStage *stage = &model->network.stages[i];

    steno_graph_free (stage->build (&model->network, stage->buckets[stage->n_buckets - 1], 0));
  }
  logits = g_new0 (float, model->config.n_tokens);
  steno_bias_init (&bias, model, model->languages[0], "ab aa, да");
  g_assert_cmpuint (steno_bias_choose (&bias, logits, 0, &(guint){ 0 }), <, model->config.n_tokens);
  steno_bias_clear (&bias);
  return use_tokenizer (model->tokenizer);
}

static gboolean
run_tensors (const gchar *folder, GError **error)
{
  g_autoptr (StenoTensorSet) set = steno_tensor_set_open (folder, error);

  for (gchar name[] = "a"; set && *name <= 'c'; name[0]++) {
    const StenoTensor *tensor = steno_tensor_set_find (set, name);
    float values[4];

    if (tensor && !steno_tensor_read (tensor, 0, G_N_ELEMENTS (values), values, error))
      return FALSE;
  }
  return set != NULL;
}

static gboolean
run_index (const gchar *folder, GError **error)
{
  g_auto (GStrv) shards = steno_tensor_set_list_shards (folder, error);

  for (gchar **shard = shards; shard && *shard; shard++)
    g_assert_null (strpbrk (*shard, "/\\%?#"));
  return shards != NULL;
}

const FuzzTarget fuzz_targets[] = {
  { STENO_CONFIG_FILE, run_checkpoint },
  { STENO_GENERATION_FILE, run_checkpoint },
  { STENO_WEIGHTS_FILE, run_tensors },
  { STENO_SHARD_INDEX_FILE, run_index },
  { STENO_TOKENIZER_FILE, run_tokenizer },
  { STENO_VOCABULARY_FILE, run_tokenizer },
  { STENO_MERGES_FILE, run_tokenizer },
  { STENO_ADDED_TOKENS_FILE, run_tokenizer },
  { TABLE_FILE, run_table },
  { .file = STENO_CONFIG_FILE, .run = run_parakeet, .is_parakeet = TRUE },
  { .file = STENO_TOKENIZER_FILE, .run = run_parakeet, .is_parakeet = TRUE },
  { NULL },
};

gchar *
fuzz_get_name (const FuzzTarget *target)
{
  return g_strconcat (target->is_parakeet ? "parakeet-" : "", target->file, NULL);
}

/* Mutations of a whole model's file would nearly all land in its values. */
static void
write_small_tensors (const gchar *folder)
{
  g_autoptr (GString) file = g_string_new_len ((gchar *) &(guint64){ strlen (SMALL_HEADER) }, 8);

  g_string_append (file, SMALL_HEADER "0123456789abcdef0123456789abcdef");
  steno_test_write_file (folder, STENO_WEIGHTS_FILE, file->str, (gssize) file->len);
}

static void
prepare_parakeet (const gchar *folder)
{
  StenoTestParakeet shape;

  steno_test_parakeet_init (&shape, "parakeet-mini-64");
  shape.n_layers = 1;
  steno_test_parakeet_write (&shape, folder);
}

static void
prepare_whisper (const FuzzTarget *target, const gchar *folder)
{
  StenoTestCheckpoint shape;
  g_autoptr (GBytes) table = NULL;

  steno_test_checkpoint_init (&shape, "mini");
  shape.width = 8;
  shape.n_heads = shape.n_shards = 2;
  shape.n_encoder_layers = shape.n_decoder_layers = 1;
  shape.n_text_tokens = 300;
  shape.n_languages = 3;
  shape.no_tokenizer_json = !g_str_equal (target->file, STENO_TOKENIZER_FILE);
  steno_test_checkpoint_write (&shape, folder);
  table = steno_token_table_build (folder, NULL, NULL);
  steno_test_write_file (
      folder, TABLE_FILE, g_bytes_get_data (table, NULL), (gssize) g_bytes_get_size (table));
  if (target->run == run_tensors)
    write_small_tensors (folder);
}

void
fuzz_prepare (const FuzzTarget *target, const gchar *folder)
{
  if (target->is_parakeet)
    prepare_parakeet (folder);
  else
    prepare_whisper (target, folder);
}

gboolean
fuzz_run (const FuzzTarget *target, const gchar *folder, gconstpointer data, gsize size)
{
  g_autoptr (GError) error = NULL;

  steno_test_write_file (folder, target->file, data, (gssize) size);
  if (target->run (folder, &error)) {
    g_assert_no_error (error);
    return TRUE;
  }
  g_assert_error (error, STENO_ERROR, STENO_ERROR_BAD_MODEL);
  g_assert_true (g_str_has_prefix (error->message, folder));
  g_assert_true (g_utf8_validate (error->message, -1, NULL));
  return FALSE;
}

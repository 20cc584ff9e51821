/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A generated checkpoint's shape, configuration and tokenizer.
 */
#include "generator.h"
#include "support.h"

#define N_TIMESTAMPS 1501
#define N_LETTERS 26

static const gchar *const task_tokens[] = { "translate", "transcribe", "startoflm", "startofprev",
  "nospeech", "notimestamps" };

gboolean
steno_test_checkpoint_init (StenoTestCheckpoint *checkpoint, const gchar *shape)
{
  static const struct {
    const gchar *name;
    guint width;
    guint n_encoder_layers;
    guint n_decoder_layers;
    guint n_text_tokens;
    gboolean v3;
  } shapes[] = {
    { "mini", 64, 2, 2, 512 },
    { "tiny", 384, 4, 4 },
    { "base", 512, 6, 6 },
    { "small", 768, 12, 12 },
    { "medium", 1024, 24, 24 },
    { "large-v3", 1280, 32, 32, 0, TRUE },
    { "turbo", 1280, 32, 4, 0, TRUE },
  };

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++) {
    if (!g_str_equal (shape, shapes[i].name))
      continue;
    *checkpoint = (StenoTestCheckpoint){
      .seed = 1,
      .type = shapes[i].v3 ? STENO_TEST_F16 : STENO_TEST_F32,
      .n_shards = 1,
      .n_mels = shapes[i].v3 ? 128 : 80,
      .width = shapes[i].width,
      .n_heads = shapes[i].width / 64,
      .n_encoder_layers = shapes[i].n_encoder_layers,
      .n_decoder_layers = shapes[i].n_decoder_layers,
      .n_text_tokens = shapes[i].n_text_tokens,
      .n_text_positions = 448,
      .n_languages = shapes[i].v3 ? 100 : 99,
    };
    return TRUE;
  }
  return FALSE;
}

guint
steno_test_checkpoint_get_end (const StenoTestCheckpoint *checkpoint)
{
  if (checkpoint->n_text_tokens)
    return checkpoint->n_text_tokens;
  return checkpoint->english_only ? 50256 : 50257;
}

static guint
get_no_timestamps (const StenoTestCheckpoint *checkpoint)
{
  return steno_test_checkpoint_get_end (checkpoint) + 1 + checkpoint->n_languages +
      G_N_ELEMENTS (task_tokens);
}

guint
steno_test_checkpoint_get_n_vocabulary (const StenoTestCheckpoint *checkpoint)
{
  return get_no_timestamps (checkpoint) + 1 + N_TIMESTAMPS + checkpoint->n_added_tokens;
}

static gchar *
make_common_settings (const StenoTestCheckpoint *checkpoint)
{
  guint end = steno_test_checkpoint_get_end (checkpoint);

  return g_strdup_printf ("  \"bos_token_id\": %u,\n  \"eos_token_id\": %u,\n"
                          "  \"pad_token_id\": %u,\n  \"decoder_start_token_id\": %u,\n"
                          "  \"suppress_tokens\": [35, 40, 41, 91, 93, %u]",
      end, end, end, end + 1, end + 1);
}

static void
write_config (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_autoptr (GString) text = g_string_new ("{\n  \"model_type\": \"whisper\",\n"
                                           "  \"activation_function\": \"gelu\",\n");
  g_autofree gchar *common = make_common_settings (checkpoint);
  const struct {
    const gchar *name;
    guint value;
  } fields[] = {
    { "num_mel_bins", checkpoint->n_mels },
    { "d_model", checkpoint->width },
    { "encoder_layers", checkpoint->n_encoder_layers },
    { "encoder_attention_heads", checkpoint->n_heads },
    { "encoder_ffn_dim", 4 * checkpoint->width },
    { "decoder_layers", checkpoint->n_decoder_layers },
    { "decoder_attention_heads", checkpoint->n_heads },
    { "decoder_ffn_dim", 4 * checkpoint->width },
    { "vocab_size", steno_test_checkpoint_get_n_vocabulary (checkpoint) },
    { "max_source_positions", 1500 },
    { "max_target_positions", checkpoint->n_text_positions },
  };

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    g_string_append_printf (text, "  \"%s\": %u,\n", fields[i].name, fields[i].value);
  g_string_append_printf (text, "  \"tie_word_embeddings\": %s,\n%s\n}\n",
      checkpoint->untied ? "false" : "true", common);
  steno_test_write_file (folder, "config.json", text->str, -1);
}

/* The alignment heads are the first head of the first layer and the last of the last. */
static void
write_generation_config (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_autoptr (GString) text = g_string_new ("{\n");
  g_autofree gchar *common = make_common_settings (checkpoint);

  if (!checkpoint->no_alignment_heads)
    g_string_append_printf (text, "  \"alignment_heads\": [[0, 0], [%u, %u]],\n",
        checkpoint->n_decoder_layers - 1, checkpoint->n_heads - 1);
  g_string_append_printf (text,
      "  \"is_multilingual\": %s,\n  \"no_timestamps_token_id\": %u,\n%s\n}\n",
      checkpoint->english_only ? "false" : "true", get_no_timestamps (checkpoint), common);
  steno_test_write_file (folder, "generation_config.json", text->str, -1);
}

/* Token b is the byte b. The others are " a" to " z", " aa" to " zz" and so on, each merged from an
 * earlier one and a letter. @merges gets the lines of merges.txt. */
static GPtrArray *
make_spellings (guint n_tokens, GPtrArray *merges)
{
  GPtrArray *spellings = g_ptr_array_new_with_free_func (g_free);
  gunichar next_stand_in = 0x100;

  for (gunichar byte = 0; byte < 256; byte++) {
    gboolean printable = byte > 0x20 && (byte < 0x7f || byte > 0xa0) && byte != 0xad;
    gchar spelling[8] = { 0 };

    g_unichar_to_utf8 (printable ? byte : next_stand_in++, spelling);
    g_ptr_array_add (spellings, g_strdup (spelling));
  }
  for (guint i = 0; spellings->len < n_tokens; i++) {
    const gchar *stem = spellings->pdata[i < N_LETTERS ? ' ' : 255 + i / N_LETTERS];
    guint letter = 'a' + i % N_LETTERS;

    g_ptr_array_add (merges, g_strdup_printf ("%s %c", stem, letter));
    g_ptr_array_add (spellings, g_strdup_printf ("%s%c", stem, letter));
  }
  return spellings;
}

/* The languages' tokens have made-up names, since only their place matters. */
static GPtrArray *
make_specials (const StenoTestCheckpoint *checkpoint)
{
  GPtrArray *specials = g_ptr_array_new_with_free_func (g_free);

  g_ptr_array_add (specials, g_strdup ("<|endoftext|>"));
  g_ptr_array_add (specials, g_strdup ("<|startoftranscript|>"));
  for (guint i = 0; i < checkpoint->n_languages; i++)
    g_ptr_array_add (specials, g_strdup_printf ("<|language%u|>", i));
  for (guint i = 0; i < G_N_ELEMENTS (task_tokens); i++)
    g_ptr_array_add (specials, g_strdup_printf ("<|%s|>", task_tokens[i]));
  return specials;
}

static gchar *
format_token_map (GPtrArray *spellings, guint first_token)
{
  GString *text = g_string_new ("{");

  for (guint i = 0; i < spellings->len; i++) {
    const gchar *spelling = spellings->pdata[i];

    g_string_append_printf (text, "%s\"%s%s\": %u", i ? ", " : "",
        strchr ("\"\\", *spelling) ? "\\" : "", spelling, first_token + i);
  }
  return g_string_free (g_string_append (text, "}"), FALSE);
}

static void
write_split_tokenizer (
    const gchar *folder, const gchar *vocabulary, GPtrArray *merges, GPtrArray *specials, guint end)
{
  g_autofree gchar *added = format_token_map (specials, end);
  g_autoptr (GString) text = g_string_new ("#version: 0.2\n");

  for (guint i = 0; i < merges->len; i++)
    g_string_append_printf (text, "%s\n", (const gchar *) merges->pdata[i]);
  steno_test_write_file (folder, "vocab.json", vocabulary, -1);
  steno_test_write_file (folder, "merges.txt", text->str, -1);
  steno_test_write_file (folder, "added_tokens.json", added, -1);
}

/* Merges are pairs, as new files have them; the real models cover the older form. */
static void
write_whole_tokenizer (
    const gchar *folder, const gchar *vocabulary, GPtrArray *merges, GPtrArray *specials, guint end)
{
  g_autoptr (GString) text = g_string_new ("{\n\"added_tokens\": [");

  for (guint i = 0; i < specials->len; i++)
    g_string_append_printf (text, "%s{\"id\": %u, \"content\": \"%s\", \"special\": true}",
        i ? ",\n" : "", end + i, (const gchar *) specials->pdata[i]);
  g_string_append_printf (
      text, "],\n\"model\": {\"type\": \"BPE\", \"vocab\": %s,\n\"merges\": [", vocabulary);
  for (guint i = 0; i < merges->len; i++) {
    g_auto (GStrv) pair = g_strsplit (merges->pdata[i], " ", 2);

    g_string_append_printf (text, "%s[\"%s\", \"%s\"]", i ? ", " : "", pair[0], pair[1]);
  }
  g_string_append (text, "]}\n}\n");
  steno_test_write_file (folder, "tokenizer.json", text->str, -1);
}

void
steno_test_checkpoint_write_texts (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  guint end = steno_test_checkpoint_get_end (checkpoint);
  g_autoptr (GPtrArray) merges = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GPtrArray) spellings = make_spellings (end, merges);
  g_autoptr (GPtrArray) specials = make_specials (checkpoint);
  g_autofree gchar *vocabulary = format_token_map (spellings, 0);

  g_assert_cmpuint (end, >=, 256);
  write_config (checkpoint, folder);
  if (!checkpoint->no_generation_config)
    write_generation_config (checkpoint, folder);
  if (checkpoint->no_tokenizer_json)
    write_split_tokenizer (folder, vocabulary, merges, specials, end);
  else
    write_whole_tokenizer (folder, vocabulary, merges, specials, end);
}

void
steno_test_checkpoint_write (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_assert_no_errno (g_mkdir_with_parents (folder, 0777));
  steno_test_checkpoint_write_texts (checkpoint, folder);
  steno_test_checkpoint_write_weights (checkpoint, folder);
}

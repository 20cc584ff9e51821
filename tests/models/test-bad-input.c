/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Checkpoints that must be refused, with an error that names the file, the cause and the remedy.
 */
#include "common.h"

#include "models/family.h"

#include <math.h>
#include <sys/stat.h>

#define CONFIG "config.json"
#define GENERATION "generation_config.json"
#define TOKENIZER "tokenizer.json"
#define WEIGHTS "model.safetensors"
#define INDEX "model.safetensors.index.json"
#define SHARD "model-00001-of-00002.safetensors"

#define LFS_POINTER "version https://git-lfs.github.com/spec/v1\noid sha256:7ebd\nsize 151061672\n"
#define FIRST_TENSOR "\"dtype\":\"F32\",\"shape\":[64,80,3],\"data_offsets\":[0,61440]"

/* With no old text the whole file is replaced, or removed if there is no new text either. */
typedef struct {
  const gchar *name;
  const gchar *file;
  const gchar *old_text;
  const gchar *new_text;
  const gchar *message;
} Damage;

static const Damage damages[] = {
  { "lfs-weights", WEIGHTS, NULL, LFS_POINTER, "*/" WEIGHTS ": *git-lfs pointer*git lfs pull*" },
  { "lfs-tokenizer", TOKENIZER, NULL, LFS_POINTER, "*/" TOKENIZER ": *git-lfs pointer*" },
  { "html-config", CONFIG, NULL, "\n<!DOCTYPE html><html>", "*/" CONFIG ": *HTML page*/resolve/*" },
  { "html-weights", WEIGHTS, NULL, "<html><body>", "*/" WEIGHTS ": *HTML page*" },
  { "ggml", WEIGHTS, NULL, "lmgg\x99\xca\x01\x01\x01", "*/" WEIGHTS ": *ggml*safetensors format*" },
  { "gguf", WEIGHTS, NULL, "GGUF\x03\x01\x01\x01\x01", "*/" WEIGHTS ": *GGUF*safetensors format*" },
  { "pytorch", WEIGHTS, NULL, "PK\x03\x04\x01\x01\x01\x01", "*/" WEIGHTS ": *PyTorch*" },
  { "pickle", WEIGHTS, NULL, "\x80\x02\x8a\x0al\xfc\x9c", "*/" WEIGHTS ": *PyTorch pickle*" },
  { "empty", GENERATION, NULL, "", "*/" GENERATION ": the file is empty*download it again*" },
  { "error-text", GENERATION, NULL, "Entry not found",
      "*/" GENERATION ": invalid JSON at line 1*" },
  { "not-text", CONFIG, "gelu", "\xff", "*/" CONFIG ": this is not UTF-8*" },

  { "no-config", CONFIG, NULL, NULL, "*/" CONFIG ": the file is missing. Give the folder*" },
  { "no-weights", WEIGHTS, NULL, NULL, "*/" WEIGHTS ": the file is missing. Give the folder*" },
  { "no-shard", SHARD, NULL, NULL, "*/" SHARD ": cannot read it*whole checkpoint*" },
  { "no-tokenizer", TOKENIZER, NULL, NULL, "*neither a tokenizer.json nor*Copy*" },
  { "no-merges", "merges.txt", NULL, NULL, "*/merges.txt: cannot read it*" },

  { "architecture", CONFIG, "whisper", "wav2vec2", "*/" CONFIG ": *\"wav2vec2\", not*Choose*" },
  { "ctranslate2", CONFIG, NULL, "{\"suppress_ids\": [1]}", "*/" CONFIG ": *CTranslate2*" },
  { "mlx", CONFIG, "d_model", "n_audio_state", "*/" CONFIG ": *MLX*" },
  { "activation", CONFIG, "gelu", "relu", "*/" CONFIG ": activation_function*" },
  { "width", CONFIG, "\"d_model\": 64", "\"d_model\": 32",
      "*/" WEIGHTS ": *conv1.weight has the shape [64, 80, 3], but*[32, 80, 3]*one checkpoint*" },
  { "mels", CONFIG, ": 80", ": 128", "*/" WEIGHTS ": *[64, 128, 3]*" },
  { "odd-mels", CONFIG, ": 80", ": 81", "*/" CONFIG ": num_mel_bins must be 80 or 128*" },
  { "more-layers", CONFIG, "\"decoder_layers\": 2", "\"decoder_layers\": 3",
      "*lack the tensor decoder.layers.2.*" },
  { "fewer-layers", CONFIG, "\"encoder_layers\": 2", "\"encoder_layers\": 1",
      "*more encoder layers than the 1 in*" },
  { "no-heads", CONFIG, "heads\": 1", "heads\": 0", "*/" CONFIG ": *heads must be*1 to 64*" },
  { "odd-heads", CONFIG, "heads\": 1", "heads\": 3", "*/" CONFIG ": d_model 64 does not split*" },
  { "wide-heads", CONFIG, ": 64", ": 128", "*/" CONFIG ": d_model 128 does not split*" },
  { "negative", CONFIG, ": 64", ": -64", "*/" CONFIG ": d_model must be*" },
  { "wrapping", CONFIG, ": 64", ": 18446744073709551680", "*/" CONFIG ": *line 5*absurdly large*" },
  { "huge-vocabulary", CONFIG, ": 2120", ": 4000000000", "*/" CONFIG ": vocab_size must be*" },
  { "short-window", CONFIG, ": 1500", ": 750", "*/" CONFIG ": max_source_positions*" },
  { "fraction", CONFIG, ": 64", ": 64.5", "*/" CONFIG ": d_model must be a whole number*" },
  { "quoted-token", GENERATION, "35", "\"35\"", "*/" GENERATION ": suppress_tokens must be*" },

  { "surrogate", CONFIG, "gelu", "\\ud800\\u0041", "*/" CONFIG ": *line 3*bad escape*" },
  { "comment", CONFIG, "{", "{ /* \" */", "*/" CONFIG ": *unexpected character*" },
  { "syntax", CONFIG, ": 64,", ": 64", "*/" CONFIG ": invalid JSON*" },
  { "two-objects", CONFIG, "}", "}{}", "*/" CONFIG ": *text after its end*" },

  { "header-length", WEIGHTS, NULL, "\xff\xff\xff\xff\xff\xff\xff\xff{}",
      "*/" WEIGHTS ": *absurd*" },
  { "header-shape", WEIGHTS, "[64,80,3]", "[2000000000,2000000000,2000000000]",
      "*/" WEIGHTS ": *conv1.weight a bad type, shape or range*" },
  { "header-size", WEIGHTS, "[0,61440]", "[0,61444]", "*/" WEIGHTS ": *does not match its shape*" },
  { "header-range", WEIGHTS, "[0,61440]", "[61440,0]",
      "*/" WEIGHTS ": *bad type, shape or range*" },
  { "header-overlap", WEIGHTS, "\"pt\"}", "\"pt\"},\"again\":{" FIRST_TENSOR "}",
      "*/" WEIGHTS ": *overlap*" },
  { "quantised", WEIGHTS, "F32\",\"shape\":[64,80", "I8\",\"shape\":[64,80",
      "*/" WEIGHTS ": *type I8*F32, F16 or BF16*" },
  { "shard-above", INDEX, "\"" SHARD, "\"../" SHARD, "*/" INDEX ": *not the plain name*" },
  { "shard-absolute", INDEX, "\"" SHARD, "\"/" SHARD, "*/" INDEX ": *not the plain name*" },
  { "shard-list", INDEX, "weight_map", "other", "*/" INDEX ": *must name 1 to*" },

  { "token-id", TOKENIZER, "\"a\": 97", "\"a\": 2000000000",
      "*/" TOKENIZER ": *\"a\" has a bad id*" },
  { "token-twice", TOKENIZER, "\"a\": 97", "\"a\": 98", "*/" TOKENIZER ": two tokens*98*" },
  { "token-spelling", TOKENIZER, "\"!\"", "\"▁\"", "*/" TOKENIZER ": token 33 is not*" },
  { "token-among-specials", TOKENIZER, "\"a\": 97", "\"a\": 600", "*tokenizer*does not fit*" },
  { "token-special", TOKENIZER, "\"id\": 618", "\"id\": 9999", "*tokenizer*does not fit*" },
  { "merge", "merges.txt", "Ġ b", "Ġ ?", "*/merges.txt: merge 2 does not fit*" },
};

static void
expect_refusal (const gchar *folder, const gchar *message)
{
  g_autoptr (GError) error = NULL;

  if (steno_family_find (folder, &error))
    g_assert_null (steno_whisper_checkpoint_open (folder, NULL, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, message);
}

static StenoTestFolder *
write_checkpoint_with (const gchar *file)
{
  StenoTestCheckpoint shape = mini_shape ();

  shape.n_shards = g_str_equal (file, INDEX) || g_str_equal (file, SHARD) ? 2 : 1;
  shape.no_tokenizer_json = g_str_equal (file, "merges.txt");
  return write_checkpoint (&shape);
}

static void
test_damage (gconstpointer data)
{
  const Damage *damage = data;
  g_autoptr (StenoTestFolder) folder = write_checkpoint_with (damage->file);

  if (damage->old_text)
    edit_file (folder, damage->file, damage->old_text, damage->new_text);
  else if (damage->new_text)
    steno_test_write_file (folder, damage->file, damage->new_text, -1);
  else
    remove_file (folder, damage->file);
  expect_refusal (folder, damage->message);
}

static void
test_truncated (void)
{
  static const gchar *const files[] = { CONFIG, GENERATION, TOKENIZER, WEIGHTS, INDEX, SHARD };

  for (guint i = 0; i < G_N_ELEMENTS (files); i++) {
    g_autoptr (StenoTestFolder) folder = write_checkpoint_with (files[i]);
    g_autoptr (GString) file = read_file (folder, files[i]);
    g_autofree gchar *message = g_strdup_printf ("*/%s: *truncated*download it again.", files[i]);

    for (gssize size = (gssize) file->len - 2; size > 0; size = size * 2 / 3) {
      steno_test_write_file (folder, files[i], file->str, size);
      expect_refusal (folder, message);
    }
  }
}

static void
test_other_formats (void)
{
  g_autoptr (StenoTestFolder) folder = write_checkpoint_with (WEIGHTS);

  remove_file (folder, WEIGHTS);
  steno_test_write_file (folder, "pytorch_model.bin", "", 0);
  expect_refusal (folder, "*/" WEIGHTS ": *pytorch_model.bin is in the PyTorch format*");
  remove_file (folder, "pytorch_model.bin");
  remove_file (folder, CONFIG);
  steno_test_write_file (folder, "ggml-base.en.bin", "", 0);
  expect_refusal (folder, "*ggml-base.en.bin is in the ggml format*");
}

static void
test_absurd_json (void)
{
  g_autoptr (StenoTestFolder) folder = write_checkpoint_with (CONFIG);
  g_autofree gchar *path = g_build_filename (folder, CONFIG, NULL);
  g_autofree gchar *brackets = g_strnfill (1000000, '[');
  g_autoptr (GString) text = g_string_new ("{\"a\":[");

  edit_file (folder, CONFIG, "[", brackets);
  expect_refusal (folder, "*/" CONFIG ": *nested too deeply*");

  while (text->len < 1000000)
    g_string_append (text, "0,");
  steno_test_write_file (folder, CONFIG, g_string_append (text, "0]}")->str, -1);
  expect_refusal (folder, "*/" CONFIG ": *too many values*");

  g_assert_no_errno (truncate (path, 50000000000));
  expect_refusal (folder, "*/" CONFIG ": at 50000 MB it is too large*");

  remove_file (folder, CONFIG);
  g_assert_no_errno (mkfifo (path, 0666));
  expect_refusal (folder, "*/" CONFIG ": this is not a regular file*");
}

/* Each pair of spellings makes 2^16 keys that are the same, or have the same g_str_hash. */
static void
test_clashing_keys (void)
{
  static const gchar *const spellings[][2] = { { "a", "a" }, { "a", "\\u0061" },
    { "\\n", "\\u000A" }, { "\\ud83d\\ude00", "\U0001F600" }, { "\\u0000a", "\\u0000b" },
    { "Ab", "BA" } };
  g_autoptr (StenoTestFolder) folder = write_checkpoint_with (CONFIG);

  for (gsize i = 0; i < G_N_ELEMENTS (spellings); i++) {
    g_autoptr (GString) text = g_string_new ("{");

    for (guint key = 0; key < 1 << 16; key++) {
      g_string_append_c (text, '"');
      for (guint bit = 0; bit < 16; bit++)
        g_string_append (text, spellings[i][key >> bit & 1]);
      g_string_append (text, "\":{},");
    }
    steno_test_write_file (folder, CONFIG, g_string_append (text, "\"\":0}")->str, -1);
    expect_refusal (folder, "*/" CONFIG ": *keys are repeated or alike*");
  }
}

static void
test_foreign_tokenizer (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = NULL;

  shape.width = 8;
  shape.n_text_tokens = 0;
  shape.no_tokenizer_json = TRUE;
  folder = write_checkpoint (&shape);
  edit_file (folder, "added_tokens.json", "\": 50257", "\": 50256");
  steno_test_write_file (folder, "vocab.json", "{\"a\": 0}", -1);
  steno_test_write_file (folder, "merges.txt", "#version: 0.2\n", -1);
  expect_refusal (folder, "*tokenizer (end of text 50256*does not fit*51865*");
}

/* These show only when the weights are read. */
static void
test_late_damage (void)
{
  g_autoptr (StenoTestFolder) folder = write_checkpoint_with (WEIGHTS);
  g_autofree gchar *path = g_build_filename (folder, WEIGHTS, NULL);
  g_autoptr (GString) file = read_file (folder, WEIGHTS);
  g_autoptr (StenoWhisperCheckpoint) checkpoint = NULL;
  g_autoptr (GError) error = NULL;
  const StenoTensor *last;
  float values[64];

  memcpy (file->str + file->len - sizeof (float), &(float){ NAN }, sizeof (float));
  steno_test_write_file (folder, WEIGHTS, file->str, (gssize) file->len);
  checkpoint = open_checkpoint (folder);
  last = steno_whisper_checkpoint_find (checkpoint, "decoder.layers.1.fc2.bias");
  g_assert_true (steno_tensor_read (last, 0, 63, values, NULL));
  g_assert_false (steno_tensor_read (last, 0, 64, values, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "*/" WEIGHTS ": *fc2.bias holds*not finite*");
  g_assert_false (steno_tensor_read (last, 1, 64, values, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "*fc2.bias is too small*");
  g_assert_no_errno (truncate (path, 100));
  g_assert_false (steno_tensor_read (last, 0, 63, values, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "*/" WEIGHTS ": *truncated*");
}

void
add_bad_input_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (damages); i++) {
    g_autofree gchar *path = g_strconcat ("/bad-input/", damages[i].name, NULL);

    g_test_add_data_func (path, &damages[i], test_damage);
  }
  g_test_add_func ("/bad-input/truncated", test_truncated);
  g_test_add_func ("/bad-input/other-formats", test_other_formats);
  g_test_add_func ("/bad-input/absurd-json", test_absurd_json);
  g_test_add_func ("/bad-input/clashing-keys", test_clashing_keys);
  g_test_add_func ("/bad-input/foreign-tokenizer", test_foreign_tokenizer);
  g_test_add_func ("/bad-input/late-damage", test_late_damage);
}

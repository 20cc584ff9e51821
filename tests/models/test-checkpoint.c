/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Checkpoints that must open, and what is read from them.
 */
#include "common.h"

#include <math.h>

#define PROBE_FLOATS 20000

static float *
read_probe (const StenoWhisperCheckpoint *checkpoint, const gchar *name)
{
  float *values = g_new (float, PROBE_FLOATS);

  g_assert_true (steno_tensor_read (
      steno_whisper_checkpoint_find (checkpoint, name), 77, PROBE_FLOATS, values, NULL));
  return values;
}

static gboolean
tensors_match (const StenoWhisperCheckpoint *a, const gchar *a_name,
    const StenoWhisperCheckpoint *b, const gchar *b_name)
{
  g_autofree float *x = read_probe (a, a_name);
  g_autofree float *y = read_probe (b, b_name);
  guint n_equal = 0;

  for (guint i = 0; i < PROBE_FLOATS; i++)
    n_equal += x[i] == y[i];
  return n_equal == PROBE_FLOATS;
}

static void
expect_tokens (const StenoWhisperConfig *config, guint end, guint transcribe, guint n_languages)
{
  g_assert_cmpuint (config->end, ==, end);
  g_assert_cmpuint (config->start, ==, end + 1);
  g_assert_cmpuint (config->transcribe, ==, transcribe);
  g_assert_cmpuint (config->previous, ==, transcribe + 2);
  g_assert_cmpuint (config->no_speech, ==, transcribe + 3);
  g_assert_cmpuint (config->no_timestamps, ==, transcribe + 4);
  g_assert_cmpuint (config->n_languages, ==, n_languages);
}

static void
test_tiny (void)
{
  g_autoptr (StenoWhisperCheckpoint) tiny = open_checkpoint (steno_test_get_tiny_model ());
  const StenoWhisperConfig *config = &tiny->config;
  const guint64 heads[] = { 0, 0, 0x4, 0x3d };
  g_autofree float *positions = read_probe (tiny, "encoder.embed_positions.weight");

  expect_tokens (config, 50257, 50359, 99);
  g_assert_cmpuint (config->width, ==, 384);
  g_assert_cmpuint (config->suppressed->len, ==, 88);
  g_assert_cmpmem (config->alignment_heads, sizeof heads, heads, sizeof heads);
  /* The table's first column is the sine of the position. */
  g_assert_cmpfloat_with_epsilon (positions[40 * 384 - 77], sinf (40), 1e-3);
}

static void
test_own_language (void)
{
  static const struct {
    const gchar *setting;
    gint language;
  } cases[] = {
    { "\"language\": null", -1 },
    { "\"language\": \"hindi\"", 17 },
    { "\"language\": \"<|de|>\"", 2 },
    { "\"forced_decoder_ids\": [[1, null], [2, 614]]", -1 },
    { "\"forced_decoder_ids\": [[1, 614]]", -1 },
    { "\"forced_decoder_ids\": [[1, 517], [2, 614]]", 3 },
  };
  g_autoptr (StenoWhisperCheckpoint) tiny = open_checkpoint (steno_test_get_tiny_model ());
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);

  g_assert_cmpint (tiny->config.own_language, ==, -1);
  g_assert_cmpuint (tiny->config.n_added_tokens, ==, 0);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *text = g_strdup_printf ("{ %s }", cases[i].setting);
    g_autoptr (StenoWhisperCheckpoint) tuned = NULL;

    steno_test_write_file (folder, "generation_config.json", text, -1);
    tuned = open_checkpoint (folder);
    g_assert_cmpint (tuned->config.own_language, ==, cases[i].language);
  }
}

static void
test_older_tokenizer (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = NULL;
  g_autoptr (GString) tokenizer = read_file (steno_test_get_tiny_model (), "tokenizer.json");
  g_autoptr (GError) error = NULL;

  shape.n_text_tokens = 0;
  shape.n_languages = 100;
  folder = write_checkpoint (&shape);
  steno_test_write_file (folder, "tokenizer.json", tokenizer->str, -1);
  g_assert_null (steno_whisper_checkpoint_open (folder, NULL, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "*tokenizer*does not fit*");
}

static void
test_types_and_shards (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) plain_folder = write_checkpoint (&shape);
  g_autoptr (StenoWhisperCheckpoint) plain = open_checkpoint (plain_folder);

  for (shape.type = STENO_TEST_F32; shape.type <= STENO_TEST_BF16; shape.type++) {
    for (shape.n_shards = 1; shape.n_shards <= 3; shape.n_shards += 2) {
      g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
      g_autoptr (StenoWhisperCheckpoint) other = open_checkpoint (folder);
      const gchar *early = "encoder.embed_positions.weight";
      const gchar *late = "decoder.embed_positions.weight";

      g_assert_true (tensors_match (plain, early, other, early));
      g_assert_true (tensors_match (plain, late, other, late));
      g_assert_false (tensors_match (plain, early, other, late));
    }
  }
}

static void
test_every_half (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  const gchar *header = "{\"t\":{\"dtype\":\"F16\",\"shape\":[65536],\"data_offsets\":[0,131072]}}";
  g_autoptr (GString) file = g_string_new_len ((gchar *) &(guint64){ strlen (header) }, 8);
  g_autoptr (StenoTensorSet) set = NULL;

  g_string_append (file, header);
  for (guint half = 0; half < 0x10000; half++)
    g_string_append_len (file, (gchar *) &(guint16){ half }, 2);
  steno_test_write_file (folder, "model.safetensors", file->str, (gssize) file->len);
  set = steno_tensor_set_open (folder, NULL);

  for (guint half = 0; half < 0x10000; half++) {
    gint exponent = (gint) (half >> 10 & 31);
    float magnitude =
        ldexpf ((float) ((exponent ? 1024 : 0) + half % 1024), MAX (exponent, 1) - 25);
    float value;

    g_assert_cmpint (steno_tensor_read (steno_tensor_set_find (set, "t"), half, 1, &value, NULL),
        ==, exponent < 31);
    g_assert_true (exponent == 31 || value == (half >> 15 ? -magnitude : magnitude));
  }
}

/* With nothing but config.json and the plain vocabulary, the ids follow from its size. */
static void
test_vocabularies (void)
{
  static const struct {
    guint n_vocabulary;
    guint end;
    guint transcribe;
    guint n_languages;
  } cases[] = { { 51864, 50256, 50358, 0 }, { 51865, 50257, 50359, 99 },
    { 51866, 50257, 50360, 100 } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    StenoTestCheckpoint shape = mini_shape ();
    g_autoptr (StenoTestFolder) folder = NULL;
    g_autoptr (StenoWhisperCheckpoint) named = NULL;
    g_autoptr (StenoWhisperCheckpoint) bare = NULL;

    shape.width = 8;
    shape.n_text_tokens = 0;
    shape.english_only = cases[i].n_languages == 0;
    shape.n_languages = MAX (cases[i].n_languages, 99);
    shape.no_tokenizer_json = shape.no_generation_config = TRUE;
    folder = write_checkpoint (&shape);
    named = open_checkpoint (folder);
    g_assert_cmpuint (named->config.n_vocabulary, ==, cases[i].n_vocabulary);
    expect_tokens (&named->config, cases[i].end, cases[i].transcribe, cases[i].n_languages);

    remove_file (folder, "added_tokens.json");
    edit_file (folder, "config.json", "_token_id", "_unknown");
    bare = open_checkpoint (folder);
    expect_tokens (&bare->config, cases[i].end, cases[i].transcribe, cases[i].n_languages);
  }
}

static void
test_settings (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = NULL;
  g_autoptr (StenoWhisperCheckpoint) checkpoint = NULL;
  const guint suppressed[] = { 7, 91, 93, 513 };

  shape.n_mels = 128;
  shape.n_text_positions = 100;
  shape.english_only = TRUE;
  folder = write_checkpoint (&shape);
  edit_file (folder, "generation_config.json", "35, 40, 41", "-1, 512, 99999, 7.0");
  edit_file (folder, "generation_config.json", "\"eos_token_id\": 512", "\"eos_token_id\": 50256");
  checkpoint = open_checkpoint (folder);
  expect_tokens (&checkpoint->config, 512, 614, 0);
  g_assert_cmpuint (checkpoint->config.n_mels, ==, 128);
  g_assert_cmpuint (checkpoint->config.n_text_positions, ==, 100);
  g_assert_cmpmem (checkpoint->config.suppressed->data,
      checkpoint->config.suppressed->len * sizeof (guint), suppressed, sizeof suppressed);
}

static void
test_alignment_heads (void)
{
  static const struct {
    const gchar *list;
    guint64 heads[3];
  } cases[] = {
    { "[[0, 1], [2, 0], [2, 3]]", { 0x2, 0, 0x9 } },
    { "[[0, 1], [25, 6]]", { 0, 0xf, 0xf } },
    { "[[0, 4]]", { 0, 0xf, 0xf } },
    { "[]", { 0, 0xf, 0xf } },
    { "null", { 0, 0xf, 0xf } },
  };
  StenoTestCheckpoint shape = mini_shape ();

  shape.n_decoder_layers = 3;
  shape.n_heads = 4;
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
    g_autoptr (StenoWhisperCheckpoint) checkpoint = NULL;

    edit_file (folder, "generation_config.json", "[[0, 0], [2, 3]]", cases[i].list);
    checkpoint = open_checkpoint (folder);
    g_assert_cmpmem (checkpoint->config.alignment_heads, sizeof cases[i].heads, cases[i].heads,
        sizeof cases[i].heads);
  }
}

static gboolean
is_tied (const gchar *folder)
{
  g_autoptr (StenoWhisperCheckpoint) checkpoint = open_checkpoint (folder);

  return tensors_match (checkpoint, "proj_out.weight", checkpoint, "decoder.embed_tokens.weight");
}

static void
test_tensor_names (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);

  g_assert_true (is_tied (folder));
  edit_file (folder, "model.safetensors", "\"model.", "\"");
  g_assert_true (is_tied (folder));
  edit_file (folder, "model.safetensors", "decoder.embed_tokens", "proj_out");
  g_assert_true (is_tied (folder));
  edit_file (folder, "model.safetensors", "\"pt\"}",
      "\"pt\"},\"steps\":{\"dtype\":\"I64\",\"shape\":[0],\"data_offsets\":[0,0]}");
  g_assert_true (is_tied (folder));
  shape.untied = TRUE;
  steno_test_checkpoint_write (&shape, folder);
  g_assert_false (is_tied (folder));
}

/* As Windows saves them: with CRLF and a byte order mark, in UTF-8 or UTF-16. */
static void
test_text_encodings (void)
{
  static const gchar *const files[] = { "config.json", "generation_config.json", "merges.txt" };
  static const gchar *const encodings[] = { "UTF-8", "UTF-16LE", "UTF-16BE" };
  StenoTestCheckpoint shape = mini_shape ();

  shape.no_tokenizer_json = TRUE;
  for (guint e = 0; e < G_N_ELEMENTS (encodings); e++) {
    g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
    g_autoptr (StenoWhisperCheckpoint) checkpoint = NULL;
    g_autoptr (GArray) tokens = NULL;

    for (guint i = 0; i < G_N_ELEMENTS (files); i++) {
      g_autoptr (GString) text = g_string_prepend (read_file (folder, files[i]), "\xef\xbb\xbf");
      g_autofree gchar *saved = NULL;
      gsize size;

      g_string_replace (text, "\n", "\r\n", 0);
      saved = g_convert (text->str, -1, encodings[e], "UTF-8", NULL, &size, NULL);
      steno_test_write_file (folder, files[i], saved, (gssize) size);
    }
    checkpoint = open_checkpoint (folder);
    tokens = steno_tokenizer_encode (checkpoint->tokenizer, " ab");
    g_assert_cmpuint (tokens->len, ==, 1);
    g_assert_cmpuint (g_array_index (tokens, guint, 0), ==, 256 + 26 + 1);
  }
}

static void
test_fingerprint (void)
{
  static const gchar *const files[] = { "config.json", "generation_config.json", "tokenizer.json",
    "model-00002-of-00002.safetensors" };
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = NULL;

  shape.n_shards = 2;
  folder = write_checkpoint (&shape);
  for (guint i = 0; i < G_N_ELEMENTS (files); i++) {
    g_autoptr (StenoWhisperCheckpoint) before = open_checkpoint (folder);
    g_autoptr (StenoWhisperCheckpoint) same = open_checkpoint (folder);
    g_autoptr (StenoWhisperCheckpoint) after = NULL;
    g_autoptr (GString) file = g_string_append (read_file (folder, files[i]), "\n");

    steno_test_write_file (folder, files[i], file->str, (gssize) file->len);
    after = open_checkpoint (folder);
    g_assert_cmpstr (before->fingerprint, ==, same->fingerprint);
    g_assert_cmpstr (before->fingerprint, !=, after->fingerprint);
  }
}

void
add_checkpoint_tests (void)
{
  g_test_add_func ("/checkpoint/own-language", test_own_language);
  g_test_add_func ("/checkpoint/older-tokenizer", test_older_tokenizer);
  g_test_add_func ("/checkpoint/tiny", test_tiny);
  g_test_add_func ("/checkpoint/types-and-shards", test_types_and_shards);
  g_test_add_func ("/checkpoint/every-half", test_every_half);
  g_test_add_func ("/checkpoint/vocabularies", test_vocabularies);
  g_test_add_func ("/checkpoint/settings", test_settings);
  g_test_add_func ("/checkpoint/alignment-heads", test_alignment_heads);
  g_test_add_func ("/checkpoint/tensor-names", test_tensor_names);
  g_test_add_func ("/checkpoint/text-encodings", test_text_encodings);
  g_test_add_func ("/checkpoint/fingerprint", test_fingerprint);
}

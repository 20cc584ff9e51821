/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parakeet checkpoints and options that must be refused, with the cause and the remedy, and odd
 * shapes that must run.
 */
#include "mock-hub.h"
#include "parakeet.h"

#define CONFIG "config.json"
#define TOKENIZER "tokenizer.json"
#define WEIGHTS "model.safetensors"
#define OTHER_MODEL "*Choose*nvidia/parakeet-tdt-0.6b-v3*"
#define MISMATCH "*files of one checkpoint*"

typedef struct {
  const gchar *name;
  const gchar *file;
  const gchar *old_text;
  const gchar *new_text;
  const gchar *message;
} Damage;

/* A member of config.json, with the value that it has and the one that it gets. */
#define SETTING(member, old, new)                                                                  \
#member "=" #new, CONFIG, "\"" #member "\": " #old, "\"" #member "\": " #new

static const Damage damages[] = {
  { "ctc", CONFIG, "parakeet_tdt", "parakeet_ctc", "*\"parakeet_ctc\", not*" OTHER_MODEL },
  { "rnnt", CONFIG, "parakeet_tdt", "parakeet_rnnt", "*\"parakeet_rnnt\", not*" OTHER_MODEL },
  { "no-encoder", CONFIG, "encoder_config", "other", "*num_hidden_layers must be*" OTHER_MODEL },
  { "no-durations", CONFIG, "[0, 1, 2, 3, 4]", "[]", "*durations must list*" OTHER_MODEL },
  { "long-duration", CONFIG, "3, 4]", "3, 17]", "*durations must list*" },
  { "negative-duration", CONFIG, "[0, ", "[-1, ", "*durations must list*" },
  { "encoder-activation", CONFIG, "silu", "gelu", "*hidden_act is \"gelu\", not \"silu\"*" },
  { "joint-activation", CONFIG, "relu", "tanh", "*hidden_act is \"tanh\", not \"relu\"*" },
  { SETTING (num_mel_bins, 80, 84), "*num_mel_bins must be a multiple of 8*" },
  { SETTING (num_mel_bins, 80, 136), "*num_mel_bins must be*8 to 128*" },
  { SETTING (subsampling_conv_channels, 32, 33), "*channels must be a multiple of 32*" },
  { SETTING (subsampling_factor, 8, 4), "*subsampling_factor must be*" },
  { SETTING (num_attention_heads, 2, 4), "*heads of 64 or 128*" },
  { SETTING (num_attention_heads, 2, 0), "*num_attention_heads must be*" },
  { SETTING (conv_kernel_size, 5, 4), "*conv_kernel_size must be odd*" },
  { SETTING (num_decoder_layers, 1, 4), "*num_decoder_layers must be*1 to 3*" },
  { SETTING (blank_token_id, 256, 0), "*blank_token_id must be*" },
  { SETTING (blank_token_id, 256, 255), "*blank_token_id must be one less*" },
  { SETTING (max_symbols_per_step, 10, 0), "*max_symbols_per_step must be*" },

  { SETTING (num_mel_bins, 80, 128),
      "*linear.weight has the shape [128, 320], but*512]*" MISMATCH },
  { SETTING (subsampling_conv_channels, 32, 1024), "*layers.0.weight has the shape*" MISMATCH },
  { SETTING (hidden_size, 128, 256), "*has the shape*" MISMATCH },
  { SETTING (num_attention_heads, 2, 1), "*bias_u has the shape [2, 64]*" MISMATCH },
  { SETTING (intermediate_size, 192, 32768), "*linear1.weight has the shape*" MISMATCH },
  { SETTING (conv_kernel_size, 5, 31), "*depthwise_conv.weight has the shape*" MISMATCH },
  { SETTING (decoder_hidden_size, 64, 4096), "*encoder_projector.weight has the*" MISMATCH },
  { SETTING (num_hidden_layers, 2, 128), "*lack the tensor encoder.layers.2.*" MISMATCH },
  { SETTING (num_hidden_layers, 2, 1), "*more encoder layers than the 1 in*" MISMATCH },
  { SETTING (num_decoder_layers, 1, 2), "*lack the tensor decoder.lstm.weight_ih_l1*" MISMATCH },
  { "fewer-durations", CONFIG, "3, 4]", "3]", "*joint.head.weight has the shape*" MISMATCH },
  { "no-joint", WEIGHTS, "joint.head", "ctc_head", "*lack the tensor joint.head.weight*" MISMATCH },
  { "one-bias-missing", WEIGHTS, "k_proj.bias", "k_proj.other", "*lack the tensor*k_proj.bias*" },

  { "token-beyond-blank", TOKENIZER, "\"1\": 8", "\"1\": 300",
      "*tokenizer does not fit*" MISMATCH },
};

static StenoTestParakeet
small_shape (void)
{
  StenoTestParakeet shape;

  g_assert_true (steno_test_parakeet_init (&shape, "parakeet-mini-64"));
  return shape;
}

static StenoTestFolder *
write_parakeet (StenoTestParakeet shape)
{
  StenoTestFolder *folder = steno_test_folder_new ();

  steno_test_parakeet_write (&shape, folder);
  return folder;
}

static StenoStreamOptions
make_options (const gchar *model)
{
  StenoStreamOptions options;

  steno_stream_options_init (&options);
  options.model = model;
  options.device.backend = STENO_BACKEND_CPU;
  options.device.n_threads = 1;
  return options;
}

static void
expect_refusal (StenoStreamOptions options, StenoError code, const gchar *message)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (steno_stream_new (NULL, &options, NULL, &error));
  expect_error (&error, code, message);
}

static void
test_damage (gconstpointer data)
{
  const Damage *damage = data;
  g_autoptr (StenoTestFolder) folder = write_parakeet (small_shape ());

  edit_file (folder, damage->file, damage->old_text, damage->new_text);
  expect_refusal (make_options (folder), STENO_ERROR_BAD_MODEL, damage->message);
}

static void
test_nemo (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *path = g_build_filename (folder, "parakeet-tdt-0.6b-v2.nemo", NULL);

  steno_test_write_file (folder, "parakeet-tdt-0.6b-v2.nemo", "./model_config.yaml", -1);
  expect_refusal (make_options (path), STENO_ERROR_BAD_MODEL, "*.nemo: *NeMo archive" OTHER_MODEL);
  expect_refusal (make_options (folder), STENO_ERROR_BAD_MODEL, "*NeMo format" OTHER_MODEL);
}

/* Whisper's, and those of Parakeets with a far smaller and a larger vocabulary. */
static void
test_foreign_tokenizer (void)
{
  static const guint sizes[] = { 0, 110, 400 };
  g_autoptr (StenoTestFolder) folder = write_parakeet (small_shape ());

  for (gsize i = 0; i < G_N_ELEMENTS (sizes); i++) {
    g_autoptr (StenoTestFolder) other = steno_test_folder_new ();
    StenoTestCheckpoint whisper = mini_shape ();
    StenoTestParakeet parakeet = small_shape ();
    g_autoptr (GString) tokenizer = NULL;

    whisper.n_text_tokens = 256;
    parakeet.n_tokens = sizes[i];
    if (sizes[i] == 0)
      steno_test_checkpoint_write_texts (&whisper, other);
    else
      steno_test_parakeet_write_texts (&parakeet, other);
    tokenizer = read_file (other, TOKENIZER);
    steno_test_write_file (folder, TOKENIZER, tokenizer->str, -1);
    expect_refusal (
        make_options (folder), STENO_ERROR_BAD_MODEL, "*tokenizer does not fit*257*" MISMATCH);
  }
  remove_file (folder, TOKENIZER);
  expect_refusal (make_options (folder), STENO_ERROR_BAD_MODEL, "*tokenizer.json*Copy*");
}

static void
test_options (void)
{
  g_autoptr (StenoTestFolder) folder = write_parakeet (small_shape ());
  g_autofree gchar *book = g_strnfill (1000000, 'a');
  StenoStreamOptions options = make_options (folder);

  options.language = "ja-JP";
  expect_refusal (options, STENO_ERROR_LANGUAGE, "*no language \"ja-JP\"*: bg, de, en, fi, ru.");
  options.language = "de_DE";
  options.task = STENO_TASK_TRANSLATE;
  expect_refusal (options, STENO_ERROR_INVALID_ARGUMENT, "*cannot translate*Whisper*");
  options.task = STENO_TASK_TRANSCRIBE;
  options.initial_prompt = book;
  expect_refusal (options, STENO_ERROR_INVALID_ARGUMENT, "*prompt of at most*Keep*");
}

static void
expect_to_run (StenoTestParakeet shape, StenoPrecision precision)
{
  g_autoptr (StenoTestFolder) folder = write_parakeet (shape);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  StenoStreamOptions options = make_options (folder);
  g_autoptr (StenoStream) stream = NULL;
  g_autoptr (GError) error = NULL;
  const StenoResult *result;
  StenoStats stats;

  options.profile.precision = precision;
  options.initial_prompt = "a name";
  stream = steno_stream_new (NULL, &options, NULL, &error);
  g_assert_no_error (error);
  steno_stream_feed (stream, speech->samples, STENO_SAMPLE_RATE);
  steno_stream_finish (stream);
  while (steno_stream_update (stream, &result, NULL, &error) && result)
    continue;
  g_assert_no_error (error);
  steno_stream_get_stats (stream, &stats);
  g_assert_true (stats.encoder_passes > 0 && stats.decoder_passes > 0);
}

/* Each size in turn at the top of its range or at an odd value, with the others at the bottom. The
 * encoder's width is left out: at 4096 a block has 0.5 GB. */
static void
test_limits (void)
{
  static const StenoTestParakeet least = { .n_shards = 1,
    .n_mels = 8,
    .n_channels = 32,
    .n_layers = 1,
    .width = 64,
    .n_heads = 1,
    .n_hidden = 1,
    .n_taps = 3,
    .decoder_width = 1,
    .n_lstm_layers = 1,
    .n_tokens = 5,
    .n_durations = 1 };
  StenoTestParakeet shape;
  const struct {
    guint *size;
    guint value;
  } changes[] = { { &shape.n_layers, 1 }, { &shape.n_layers, 128 }, { &shape.n_mels, 120 },
    { &shape.n_channels, 1024 }, { &shape.n_hidden, 33 }, { &shape.n_hidden, 32768 },
    { &shape.n_taps, 31 }, { &shape.decoder_width, 257 }, { &shape.n_lstm_layers, 3 },
    { &shape.n_tokens, 65536 }, { &shape.n_durations, 16 } };

  for (gsize i = 0; i < G_N_ELEMENTS (changes); i++) {
    shape = least;
    *changes[i].size = changes[i].value;
    g_test_message ("change %" G_GSIZE_FORMAT, i);
    expect_to_run (shape, STENO_PRECISION_AUTO);
  }
  expect_to_run (least, STENO_PRECISION_F32);
}

static void
serve_parakeet (Mock *mock)
{
  const StenoTestParakeet shape = small_shape ();

  remove_file (mock->files, "generation_config.json");
  steno_test_parakeet_write (&shape, mock->files);
}

static void
test_repository_of_nemo (Mock *mock, gconstpointer unused)
{
  remove_file (mock->files, CONFIG);
  steno_test_write_file (mock->files, "parakeet.nemo", "./model_config.yaml", -1);
  mock_expect_failure (mock, STENO_ERROR_BAD_MODEL, "*has no config.json" OTHER_MODEL);
}

static void
test_variant_is_not_downloaded (Mock *mock, gconstpointer unused)
{
  serve_parakeet (mock);
  edit_file (mock->files, CONFIG, "parakeet_tdt", "parakeet_ctc");
  mock_expect_failure (mock, STENO_ERROR_BAD_MODEL, "*\"parakeet_ctc\"" OTHER_MODEL);
  g_assert_cmpuint (mock_count (mock, "*" WEIGHTS "*"), ==, 0);
}

/* The hub announces a petabyte, once. */
static void
test_disk_too_small (Mock *mock, gconstpointer unused)
{
  const StenoStreamOptions options = make_options (MOCK_MODEL);
  g_autoptr (StenoStream) stream = NULL;

  serve_parakeet (mock);
  mock_add_fault (mock,
      (MockFault){ .pattern = "HEAD hub " WEIGHTS,
          .count = 1,
          .action = MOCK_REPLY,
          .reply = "200 OK\r\nX-Repo-Commit: " MOCK_COMMIT "\r\nX-Linked-ETag: \"" MOCK_COMMIT
                   "\"\r\nX-Linked-Size: 1000000000000000" });
  mock_expect_failure (mock, STENO_ERROR_DOWNLOAD, "Cannot write *space*HF_HUB_CACHE*");
  g_assert_cmpuint (mock_count (mock, "GET * " WEIGHTS "*"), ==, 0);
  stream = steno_stream_new (NULL, &options, NULL, &mock->error);
  g_assert_no_error (mock->error);
  g_assert_nonnull (stream);
}

void
add_parakeet_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (damages); i++) {
    g_autofree gchar *path = g_strconcat ("/parakeet/", damages[i].name, NULL);

    g_test_add_data_func (path, &damages[i], test_damage);
  }
  g_test_add_func ("/parakeet/nemo", test_nemo);
  g_test_add_func ("/parakeet/foreign-tokenizer", test_foreign_tokenizer);
  g_test_add_func ("/parakeet/options", test_options);
  mock_add_test ("/parakeet/repository-of-nemo", NULL, test_repository_of_nemo);
  mock_add_test ("/parakeet/variant-is-not-downloaded", NULL, test_variant_is_not_downloaded);
  mock_add_test ("/parakeet/disk-too-small", NULL, test_disk_too_small);
  g_test_add_func ("/parakeet/limits", test_limits);
}

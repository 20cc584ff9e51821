/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A whole clip at f32 against Hugging Face transformers, and passes over a frozen past against
 * their definition. The arguments are a file from make_reference.py and, if not the CPU, a back
 * end.
 */
#include "models/parakeet/decoder.h"
#include "parakeet.h"
#include "support.h"

#include <math.h>

#define ROW STENO_PARAKEET_ROW_FRAMES
#define ROW_MEL_FRAMES STENO_PARAKEET_SUBSAMPLING
#define PRE_EMPHASIS 0.97f

/* The largest difference allowed, as a share of the tensor's root mean square. */
#define FEATURES_TOLERANCE 5e-4
#define ENCODER_TOLERANCE 1e-3
#define LOGITS_TOLERANCE 1e-3

static GKeyFile *reference;
static const StenoParakeet *model;
static StenoFrames *frames;
static StenoNormalizer normalizer;
static StenoParakeetRunner *runner;

static void
compare (const gchar *name, const GArray *actual, double tolerance)
{
  gsize stride = g_key_file_get_integer (reference, name, "stride", NULL), n_values;
  g_autofree gdouble *values =
      g_key_file_get_double_list (reference, name, "values", &n_values, NULL);
  double worst = 0, squares = 0, size;

  g_assert_cmpuint (n_values, ==, (actual->len + stride - 1) / stride);
  for (gsize i = 0; i < n_values; i++) {
    const double difference = fabs (g_array_index (actual, float, i *stride) - values[i]);

    g_assert_true (isfinite (difference));
    worst = MAX (worst, difference);
    squares += values[i] * values[i];
  }
  size = sqrt (squares / (double) n_values);
  g_test_message ("%s: largest difference %.2g, or %.2g of the RMS", name, worst, worst / size);
  g_assert_cmpfloat (worst, <=, tolerance * size);
}

static gint *
get_list (const gchar *group, const gchar *key, gsize *length)
{
  gint *list = g_key_file_get_integer_list (reference, group, key, length, NULL);

  g_assert_nonnull (list);
  return list;
}

/* The clip's whole rows, framed as transformers does: centred, with no high-pass, and with a level
 * at which the floor under the logarithm stays where it is. */
static StenoFrames *
make_frames (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_join (
      g_key_file_get_integer (reference, "reference", "first-sentence", NULL),
      g_key_file_get_integer (reference, "reference", "sentences", NULL), 0);
  const gsize n_frames = speech->n_samples / (ROW * STENO_FRAME_SAMPLES) * ROW;
  const gsize end = STENO_MEL_SPAN / 2 + n_frames * STENO_FRAME_SAMPLES;
  g_autofree float *padded = g_new0 (float, end + STENO_MEL_SPAN / 2);
  StenoFrames *made = steno_frames_new (model->mel, n_frames);

  /* The tail is the one that the pre-emphasis turns into zeros. */
  for (gsize i = STENO_MEL_SPAN / 2; i < end + STENO_MEL_SPAN / 2; i++)
    padded[i] = i < end ? speech->samples[i - STENO_MEL_SPAN / 2] : PRE_EMPHASIS * padded[i - 1];
  for (gsize i = 0; i < 2 * n_frames; i++) {
    steno_mel_get_power (model->mel, padded + i * STENO_MEL_HOP, made->power + i * made->n_mels);
    made->items[i / 2] =
        (StenoFrame){ .is_sound = TRUE, .is_voice = TRUE, .level = 1000, .loudness = 1000 };
  }
  made->end = made->sound_end = made->voice_end = (gint64) n_frames;
  return made;
}

/* Appends the pass's output to @encoded, unless that is NULL. */
static void
encode (guint position, guint n_settled, guint n_rows, gboolean is_alone, GArray *encoded)
{
  g_autoptr (GError) error = NULL;
  const StenoParakeetPass pass = {
    .normalizer = &normalizer,
    .power = steno_frames_get_power (frames, position * ROW),
    .n_mel_frames = n_rows * ROW_MEL_FRAMES,
    .has_lead = position > 0 && !is_alone,
    .is_alone = is_alone,
    .position = position,
    .n_settled = n_settled,
  };

  steno_parakeet_runner_encode (runner, &pass, NULL, &error);
  g_assert_no_error (error);
  if (encoded)
    g_array_append_vals (encoded, runner->encoded, n_rows * model->config.decoder_width);
}

static void
test_features (void)
{
  g_autoptr (GArray) features = g_array_new (FALSE, FALSE, sizeof (float));

  g_array_set_size (features, 2 * frames->end * frames->n_mels);
  for (guint i = 0; i < features->len; i += frames->n_mels)
    steno_normalizer_apply (
        &normalizer, frames->power + i, frames->n_mels, &g_array_index (features, float, i));
  compare ("features", features, FEATURES_TOLERANCE);
}

/* At each step of transformers' greedy path. */
static void
check_logits (const gint *rows, const gint *tokens, gsize n_steps)
{
  const guint blank = model->config.n_tokens - 1;
  const gsize state_size = steno_parakeet_get_state_size (model);
  g_autofree float *before = g_new0 (float, state_size), *after = g_new (float, state_size);
  g_autoptr (GArray) logits = g_array_new (FALSE, FALSE, sizeof (float));

  for (gsize i = 0; i < n_steps; i++) {
    const guint last = i > 0 ? (guint) tokens[i - 1] : blank;

    if (i == 0 || last != blank) {
      g_assert_true (steno_parakeet_runner_predict (runner, last, before, after, NULL, NULL));
      memcpy (before, after, state_size * sizeof *after);
    }
    g_assert_true (steno_parakeet_runner_join (runner, rows[i], after, NULL, NULL));
    g_array_append_vals (
        logits, runner->logits, model->config.n_tokens + model->config.n_durations);
  }
  compare ("logits", logits, LOGITS_TOLERANCE);
}

static void
check_greedy_path (const gint *rows, const gint *tokens, gsize n_steps)
{
  StenoParakeetDecoder decoder;
  StenoBias bias;
  guint n_written = 0;

  steno_bias_init (&bias, model, NULL, NULL);
  steno_parakeet_decoder_init (&decoder, runner, &bias);
  steno_parakeet_decoder_restart (&decoder, 0);
  g_assert_true (steno_parakeet_decoder_guess (&decoder, 0, frames->end, NULL, NULL));
  for (gsize i = 0, size; i < n_steps; i++) {
    steno_tokenizer_get_bytes (model->tokenizer, tokens[i], &size);
    if (size == 0)
      continue;
    g_assert_cmpuint (n_written, <, decoder.tokens->len);
    g_assert_cmpuint (g_array_index (decoder.tokens, StenoToken, n_written).id, ==, tokens[i]);
    g_assert_cmpint (
        g_array_index (decoder.tokens, StenoToken, n_written).frame, ==, rows[i] * ROW);
    n_written++;
  }
  g_assert_cmpuint (decoder.tokens->len, ==, n_written);
  g_test_message ("%u tokens in %" G_GSIZE_FORMAT " steps", n_written, n_steps);
  g_assert_true (n_written >= 10 && n_written < n_steps);
  steno_parakeet_decoder_clear (&decoder);
  steno_bias_clear (&bias);
}

static void
test_whole_clip (void)
{
  g_autoptr (GArray) encoded = g_array_new (FALSE, FALSE, sizeof (float));
  gsize n_steps;
  g_autofree gint *rows = get_list ("reference", "rows", &n_steps);
  g_autofree gint *tokens = get_list ("reference", "tokens", &n_steps);

  encode (0, 0, frames->end / ROW, TRUE, encoded);
  compare ("encoder", encoded, ENCODER_TOLERANCE);
  check_logits (rows, tokens, n_steps);
  check_greedy_path (rows, tokens, n_steps);
}

/* A pass that runs twice, and one with no past in between, must leave the past as it was. */
static void
test_frozen_past (void)
{
  g_autoptr (GArray) encoded = g_array_new (FALSE, FALSE, sizeof (float));
  gsize n_passes;
  g_autofree gint *n_rows = get_list ("frozen", "rows", &n_passes);
  g_autofree gint *n_frozen = get_list ("frozen", "frozen-rows", &n_passes);
  g_autofree gint *n_lower_frozen = get_list ("frozen", "lower-frozen-rows", &n_passes);
  guint position = 0;

  for (gsize i = 0; i < n_passes; position += n_frozen[i++]) {
    const guint n_settled = i > 0 ? n_lower_frozen[i - 1] - n_frozen[i - 1] : 0;

    if (i % 4 == 0)
      encode (position, n_settled, n_rows[i], FALSE, NULL);
    encode (position, n_settled, n_rows[i], FALSE, encoded);
    if (i % 4 == 2)
      encode (i, 0, 10, TRUE, NULL);
  }
  g_assert_cmpuint (position, >, model->network.caches[0].n_rows); /* the ring has wrapped */
  compare ("frozen", encoded, ENCODER_TOLERANCE);
}

static gchar *
get_folder (const gchar *scratch)
{
  g_autofree gchar *name = g_key_file_get_string (reference, "reference", "model", NULL);
  g_autofree gchar *shape = g_key_file_get_string (reference, "reference", "shape", NULL);
  g_autoptr (GError) error = NULL;
  StenoTestParakeet parakeet;
  gchar *folder;

  if (shape) {
    g_assert_true (steno_test_parakeet_init (&parakeet, shape));
    steno_test_parakeet_write (&parakeet, scratch);
  }
  folder = steno_model_fetch (shape ? scratch : name, NULL, NULL, NULL, &error);
  g_assert_no_error (error);
  return folder;
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestFolder) scratch = steno_test_folder_new ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GKeyFile) file = reference = g_key_file_new ();
  g_autoptr (GError) error = NULL;
  g_autofree gchar *folder = NULL;
  StenoStreamOptions options;
  StenoStats stats = { 0 };
  StenoSeat *seat;
  int status;

  g_test_init (&argc, &argv, NULL);
  g_assert_cmpint (argc, >=, 2);
  g_key_file_load_from_file (file, argv[1], G_KEY_FILE_NONE, &error);
  g_assert_no_error (error);
  folder = get_folder (scratch);
  model = steno_parakeet_obtain (context, folder, NULL, &error);
  g_assert_no_error (error);

  steno_stream_options_init (&options);
  options.profile.precision = STENO_PRECISION_F32;
  while (!g_str_equal (
      steno_backend_kind_get_name (options.device.backend), argc > 2 ? argv[2] : "cpu"))
    g_assert_cmpint (options.device.backend++, <, STENO_BACKEND_OTHER);
  seat = steno_seat_new (context, &model->network, &options, NULL, &error);
  g_assert_no_error (error);
  runner = steno_parakeet_runner_new (model, seat, &stats);
  frames = make_frames ();
  steno_normalizer_init (&normalizer, frames, 0, frames->end);

  g_test_add_func ("/reference/features", test_features);
  g_test_add_func ("/reference/whole-clip", test_whole_clip);
  if (g_key_file_has_group (file, "frozen"))
    g_test_add_func ("/reference/frozen-past", test_frozen_past);
  steno_seat_begin_update (seat, FALSE, 0);
  status = g_test_run ();
  steno_seat_end_update (seat, 0);

  steno_frames_free (frames);
  steno_parakeet_runner_free (runner);
  steno_seat_free (seat);
  return status;
}

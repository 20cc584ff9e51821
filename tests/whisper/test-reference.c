/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A whole window at f32, with the level left alone, against Hugging Face transformers. The one
 * argument is a file from make_reference.py for the second LibriVox sentence.
 */
#include "device/seat.h"
#include "models/whisper/model.h"
#include "support.h"

#include <math.h>

#define N_MEL_FRAMES (2 * STENO_WHISPER_N_POSITIONS)
#define N_SAMPLES (N_MEL_FRAMES * STENO_MEL_HOP)

/* The largest difference allowed. */
#define MEL_TOLERANCE 2e-4
#define ENCODER_TOLERANCE 5e-3
#define LOGITS_TOLERANCE 2e-3

static GKeyFile *reference;
static const StenoWhisper *model;

static void
compare (const gchar *name, const float *actual, gsize count, double tolerance)
{
  gsize stride = g_key_file_get_integer (reference, name, "stride", NULL), n_values;
  g_autofree gdouble *values =
      g_key_file_get_double_list (reference, name, "values", &n_values, NULL);
  double worst = 0, squares = 0, expected_squares = 0;

  g_assert_cmpuint (n_values, ==, (count + stride - 1) / stride);
  for (gsize i = 0; i < n_values; i++) {
    double difference = fabs (actual[i * stride] - values[i]);

    g_assert_true (isfinite (difference));
    worst = MAX (worst, difference);
    squares += difference * difference;
    expected_squares += values[i] * values[i];
  }
  g_test_message ("%s: largest difference %.2g, relative RMS %.2g", name, worst,
      sqrt (squares / expected_squares));
  g_assert_cmpfloat (worst, <=, tolerance);
}

/* The encoder's input: the window's mel frames, with two frames of zeros before and one after. */
static float *
make_frames (void)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autofree float *padded = g_new0 (float, N_SAMPLES + STENO_MEL_SPAN);
  const gsize n_mels = model->config->n_mels, count = N_MEL_FRAMES * n_mels;
  float *frames = g_new0 (float, count + 3 * n_mels), *mel = frames + 2 * n_mels, peak = 0;

  for (gint i = -STENO_MEL_SPAN / 2; i < (gint) speech->n_samples; i++)
    padded[i + STENO_MEL_SPAN / 2] = speech->samples[ABS (i)];
  for (gsize i = 0; i < N_MEL_FRAMES; i++)
    steno_mel_get_power (model->mel, padded + i * STENO_MEL_HOP, mel + i * n_mels);
  for (gsize i = 0; i < count; i++)
    peak = MAX (peak, mel[i]);
  steno_mel_normalize (mel, count, log10f (peak), log10f (peak), mel);
  return frames;
}

/* Makes the result of the last op with @code the graph's only output. */
static StenoGraph *
expose (StenoGraph *graph, StenoOpCode code)
{
  guint op = graph->ops->len - 1;

  while (steno_graph_op (graph, op)->code != code)
    op--;
  for (guint i = 0; i < graph->values->len; i++)
    g_array_index (graph->values, StenoValue, i).output = STENO_NONE;
  steno_graph_output (graph, steno_graph_op (graph, op)->out);
  return graph;
}

static StenoGraph *
build_encoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoStage *stage = &model->network.stages[STENO_WHISPER_ENCODER];

  return expose (stage->build (&model->network, n_rows, n_picks), STENO_OP_NORM);
}

static StenoGraph *
build_decoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoStage *stage = &model->network.stages[STENO_WHISPER_DECODER];

  return expose (stage->build (&model->network, n_rows, n_picks), STENO_OP_MATMUL);
}

static void
check_encoder (StenoSeat *seat)
{
  const gsize n_mels = model->config->n_mels;
  const gsize count = (gsize) STENO_WHISPER_N_POSITIONS * model->config->width;
  g_autofree float *frames = make_frames (), *encoded = g_new (float, count);
  g_autoptr (GError) error = NULL;
  const StenoJob job = { STENO_WHISPER_ENCODER, STENO_WHISPER_N_POSITIONS, 0,
    STENO_WHISPER_N_POSITIONS, .inputs = { frames }, .outputs = { encoded } };

  compare ("mel", frames + 2 * n_mels, N_MEL_FRAMES * n_mels, MEL_TOLERANCE);
  steno_seat_run (seat, &job, NULL, &error);
  g_assert_no_error (error);
  compare ("encoder", encoded, count, ENCODER_TOLERANCE);
}

static void
check_decoder (StenoSeat *seat)
{
  gsize n_tokens;
  g_autofree gint *tokens =
      g_key_file_get_integer_list (reference, "reference", "tokens", &n_tokens, NULL);
  g_autofree float *logits = g_new (float, n_tokens * model->config->n_vocabulary);
  g_autoptr (GError) error = NULL;
  guint32 picks[STENO_WHISPER_MAX_PICKS];
  const StenoJob job = { STENO_WHISPER_DECODER, n_tokens, 0, STENO_WHISPER_N_POSITIONS, picks,
    n_tokens, { tokens }, { logits } };

  for (guint i = 0; i < n_tokens; i++)
    picks[i] = i;
  steno_seat_run (seat, &job, NULL, &error);
  g_assert_no_error (error);
  compare ("logits", logits, n_tokens * model->config->n_vocabulary, LOGITS_TOLERANCE);
}

static void
test_whole_window (void)
{
  g_autofree gchar *name = g_key_file_get_string (reference, "reference", "model", NULL);
  g_autoptr (GError) error = NULL;
  g_autofree gchar *folder = steno_model_fetch (name, NULL, NULL, NULL, &error);
  g_autoptr (StenoContext) context = steno_context_new ();
  static StenoNetwork network;
  static StenoStage stages[2];
  StenoStreamOptions options;
  StenoSeat *seat;

  g_assert_no_error (error);
  model = steno_whisper_obtain (context, folder, NULL, &error);
  g_assert_no_error (error);

  network = model->network;
  memcpy (stages, network.stages, sizeof stages);
  stages[STENO_WHISPER_ENCODER].build = build_encoder;
  stages[STENO_WHISPER_DECODER].build = build_decoder;
  network.stages = stages;
  steno_stream_options_init (&options);
  options.device.backend = STENO_BACKEND_CPU;
  options.profile.precision = STENO_PRECISION_F32;
  seat = steno_seat_new (context, &network, &options, NULL, &error);
  g_assert_no_error (error);

  steno_seat_begin_update (seat, FALSE, 0);
  check_encoder (seat);
  check_decoder (seat);
  steno_seat_end_update (seat, 0);
  steno_seat_free (seat);
}

int
main (int argc, char **argv)
{
  g_autoptr (GKeyFile) file = reference = g_key_file_new ();
  g_autoptr (GError) error = NULL;

  g_test_init (&argc, &argv, NULL);
  g_assert_cmpint (argc, ==, 2);
  g_key_file_load_from_file (file, argv[1], G_KEY_FILE_NONE, &error);
  g_assert_no_error (error);
  g_test_add_func ("/reference/whole-window", test_whole_window);
  return g_test_run ();
}

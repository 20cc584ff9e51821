/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/runner.h"

#include <string.h>

#define STRIDE STENO_PARAKEET_SUBSAMPLING
#define REACH (STRIDE - 1)

StenoParakeetRunner *
steno_parakeet_runner_new (const StenoParakeet *model, StenoSeat *seat, StenoStats *stats)
{
  const StenoParakeetConfig *config = &model->config;
  StenoParakeetRunner *runner = g_new (StenoParakeetRunner, 1);

  *runner = (StenoParakeetRunner){
    .model = model,
    .seat = seat,
    .stats = stats,
    .lines = g_new (float, (gsize) (STENO_PARAKEET_MAX_PATCHES * STRIDE + REACH) * config->n_mels),
    .patches = g_new (
        float, (gsize) STENO_PARAKEET_MAX_PATCHES *STENO_PARAKEET_PATCH_LINES * config->n_mels),
    .rows = g_new (float, (gsize) STENO_PARAKEET_MAX_ROWS * config->width),
    .halfway = g_new (float, (gsize) STENO_PARAKEET_MAX_ROWS * config->width),
    .encoded = g_new (float, (gsize) STENO_PARAKEET_MAX_ROWS * config->decoder_width),
    .logits = g_new (float, config->n_tokens + config->n_durations),
  };
  return runner;
}

void
steno_parakeet_runner_free (StenoParakeetRunner *runner)
{
  g_free (runner->lines);
  g_free (runner->patches);
  g_free (runner->rows);
  g_free (runner->halfway);
  g_free (runner->encoded);
  g_free (runner->logits);
  g_free (runner);
}

static gboolean
subsample (StenoParakeetRunner *runner, const StenoParakeetPass *pass, guint first_row,
    guint n_rows, GCancellable *cancellable, GError **error)
{
  const gsize n_mels = runner->model->config.n_mels,
              patch_size = STENO_PARAKEET_PATCH_LINES * n_mels;
  const gssize first = (gssize) first_row * STRIDE - REACH;
  const StenoJob job = {
    .stage = STENO_PARAKEET_SUBSAMPLER,
    .n_rows = n_rows,
    .position = first_row + (pass->has_lead ? 1 : 0),
    .inputs = { runner->patches },
    .outputs = { runner->rows + (gsize) first_row * runner->model->config.width },
  };

  for (gssize i = first; i < (gssize) (first_row + n_rows) * STRIDE; i++) {
    float *line = runner->lines + (i - first) * n_mels;

    if ((i < 0 && !pass->has_lead) || i >= (gssize) pass->n_mel_frames)
      memset (line, 0, n_mels * sizeof *line);
    else
      steno_normalizer_apply (pass->normalizer, pass->power + i * (gssize) n_mels, n_mels, line);
  }
  for (gsize row = 0; row < n_rows; row++)
    memcpy (runner->patches + row * patch_size, runner->lines + row * STRIDE * n_mels,
        patch_size * sizeof (float));
  return steno_seat_run (runner->seat, &job, cancellable, error);
}

static gboolean
run_lower_layers (StenoParakeetRunner *runner, const StenoParakeetPass *pass, guint n_rows,
    GCancellable *cancellable, GError **error)
{
  const gsize width = runner->model->config.width, n_settled = pass->n_settled;
  const StenoJob job = {
    .stage = STENO_PARAKEET_LOWER_ENCODER,
    .n_rows = n_rows - pass->n_settled,
    .position = pass->position + pass->n_settled,
    .inputs = { runner->rows + n_settled * width },
    .outputs = { runner->halfway + n_settled * width },
  };

  if (n_settled > 0) {
    const gsize n_dropped = pass->position - runner->halfway_position;

    g_assert_cmpuint (n_dropped + n_settled, <=, STENO_PARAKEET_MAX_ROWS);
    memmove (
        runner->halfway, runner->halfway + n_dropped * width, n_settled * width * sizeof (float));
  }
  runner->halfway_position = pass->position;
  return steno_seat_run (runner->seat, &job, cancellable, error);
}

gboolean
steno_parakeet_runner_encode (StenoParakeetRunner *runner, const StenoParakeetPass *pass,
    GCancellable *cancellable, GError **error)
{
  const StenoJob job = {
    .stage = pass->is_alone ? STENO_PARAKEET_ENCODER_ALONE : STENO_PARAKEET_UPPER_ENCODER,
    .n_rows = (pass->n_mel_frames + STRIDE - 1) / STRIDE,
    .position = pass->is_alone ? 0 : pass->position,
    .inputs = { pass->is_alone ? runner->rows : runner->halfway },
    .outputs = { runner->encoded },
  };

  g_assert_cmpuint (job.n_rows, <=, STENO_PARAKEET_MAX_ROWS);
  g_assert_cmpuint (pass->n_settled, <, pass->is_alone ? 1 : job.n_rows);
  for (guint row = pass->n_settled; row < job.n_rows; row += STENO_PARAKEET_MAX_PATCHES) {
    if (!subsample (runner, pass, row, MIN (job.n_rows - row, STENO_PARAKEET_MAX_PATCHES),
            cancellable, error))
      return FALSE;
  }
  runner->stats->encoder_passes++;
  runner->stats->encoder_rows += job.n_rows - pass->n_settled / 2;
  return (pass->is_alone || run_lower_layers (runner, pass, job.n_rows, cancellable, error)) &&
      steno_seat_run (runner->seat, &job, cancellable, error);
}

gsize
steno_parakeet_get_state_size (const StenoParakeet *model)
{
  return (gsize) (1 + 2 * model->config.n_lstm_layers) * model->config.decoder_width;
}

static gboolean
run_decoder (
    StenoParakeetRunner *runner, const StenoJob *job, GCancellable *cancellable, GError **error)
{
  runner->stats->decoder_passes++;
  runner->stats->decoder_rows++;
  return steno_seat_run (runner->seat, job, cancellable, error);
}

gboolean
steno_parakeet_runner_predict (StenoParakeetRunner *runner, guint32 token, const float *before,
    float *after, GCancellable *cancellable, GError **error)
{
  const gsize width = runner->model->config.decoder_width;
  StenoJob job = {
    .stage = STENO_PARAKEET_PREDICTOR,
    .n_rows = 1,
    .inputs = { &token, before + width },
    .outputs = { after },
  };

  for (gsize i = 0; i < runner->model->config.n_lstm_layers; i++)
    job.outputs[1 + i] = after + (1 + 2 * i) * width;
  return run_decoder (runner, &job, cancellable, error);
}

gboolean
steno_parakeet_runner_join (StenoParakeetRunner *runner, guint row, const float *state,
    GCancellable *cancellable, GError **error)
{
  const StenoJob job = {
    .stage = STENO_PARAKEET_JOINT,
    .n_rows = 1,
    .inputs = { runner->encoded + (gsize) row * runner->model->config.decoder_width, state },
    .outputs = { runner->logits },
  };

  return run_decoder (runner, &job, cancellable, error);
}

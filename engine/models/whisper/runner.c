/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/runner.h"

#include <math.h>
#include <string.h>

/* A frame's convolutions reach two mel frames back and two ahead of its own first. */
#define MEL_REACH 2

StenoWhisperRunner *
steno_whisper_runner_new (const StenoRecognizerHost *host)
{
  const StenoWhisper *model = (const StenoWhisper *) host->model->network;
  const gsize n_picks = STENO_WHISPER_MAX_PICKS;
  StenoWhisperRunner *runner = g_new0 (StenoWhisperRunner, 1);

  runner->model = model;
  runner->context = host->context;
  runner->seat = host->seat;
  runner->stats = host->stats;
  runner->frames =
      g_new (float, (gsize) (2 * STENO_WHISPER_N_POSITIONS + 3) * model->config->n_mels);
  runner->picks = g_new (float, (STENO_PICK_RAW + model->n_specials) * n_picks);
  runner->attention = g_new (float, STENO_WHISPER_N_POSITIONS *n_picks);
  return runner;
}

void
steno_whisper_runner_free (StenoWhisperRunner *runner)
{
  g_free (runner->frames);
  g_free (runner->picks);
  g_free (runner->attention);
  g_free (runner);
}

static gboolean
run (StenoWhisperRunner *runner, const StenoJob *job, GCancellable *cancellable, GError **error)
{
  if (job->stage == STENO_WHISPER_DECODER) {
    runner->stats->decoder_passes++;
    runner->stats->decoder_rows += job->n_rows;
  } else if (!job->once) {
    runner->stats->encoder_passes++;
    runner->stats->encoder_rows += job->n_rows;
  }
  return steno_seat_run (runner->seat, job, cancellable, error);
}

gboolean
steno_whisper_runner_encode (StenoWhisperRunner *runner, const float *power, guint n_mel_frames,
    float level_log10, guint first, guint end, GCancellable *cancellable, GError **error)
{
  const gsize n_mels = runner->model->config->n_mels;
  const float nothing = 0;
  float padding, *out = runner->frames;
  const StenoJob job = {
    .stage = STENO_WHISPER_ENCODER,
    .n_rows = end - first,
    .position = first,
    .n_keys = end,
    .inputs = { runner->frames },
    .once = n_mel_frames == 0,
  };

  steno_mel_normalize (&nothing, 1, 0, STENO_WHISPER_LEVEL_LOG10, &padding);
  for (gint i = 2 * (gint) first - MEL_REACH; i <= 2 * (gint) end; i++, out += n_mels) {
    if (i < 0 || i >= 2 * STENO_WHISPER_N_POSITIONS) {
      memset (out, 0, n_mels * sizeof *out);
    } else if (i < (gint) n_mel_frames) {
      steno_mel_normalize (power + i * n_mels, n_mels, level_log10, STENO_WHISPER_LEVEL_LOG10, out);
    } else {
      for (gsize band = 0; band < n_mels; band++)
        out[band] = padding;
    }
  }
  runner->n_keys = end;
  return run (runner, &job, cancellable, error);
}

/* exp (@logit - @log_sum), kept within 0 to 1 whatever a model's arithmetic came to. */
static float
share (float logit, float log_sum)
{
  float value = expf (logit - log_sum);

  return value >= 0 ? MIN (value, 1) : 0;
}

static float
log_add (float a, float b)
{
  return MAX (a, b) + log1pf (expf (-fabsf (a - b)));
}

const StenoPrediction *
steno_whisper_runner_decode (StenoWhisperRunner *runner, const guint32 *tokens, guint n_tokens,
    guint position, guint n_picks, GCancellable *cancellable, GError **error)
{
  const gsize stride = STENO_PICK_RAW + runner->model->n_specials;
  const guint end = runner->model->config->end;
  guint32 picks[STENO_WHISPER_MAX_PICKS];
  const StenoJob job = {
    .stage = STENO_WHISPER_DECODER,
    .n_rows = n_tokens,
    .position = position,
    .n_keys = runner->n_keys,
    .picks = picks,
    .n_picks = n_picks,
    .inputs = { tokens },
    .outputs = { runner->picks, runner->attention },
  };

  for (guint i = 0; i < n_picks; i++)
    picks[i] = n_tokens - n_picks + i;
  if (!run (runner, &job, cancellable, error))
    return NULL;

  for (gsize i = 0; i < n_picks; i++) {
    const float *row = runner->picks + i * stride;
    const float log_sum = log_add (row[STENO_PICK_LOG_ALLOWED], row[STENO_PICK_RAW]);
    const float token = row[STENO_PICK_TOKEN];

    runner->predictions[i] = (StenoPrediction){
      /* The token is fed back as an index, and overflowing weights can make it anything. */
      .token = token >= 0 && token < (float) end ? (guint) token : 0,
      .probability = share (row[STENO_PICK_LOGIT], log_sum),
      .unbanned = share (row[STENO_PICK_LOGIT], row[STENO_PICK_LOG_ALL]),
      .end = share (row[STENO_PICK_RAW], log_sum),
      .attention = runner->attention + i * STENO_WHISPER_N_POSITIONS,
    };
  }
  return runner->predictions;
}

gboolean
steno_whisper_runner_detect (StenoWhisperRunner *runner, StenoWhisperDetection *detection,
    GCancellable *cancellable, GError **error)
{
  const StenoWhisperConfig *config = runner->model->config;
  const float *specials = runner->picks + STENO_PICK_RAW;
  const float *logits = specials + (config->start + 1 - config->end);
  const guint32 start = config->start;
  float log_sum = -INFINITY;

  if (!steno_whisper_runner_decode (runner, &start, 1, 0, 1, cancellable, error))
    return FALSE;

  *detection = (StenoWhisperDetection){
    .no_speech =
        share (specials[config->no_speech - config->end], runner->picks[STENO_PICK_LOG_ALL]),
  };
  for (guint i = 0; i < config->n_languages; i++) {
    log_sum = log_add (log_sum, logits[i]);
    if (logits[i] > logits[detection->language])
      detection->language = i;
  }
  for (guint i = 0; i < config->n_languages; i++)
    detection->languages[i] = share (logits[i], log_sum);
  return TRUE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parakeet's table.
 */
#include "models/parakeet/family.h"

#include "models/parakeet/recognizer.h"
#include "text/language-tag.h"

#include <string.h>

static const StenoModelAlias aliases[] = {
  { "parakeet", "nvidia/parakeet-tdt-0.6b-v3" },
  { NULL },
};

static gboolean
gather (StenoHubSnapshot *snapshot, GError **error)
{
  StenoParakeetConfig config;

  return steno_parakeet_config_read (&config, steno_hub_snapshot_get_folder (snapshot), error) &&
      steno_hub_snapshot_obtain (snapshot, STENO_TOKENIZER_FILE, NULL, error);
}

static gboolean
obtain (StenoContext *context, const gchar *folder, StenoModel *model, GCancellable *cancellable,
    GError **error)
{
  const StenoParakeet *parakeet = steno_parakeet_obtain (context, folder, cancellable, error);

  if (!parakeet)
    return FALSE;
  model->network = &parakeet->network;
  model->mel = parakeet->mel;
  model->languages = parakeet->languages;
  model->max_frames = STENO_PARAKEET_MAX_ROWS * STENO_PARAKEET_ROW_FRAMES;
  return TRUE;
}

static gboolean
check_options (const StenoModel *model, const StenoRecognizerOptions *options, GError **error)
{
  const gchar *code;

  if (options->task == STENO_TASK_TRANSLATE) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "Parakeet cannot translate. Choose a Whisper model, such as small.");
    return FALSE;
  }
  if (options->prompt && strlen (options->prompt) > STENO_BIAS_MAX_PROMPT_BYTES) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "Parakeet takes an initial prompt of at most %d bytes. Keep the names that matter.",
        STENO_BIAS_MAX_PROMPT_BYTES);
    return FALSE;
  }
  return steno_language_find (
      options->language, model->languages, STENO_REMEDY_LANGUAGE, &code, error);
}

static StenoRecognizer
create (const StenoRecognizerHost *host)
{
  StenoParakeetRecognizer *self = g_new0 (StenoParakeetRecognizer, 1);

  self->frames = host->frames;
  self->last_sure = self->last_start = -1;
  self->lost = G_MININT64;
  self->transcript = host->transcript;
  self->warning = host->warning;
  self->user_data = host->user_data;
  self->runner = steno_parakeet_runner_new (
      (const StenoParakeet *) host->model->network, host->seat, host->stats);
  self->policy = steno_parakeet_policy_for_latency (host->latency_ms);
  steno_parakeet_decoder_init (&self->decoder, self->runner, &self->bias);
  steno_parakeet_decoder_init (&self->second_look, self->runner, &self->bias);
  self->words = g_array_new (FALSE, FALSE, sizeof (StenoGuessedWord));
  self->earlier = g_array_new (FALSE, FALSE, sizeof (StenoGuessedWord));
  return self;
}

static void
destroy (StenoRecognizer data)
{
  StenoParakeetRecognizer *self = data;

  g_array_unref (self->words);
  g_array_unref (self->earlier);
  steno_parakeet_decoder_clear (&self->decoder);
  steno_parakeet_decoder_clear (&self->second_look);
  steno_bias_clear (&self->bias);
  steno_parakeet_runner_free (self->runner);
  g_free (self);
}

static void
configure (StenoRecognizer data, const StenoRecognizerOptions *options)
{
  StenoParakeetRecognizer *self = data;
  const StenoParakeet *model = self->runner->model;

  steno_language_find (options->language, model->languages, "", &self->language, NULL);
  steno_bias_clear (&self->bias);
  steno_bias_init (&self->bias, model, self->language, options->prompt);
  steno_parakeet_decoder_restart (&self->decoder, self->frozen);
  g_array_set_size (self->words, self->n_out = 0);
  steno_parakeet_drop_past (self);
}

static gboolean
restore (StenoRecognizer data, GCancellable *cancellable, GError **error)
{
  StenoParakeetRecognizer *self = data;

  steno_parakeet_drop_past (self);
  self->is_stale = self->end > self->frozen;
  return TRUE;
}

static void
open_window (StenoRecognizer data, gint64 start)
{
  StenoParakeetRecognizer *self = data;
  const gint64 now = self->frames->end;

  /* Updates come a whole number of rows from now, and each should end with a row. */
  start = now -
      (now - MAX (start, self->frames->first)) / STENO_PARAKEET_ROW_FRAMES *
          STENO_PARAKEET_ROW_FRAMES;
  steno_parakeet_start_window (self, start, "sound began");
  steno_frames_drop_before (self->frames, start);
  self->explained = start;
  self->is_stale = FALSE;
  if (self->is_primed) {
    steno_parakeet_decoder_resume (&self->decoder, start);
  } else {
    steno_parakeet_decoder_restart (&self->decoder, start);
    steno_parakeet_drop_past (self);
  }
}

static gboolean
update (StenoRecognizer data, gboolean closing, GCancellable *cancellable, GError **error)
{
  StenoParakeetRecognizer *self = data;

  if (!(self->policy.window ? steno_parakeet_update_window : steno_parakeet_update_live) (
          self, closing, cancellable, error))
    return FALSE;
  if (closing)
    steno_transcript_end_utterance (self->transcript);
  return TRUE;
}

static void
reset (StenoRecognizer data)
{
  StenoParakeetRecognizer *self = data;

  steno_parakeet_drop_past (self);
  steno_bias_forget (&self->bias);
  self->features.n_rows = self->features.end = 0;
  self->last_sure = self->last_start = -1;
  self->lost = G_MININT64;
  self->history.n_words = 0;
  self->ended_sentence = FALSE;
  self->n_unpunctuated = 0;
}

static StenoRecognizerStatus
get_status (StenoRecognizer data)
{
  const StenoParakeetRecognizer *self = data;

  return (StenoRecognizerStatus){
    .step = self->policy.step,
    .due_by = self->policy.window ? self->start + self->policy.window : G_MAXINT64,
    .settled = MAX (self->frames->first, MIN (self->frozen, self->explained)),
    .language = self->language,
    .can_move = self->policy.window ? self->end == self->frames->end
                                    : self->position == 0 && self->words->len == 0,
  };
}

const StenoFamily steno_parakeet_family = {
  .model_type = "parakeet_tdt",
  .aliases = aliases,
  .gather = gather,
  .obtain = obtain,
  .check_options = check_options,
  .create = create,
  .destroy = destroy,
  .configure = configure,
  .restore = restore,
  .open = open_window,
  .update = update,
  .reset = reset,
  .get_status = get_status,
};

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's table. Its recognizer is a StenoWindow.
 */
#include "models/whisper/family.h"

#include "models/whisper/config.h"
#include "models/whisper/languages.h"
#include "models/whisper/window.h"

static const StenoModelAlias aliases[] = {
  { "tiny", "openai/whisper-tiny" },
  { "tiny.en", "openai/whisper-tiny.en" },
  { "base", "openai/whisper-base" },
  { "base.en", "openai/whisper-base.en" },
  { "small", "openai/whisper-small" },
  { "small.en", "openai/whisper-small.en" },
  { "medium", "openai/whisper-medium" },
  { "medium.en", "openai/whisper-medium.en" },
  { "large", "openai/whisper-large-v3" },
  { "large-v1", "openai/whisper-large" },
  { "large-v2", "openai/whisper-large-v2" },
  { "large-v3", "openai/whisper-large-v3" },
  { "large-v3-turbo", "openai/whisper-large-v3-turbo" },
  { "turbo", "openai/whisper-large-v3-turbo" },
  { NULL },
};

static gboolean
gather_tokenizer (StenoHubSnapshot *snapshot, GError **error)
{
  gboolean found;

  if (!steno_hub_snapshot_obtain (snapshot, STENO_TOKENIZER_FILE, &found, error))
    return FALSE;
  return found ||
      (steno_hub_snapshot_obtain (snapshot, STENO_ADDED_TOKENS_FILE, &found, error) &&
          steno_hub_snapshot_obtain (snapshot, STENO_VOCABULARY_FILE, NULL, error) &&
          steno_hub_snapshot_obtain (snapshot, STENO_MERGES_FILE, NULL, error));
}

static gboolean
gather (StenoHubSnapshot *snapshot, GError **error)
{
  StenoWhisperConfig config;
  gboolean found;

  return steno_whisper_config_read_sizes (
             &config, steno_hub_snapshot_get_folder (snapshot), error) &&
      steno_hub_snapshot_obtain (snapshot, STENO_GENERATION_FILE, &found, error) &&
      gather_tokenizer (snapshot, error);
}

static gboolean
obtain (StenoContext *context, const gchar *folder, StenoModel *model, GCancellable *cancellable,
    GError **error)
{
  const StenoWhisper *whisper = steno_whisper_obtain (context, folder, cancellable, error);

  if (!whisper)
    return FALSE;
  model->network = &whisper->network;
  model->mel = whisper->mel;
  model->languages = whisper->languages;
  model->max_frames = STENO_WHISPER_N_POSITIONS;
  if (whisper->config->n_added_tokens > 0)
    model->caveat = "The model has tokens added to Whisper's vocabulary, which Steno cannot write. "
                    "Other words or letters will take their place.";
  return TRUE;
}

static gboolean
check_options (const StenoModel *model, const StenoRecognizerOptions *options, GError **error)
{
  const StenoWhisper *whisper = (const StenoWhisper *) model->network;
  gint language;

  if (options->task == STENO_TASK_TRANSLATE && whisper->config->n_languages == 0) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "An English-only model cannot translate. Choose a multilingual one, such as small.");
    return FALSE;
  }
  /* Such a decoder was cut down and trained again on transcripts alone. It ignores the task. */
  if (options->task == STENO_TASK_TRANSLATE &&
      whisper->config->encoder.n_layers >= 8 * whisper->config->decoder.n_layers) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "turbo and the distilled models were not trained to translate. Choose small, medium or "
        "large.");
    return FALSE;
  }
  return steno_whisper_language_parse (whisper->config, options->language, &language, error);
}

static StenoRecognizer
create (const StenoRecognizerHost *host)
{
  StenoWindow *window = g_new0 (StenoWindow, 1);

  window->runner = steno_whisper_runner_new (host);
  window->frames = host->frames;
  window->transcript = host->transcript;
  window->latency_ms = host->latency_ms;
  window->policy = steno_whisper_policy_for_latency (host->latency_ms, TRUE);
  steno_speech_check_init (&window->check, STENO_LANGUAGE_AUTO);
  return window;
}

static void
configure (StenoRecognizer self, const StenoRecognizerOptions *options)
{
  StenoWindow *window = self;
  const StenoWhisperConfig *config = window->runner->model->config;
  g_autofree gchar *prompt = g_strconcat (options->prompt ? options->prompt : "",
      options->task == STENO_TASK_TRANSLATE ? ""
                                            : steno_whisper_language_get_primer (options->language),
      NULL);
  gint language = 0;

  steno_window_leave_words (window);
  if (config->n_languages > 0)
    steno_whisper_language_parse (config, options->language, &language, NULL);
  if (language == STENO_LANGUAGE_AUTO)
    language = config->own_language;
  if (language != window->check.wanted)
    steno_speech_check_init (&window->check, language);
  steno_hypothesis_init (&window->hypothesis, window->runner, prompt, options->task);
}

static void
destroy (StenoRecognizer self)
{
  StenoWindow *window = self;

  steno_whisper_runner_free (window->runner);
  g_free (window);
}

static gboolean
restore (StenoRecognizer self, GCancellable *cancellable, GError **error)
{
  StenoWindow *window = self;

  steno_window_invalidate (window);
  return steno_whisper_runner_load_padding (window->runner, cancellable, error);
}

static void
open_window (StenoRecognizer self, gint64 start)
{
  steno_window_open (self, start);
}

static gboolean
update (StenoRecognizer self, gboolean closing, GCancellable *cancellable, GError **error)
{
  StenoWindow *window = self;

  return window->hypothesis.is_translation
      ? steno_window_translate (window, closing, cancellable, error)
      : steno_window_update (window, closing, cancellable, error);
}

static void
reset (StenoRecognizer self)
{
  StenoWindow *window = self;

  steno_window_drop (window);
  steno_hypothesis_reset (&window->hypothesis);
  window->mixed_until = window->halved_until = 0;
  steno_speech_check_init (&window->check, window->check.wanted);
}

static StenoRecognizerStatus
get_status (StenoRecognizer self)
{
  const StenoWindow *window = self;
  const gint language = window->hypothesis.is_translation ? 0 : window->check.language;

  return (StenoRecognizerStatus){
    .step = window->policy.step,
    .due_by = window->start + window->policy.window,
    .settled = window->frames->first,
    .language = language == STENO_LANGUAGE_AUTO ? NULL : steno_whisper_language_get_code (language),
    .can_move = window->frozen == window->start,
  };
}

const StenoFamily steno_whisper_family = {
  .model_type = "whisper",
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

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public stream: checks its options, loads the model and picks the kind for the latency.
 */
#include "stream/stream.h"

void
steno_stream_options_init (StenoStreamOptions *options)
{
  *options = (StenoStreamOptions){
    .model = STENO_DEFAULT_MODEL,
    .language = "auto",
    .latency_ms = STENO_DEFAULT_LATENCY_MS,
  };
  steno_profile_init (&options->profile);
  steno_device_options_init (&options->device);
}

static gboolean
check_prompt (const gchar *prompt, GError **error)
{
  if (!prompt || g_utf8_validate (prompt, -1, NULL))
    return TRUE;
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "The initial prompt is not valid UTF-8; convert it first");
  return FALSE;
}

static gboolean
check_options (const StenoModel *model, const gchar *language, const gchar *prompt, StenoTask task,
    GError **error)
{
  const StenoRecognizerOptions options = { .language = language, .prompt = prompt, .task = task };

  if (task != STENO_TASK_TRANSCRIBE && task != STENO_TASK_TRANSLATE) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT, "There is no task %d", task);
    return FALSE;
  }
  return check_prompt (prompt, error) && model->family->check_options (model, &options, error);
}

StenoStream *
steno_stream_new_for_model (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  if (!check_options (model, options->language, options->initial_prompt, options->task, error))
    return NULL;
  return options->latency_ms >= STENO_CHUNKED_LATENCY_MS
      ? steno_chunked_stream_new (context, model, options, cancellable, error)
      : steno_serial_stream_new (context, model, options, cancellable, error);
}

StenoStream *
steno_stream_new (StenoContext *shared, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoContext) context = shared ? steno_context_ref (shared) : steno_context_new ();
  g_autofree gchar *folder = NULL;
  StenoModel model = { 0 };

  g_return_val_if_fail (options != NULL, NULL);

  if (!check_prompt (options->initial_prompt, error))
    return NULL;
  folder =
      steno_model_fetch (options->model, options->progress, options->user_data, cancellable, error);
  model.family = folder ? steno_family_find (folder, error) : NULL;
  if (!model.family || !model.family->obtain (context, folder, &model, cancellable, error))
    return NULL;
  return steno_stream_new_for_model (context, &model, options, cancellable, error);
}

void
steno_stream_free (StenoStream *stream)
{
  if (stream)
    stream->class->free (stream);
}

void
steno_stream_apply_options (StenoStream *stream, const StenoStreamOptions *options)
{
  steno_stream_configure (stream, options->language, options->initial_prompt, options->task, NULL);
  steno_stream_set_end_of_turn (stream, options->end_of_turn_ms);
}

gboolean
steno_stream_configure (StenoStream *stream, const gchar *language, const gchar *initial_prompt,
    StenoTask task, GError **error)
{
  if (!check_options (&stream->model, language, initial_prompt, task, error))
    return FALSE;
  stream->class->configure (stream,
      &(StenoRecognizerOptions){ .language = language, .prompt = initial_prompt, .task = task });
  return TRUE;
}

void
steno_stream_set_live (StenoStream *stream, gboolean live)
{
  stream->class->set_live (stream, live);
}

const gchar *const *
steno_stream_get_languages (StenoStream *stream)
{
  return stream->model.languages;
}

void
steno_stream_set_end_of_turn (StenoStream *stream, guint silence_ms)
{
  stream->class->set_end_of_turn (stream, silence_ms);
}

guint64
steno_stream_get_step_ns (StenoStream *stream)
{
  return stream->class->get_step_ns (stream);
}

void
steno_stream_feed (StenoStream *stream, const float *samples, gsize n_samples)
{
  g_return_if_fail (!stream->is_finished);
  stream->class->feed (stream, samples, n_samples);
}

void
steno_stream_end_turn (StenoStream *stream)
{
  if (!stream->is_finished)
    stream->class->end_turn (stream);
}

void
steno_stream_finish (StenoStream *stream)
{
  if (!stream->is_finished)
    stream->class->finish (stream);
  stream->is_finished = TRUE;
}

gboolean
steno_stream_update (
    StenoStream *stream, const StenoResult **result, GCancellable *cancellable, GError **error)
{
  return stream->class->update (stream, result, cancellable, error);
}

void
steno_stream_reset (StenoStream *stream)
{
  stream->is_finished = FALSE;
  stream->class->reset (stream);
}

void
steno_stream_get_stats (StenoStream *stream, StenoStats *stats)
{
  stream->class->get_stats (stream, stats);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Loading and timing the server's models, and applying a request's hints to them.
 */
#include "gst/tool/serve/models.h"

#include <math.h>

#include "gst/element/context.h"
#include "gst/element/options.h"
#include "gst/tool/fetch.h"
#include "gst/tool/serve/fault.h"
#include "gst/tool/transcription.h"

#define BABBLE_S 4
/* The babble has no words to decode, so speech costs about this much more. */
#define SPEECH_TO_BABBLE_COST 1.6
/* After this many words, speech and babble weigh the same in libsteno's estimate. */
#define BABBLE_WORDS 10
#define MAX_COUNTED_WORDS 10000

static void
free_model (gpointer data)
{
  StenoServedModel *self = data;

  g_free (self->name);
  g_free ((gchar *) self->options.model);
  g_free ((gchar *) self->options.language);
  g_free ((gchar *) self->options.initial_prompt);
  g_free (self->replacements);
  g_strfreev (self->languages);
  g_clear_pointer (&self->context, steno_context_unref);
  steno_tool_settings_clear (&self->settings);
  g_free (self);
}

/* An element has parsed and checked the command line's values, so they are read back from one. */
static gboolean
read_options (StenoServedModel *self, GError **error)
{
  g_autoptr (GstElement) element = steno_tool_settings_make_transcriber (&self->settings, error);
  g_autoptr (GstStructure) profile = NULL;
  g_autoptr (GstStructure) cuda = NULL;
  StenoStreamOptions *options = &self->options;
  StenoDeviceOptions *device = &options->device;

  if (!element)
    return FALSE;
  steno_stream_options_init (options);
  g_object_get (element, "model", &options->model, "language-code", &options->language,
      "initial-prompt", &options->initial_prompt, "latency", &options->latency_ms, "task",
      &options->task, "backend-mask", &device->mask, "backend", &device->backend,
      "distribution-strategy", &device->distribution, "threads", &device->n_threads,
      "compile-profile", &profile, "cuda-config", &cuda, "replacements", &self->replacements, NULL);
  options->latency_ms = MAX (options->latency_ms, STENO_MIN_LATENCY_MS);

  g_autoptr (GstContext) shared = gst_element_get_context (element, STENO_GST_CONTEXT_TYPE);
  gst_structure_get (gst_context_get_structure (shared), STENO_GST_CONTEXT_FIELD,
      STENO_TYPE_CONTEXT, &self->context, NULL);
  return steno_parse_profile (profile, &options->profile, error) &&
      steno_parse_cuda_config (cuda, &device->cuda, error);
}

/* A buzz with a voice's pitch and four syllables a second, which the speech gate lets through. */
static gboolean
hear_babble (StenoStream *stream, GError **error)
{
  const StenoResult *result;
  const gsize n_samples = BABBLE_S * STENO_SAMPLE_RATE;
  g_autofree float *samples = g_new (float, n_samples);
  gdouble phase = 0;

  for (gsize i = 0; i < n_samples; i++) {
    gdouble time_s = (gdouble) i / STENO_SAMPLE_RATE;
    phase = fmod (phase + (130 + 30 * sin (5 * time_s)) / STENO_SAMPLE_RATE, 1);
    samples[i] = (float) (0.3 * (phase - 0.5) * pow (sin (4 * G_PI * time_s), 2));
  }
  steno_stream_feed (stream, samples, n_samples);
  steno_stream_finish (stream);
  do {
    if (!steno_stream_update (stream, &result, NULL, error))
      return FALSE;
  } while (result);
  return TRUE;
}

/* Streams name the model by its folder, which cannot be downloaded. */
static gboolean
load (StenoServedModel *self, const gchar *model, gboolean measure, GError **error)
{
  g_autofree gchar *folder = steno_fetch_with_progress (model, error);

  if (!folder)
    return FALSE;
  steno_tool_settings_set (&self->settings, "model", folder);
  self->name = g_path_is_absolute (model) ? g_path_get_basename (model) : g_strdup (model);
  if (!steno_warm_up (&self->settings, error) || !read_options (self, error))
    return FALSE;

  g_autoptr (StenoStream) stream = steno_stream_new (self->context, &self->options, NULL, error);
  if (!stream)
    return FALSE;
  self->languages = g_strdupv ((GStrv) steno_stream_get_languages (stream));
  self->loaded_at_s = g_get_real_time () / G_USEC_PER_SEC;
  return !measure || hear_babble (stream, error);
}

GPtrArray *
steno_models_load (const StenoToolSettings *settings, gboolean measure, GError **error)
{
  g_autoptr (GPtrArray) models = g_ptr_array_new_with_free_func (free_model);

  for (guint i = 0; i < MAX (settings->models->len, 1); i++) {
    const gchar *name = settings->models->len > 0 ? settings->models->pdata[i]
                                                  : steno_tool_settings_get_model (settings);
    StenoServedModel *model = g_new0 (StenoServedModel, 1);

    steno_tool_settings_copy (settings, &model->settings);
    g_ptr_array_add (models, model);
    if (!load (model, name, measure, error))
      return NULL;
  }
  return g_steal_pointer (&models);
}

StenoServedModel *
steno_models_find (GPtrArray *models, const gchar *name)
{
  for (guint i = 0; i < models->len; i++) {
    if (g_strcmp0 (((StenoServedModel *) models->pdata[i])->name, name) == 0)
      return models->pdata[i];
  }
  return models->pdata[0];
}

gdouble
steno_served_model_get_capacity (StenoServedModel *self)
{
  gdouble babble_share =
      (gdouble) BABBLE_WORDS / (BABBLE_WORDS + g_atomic_int_get (&self->n_words));

  return steno_get_capacity (&self->options) / (1 + (SPEECH_TO_BABBLE_COST - 1) * babble_share);
}

void
steno_served_model_count_word (StenoServedModel *self)
{
  if (g_atomic_int_get (&self->n_words) < MAX_COUNTED_WORDS)
    g_atomic_int_inc (&self->n_words);
}

/* Hints */

void
steno_hints_copy (const StenoHints *self, StenoHints *copy)
{
  *copy = (StenoHints){ .model = g_strdup (self->model),
    .language = g_strdup (self->language),
    .languages = g_strdupv (self->languages),
    .prompt = g_strdup (self->prompt),
    .keywords = g_strdupv (self->keywords) };
}

void
steno_hints_clear (StenoHints *self)
{
  g_free (self->model);
  g_free (self->language);
  g_strfreev (self->languages);
  g_free (self->prompt);
  g_strfreev (self->keywords);
  *self = (StenoHints){ NULL };
}

static gsize
measure (const gchar *text, GStrv more)
{
  gsize length = text ? strlen (text) : 0;

  for (; more && *more; more++)
    length += strlen (*more);
  return length;
}

gboolean
steno_hints_check (const StenoHints *self, GError **error)
{
  if (MAX (measure (self->model, NULL), measure (self->language, self->languages)) >
      STENO_MAX_NAME_BYTES) {
    return steno_fail (error, STENO_FAULT_TOO_LARGE,
        "A model's name or a language is longer than %d bytes.", STENO_MAX_NAME_BYTES);
  }
  if (measure (self->prompt, self->keywords) > STENO_MAX_PROMPT_BYTES) {
    return steno_fail (error, STENO_FAULT_TOO_LARGE,
        "The prompt and keywords are longer than %d bytes.", STENO_MAX_PROMPT_BYTES);
  }
  return TRUE;
}

const gchar *
steno_hints_get_language (const StenoHints *self, const StenoServedModel *model)
{
  if (self->language && *self->language)
    return self->language;
  if (self->languages && self->languages[0])
    return self->languages[1] ? "auto" : self->languages[0];
  return model->options.language;
}

gchar *
steno_hints_make_prompt (const StenoHints *self, const StenoServedModel *model)
{
  GString *prompt =
      g_string_new (self->prompt && *self->prompt ? self->prompt : model->options.initial_prompt);

  for (guint i = 0; self->keywords && self->keywords[i]; i++)
    g_string_append_printf (prompt, "%s%s", i ? ", " : prompt->len ? " " : "", self->keywords[i]);
  return g_string_free (prompt, FALSE);
}

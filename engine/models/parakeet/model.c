/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/model.h"

#include "base/context.h"
#include "files/config-file.h"
#include "models/parakeet/languages.h"

/* Part of the key of everything derived from the weights. Raise it when weights.c lists others. */
#define LAYOUT_VERSION "1"

static void
destroy (gpointer data)
{
  StenoParakeet *model = data;

  g_free ((gchar *) model->network.weights.fingerprint);
  g_free (model->caches);
  g_free (model->layers);
  g_free (model->languages);
  g_free (model->scripts);
  g_clear_pointer (&model->weights, g_array_unref);
  g_clear_pointer (&model->mel, steno_mel_free);
  g_clear_pointer (&model->tokenizer, steno_tokenizer_free);
  g_clear_pointer (&model->tensors, steno_tensor_set_free);
  g_free (model);
}

static gchar *
take_fingerprint (const gchar *folder, const StenoTensorSet *tensors)
{
  static const gchar *const files[] = { STENO_CONFIG_FILE, STENO_TOKENIZER_FILE, NULL };
  g_autofree gchar *hash = steno_tensor_set_fingerprint (tensors, folder, files);

  return g_strconcat ("parakeet-" LAYOUT_VERSION "-", hash, NULL);
}

static gboolean
open_files (StenoParakeet *model, const gchar *folder, GCancellable *cancellable, GError **error)
{
  if (!steno_parakeet_config_read (&model->config, folder, error))
    return FALSE;
  model->tensors = steno_tensor_set_open (folder, error);
  if (!model->tensors || !steno_parakeet_list_weights (model, folder, error))
    return FALSE;
  model->network.weights = (StenoWeights){
    .fingerprint = take_fingerprint (folder, model->tensors),
    .items = &g_array_index (model->weights, StenoWeight, 0),
    .n_items = model->weights->len,
  };
  model->tokenizer =
      steno_tokenizer_open (folder, model->network.weights.fingerprint, cancellable, error);
  if (!model->tokenizer)
    return FALSE;

  /* Another vocabulary would give nonsense. Only special tokens may follow the last with text. */
  const guint n_text_tokens = steno_tokenizer_get_n_text_tokens (model->tokenizer);

  return (!steno_tokenizer_is_byte_level (model->tokenizer) &&
             n_text_tokens <= model->config.n_tokens &&
             2 * n_text_tokens > model->config.n_tokens) ||
      steno_model_file_fail (error, folder, STENO_REMEDY_MISMATCH,
          "the tokenizer does not fit the SentencePiece vocabulary of %u tokens in config.json",
          model->config.n_tokens);
}

static gpointer
load (gpointer folder, GCancellable *cancellable, GError **error)
{
  StenoParakeet *model = g_new0 (StenoParakeet, 1);

  if (!open_files (model, folder, cancellable, error)) {
    destroy (model);
    return NULL;
  }
  model->mel = steno_mel_new (&(StenoMelSpec){ .n_bands = model->config.n_mels,
      .n_points = 512,
      .is_symmetric = TRUE,
      .pre_emphasis = 0.97f });
  steno_parakeet_find_languages (model);
  steno_parakeet_describe_network (model);
  return model;
}

const StenoParakeet *
steno_parakeet_obtain (
    StenoContext *context, const gchar *folder, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = g_canonicalize_filename (folder, NULL);
  g_autofree gchar *key = g_strconcat ("parakeet:", path, NULL);

  return steno_context_obtain (context, key, load, path, destroy, cancellable, error);
}

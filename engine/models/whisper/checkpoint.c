/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opens a Whisper folder and checks its tensors against its configuration.
 */
#include "models/whisper/checkpoint.h"

#include "files/model-file.h"
#include "models/whisper/config.h"

#define EMBEDDING "decoder.embed_tokens.weight"
#define PROJECTION "proj_out.weight"

typedef struct {
  const gchar *name;
  guint shape[4]; /* ends with a 0 */
} Expected;

typedef struct {
  const StenoWhisperCheckpoint *checkpoint;
  const gchar *folder;
  GError **error;
} Checker;

/* A bare WhisperModel is saved without the prefix. */
static const StenoTensor *
find_tensor (const StenoTensorSet *tensors, const gchar *name)
{
  g_autofree gchar *prefixed = g_strconcat ("model.", name, NULL);
  const StenoTensor *tensor = steno_tensor_set_find (tensors, prefixed);

  return tensor ? tensor : steno_tensor_set_find (tensors, name);
}

const StenoTensor *
steno_whisper_checkpoint_find (const StenoWhisperCheckpoint *checkpoint, const gchar *name)
{
  const StenoTensor *tensor = find_tensor (checkpoint->tensors, name);

  /* Of two tied tensors, a file keeps either one. */
  if (!tensor && g_str_equal (name, PROJECTION))
    return find_tensor (checkpoint->tensors, EMBEDDING);
  if (!tensor && g_str_equal (name, EMBEDDING))
    return find_tensor (checkpoint->tensors, PROJECTION);
  return tensor;
}

static gboolean
check_tensors (const Checker *checker, const gchar *prefix, const Expected *list, guint count)
{
  for (guint i = 0; i < count; i++) {
    g_autofree gchar *name = g_strconcat (prefix, list[i].name, NULL);
    const StenoTensor *tensor = steno_whisper_checkpoint_find (checker->checkpoint, name);

    if (!tensor)
      return steno_model_file_fail (checker->error, checker->folder, STENO_REMEDY_MISMATCH,
          "its safetensors lack the tensor %s, which config.json calls for", name);
    if (!steno_tensor_check (tensor, list[i].shape, checker->error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
check_attention (const Checker *checker, const gchar *layer, const gchar *kind)
{
  guint width = checker->checkpoint->config.width;
  g_autofree gchar *prefix = g_strconcat (layer, kind, NULL);
  const Expected list[] = {
    { "_layer_norm.weight", { width } },
    { "_layer_norm.bias", { width } },
    { ".q_proj.weight", { width, width } },
    { ".q_proj.bias", { width } },
    { ".k_proj.weight", { width, width } },
    { ".v_proj.weight", { width, width } },
    { ".v_proj.bias", { width } },
    { ".out_proj.weight", { width, width } },
    { ".out_proj.bias", { width } },
  };

  return check_tensors (checker, prefix, list, G_N_ELEMENTS (list));
}

static gboolean
check_stack (const Checker *checker, const gchar *name, const StenoWhisperStack *stack)
{
  const StenoWhisperConfig *config = &checker->checkpoint->config;
  g_autofree gchar *surplus = g_strdup_printf ("%s.layers.%u.fc1.weight", name, stack->n_layers);
  const Expected list[] = {
    { "final_layer_norm.weight", { config->width } },
    { "final_layer_norm.bias", { config->width } },
    { "fc1.weight", { stack->n_hidden, config->width } },
    { "fc1.bias", { stack->n_hidden } },
    { "fc2.weight", { config->width, stack->n_hidden } },
    { "fc2.bias", { config->width } },
  };

  for (guint i = 0; i < stack->n_layers; i++) {
    g_autofree gchar *layer = g_strdup_printf ("%s.layers.%u.", name, i);

    if (!check_attention (checker, layer, "self_attn") ||
        (stack == &config->decoder && !check_attention (checker, layer, "encoder_attn")) ||
        !check_tensors (checker, layer, list, G_N_ELEMENTS (list)))
      return FALSE;
  }
  return !steno_whisper_checkpoint_find (checker->checkpoint, surplus) ||
      steno_model_file_fail (checker->error, checker->folder, STENO_REMEDY_MISMATCH,
          "its safetensors have more %s layers than the %u in config.json", name, stack->n_layers);
}

static gboolean
check_shapes (const StenoWhisperCheckpoint *checkpoint, const gchar *folder, GError **error)
{
  const StenoWhisperConfig *config = &checkpoint->config;
  const Checker checker = { checkpoint, folder, error };
  guint width = config->width;
  const Expected list[] = {
    { "encoder.conv1.weight", { width, config->n_mels, 3 } },
    { "encoder.conv1.bias", { width } },
    { "encoder.conv2.weight", { width, width, 3 } },
    { "encoder.conv2.bias", { width } },
    { "encoder.embed_positions.weight", { STENO_WHISPER_N_POSITIONS, width } },
    { "encoder.layer_norm.weight", { width } },
    { "encoder.layer_norm.bias", { width } },
    { EMBEDDING, { config->n_vocabulary, width } },
    { "decoder.embed_positions.weight", { config->n_text_positions, width } },
    { "decoder.layer_norm.weight", { width } },
    { "decoder.layer_norm.bias", { width } },
    { PROJECTION, { config->n_vocabulary, width } },
  };

  return check_tensors (&checker, "", list, G_N_ELEMENTS (list)) &&
      check_stack (&checker, "encoder", &config->encoder) &&
      check_stack (&checker, "decoder", &config->decoder);
}

StenoWhisperCheckpoint *
steno_whisper_checkpoint_open (const gchar *folder, GCancellable *cancellable, GError **error)
{
  static const gchar *const files[] = { STENO_CONFIG_FILE, STENO_GENERATION_FILE,
    STENO_TOKENIZER_FILE, STENO_VOCABULARY_FILE, STENO_MERGES_FILE, STENO_ADDED_TOKENS_FILE, NULL };
  g_autoptr (StenoWhisperCheckpoint) checkpoint = g_new0 (StenoWhisperCheckpoint, 1);
  StenoWhisperConfig *config = &checkpoint->config;

  if (!steno_whisper_config_read_sizes (config, folder, error))
    return NULL;
  checkpoint->tensors = steno_tensor_set_open (folder, error);
  if (!checkpoint->tensors || !check_shapes (checkpoint, folder, error) ||
      g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;
  checkpoint->fingerprint = steno_tensor_set_fingerprint (checkpoint->tensors, folder, files);
  checkpoint->tokenizer =
      steno_tokenizer_open (folder, checkpoint->fingerprint, cancellable, error);
  if (!checkpoint->tokenizer ||
      !steno_whisper_config_read_decoding (config, folder, checkpoint->tokenizer, error))
    return NULL;
  return g_steal_pointer (&checkpoint);
}

void
steno_whisper_checkpoint_free (StenoWhisperCheckpoint *checkpoint)
{
  steno_whisper_config_clear (&checkpoint->config);
  g_clear_pointer (&checkpoint->tokenizer, steno_tokenizer_free);
  g_clear_pointer (&checkpoint->tensors, steno_tensor_set_free);
  g_free (checkpoint->fingerprint);
  g_free (checkpoint);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The tensors of a generated Whisper checkpoint.
 */
#include "generator.h"

#include <string.h>

static void
add (GArray *tensors, const gchar *prefix, const gchar *name, guint a, guint b, guint c)
{
  StenoTestTensor *tensor = steno_test_tensors_add (tensors, prefix, name, (guint[]){ a, b, c, 0 });

  tensor->is_gain = g_str_has_suffix (tensor->name, "layer_norm.weight");
}

/* A weight and its bias. */
static void
add_pair (GArray *tensors, const gchar *prefix, const gchar *name, guint a, guint b, guint c)
{
  g_autofree gchar *stem = g_strconcat (prefix, name, NULL);

  add (tensors, stem, ".weight", a, b, c);
  add (tensors, stem, ".bias", a, 0, 0);
}

static void
add_attention (GArray *tensors, const gchar *layer, const gchar *kind, guint width)
{
  g_autofree gchar *prefix = g_strconcat (layer, kind, NULL);

  add_pair (tensors, prefix, "_layer_norm", width, 0, 0);
  add_pair (tensors, prefix, ".q_proj", width, width, 0);
  add (tensors, prefix, ".k_proj.weight", width, width, 0);
  add_pair (tensors, prefix, ".v_proj", width, width, 0);
  add_pair (tensors, prefix, ".out_proj", width, width, 0);
}

static void
add_stack (GArray *tensors, const gchar *prefix, guint n_layers, guint n_positions, guint width)
{
  add (tensors, prefix, "embed_positions.weight", n_positions, width, 0);
  add_pair (tensors, prefix, "layer_norm", width, 0, 0);
  for (guint i = 0; i < n_layers; i++) {
    g_autofree gchar *layer = g_strdup_printf ("%slayers.%u.", prefix, i);

    add_attention (tensors, layer, "self_attn", width);
    if (strstr (prefix, "decoder"))
      add_attention (tensors, layer, "encoder_attn", width);
    add_pair (tensors, layer, "final_layer_norm", width, 0, 0);
    add_pair (tensors, layer, "fc1", 4 * width, width, 0);
    add_pair (tensors, layer, "fc2", width, 4 * width, 0);
  }
}

static GArray *
list_tensors (const StenoTestCheckpoint *checkpoint)
{
  GArray *tensors = g_array_new (FALSE, FALSE, sizeof (StenoTestTensor));
  guint n_vocabulary = steno_test_checkpoint_get_n_vocabulary (checkpoint);
  guint width = checkpoint->width;

  add_pair (tensors, "model.encoder.", "conv1", width, checkpoint->n_mels, 3);
  add_pair (tensors, "model.encoder.", "conv2", width, width, 3);
  add_stack (tensors, "model.encoder.", checkpoint->n_encoder_layers, 1500, width);
  add (tensors, "model.decoder.", "embed_tokens.weight", n_vocabulary, width, 0);
  add_stack (
      tensors, "model.decoder.", checkpoint->n_decoder_layers, checkpoint->n_text_positions, width);
  if (checkpoint->untied)
    add (tensors, "", "proj_out.weight", n_vocabulary, width, 0);
  return tensors;
}

void
steno_test_checkpoint_write_weights (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_autoptr (GArray) tensors = list_tensors (checkpoint);

  steno_test_tensors_write (
      tensors, checkpoint->seed, checkpoint->type, checkpoint->n_shards, folder);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The network's weights, as views of the tensors of transformers' ParakeetForTDT.
 */
#include "files/model-file.h"
#include "models/parakeet/model.h"
#include "models/parakeet/views.h"

#include <math.h>

typedef struct {
  StenoParakeet *model;
  const gchar *folder;
  const gchar *prefix; /* of the names that follow */
  GError *error;       /* the first */
} Lister;

#define SHAPE(...) ((const guint[]){ __VA_ARGS__, 0 })

static const StenoTensor *
find (const Lister *lister, const gchar *name, const gchar *suffix)
{
  g_autofree gchar *full = g_strconcat (lister->prefix, name, suffix, NULL);

  return steno_tensor_set_find (lister->model->tensors, full);
}

static const StenoTensor *
require (Lister *lister, const gchar *name, const gchar *suffix, const guint *shape)
{
  const StenoTensor *tensor = find (lister, name, suffix);

  if (!lister->error && tensor)
    steno_tensor_check (tensor, shape, &lister->error);
  else if (!lister->error)
    steno_model_file_fail (&lister->error, lister->folder, STENO_REMEDY_MISMATCH,
        "its safetensors lack the tensor %s%s%s, which config.json calls for", lister->prefix, name,
        suffix);
  return tensor;
}

/* A view of the tensors NAME @suffix, for each NAME in the spaced list. */
static StenoView
view_of (Lister *lister, const gchar *names, const gchar *suffix, const guint *shape)
{
  g_auto (GStrv) list = g_strsplit (names, " ", STENO_VIEW_MAX_PARTS);
  StenoView view = { .scale = 1, .n_channels = shape[0] };

  for (; list[view.n_parts]; view.n_parts++)
    view.parts[view.n_parts] = require (lister, list[view.n_parts], suffix, shape);
  return view;
}

static gint
add (Lister *lister, const gchar *name, StenoWeightRole role, guint n_rows, guint n_cols,
    StenoViewFunc *read, StenoView view)
{
  const StenoWeight weight = {
    .name = g_strconcat (lister->prefix, name, NULL),
    .role = role,
    .n_rows = n_rows,
    .n_cols = n_cols,
    .read = read,
    .source = g_memdup2 (&view, sizeof view),
  };

  g_array_append_val (lister->model->weights, weight);
  return (gint) lister->model->weights->len - 1;
}

static gint
add_vector (Lister *lister, const gchar *names, const gchar *suffix, guint size, float scale)
{
  StenoView view = view_of (lister, names, suffix, SHAPE (size));

  view.scale = scale;
  return add (lister, names, STENO_WEIGHT_VECTOR, 1, view.n_parts * size, steno_view_stacked, view);
}

static gint
add_matrix (
    Lister *lister, const gchar *names, const gchar *suffix, const guint *shape, float scale)
{
  StenoView view = view_of (lister, names, suffix, shape);

  view.scale = scale;
  return add (lister, names, STENO_WEIGHT_MATRIX, view.n_parts * shape[0], shape[1],
      steno_view_stacked, view);
}

static StenoParakeetAffine
add_norm (Lister *lister, const gchar *name)
{
  const gint gain = add_vector (lister, name, ".weight", lister->model->config.width, 1);

  return (StenoParakeetAffine){ .weight = gain,
    .bias = add_vector (lister, name, ".bias", lister->model->config.width, 1) };
}

/* Some checkpoints have biases in their blocks, and some none. */
static StenoParakeetAffine
add_linear (Lister *lister, const gchar *names, const guint *shape, float scale)
{
  g_autofree gchar *first = g_strndup (names, strcspn (names, " "));
  const gboolean has_bias = !strstr (lister->prefix, ".layers.") || find (lister, first, ".bias");
  const gint matrix = add_matrix (lister, names, ".weight", shape, scale);

  return (StenoParakeetAffine){ .weight = matrix,
    .bias = has_bias ? add_vector (lister, names, ".bias", shape[0], scale) : STENO_NONE };
}

static void
add_subsampling (Lister *lister)
{
  static const gchar *const strided[] = { "layers.0", "layers.2", "layers.5" };
  static const gchar *const pointwise[] = { "layers.3", "layers.6" };
  StenoParakeet *model = lister->model;
  const guint channels = model->config.n_channels, width = model->config.width;
  const guint n_mels = model->config.n_mels,
              n_flat = n_mels / STENO_PARAKEET_SUBSAMPLING * channels;
  const guint n_pixels[] = { 3 * n_mels / 4, n_mels / 8 };
  StenoView flatten;

  lister->prefix = "encoder.subsampling.";
  for (gsize i = 0; i < G_N_ELEMENTS (strided); i++) {
    model->strided[i].weight =
        add (lister, strided[i], STENO_WEIGHT_VECTOR, 1, 9 * channels, steno_view_channels_last,
            view_of (lister, strided[i], ".weight", SHAPE (channels, 1, 3, 3)));
    model->strided[i].bias = add_vector (lister, strided[i], ".bias", channels, 1);
  }
  for (gsize i = 0; i < G_N_ELEMENTS (pointwise); i++) {
    model->pointwise[i].weight =
        add_matrix (lister, pointwise[i], ".weight", SHAPE (channels, channels, 1, 1), 1);
    model->pointwise[i].bias =
        add (lister, pointwise[i], STENO_WEIGHT_VECTOR, 1, n_pixels[i] * channels, steno_view_tiled,
            view_of (lister, pointwise[i], ".bias", SHAPE (channels)));
  }
  flatten = view_of (lister, "linear", ".weight", SHAPE (width, n_flat));
  flatten.n_channels = channels;
  flatten.scale = model->config.scales_input ? sqrtf ((float) width) : 1;
  model->flatten.weight =
      add (lister, "linear", STENO_WEIGHT_MATRIX, width, n_flat, steno_view_channels_last, flatten);
  model->flatten.bias = add_vector (lister, "linear", ".bias", width, flatten.scale);
}

static StenoParakeetAffine
add_depthwise (Lister *lister)
{
  const gchar *name = "conv.depthwise_conv";
  const guint width = lister->model->config.width, n_taps = lister->model->config.n_taps;
  StenoView view = view_of (lister, name, ".weight", SHAPE (width, 1, n_taps));
  gint taps;

  view.gain = require (lister, "conv.norm", ".weight", SHAPE (width));
  view.shift = require (lister, "conv.norm", ".bias", SHAPE (width));
  view.mean = require (lister, "conv.norm", ".running_mean", SHAPE (width));
  view.variance = require (lister, "conv.norm", ".running_var", SHAPE (width));
  taps = add (lister, name, STENO_WEIGHT_VECTOR, 1, n_taps * width, steno_view_channels_last, view);

  view.n_parts = find (lister, name, ".bias") != NULL;
  view.parts[0] = view.n_parts ? require (lister, name, ".bias", SHAPE (width)) : NULL;
  return (StenoParakeetAffine){ .weight = taps,
    .bias = add (lister, name, STENO_WEIGHT_VECTOR, 1, width, steno_view_normed_bias, view) };
}

/* Half of its result joins the residual. */
static void
add_feed_forward (Lister *lister, guint index, StenoParakeetLayer *layer)
{
  static const gchar *const names[2][3] = {
    { "norm_feed_forward1", "feed_forward1.linear1", "feed_forward1.linear2" },
    { "norm_feed_forward2", "feed_forward2.linear1", "feed_forward2.linear2" },
  };
  const guint width = lister->model->config.width, n_hidden = lister->model->config.n_hidden;
  StenoParakeetFeedForward *part = &layer->feed_forward[index];

  part->norm = add_norm (lister, names[index][0]);
  part->up = add_linear (lister, names[index][1], SHAPE (n_hidden, width), 1);
  part->down = add_linear (lister, names[index][2], SHAPE (width, n_hidden), 0.5f);
}

/* In the order of use, so that the weights stream through memory. */
static void
add_layer (Lister *lister, StenoParakeetLayer *layer)
{
  const guint width = lister->model->config.width, n_heads = lister->model->config.n_heads;

  add_feed_forward (lister, 0, layer);
  layer->attention_norm = add_norm (lister, "norm_self_att");
  layer->qkv = add_linear (
      lister, "self_attn.q_proj self_attn.k_proj self_attn.v_proj", SHAPE (width, width), 1);
  layer->query_biases = add (lister, "self_attn.bias_u", STENO_WEIGHT_VECTOR, 1, 2 * width,
      steno_view_stacked,
      view_of (lister, "self_attn.bias_u self_attn.bias_v", "", SHAPE (n_heads, width / n_heads)));
  layer->distances = add (lister, "self_attn.relative_k_proj", STENO_WEIGHT_DISTANCES,
      2 * STENO_PARAKEET_MAX_ROWS - 1 + STENO_PARAKEET_N_PAST, width, steno_view_distances,
      view_of (lister, "self_attn.relative_k_proj", ".weight", SHAPE (width, width)));
  layer->attention_out = add_linear (lister, "self_attn.o_proj", SHAPE (width, width), 1);
  layer->convolution_norm = add_norm (lister, "norm_conv");
  layer->gated = add_linear (lister, "conv.pointwise_conv1", SHAPE (2 * width, width, 1), 1);
  layer->depthwise = add_depthwise (lister);
  layer->convolution_out = add_linear (lister, "conv.pointwise_conv2", SHAPE (width, width, 1), 1);
  add_feed_forward (lister, 1, layer);
  layer->norm = add_norm (lister, "norm_out");
}

static void
add_layers (Lister *lister)
{
  StenoParakeet *model = lister->model;
  const guint n_layers = model->config.n_layers;

  model->layers = g_new0 (StenoParakeetLayer, n_layers);
  for (guint i = 0; i <= n_layers && !lister->error; i++) {
    g_autofree gchar *prefix = g_strdup_printf ("encoder.layers.%u.", i);

    lister->prefix = prefix;
    if (i < n_layers)
      add_layer (lister, &model->layers[i]);
    else if (find (lister, "norm_out", ".weight"))
      steno_model_file_fail (&lister->error, lister->folder, STENO_REMEDY_MISMATCH,
          "its safetensors have more encoder layers than the %u in config.json", n_layers);
    lister->prefix = "";
  }
}

static void
add_transducer (Lister *lister)
{
  StenoParakeet *model = lister->model;
  const StenoParakeetConfig *config = &model->config;
  const guint width = config->decoder_width;

  lister->prefix = "";
  model->audio_projection =
      add_linear (lister, "encoder_projector", SHAPE (width, config->width), 1);
  model->embedding = add (lister, "decoder.embedding", STENO_WEIGHT_TABLE, config->n_tokens, width,
      steno_view_stacked,
      view_of (lister, "decoder.embedding", ".weight", SHAPE (config->n_tokens, width)));
  lister->prefix = "decoder.lstm.";
  for (guint i = 0; i <= config->n_lstm_layers && !lister->error; i++) {
    g_autofree gchar *suffix = g_strdup_printf ("_l%u", i);

    if (i == config->n_lstm_layers) {
      if (find (lister, "weight_ih", suffix))
        steno_model_file_fail (&lister->error, lister->folder, STENO_REMEDY_MISMATCH,
            "its safetensors have more decoder layers than the %u in config.json", i);
      break;
    }
    model->lstm_input[i].weight =
        add_matrix (lister, "weight_ih", suffix, SHAPE (4 * width, width), 1);
    model->lstm_input[i].bias = add (lister, "bias_ih", STENO_WEIGHT_VECTOR, 1, 4 * width,
        steno_view_summed, view_of (lister, "bias_ih bias_hh", suffix, SHAPE (4 * width)));
    model->lstm_hidden[i] = add_matrix (lister, "weight_hh", suffix, SHAPE (4 * width, width), 1);
  }
  lister->prefix = "";
  model->text_projection =
      add_linear (lister, "decoder.decoder_projector", SHAPE (width, width), 1);
  model->joint =
      add_linear (lister, "joint.head", SHAPE (config->n_tokens + config->n_durations, width), 1);
}

static void
clear_weight (gpointer data)
{
  StenoWeight *weight = data;

  g_free ((gchar *) weight->name);
  g_free (weight->source);
}

gboolean
steno_parakeet_list_weights (StenoParakeet *model, const gchar *folder, GError **error)
{
  Lister lister = { .model = model, .folder = folder };

  model->weights = g_array_new (FALSE, FALSE, sizeof (StenoWeight));
  g_array_set_clear_func (model->weights, clear_weight);
  add_subsampling (&lister);
  add_layers (&lister);
  add_transducer (&lister);
  if (lister.error)
    g_propagate_error (error, lister.error);
  return !lister.error;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parakeet's stages as graphs. The encoder works on any run of rows against a frozen past. The
 * predictor's state passes through ports, so the host can go back to an earlier one.
 */
#include "models/parakeet/model.h"

#include <math.h>

/* A live stream encodes this many rows a second at the default latency. */
#define USES_PER_S 45

static gint
linear (StenoGraph *graph, gint x, StenoParakeetAffine affine)
{
  x = steno_graph_matmul (graph, x, affine.weight);
  return affine.bias == STENO_NONE ? x : steno_graph_bias (graph, x, affine.bias);
}

static gint
norm (StenoGraph *graph, gint x, StenoParakeetAffine affine)
{
  return steno_graph_norm (graph, x, affine.weight, affine.bias);
}

static StenoGraph *
new_graph (const StenoNetwork *network, guint n_rows)
{
  return steno_graph_new (&network->weights, network->caches, network->n_caches, n_rows, 0);
}

/* Each row has a patch of its own, so that any run of rows can be computed. */
static StenoGraph *
build_subsampler (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  StenoImage image = {
    .height = STENO_PARAKEET_PATCH_LINES, .width = model->config.n_mels, .n_channels = 1
  };
  StenoGraph *graph = new_graph (network, n_rows);
  gint x = steno_graph_input (graph, STENO_ROWS_RUN, 0, image.height * image.width);

  for (guint i = 0; i < G_N_ELEMENTS (model->strided); i++) {
    image.n_padding_lines = image.height / 2;
    x = steno_graph_conv2d (graph, x, model->strided[i].weight, model->strided[i].bias, &image,
        i == 0 ? STENO_ACTIVATION_RELU : STENO_ACTIVATION_NONE);
    if (i > 0)
      x = steno_graph_activation (
          graph, linear (graph, x, model->pointwise[i - 1]), STENO_ACTIVATION_RELU);
    image = (StenoImage){
      .height = image.height / 2, .width = image.width / 2, .n_channels = model->config.n_channels
    };
  }
  steno_graph_output (graph, linear (graph, x, model->flatten));
  return graph;
}

static gint
feed_forward (StenoGraph *graph, gint x, const StenoParakeetFeedForward *part)
{
  gint hidden = linear (graph, norm (graph, x, part->norm), part->up);

  hidden = steno_graph_activation (graph, hidden, STENO_ACTIVATION_SILU);
  return steno_graph_add (graph, linear (graph, hidden, part->down), x);
}

static gint
attention (StenoGraph *graph, gint x, const StenoParakeet *model, guint index, gboolean stores)
{
  const StenoParakeetLayer *layer = &model->layers[index];
  const guint head_size = model->config.width / model->config.n_heads;
  const StenoRelative relative = {
    .head_size = head_size,
    .n_past = STENO_PARAKEET_N_PAST,
    .zero_row = STENO_PARAKEET_MAX_ROWS - 1,
    .scale = 1 / sqrtf ((float) head_size),
  };
  const gint cache = (gint) (2 * index);
  gint y = linear (graph, norm (graph, x, layer->attention_norm), layer->qkv);

  if (stores)
    steno_graph_store_rows (graph, y, model->config.width, cache, relative.n_past);
  y = steno_graph_relative_attention (
      graph, y, cache, layer->distances, layer->query_biases, &relative);
  return steno_graph_add (graph, linear (graph, y, layer->attention_out), x);
}

static gint
convolution (StenoGraph *graph, gint x, const StenoParakeet *model, guint index, gboolean stores)
{
  const StenoParakeetLayer *layer = &model->layers[index];
  const gint cache = (gint) (2 * index + 1);
  gint y = steno_graph_glu (
      graph, linear (graph, norm (graph, x, layer->convolution_norm), layer->gated));

  if (stores)
    steno_graph_store_rows (graph, y, 0, cache, model->config.n_taps / 2);
  y = steno_graph_depthwise (
      graph, y, cache, layer->depthwise.weight, layer->depthwise.bias, STENO_ACTIVATION_SILU);
  return steno_graph_add (graph, linear (graph, y, layer->convolution_out), x);
}

static gint
conformer (StenoGraph *graph, const StenoParakeet *model, guint first, guint end, gboolean stores)
{
  gint x = steno_graph_input (graph, STENO_ROWS_RUN, 0, model->config.width);

  for (guint i = first; i < end; i++) {
    x = feed_forward (graph, x, &model->layers[i].feed_forward[0]);
    x = attention (graph, x, model, i, stores);
    x = convolution (graph, x, model, i, stores);
    x = feed_forward (graph, x, &model->layers[i].feed_forward[1]);
    x = norm (graph, x, model->layers[i].norm);
  }
  return x;
}

static guint
count_lower_layers (const StenoParakeet *model)
{
  return (model->config.n_layers + 1) / 2;
}

static StenoGraph *
build_lower_encoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  StenoGraph *graph = new_graph (network, n_rows);

  steno_graph_output (graph, conformer (graph, model, 0, count_lower_layers (model), TRUE));
  return graph;
}

static StenoGraph *
build_upper_encoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  StenoGraph *graph = new_graph (network, n_rows);
  const gint x = conformer (graph, model, count_lower_layers (model), model->config.n_layers, TRUE);

  steno_graph_output (graph, linear (graph, x, model->audio_projection));
  return graph;
}

static StenoGraph *
build_encoder_alone (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  StenoGraph *graph = new_graph (network, n_rows);
  const gint x = conformer (graph, model, 0, model->config.n_layers, FALSE);

  steno_graph_output (graph, linear (graph, x, model->audio_projection));
  return graph;
}

static StenoGraph *
build_predictor (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  const guint width = model->config.decoder_width, n_layers = model->config.n_lstm_layers;
  StenoGraph *graph = new_graph (network, n_rows);
  gint x = steno_graph_index_input (graph), after[STENO_PARAKEET_MAX_LSTM_LAYERS];
  const gint before = steno_graph_input (graph, STENO_ROWS_RUN, 0, 2 * width * n_layers);

  x = steno_graph_embed (graph, x, model->embedding);
  for (guint i = 0; i < n_layers; i++) {
    gint gates = steno_graph_matmul (
        graph, steno_graph_slice (graph, before, 2 * i * width, width), model->lstm_hidden[i]);

    gates = steno_graph_add (graph, linear (graph, x, model->lstm_input[i]), gates);
    after[i] = steno_graph_lstm (graph, gates, before, (2 * i + 1) * width);
    x = steno_graph_slice (graph, after[i], 0, width);
  }
  steno_graph_output (graph, linear (graph, x, model->text_projection));
  for (guint i = 0; i < n_layers; i++)
    steno_graph_output (graph, after[i]);
  return graph;
}

static StenoGraph *
build_joint (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoParakeet *model = (const StenoParakeet *) network;
  StenoGraph *graph = new_graph (network, n_rows);
  const gint audio = steno_graph_input (graph, STENO_ROWS_RUN, 0, model->config.decoder_width);
  const gint text = steno_graph_input (graph, STENO_ROWS_RUN, 0, model->config.decoder_width);
  const gint x =
      steno_graph_activation (graph, steno_graph_add (graph, audio, text), STENO_ACTIVATION_RELU);

  steno_graph_output (graph, linear (graph, x, model->joint));
  return graph;
}

#define STAGE(sizes, function)                                                                     \
  {                                                                                                \
    .buckets = (sizes), .n_buckets = G_N_ELEMENTS (sizes), .build = (function)                     \
  }

void
steno_parakeet_describe_network (StenoParakeet *model)
{
  /* The smallest buckets hold one stream's update at the default latency. */
  static const guint patches[] = { STENO_PARAKEET_MAX_PATCHES };
  static const guint rows[] = { 24, 80, 200, STENO_PARAKEET_MAX_ROWS };
  static const guint steps[] = { 4, STENO_MAX_SEGMENTS };
  static const StenoStage stages[STENO_PARAKEET_N_STAGES] = {
    [STENO_PARAKEET_SUBSAMPLER] = STAGE (patches, build_subsampler),
    [STENO_PARAKEET_LOWER_ENCODER] = STAGE (rows, build_lower_encoder),
    [STENO_PARAKEET_UPPER_ENCODER] = STAGE (rows, build_upper_encoder),
    [STENO_PARAKEET_ENCODER_ALONE] = STAGE (rows, build_encoder_alone),
    [STENO_PARAKEET_PREDICTOR] = STAGE (steps, build_predictor),
    [STENO_PARAKEET_JOINT] = STAGE (steps, build_joint),
  };
  const StenoParakeetConfig *config = &model->config;
  StenoNetwork *network = &model->network;

  network->n_caches = 2 * config->n_layers;
  network->caches = model->caches = g_new (StenoCacheShape, network->n_caches);
  for (guint i = 0; i < network->n_caches; i += 2) {
    model->caches[i] = (StenoCacheShape){ .n_rows = STENO_PARAKEET_N_PAST + STENO_PARAKEET_N_KEPT,
      .n_cols = 2 * config->width };
    model->caches[i + 1] = (StenoCacheShape){ .n_rows = config->n_taps / 2 + STENO_PARAKEET_N_KEPT,
      .n_cols = config->width };
  }
  network->stages = stages;
  network->n_stages = G_N_ELEMENTS (stages);
  network->uses_per_s = USES_PER_S;
}

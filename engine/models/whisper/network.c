/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's encoder and decoder as graphs. Both work on any run of rows against cached keys and
 * values, which is what lets a stream encode only its newest frames.
 */
#include "models/whisper/model.h"

#include <math.h>

static gint
linear (StenoGraph *graph, gint x, StenoAffine affine)
{
  return steno_graph_bias (graph, steno_graph_matmul (graph, x, affine.weight), affine.bias);
}

static gint
norm (StenoGraph *graph, gint x, StenoAffine affine)
{
  return steno_graph_norm (graph, x, affine.weight, affine.bias);
}

static float
score_scale (const StenoWhisper *model, const StenoWhisperStack *stack)
{
  return sqrtf ((float) stack->n_heads / (float) model->config->width);
}

/* The stream's own frames, and the thinned padding after them. */
static StenoKeys
audio_keys (const StenoWhisper *model, const StenoWhisperStack *stack)
{
  return (StenoKeys){
    .scale = score_scale (model, stack),
    .spare_row = STENO_WHISPER_PADDING_ROW,
    .n_spare = STENO_WHISPER_N_PADDING_ROWS,
    .spare_stride = STENO_WHISPER_PADDING_STRIDE,
  };
}

static gint
self_attention (
    StenoGraph *graph, gint x, const StenoWhisperLayer *layer, guint cache, const StenoKeys *keys)
{
  gint qkv = linear (graph, norm (graph, x, layer->self_norm), layer->self_qkv);
  gint heard;

  steno_graph_store (graph, qkv, graph->caches[cache].n_heads * STENO_HEAD_SIZE, (gint) cache);
  heard = steno_graph_attention (graph, qkv, (gint) cache, keys);
  return steno_graph_add (graph, linear (graph, heard, layer->self_out), x);
}

static gint
mlp (StenoGraph *graph, gint x, const StenoWhisperLayer *layer)
{
  gint hidden = linear (graph, norm (graph, x, layer->mlp_norm), layer->fc1);

  return steno_graph_add (graph, linear (graph, steno_graph_gelu (graph, hidden), layer->fc2), x);
}

static StenoGraph *
new_graph (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  return steno_graph_new (&network->weights, network->caches, network->n_caches, n_rows, n_picks);
}

static StenoGraph *
build_encoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoWhisper *model = (const StenoWhisper *) network;
  const StenoWhisperConfig *config = model->config;
  const StenoKeys keys = audio_keys (model, &config->encoder);
  StenoGraph *graph = new_graph (network, n_rows, n_picks);
  gint x = steno_graph_input (graph, STENO_ROWS_FRAMES, 0, config->n_mels);

  x = steno_graph_unfold (graph, x, network->weights.items[model->conv1].n_cols);
  x = steno_graph_gelu (graph, steno_graph_matmul (graph, x, model->conv1));
  x = steno_graph_gelu (graph, linear (graph, x, model->conv2));
  x = steno_graph_positions (graph, x, model->encoder.positions);
  for (guint i = 0; i < config->encoder.n_layers; i++) {
    x = self_attention (graph, x, &model->encoder.layers[i], i, &keys);
    x = mlp (graph, x, &model->encoder.layers[i]);
  }
  x = norm (graph, x, model->encoder.norm);

  for (guint i = 0; i < config->decoder.n_layers; i++)
    steno_graph_store (graph, linear (graph, x, model->decoder.layers[i].cross_kv), 0,
        (gint) (config->encoder.n_layers + i));
  return graph;
}

/* Adds this layer's alignment heads, if it has any, to @alignment. */
static gint
cross_attention (StenoGraph *graph, const StenoWhisper *model, gint x, guint index, gint *alignment)
{
  const StenoWhisperConfig *config = model->config;
  const StenoWhisperLayer *layer = &model->decoder.layers[index];
  const StenoKeys keys = audio_keys (model, &config->decoder);
  const gint cache = (gint) (config->encoder.n_layers + index);
  gint q = linear (graph, norm (graph, x, layer->cross_norm), layer->cross_q);
  gint heard = steno_graph_attention (graph, q, cache, &keys);

  if (config->alignment_heads[index]) {
    gint n_heads = 0;

    for (guint i = 0; i < config->decoder.n_layers; i++)
      n_heads += __builtin_popcountll (config->alignment_heads[i]);
    *alignment = steno_graph_align (graph, q, *alignment, cache, &keys,
        config->alignment_heads[index], 1.0f / (float) n_heads, STENO_WHISPER_N_POSITIONS);
  }
  return steno_graph_add (graph, linear (graph, heard, layer->cross_out), x);
}

static StenoGraph *
build_decoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoWhisper *model = (const StenoWhisper *) network;
  const StenoWhisperConfig *config = model->config;
  const StenoKeys earlier_tokens = { .causal = TRUE,
    .scale = score_scale (model, &config->decoder) };
  StenoGraph *graph = new_graph (network, n_rows, n_picks);
  gint x = steno_graph_index_input (graph), alignment = STENO_NONE;

  x = steno_graph_embed (graph, x, model->embedding);
  x = steno_graph_positions (graph, x, model->decoder.positions);
  for (guint i = 0; i < config->decoder.n_layers; i++) {
    const StenoWhisperLayer *layer = &model->decoder.layers[i];

    x = self_attention (graph, x, layer, model->n_audio_caches + i, &earlier_tokens);
    x = cross_attention (graph, model, x, i, &alignment);
    x = mlp (graph, x, layer);
  }
  x = norm (graph, steno_graph_select (graph, x), model->decoder.norm);
  x = steno_graph_matmul (graph, x, model->vocabulary);

  x = steno_graph_pick (graph, x, model->banned, config->end, model->n_specials);
  steno_graph_output (graph, x);
  steno_graph_output (graph, alignment);
  return graph;
}

void
steno_whisper_describe_network (StenoWhisper *model)
{
  /* The smallest buckets hold one stream's update at the default latency. */
  static const guint frames[] = { 80, 160, 320, 640, 1536 }, tokens[] = { 8, 32, 128, 512 };
  static const StenoStage stages[] = {
    [STENO_WHISPER_ENCODER] = { .buckets = frames,
        .n_buckets = G_N_ELEMENTS (frames),
        .build = build_encoder },
    [STENO_WHISPER_DECODER] = { .buckets = tokens,
        .n_buckets = G_N_ELEMENTS (tokens),
        .max_picks = STENO_WHISPER_MAX_PICKS,
        .build = build_decoder },
  };
  const StenoWhisperStack *encoder = &model->config->encoder, *decoder = &model->config->decoder;
  StenoNetwork *network = &model->network;

  model->n_audio_caches = encoder->n_layers + decoder->n_layers;
  network->n_caches = model->n_audio_caches + decoder->n_layers;
  network->caches = model->caches = g_new0 (StenoCacheShape, network->n_caches);
  for (guint i = 0; i < network->n_caches; i++) {
    model->caches[i].n_heads = i < encoder->n_layers ? encoder->n_heads : decoder->n_heads;
    model->caches[i].n_rows = i < model->n_audio_caches
        ? STENO_WHISPER_PADDING_ROW + STENO_WHISPER_N_PADDING_ROWS
        : model->n_text_positions;
  }
  network->stages = stages;
  network->n_stages = G_N_ELEMENTS (stages);
}

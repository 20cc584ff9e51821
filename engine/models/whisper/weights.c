/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The network's weights as views of the checkpoint's tensors: projections that share an input are
 * stacked, heads are padded to 64, and convolutions become matrices.
 */
#include "models/whisper/model.h"

#include <string.h>

#define MAX_PARTS 3
#define KERNEL_WIDTH 3

typedef struct {
  const StenoWhisper *model;
  const StenoTensor *parts[MAX_PARTS]; /* stacked; NULL stands for zeros */
  guint n_parts;
  guint head_size;  /* in the checkpoint */
  guint n_channels; /* of a convolution */
} Source;

static gboolean
read_plain (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const Source *source = weight->source;

  return steno_tensor_read (source->parts[0], (gsize) first_row * weight->n_cols,
      (gsize) n_rows * weight->n_cols, out, error);
}

/* Reads @count items of @item_size floats, where the items run over parts, then over padded heads.
 */
static gboolean
read_heads (const Source *source, gsize n_items, gsize item_size, gsize first, gsize count,
    float *out, GError **error)
{
  const gsize n_heads = n_items / source->n_parts / STENO_HEAD_SIZE;

  memset (out, 0, count * item_size * sizeof *out);
  for (gsize item = first, run; item < first + count; item += run) {
    gsize head = item / STENO_HEAD_SIZE, inside = item % STENO_HEAD_SIZE;
    const StenoTensor *part = source->parts[head / n_heads];

    run = MIN (STENO_HEAD_SIZE - inside, first + count - item);
    if (part && inside < source->head_size &&
        !steno_tensor_read (part, (head % n_heads * source->head_size + inside) * item_size,
            MIN (run, source->head_size - inside) * item_size, out + (item - first) * item_size,
            error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
read_head_rows (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  return read_heads (weight->source, weight->n_rows, weight->n_cols, first_row, n_rows, out, error);
}

static gboolean
read_head_columns (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  return read_heads (weight->source, (gsize) weight->n_rows * weight->n_cols, 1,
      (gsize) first_row * weight->n_cols, (gsize) n_rows * weight->n_cols, out, error);
}

/* [out, channel, tap] becomes [out, tap, channel], followed by the bias if there is a second part.
 */
static gboolean
read_convolution (
    const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const Source *source = weight->source;
  const gsize size = (gsize) KERNEL_WIDTH * source->n_channels;
  g_autofree float *kernel = g_new (float, size);

  memset (out, 0, (gsize) n_rows * weight->n_cols * sizeof *out);
  for (gsize row = first_row; row < first_row + n_rows; row++, out += weight->n_cols) {
    if (!steno_tensor_read (source->parts[0], row * size, size, kernel, error) ||
        (source->parts[1] && !steno_tensor_read (source->parts[1], row, 1, out + size, error)))
      return FALSE;
    for (gsize i = 0; i < size; i++)
      out[i % KERNEL_WIDTH * source->n_channels + i / KERNEL_WIDTH] = kernel[i];
  }
  return TRUE;
}

/* Whisper writes sound tags between these, and its own list misses the longer tokens with them. */
static gboolean
is_unspoken (const guint8 *bytes, gsize size)
{
  static const gchar *const marks[] = { "[", "]", "(", ")", "*", "♪", "♫", "（", "）", "【", "】" };

  for (gsize i = 0; i < size; i++) {
    if (g_ascii_iscntrl (bytes[i]))
      return TRUE;
  }
  for (gsize i = 0; size > 0 && i < G_N_ELEMENTS (marks); i++) {
    if (memmem (bytes, size, marks[i], strlen (marks[i])))
      return TRUE;
  }
  return size == 0;
}

/* End-of-text counts as banned here: its logit comes back raw, beside the best other token's. */
static gboolean
read_banned (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  const StenoWhisper *model = ((const Source *) weight->source)->model;
  const GArray *suppressed = model->config->suppressed;

  for (guint token = 0; token < weight->n_cols; token++) {
    gsize size;
    const guint8 *bytes = steno_tokenizer_get_bytes (model->checkpoint->tokenizer, token, &size);

    out[token] = token >= model->config->end || is_unspoken (bytes, size) ? 1.0f : 0.0f;
  }
  for (guint i = 0; i < suppressed->len; i++)
    out[g_array_index (suppressed, guint, i)] = 1;

  for (guint token = 0; token < weight->n_cols; token++) {
    if (out[token] == 0)
      return TRUE;
  }
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_BAD_MODEL,
      "The model's suppress_tokens leave no text token; correct its generation_config.json");
  return FALSE;
}

/* Adds the weight made of the tensors @prefix PART @suffix, for each PART in the spaced list. */
static gint
add (StenoWhisper *model, const StenoWeight *shape, Source source, const gchar *prefix,
    const gchar *parts, const gchar *suffix)
{
  g_auto (GStrv) names = g_strsplit (parts, " ", MAX_PARTS);
  StenoWeight weight = *shape;

  source.model = model;
  for (; names[source.n_parts]; source.n_parts++) {
    g_autofree gchar *name = g_strconcat (prefix, names[source.n_parts], suffix, NULL);

    /* A key's bias would move all scores alike, so Whisper has none. */
    if (!g_str_has_suffix (name, "k_proj.bias"))
      source.parts[source.n_parts] = steno_whisper_checkpoint_find (model->checkpoint, name);
  }
  weight.name = g_strconcat (prefix, parts, suffix, NULL);
  weight.source = g_memdup2 (&source, sizeof source);
  g_array_append_val (model->weights, weight);
  return (gint) model->weights->len - 1;
}

#define SHAPE(role, n_rows, n_cols, read)                                                          \
  (&(StenoWeight){ NULL, STENO_WEIGHT_##role, n_rows, n_cols, read })

static gint
add_vector (
    StenoWhisper *model, const gchar *prefix, const gchar *name, const gchar *suffix, guint size)
{
  return add (model, SHAPE (VECTOR, 1, size, read_plain), (Source){ 0 }, prefix, name, suffix);
}

static StenoAffine
add_norm (StenoWhisper *model, const gchar *prefix, const gchar *name)
{
  gint gain = add_vector (model, prefix, name, ".weight", model->config->width);

  return (StenoAffine){ gain, add_vector (model, prefix, name, ".bias", model->config->width) };
}

static StenoAffine
add_linear (StenoWhisper *model, const gchar *prefix, const gchar *name, guint n_out, guint n_in)
{
  gint matrix =
      add (model, SHAPE (MATRIX, n_out, n_in, read_plain), (Source){ 0 }, prefix, name, ".weight");

  return (StenoAffine){ matrix, add_vector (model, prefix, name, ".bias", n_out) };
}

static StenoAffine
add_into_heads (
    StenoWhisper *model, const gchar *prefix, const gchar *names, guint n_names, guint n_heads)
{
  const guint width = model->config->width, n_out = n_names * n_heads * STENO_HEAD_SIZE;
  const Source source = { .head_size = width / n_heads };
  gint matrix =
      add (model, SHAPE (MATRIX, n_out, width, read_head_rows), source, prefix, names, ".weight");

  return (StenoAffine){ matrix,
    add (model, SHAPE (VECTOR, 1, n_out, read_head_columns), source, prefix, names, ".bias") };
}

static StenoAffine
add_out_of_heads (StenoWhisper *model, const gchar *prefix, guint n_heads)
{
  const guint width = model->config->width;
  gint matrix = add (model, SHAPE (MATRIX, width, n_heads * STENO_HEAD_SIZE, read_head_columns),
      (Source){ .head_size = width / n_heads }, prefix, "out_proj", ".weight");

  return (StenoAffine){ matrix, add_vector (model, prefix, "out_proj", ".bias", width) };
}

static void
add_layer (StenoWhisper *model, const StenoWhisperStack *stack, const gchar *prefix,
    StenoWhisperLayer *layer)
{
  g_autofree gchar *self = g_strconcat (prefix, "self_attn.", NULL);
  g_autofree gchar *cross = g_strconcat (prefix, "encoder_attn.", NULL);
  const guint width = model->config->width;

  layer->self_norm = add_norm (model, prefix, "self_attn_layer_norm");
  layer->self_qkv = add_into_heads (model, self, "q_proj k_proj v_proj", 3, stack->n_heads);
  layer->self_out = add_out_of_heads (model, self, stack->n_heads);
  if (stack == &model->config->decoder) {
    layer->cross_kv = add_into_heads (model, cross, "k_proj v_proj", 2, stack->n_heads);
    layer->cross_norm = add_norm (model, prefix, "encoder_attn_layer_norm");
    layer->cross_q = add_into_heads (model, cross, "q_proj", 1, stack->n_heads);
    layer->cross_out = add_out_of_heads (model, cross, stack->n_heads);
  }
  layer->mlp_norm = add_norm (model, prefix, "final_layer_norm");
  layer->fc1 = add_linear (model, prefix, "fc1", stack->n_hidden, width);
  layer->fc2 = add_linear (model, prefix, "fc2", width, stack->n_hidden);
}

static void
add_half (StenoWhisper *model, const StenoWhisperStack *stack, const gchar *prefix,
    guint n_positions, StenoWhisperHalf *half)
{
  half->positions = add (model, SHAPE (TABLE, n_positions, model->config->width, read_plain),
      (Source){ 0 }, prefix, "embed_positions", ".weight");
  half->layers = g_new0 (StenoWhisperLayer, stack->n_layers);
  for (guint i = 0; i < stack->n_layers; i++) {
    g_autofree gchar *layer_prefix = g_strdup_printf ("%slayers.%u.", prefix, i);

    add_layer (model, stack, layer_prefix, &half->layers[i]);
  }
  half->norm = add_norm (model, prefix, "layer_norm");
}

static void
add_vocabulary (StenoWhisper *model)
{
  const gchar *embedding = "decoder.embed_tokens.weight", *projection = "proj_out.weight";
  const guint n_tokens = model->config->n_vocabulary, width = model->config->width;
  const Source none = { 0 };

  model->vocabulary =
      add (model, SHAPE (VOCABULARY, n_tokens, width, read_plain), none, "", projection, "");
  model->embedding = model->vocabulary;
  if (steno_whisper_checkpoint_find (model->checkpoint, embedding) !=
      steno_whisper_checkpoint_find (model->checkpoint, projection))
    model->embedding =
        add (model, SHAPE (TABLE, n_tokens, width, read_plain), none, "", embedding, "");
  model->banned = add (model, SHAPE (VECTOR, 1, n_tokens, read_banned), none, "banned", "", "");
}

static void
clear_weight (gpointer data)
{
  StenoWeight *weight = data;

  g_free ((gchar *) weight->name);
  g_free (weight->source);
}

void
steno_whisper_list_weights (StenoWhisper *model)
{
  const StenoWhisperConfig *config = model->config;
  const guint width = config->width;
  const guint conv1_cols = (KERNEL_WIDTH * config->n_mels + 1 + 31) / 32 * 32;

  model->weights = g_array_new (FALSE, FALSE, sizeof (StenoWeight));
  g_array_set_clear_func (model->weights, clear_weight);

  model->conv1 = add (model, SHAPE (PRECISE, width, conv1_cols, read_convolution),
      (Source){ .n_channels = config->n_mels }, "encoder.conv1.", "weight bias", "");
  model->conv2.weight = add (model, SHAPE (MATRIX, width, KERNEL_WIDTH * width, read_convolution),
      (Source){ .n_channels = width }, "encoder.", "conv2", ".weight");
  model->conv2.bias = add_vector (model, "encoder.", "conv2", ".bias", width);
  add_half (model, &config->encoder, "encoder.", STENO_WHISPER_N_POSITIONS, &model->encoder);
  add_half (model, &config->decoder, "decoder.", model->n_text_positions, &model->decoder);
  add_vocabulary (model);
}

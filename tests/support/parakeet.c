/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "parakeet.h"
#include "support.h"

#define SHAPE(...) ((const guint[]){ __VA_ARGS__, 0 })

static const StenoTestParakeet mini = {
  .seed = 1,
  .n_shards = 1,
  .n_mels = 128,
  .n_channels = 32,
  .n_layers = 2,
  .width = 256,
  .n_heads = 2,
  .n_hidden = 320,
  .n_taps = 9,
  .decoder_width = 96,
  .n_lstm_layers = 2,
  .n_tokens = 257,
  .n_durations = 5,
  .blank_bias = 20,
};

gboolean
steno_test_parakeet_init (StenoTestParakeet *parakeet, const gchar *shape)
{
  *parakeet = mini;
  if (g_str_equal (shape, "parakeet-mini-64")) {
    parakeet->n_mels = 80;
    parakeet->width = 128;
    parakeet->n_hidden = 192;
    parakeet->n_taps = 5;
    parakeet->decoder_width = 64;
    parakeet->n_lstm_layers = 1;
    parakeet->blank_bias = 8;
    parakeet->has_biases = parakeet->scales_input = TRUE;
  } else if (g_str_equal (shape, "parakeet")) {
    parakeet->n_channels = 256;
    parakeet->n_layers = 24;
    parakeet->width = 1024;
    parakeet->n_heads = 8;
    parakeet->n_hidden = 4096;
    parakeet->decoder_width = 640;
    parakeet->n_tokens = 8193;
  } else if (!g_str_equal (shape, "parakeet-mini")) {
    return FALSE;
  }
  return TRUE;
}

static void
write_config (const StenoTestParakeet *p, const gchar *folder)
{
  const gchar *has_biases = p->has_biases ? "true" : "false";
  g_autoptr (GString) text = g_string_new (NULL);

  g_string_printf (text,
      "{\n  \"model_type\": \"parakeet_tdt\",\n  \"encoder_config\": {\n"
      "    \"model_type\": \"parakeet_encoder\",\n    \"hidden_act\": \"silu\",\n"
      "    \"attention_bias\": %s,\n    \"convolution_bias\": %s,\n    \"scale_input\": %s,\n"
      "    \"num_mel_bins\": %u,\n    \"subsampling_conv_channels\": %u,\n"
      "    \"subsampling_conv_kernel_size\": 3,\n    \"subsampling_conv_stride\": 2,\n"
      "    \"subsampling_factor\": 8,\n    \"num_hidden_layers\": %u,\n    \"hidden_size\": %u,\n"
      "    \"num_attention_heads\": %u,\n    \"num_key_value_heads\": %u,\n"
      "    \"intermediate_size\": %u,\n    \"conv_kernel_size\": %u\n  },\n"
      "  \"hidden_act\": \"relu\",\n  \"decoder_hidden_size\": %u,\n  \"num_decoder_layers\": %u,\n"
      "  \"vocab_size\": %u,\n  \"blank_token_id\": %u,\n  \"max_symbols_per_step\": 10,\n"
      "  \"durations\": [0",
      has_biases, has_biases, p->scales_input ? "true" : "false", p->n_mels, p->n_channels,
      p->n_layers, p->width, p->n_heads, p->n_heads, p->n_hidden, p->n_taps, p->decoder_width,
      p->n_lstm_layers, p->n_tokens, p->n_tokens - 1);
  for (guint i = 1; i < p->n_durations; i++)
    g_string_append_printf (text, ", %u", i);
  g_string_append (text, "]\n}\n");
  steno_test_write_file (folder, "config.json", text->str, -1);
}

/* Single characters, then words' first letters, then ever longer Latin beginnings of words: each is
 * merged from an earlier piece and a letter. */
static void
write_tokenizer (const StenoTestParakeet *parakeet, const gchar *folder)
{
  static const gchar *const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "äöüßабвгдежзийклмнопрстуфхцчшщъыьэюя";
  static const gchar *const others[] = { "<unk>", "<|nospeech|>", "<pad>", "▁", ".", ",", "?", "'",
    "1" };
  const guint n_letters = g_utf8_strlen (letters, -1), n_text_tokens = parakeet->n_tokens - 1;
  const guint first_letter = G_N_ELEMENTS (others), first_merged = first_letter + n_letters;
  g_autoptr (GPtrArray) pieces = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) merges = g_string_new (NULL), text = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (others); i++)
    g_ptr_array_add (pieces, g_strdup (others[i]));
  for (guint i = 0; i < n_letters; i++)
    g_ptr_array_add (pieces, g_utf8_substring (letters, i, i + 1));
  for (guint i = 0; pieces->len < n_text_tokens; i++) {
    const gchar *stem = i < n_letters ? "▁" : pieces->pdata[first_merged + (i - n_letters) / 26];
    const gchar *letter = pieces->pdata[first_letter + (i < n_letters ? i : (i - n_letters) % 26)];

    g_string_append_printf (merges, "%s[\"%s\", \"%s\"]", i ? ", " : "", stem, letter);
    g_ptr_array_add (pieces, g_strconcat (stem, letter, NULL));
  }

  g_string_printf (text,
      "{\n\"added_tokens\": [{\"id\": %u, \"content\": \"<blank>\", \"special\": true}],\n"
      "\"decoder\": {\"type\": \"Metaspace\", \"replacement\": \"▁\"},\n"
      "\"model\": {\"type\": \"BPE\", \"vocab\": {",
      n_text_tokens);
  for (guint i = 0; i < n_text_tokens; i++)
    g_string_append_printf (text, "%s\"%s\": %u", i ? ", " : "", (gchar *) pieces->pdata[i], i);
  g_string_append_printf (text, "},\n\"merges\": [%s]}\n}\n", merges->str);
  steno_test_write_file (folder, "tokenizer.json", text->str, -1);
}

void
steno_test_parakeet_write_texts (const StenoTestParakeet *parakeet, const gchar *folder)
{
  write_config (parakeet, folder);
  write_tokenizer (parakeet, folder);
}

typedef struct {
  GArray *tensors;
  const gchar *prefix;
  gboolean has_biases;
} Lister;

static StenoTestTensor *
add (Lister *lister, const gchar *name, const gchar *suffix, const guint *shape)
{
  g_autofree gchar *rest = g_strconcat (name, suffix, NULL);

  return steno_test_tensors_add (lister->tensors, lister->prefix, rest, shape);
}

static void
add_linear (Lister *lister, const gchar *name, const guint *shape, gint scale_log2)
{
  add (lister, name, ".weight", shape)->scale_log2 = scale_log2;
  if (lister->has_biases)
    add (lister, name, ".bias", SHAPE (shape[0]));
}

/* For what follows a ReLU, whose mean would otherwise make one token win everywhere. Returns the
 * bias. */
static StenoTestTensor *
add_balanced (Lister *lister, const gchar *name, const guint *shape, gint scale_log2)
{
  StenoTestTensor *weight = add (lister, name, ".weight", shape);

  weight->scale_log2 = scale_log2;
  weight->is_balanced = TRUE;
  return add (lister, name, ".bias", SHAPE (shape[0]));
}

static void
add_norm (Lister *lister, const gchar *name, guint width)
{
  add (lister, name, ".weight", SHAPE (width))->is_gain = TRUE;
  add (lister, name, ".bias", SHAPE (width));
}

static void
add_subsampling (GArray *tensors, const StenoTestParakeet *p)
{
  Lister lister = { .tensors = tensors, .prefix = "encoder.subsampling.", .has_biases = TRUE };
  const guint channels = p->n_channels;

  add_linear (&lister, "layers.0", SHAPE (channels, 1, 3, 3), 1);
  add_linear (&lister, "layers.2", SHAPE (channels, 1, 3, 3), 0);
  add_linear (&lister, "layers.3", SHAPE (channels, channels, 1, 1), 1);
  add_linear (&lister, "layers.5", SHAPE (channels, 1, 3, 3), 0);
  add_linear (&lister, "layers.6", SHAPE (channels, channels, 1, 1), 1);
  add_balanced (
      &lister, "linear", SHAPE (p->width, p->n_mels / 8 * channels), p->scales_input ? -1 : 3);
}

static void
add_block (GArray *tensors, const StenoTestParakeet *p, guint index)
{
  static const gchar *const norms[] = { "norm_feed_forward1", "norm_self_att", "norm_conv",
    "conv.norm", "norm_feed_forward2", "norm_out" };
  static const gchar *const projections[] = { "self_attn.q_proj", "self_attn.k_proj",
    "self_attn.v_proj" };
  g_autofree gchar *prefix = g_strdup_printf ("encoder.layers.%u.", index);
  Lister lister = { .tensors = tensors, .prefix = prefix, .has_biases = p->has_biases };
  const guint width = p->width;
  const gint context_log2 = p->is_local ? -60 : 0;

  for (gsize i = 0; i < G_N_ELEMENTS (norms); i++)
    add_norm (&lister, norms[i], width);
  for (gsize i = 0; i < G_N_ELEMENTS (projections); i++)
    add_linear (&lister, projections[i], SHAPE (width, width), 0);
  add_linear (&lister, "self_attn.o_proj", SHAPE (width, width), context_log2);
  add (&lister, "self_attn.relative_k_proj", ".weight", SHAPE (width, width));
  add (&lister, "self_attn.bias_u", "", SHAPE (p->n_heads, width / p->n_heads))->scale_log2 = 3;
  add (&lister, "self_attn.bias_v", "", SHAPE (p->n_heads, width / p->n_heads))->scale_log2 = 3;
  add_linear (&lister, "feed_forward1.linear1", SHAPE (p->n_hidden, width), 0);
  add_linear (&lister, "feed_forward1.linear2", SHAPE (width, p->n_hidden), 0);
  add_linear (&lister, "feed_forward2.linear1", SHAPE (p->n_hidden, width), 0);
  add_linear (&lister, "feed_forward2.linear2", SHAPE (width, p->n_hidden), 0);
  add_linear (&lister, "conv.pointwise_conv1", SHAPE (2 * width, width, 1), 0);
  add_linear (&lister, "conv.depthwise_conv", SHAPE (width, 1, p->n_taps), 0);
  add_linear (&lister, "conv.pointwise_conv2", SHAPE (width, width, 1), context_log2);
  add (&lister, "conv.norm", ".running_mean", SHAPE (width));
  add (&lister, "conv.norm", ".running_var", SHAPE (width))->is_gain = TRUE;
}

/* Wide logits make the tokens sure, and blank's bias lets it win too. */
static void
add_transducer (GArray *tensors, const StenoTestParakeet *p)
{
  Lister lister = { .tensors = tensors, .prefix = "", .has_biases = TRUE };
  const guint width = p->decoder_width;
  StenoTestTensor *bias;

  add_linear (&lister, "encoder_projector", SHAPE (width, p->width), 0);
  add (&lister, "decoder.embedding", ".weight", SHAPE (p->n_tokens, width))->scale_log2 = 4;
  for (guint i = 0; i < p->n_lstm_layers; i++) {
    g_autofree gchar *suffix = g_strdup_printf ("_l%u", i);

    add (&lister, "decoder.lstm.weight_ih", suffix, SHAPE (4 * width, width))->scale_log2 = 1;
    add (&lister, "decoder.lstm.weight_hh", suffix, SHAPE (4 * width, width));
    add (&lister, "decoder.lstm.bias_ih", suffix, SHAPE (4 * width));
    add (&lister, "decoder.lstm.bias_hh", suffix, SHAPE (4 * width));
  }
  add_linear (&lister, "decoder.decoder_projector", SHAPE (width, width), 1);
  bias = add_balanced (
      &lister, "joint.head", SHAPE (p->n_tokens + p->n_durations, width), 3 + (gint) p->sureness);
  bias->fixed_index = p->n_tokens - 1;
  bias->fixed_value = p->blank_bias * (float) (1 << p->sureness);
}

void
steno_test_parakeet_write_weights (const StenoTestParakeet *parakeet, const gchar *folder)
{
  g_autoptr (GArray) tensors = g_array_new (FALSE, FALSE, sizeof (StenoTestTensor));

  add_subsampling (tensors, parakeet);
  for (guint i = 0; i < parakeet->n_layers; i++)
    add_block (tensors, parakeet, i);
  add_transducer (tensors, parakeet);
  steno_test_tensors_write (tensors, parakeet->seed, parakeet->type, parakeet->n_shards, folder);
}

void
steno_test_parakeet_write (const StenoTestParakeet *parakeet, const gchar *folder)
{
  g_assert_no_errno (g_mkdir_with_parents (folder, 0777));
  steno_test_parakeet_write_texts (parakeet, folder);
  steno_test_parakeet_write_weights (parakeet, folder);
}

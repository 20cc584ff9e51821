/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/config.h"

#include "audio/mel.h"
#include "files/config-file.h"
#include "graph/graph.h"

#define MAX_WIDTH 4096
#define MAX_TOKENS 65536
#define MAX_DURATION 16

static gboolean
refuse (const StenoConfigFile *file, const gchar *cause, GError **error)
{
  return steno_model_file_fail (error, file->path, STENO_REMEDY_OTHER_MODEL, "%s", cause);
}

static gboolean
read_encoder (StenoParakeetConfig *config, const StenoConfigFile *file, GError **error)
{
  JsonNode *encoder = steno_json_get_member (file->root, "encoder_config");
  guint fixed;
  const StenoConfigNumber numbers[] = {
    { "num_mel_bins", &config->n_mels, 8, STENO_MEL_MAX_BANDS, 80 },
    { "subsampling_conv_channels", &config->n_channels, 1, 1024, 256 },
    { "subsampling_factor", &fixed, STENO_PARAKEET_SUBSAMPLING, STENO_PARAKEET_SUBSAMPLING,
        STENO_PARAKEET_SUBSAMPLING },
    { "subsampling_conv_kernel_size", &fixed, 3, 3, 3 },
    { "subsampling_conv_stride", &fixed, 2, 2, 2 },
    { "num_hidden_layers", &config->n_layers, 1, 128 },
    { "hidden_size", &config->width, 1, MAX_WIDTH },
    { "num_attention_heads", &config->n_heads, 1, STENO_MAX_HEADS },
    { "intermediate_size", &config->n_hidden, 1, 8 * MAX_WIDTH },
    { "conv_kernel_size", &config->n_taps, 3, 31, 9 },
  };

  if (!steno_config_file_read_numbers (file, encoder, numbers, G_N_ELEMENTS (numbers), error) ||
      !steno_config_file_expect (file, encoder, "hidden_act", "silu", error))
    return FALSE;
  config->scales_input = !steno_json_is_false (steno_json_get_member (encoder, "scale_input"));
  if (config->n_mels % STENO_PARAKEET_SUBSAMPLING != 0)
    return refuse (file, "num_mel_bins must be a multiple of 8", error);
  if (config->n_channels % 32 != 0)
    return refuse (file, "subsampling_conv_channels must be a multiple of 32", error);
  if (config->n_taps % 2 == 0)
    return refuse (file, "conv_kernel_size must be odd", error);
  return config->width == 64 * config->n_heads || config->width == 128 * config->n_heads ||
      refuse (file, "hidden_size must split into attention heads of 64 or 128", error);
}

static gboolean
read_durations (StenoParakeetConfig *config, JsonNode *list)
{
  config->n_durations = steno_json_get_length (list);
  if (config->n_durations == 0 || config->n_durations > STENO_PARAKEET_MAX_DURATIONS)
    return FALSE;
  for (guint i = 0; i < config->n_durations; i++) {
    if (!steno_json_get_uint (
            steno_json_get_element (list, i), MAX_DURATION, &config->durations[i]))
      return FALSE;
  }
  return TRUE;
}

static gboolean
read_decoder (StenoParakeetConfig *config, const StenoConfigFile *file, GError **error)
{
  guint blank;
  const StenoConfigNumber numbers[] = {
    { "decoder_hidden_size", &config->decoder_width, 1, MAX_WIDTH, 640 },
    { "num_decoder_layers", &config->n_lstm_layers, 1, STENO_PARAKEET_MAX_LSTM_LAYERS, 2 },
    { "vocab_size", &config->n_tokens, 2, MAX_TOKENS },
    { "blank_token_id", &blank, 1, MAX_TOKENS },
    { "max_symbols_per_step", &config->max_tokens_a_row, 1, 100, 10 },
  };

  if (!steno_config_file_read_numbers (file, file->root, numbers, G_N_ELEMENTS (numbers), error) ||
      !steno_config_file_expect (file, file->root, "hidden_act", "relu", error))
    return FALSE;
  if (blank != config->n_tokens - 1)
    return refuse (file, "blank_token_id must be one less than vocab_size", error);
  return read_durations (config, steno_json_get_member (file->root, "durations")) ||
      refuse (file, "durations must list 1 to 16 whole numbers from 0 to 16", error);
}

gboolean
steno_parakeet_config_read (StenoParakeetConfig *config, const gchar *folder, GError **error)
{
  g_auto (StenoConfigFile) file = { 0 };

  return steno_config_file_load (&file, folder, error) && read_encoder (config, &file, error) &&
      read_decoder (config, &file, error);
}

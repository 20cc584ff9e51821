/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The sizes of a Parakeet TDT model, from its config.json.
 */
#pragma once

#include <glib.h>

#define STENO_PARAKEET_MAX_LSTM_LAYERS 3
#define STENO_PARAKEET_MAX_DURATIONS 16
#define STENO_PARAKEET_SUBSAMPLING 8

typedef struct {
  guint n_mels;     /* a multiple of the subsampling */
  guint n_channels; /* of the subsampling */
  gboolean scales_input;

  guint n_layers;
  guint width;
  guint n_heads; /* each 64 or 128 wide */
  guint n_hidden;
  guint n_taps; /* odd */

  guint decoder_width;
  guint n_lstm_layers;
  guint n_tokens; /* the last is blank */
  guint max_tokens_a_row;
  guint n_durations;
  guint durations[STENO_PARAKEET_MAX_DURATIONS]; /* in rows */
} StenoParakeetConfig;

gboolean steno_parakeet_config_read (
    StenoParakeetConfig *config, const gchar *folder, GError **error);

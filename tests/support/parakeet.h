/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writes Parakeet TDT checkpoints of any shape, with seeded random weights and a made-up
 * vocabulary. They turn sound into a few nonsense words a second, which follow from the sound.
 *
 * The vocabulary has Latin and Cyrillic pieces, and so the languages bg, de, en, fi and ru.
 */
#pragma once

#include "tensors.h"

G_BEGIN_DECLS

typedef struct {
  guint seed;
  StenoTestType type;
  guint n_shards; /* 1 writes model.safetensors */
  guint n_mels;
  guint n_channels;
  guint n_layers;
  guint width;
  guint n_heads;
  guint n_hidden;
  guint n_taps;
  guint decoder_width;
  guint n_lstm_layers;
  guint n_tokens;      /* the last is blank; under 257 the vocabulary lacks some of its letters */
  guint n_durations;   /* they are 0, 1, 2 and so on */
  float blank_bias;    /* of its logit; the others' lie within about 20 of 0 */
  gboolean has_biases; /* in the blocks' products */
  gboolean scales_input;
  guint sureness; /* the logits are doubled this often, so that no word is refused as doubtful */
  gboolean
      is_local; /* attention and convolution add nothing, so a row does not depend on its past */
} StenoTestParakeet;

/* Sets a shape, or returns FALSE for another name than these:
 *   "parakeet-mini"     2 blocks with 2 heads of 128, otherwise built like the real model; 8 MB
 *   "parakeet-mini-64"  2 heads of 64, biases, a scaled input, 80 bands and 5 taps; 3 MB
 *   "parakeet"          the real model's shape; 2.5 GB */
gboolean steno_test_parakeet_init (StenoTestParakeet *parakeet, const gchar *shape);
/* Makes @folder if need be. */
void steno_test_parakeet_write (const StenoTestParakeet *parakeet, const gchar *folder);

/* The two halves of steno_test_parakeet_write. */
void steno_test_parakeet_write_weights (const StenoTestParakeet *parakeet, const gchar *folder);
void steno_test_parakeet_write_texts (const StenoTestParakeet *parakeet, const gchar *folder);

G_END_DECLS

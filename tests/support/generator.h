/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writes Whisper checkpoints of any shape, with seeded random weights and a made-up vocabulary.
 */
#pragma once

#include "tensors.h"

G_BEGIN_DECLS

typedef struct {
  guint seed;
  StenoTestType type;
  guint n_shards; /* 1 writes model.safetensors */
  guint n_mels;
  guint width; /* the feed-forward layers are four times as wide */
  guint n_heads;
  guint n_encoder_layers;
  guint n_decoder_layers;
  guint n_text_tokens;  /* at least 256, or 0 for as many as OpenAI's models have */
  guint n_added_tokens; /* after the timestamps, as a fine-tune's are */
  guint n_text_positions;
  guint n_languages; /* 99, or 100 as in large-v3 */
  gboolean english_only;
  gboolean untied; /* has a proj_out.weight of its own */
  gboolean no_alignment_heads;
  gboolean no_tokenizer_json; /* vocab.json, merges.txt and added_tokens.json instead */
  gboolean no_generation_config;
} StenoTestCheckpoint;

/* Sets a shape: "mini" (64 wide, 2 + 2 layers, 512 text tokens, 2 MB) or that of "tiny", "base",
 * "small", "medium", "large-v3" or "turbo". FALSE for another name. */
gboolean steno_test_checkpoint_init (StenoTestCheckpoint *checkpoint, const gchar *shape);
/* Makes @folder if need be. */
void steno_test_checkpoint_write (const StenoTestCheckpoint *checkpoint, const gchar *folder);

/* The id of the end of text, which is the number of text tokens. */
guint steno_test_checkpoint_get_end (const StenoTestCheckpoint *checkpoint);
guint steno_test_checkpoint_get_n_vocabulary (const StenoTestCheckpoint *checkpoint);

/* The two halves of steno_test_checkpoint_write. */
void steno_test_checkpoint_write_weights (
    const StenoTestCheckpoint *checkpoint, const gchar *folder);
void steno_test_checkpoint_write_texts (const StenoTestCheckpoint *checkpoint, const gchar *folder);

G_END_DECLS

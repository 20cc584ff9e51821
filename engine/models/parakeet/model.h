/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A loaded Parakeet TDT model: immutable, and shared by the streams of a context. It is a conformer
 * encoder, whose rows last 80 ms, and a transducer that predicts tokens and their durations.
 */
#pragma once

#include "audio/mel.h"
#include "files/safetensors.h"
#include "graph/network.h"
#include "models/parakeet/config.h"
#include "text/tokenizer.h"

/* The stream's frames in a row. */
#define STENO_PARAKEET_ROW_FRAMES ((gint64) STENO_PARAKEET_SUBSAMPLING / 2)
/* Row t sees the mel frames 8 t - 7 to 8 t + 7. */
#define STENO_PARAKEET_PATCH_LINES (2 * STENO_PARAKEET_SUBSAMPLING - 1)
#define STENO_PARAKEET_MAX_PATCHES 24
#define STENO_PARAKEET_MAX_ROWS 400
#define STENO_PARAKEET_N_PAST 128 /* the frozen rows that attention sees */
#define STENO_PARAKEET_N_KEPT 64  /* the first rows of a pass, which can then be frozen */

typedef enum {
  STENO_PARAKEET_SUBSAMPLER,    /* in: patches of features; out: rows */
  STENO_PARAKEET_LOWER_ENCODER, /* the first half of the layers. in and out: rows */
  STENO_PARAKEET_UPPER_ENCODER, /* the rest. in: rows; out: the joint's audio input */
  STENO_PARAKEET_ENCODER_ALONE, /* both at position 0, leaving the caches as they are */
  STENO_PARAKEET_PREDICTOR, /* in: a token, each layer's h and c; out: the joint's text input, then
                               h and c a layer */
  STENO_PARAKEET_JOINT,     /* in: audio, text; out: the logits of tokens, then of durations */
  STENO_PARAKEET_N_STAGES,
} StenoParakeetStage;

/* Indices into the network's weights. The bias may be STENO_NONE. */
typedef struct {
  gint weight;
  gint bias;
} StenoParakeetAffine;

typedef struct {
  StenoParakeetAffine norm, up, down;
} StenoParakeetFeedForward;

typedef struct {
  StenoParakeetFeedForward feed_forward[2];
  StenoParakeetAffine attention_norm, qkv, attention_out;
  gint distances, query_biases;
  StenoParakeetAffine convolution_norm, gated, depthwise, convolution_out;
  StenoParakeetAffine norm;
} StenoParakeetLayer;

typedef struct {
  StenoNetwork network; /* first, so that a stage finds its model */
  StenoParakeetConfig config;
  StenoTensorSet *tensors;
  StenoTokenizer *tokenizer;
  StenoMel *mel;
  guint8 *scripts; /* a GUnicodeScript a token; COMMON where it has no letter */
  const gchar **languages;

  GArray *weights; /* StenoWeight */
  StenoParakeetAffine strided[3], pointwise[2], flatten;
  StenoParakeetLayer *layers;
  StenoParakeetAffine audio_projection, text_projection, joint;
  gint embedding;
  StenoParakeetAffine lstm_input[STENO_PARAKEET_MAX_LSTM_LAYERS];
  gint lstm_hidden[STENO_PARAKEET_MAX_LSTM_LAYERS];
  StenoCacheShape *caches; /* for each layer, its keys and values, then its convolution's input */
} StenoParakeet;

/* The model in @folder, which @context keeps. */
const StenoParakeet *steno_parakeet_obtain (
    StenoContext *context, const gchar *folder, GCancellable *cancellable, GError **error);

/* The parts of loading, in weights.c and network.c. The first checks every tensor's shape. */
gboolean steno_parakeet_list_weights (StenoParakeet *model, const gchar *folder, GError **error);
void steno_parakeet_describe_network (StenoParakeet *model);

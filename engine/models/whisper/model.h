/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A loaded Whisper model: immutable, and shared by the streams of a context.
 */
#pragma once

#include "audio/mel.h"
#include "graph/network.h"
#include "models/whisper/checkpoint.h"

/* The audio caches hold a window's positions, then every 16th position of a window of padding. */
#define STENO_WHISPER_PADDING_STRIDE 16
#define STENO_WHISPER_PADDING_ROW 1536
#define STENO_WHISPER_N_PADDING_ROWS 94
/* The raw logits that come back with each pick: end-of-text and the special tokens after it. */
#define STENO_WHISPER_MAX_SPECIALS 128
#define STENO_WHISPER_MAX_PICKS 128

typedef enum {
  STENO_WHISPER_ENCODER, /* in: mel frames */
  STENO_WHISPER_DECODER, /* in: tokens; out: picks, alignment */
} StenoWhisperStage;

/* Indices into the network's weights. */
typedef struct {
  gint weight;
  gint bias;
} StenoAffine;

typedef struct {
  StenoAffine self_norm, self_qkv, self_out;
  StenoAffine cross_norm, cross_q, cross_kv, cross_out; /* the decoder's only */
  StenoAffine mlp_norm, fc1, fc2;
} StenoWhisperLayer;

typedef struct {
  gint positions;
  StenoWhisperLayer *layers;
  StenoAffine norm;
} StenoWhisperHalf;

typedef struct {
  StenoNetwork network; /* first, so that a stage finds its model */
  StenoWhisperCheckpoint *checkpoint;
  const StenoWhisperConfig *config;
  StenoMel *mel;
  const gchar **languages;

  GArray *weights; /* StenoWeight */
  gint conv1;      /* with its bias as a column */
  StenoAffine conv2;
  gint embedding, vocabulary, banned;
  StenoWhisperHalf encoder, decoder;

  /* The encoder's caches, then cross-attention's (together the audio caches), then the text's. */
  StenoCacheShape *caches;
  guint n_audio_caches;
  guint n_text_positions;
  guint n_specials;
  guint alignment_lag_frames; /* how late its attention peaks after a word's start */
} StenoWhisper;

/* The model in @folder, which @context keeps. */
const StenoWhisper *steno_whisper_obtain (
    StenoContext *context, const gchar *folder, GCancellable *cancellable, GError **error);

/* The parts of loading, in weights.c and network.c. */
void steno_whisper_list_weights (StenoWhisper *model);
void steno_whisper_describe_network (StenoWhisper *model);

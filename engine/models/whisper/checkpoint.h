/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A Hugging Face Whisper folder, opened and checked: every tensor that the model needs is there,
 * with the shape that the configuration gives, and every token id is within the vocabulary.
 */
#pragma once

#include "files/safetensors.h"
#include "text/tokenizer.h"

#define STENO_WHISPER_N_POSITIONS 1500

typedef struct {
  guint n_layers;
  guint n_heads; /* at most STENO_MAX_HEADS, each at most STENO_HEAD_SIZE wide */
  guint n_hidden;
} StenoWhisperStack;

typedef struct {
  guint n_mels;
  guint width;
  StenoWhisperStack encoder;
  StenoWhisperStack decoder;
  guint n_vocabulary;
  guint n_text_positions; /* at least 32 */

  /* end < start < the languages < transcribe < previous < no_speech < no_timestamps < end + 128 */
  guint end;
  guint start;
  guint transcribe;
  guint previous;
  guint no_speech;
  guint no_timestamps;
  guint n_languages;    /* their tokens follow start; 0 for an English-only model */
  gint own_language;    /* the one that a fine-tune asks for, or -1 */
  guint n_added_tokens; /* after the timestamps */

  GArray *suppressed;       /* guint */
  guint64 *alignment_heads; /* for each decoder layer, a bit a head; never all zero */
} StenoWhisperConfig;

typedef struct {
  gchar *fingerprint; /* changes when any of the files does */
  StenoWhisperConfig config;
  StenoTokenizer *tokenizer;
  StenoTensorSet *tensors;
} StenoWhisperCheckpoint;

StenoWhisperCheckpoint *steno_whisper_checkpoint_open (
    const gchar *folder, GCancellable *cancellable, GError **error);
void steno_whisper_checkpoint_free (StenoWhisperCheckpoint *checkpoint);
/* @name lacks the "model." prefix. "proj_out.weight" gives the embedding when the two are tied. */
const StenoTensor *steno_whisper_checkpoint_find (
    const StenoWhisperCheckpoint *checkpoint, const gchar *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoWhisperCheckpoint, steno_whisper_checkpoint_free)

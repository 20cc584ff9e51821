/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/model.h"

#include "base/context.h"
#include "models/whisper/languages.h"

/* Part of the key of everything derived from the weights. Raise it when weights.c lists others. */
#define LAYOUT_VERSION "1"

#define MAX_TEXT_POSITIONS 448
#define TINY_WIDTH 384

static gpointer
load (gpointer folder, GCancellable *cancellable, GError **error)
{
  StenoWhisperCheckpoint *checkpoint = steno_whisper_checkpoint_open (folder, cancellable, error);
  const StenoWhisperConfig *config;
  StenoWhisper *model;

  if (!checkpoint)
    return NULL;

  model = g_new0 (StenoWhisper, 1);
  model->checkpoint = checkpoint;
  model->config = config = &checkpoint->config;
  model->mel =
      steno_mel_new (&(StenoMelSpec){ .n_bands = config->n_mels, .n_points = STENO_MEL_SPAN });
  model->languages = steno_whisper_list_languages (config);
  model->n_text_positions = MIN (config->n_text_positions, MAX_TEXT_POSITIONS);
  model->n_specials = config->no_timestamps - config->end + 1;
  model->alignment_lag_frames = config->width <= TINY_WIDTH ? 10 : 3;

  steno_whisper_list_weights (model);
  model->network.weights = (StenoWeights){
    .fingerprint = g_strconcat ("whisper-" LAYOUT_VERSION "-", checkpoint->fingerprint, NULL),
    .items = &g_array_index (model->weights, StenoWeight, 0),
    .n_items = model->weights->len,
  };
  steno_whisper_describe_network (model);
  return model;
}

static void
destroy (gpointer data)
{
  StenoWhisper *model = data;

  g_free ((gchar *) model->network.weights.fingerprint);
  g_free (model->caches);
  g_free (model->languages);
  g_free (model->encoder.layers);
  g_free (model->decoder.layers);
  g_array_unref (model->weights);
  steno_mel_free (model->mel);
  steno_whisper_checkpoint_free (model->checkpoint);
  g_free (model);
}

const StenoWhisper *
steno_whisper_obtain (
    StenoContext *context, const gchar *folder, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = g_canonicalize_filename (folder, NULL);
  g_autofree gchar *key = g_strconcat ("whisper:", path, NULL);

  return steno_context_obtain (context, key, load, path, destroy, cancellable, error);
}

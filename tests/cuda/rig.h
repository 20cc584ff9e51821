/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's two stages on one device, with seeded input and no stream above them. It works on the
 * CPU, on the stand-in and on a real card.
 */
#pragma once

#include "device/plan.h"
#include "generator.h"
#include "models/whisper/model.h"

/* As in one update at the default latency. */
#define RIG_FRAMES 75
#define RIG_TOKENS 4

typedef struct {
  float picks[RIG_TOKENS * (STENO_PICK_RAW + STENO_WHISPER_MAX_SPECIALS)];
  float alignment[RIG_TOKENS * STENO_WHISPER_N_POSITIONS];
} RigOutput;

typedef struct {
  StenoDeviceOptions options;
  StenoProfile profile;
  guint card;
  guint n_past_frames; /* those before the update's */
} RigSetup;

typedef struct {
  const StenoWhisper *model;
  RigSetup setup;
  StenoDevice *device;
  StenoDeviceWeights *weights;
  StenoDeviceState *state;
  StenoPlan *plans[2]; /* by StenoWhisperStage */
  float *frames;
  guint lane;
  StenoRunCounters counters;
  GError *warning;
  RigOutput output;
} Rig;

/* A generated model, which @context keeps. Its files go into @folder, which must outlive it. */
const StenoWhisper *rig_generate_model (
    StenoContext *context, const StenoTestCheckpoint *checkpoint, const gchar *folder);

/* The defaults, at f16 on the first CUDA card. */
RigSetup rig_setup (void);
Rig *rig_new (const StenoWhisper *model, RigSetup setup, GError **error);
void rig_free (Rig *rig);
gboolean rig_encode (Rig *rig, GError **error);
gboolean rig_decode (Rig *rig, guint n_tokens, GError **error);
/* Encodes, then decodes RIG_TOKENS tokens. */
gboolean rig_update (Rig *rig, GError **error);

/* These abort on any error or warning. The second makes a rig for a single update. */
Rig *rig_new_updated (const StenoWhisper *model, RigSetup setup);
void rig_compute (const StenoWhisper *model, RigSetup setup, RigOutput *output);

/* Moves the field that the cuda-config property calls @name away from its default. */
void rig_switch_field (RigSetup *setup, const gchar *name);
extern const gchar *const rig_fields[]; /* ends with NULL */

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Rig, rig_free)

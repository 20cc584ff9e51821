/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The settings of a Realtime transcription session, to and from its `session` object.
 */
#pragma once

#include "gst/tool/serve/json.h"
#include "gst/tool/serve/live.h"

typedef enum {
  STENO_TURNS_BY_COMMIT,
  STENO_TURNS_SERVER_VAD,
  STENO_TURNS_SEMANTIC_VAD,
} StenoTurnDetection;

typedef struct {
  StenoHints hints;
  StenoPcmFormat format;
  StenoTurnDetection detection;
  gboolean has_chosen_detection;
  guint silence_ms;
  guint prefix_padding_ms;
} StenoRealtimeConfig;

/* @model may be NULL. */
void steno_realtime_config_init (StenoRealtimeConfig *self, const gchar *model);
void steno_realtime_config_copy (const StenoRealtimeConfig *self, StenoRealtimeConfig *copy);
void steno_realtime_config_clear (StenoRealtimeConfig *self);
/* Changes what @session names. After a failure, @self is only fit to be cleared. */
gboolean steno_realtime_config_update (
    StenoRealtimeConfig *self, JsonNode *session, GError **error);
/* The object `audio`, with the name of the @model that is really in use. */
gchar *steno_realtime_config_describe (
    const StenoRealtimeConfig *self, const StenoServedModel *model);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoRealtimeConfig, steno_realtime_config_clear)

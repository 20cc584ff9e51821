/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The element's writable properties.
 */
#pragma once

#include "gst/text/composer.h"

#include <steno.h>

G_BEGIN_DECLS

typedef enum {
  STENO_PROP_MODEL = 1,
  STENO_PROP_LANGUAGE_CODE,
  STENO_PROP_LATENCY,
  STENO_PROP_INITIAL_PROMPT,
  STENO_PROP_LATENESS,
  STENO_PROP_TRANSLATE_LATENCY,
  STENO_PROP_TEXT_UNIT,
  STENO_PROP_BACKEND_MASK,
  STENO_PROP_BACKEND,
  STENO_PROP_DISTRIBUTION_STRATEGY,
  STENO_PROP_COMPILE_PROFILE,
  STENO_PROP_CUDA_CONFIG,
  STENO_PROP_THREADS,
  STENO_PROP_MAX_BACKLOG,
  STENO_PROP_POST_MESSAGES,
  STENO_PROP_TASK,
  STENO_PROP_END_OF_TURN,
  STENO_PROP_SPEAKER,
  STENO_PROP_REPLACEMENTS,
  STENO_PROP_MAX_LINE_LENGTH,
  STENO_PROP_MAX_LINES,
  STENO_PROP_MIN_CUE_DURATION,
  STENO_PROP_MAX_CUE_DURATION,
  STENO_PROP_CUE_GAP,
  STENO_PROP_READING_SPEED,
  STENO_PROP_STATS,
} StenoProperty;

/* Indexed by StenoProperty. */
typedef struct {
  GValue values[STENO_PROP_STATS];
} StenoSettings;

void steno_settings_install (GObjectClass *klass);

/* Sets the defaults. */
void steno_settings_init (StenoSettings *self);
void steno_settings_clear (StenoSettings *self);
/* Both must be initialised. */
void steno_settings_copy (const StenoSettings *self, StenoSettings *copy);
/* A NULL string stands for the default. */
void steno_settings_set (StenoSettings *self, StenoProperty property, const GValue *value);

/* Whether a change to @property while running travels to the worker with the audio. */
gboolean steno_property_follows_stream (StenoProperty property);
GParamSpec *steno_property_get_spec (StenoProperty property);

gboolean steno_settings_has_value (
    const StenoSettings *self, StenoProperty property, const GValue *value);
/* NULL if it is empty. */
const gchar *steno_settings_get_string (const StenoSettings *self, StenoProperty property);
/* A property that counts milliseconds. */
GstClockTime steno_settings_get_time (const StenoSettings *self, StenoProperty property);
StenoLayout steno_settings_get_text_unit (const StenoSettings *self);
StenoCueLimits steno_settings_get_cue_limits (const StenoSettings *self);
/* The language of the text as far as the settings say: interned, with no subtags. */
const gchar *steno_settings_get_text_language (const StenoSettings *self);
/* Whether latency and lateness together are below the least that the engine takes. */
gboolean steno_settings_is_latency_too_short (const StenoSettings *self);
/* What the LATENCY query adds. */
GstClockTime steno_settings_get_reported_latency (const StenoSettings *self);
/* The strings in @options belong to @self. */
gboolean steno_settings_get_options (
    const StenoSettings *self, StenoStreamOptions *options, GError **error);

G_END_DECLS

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What all transcribers of one run have in common: the element's properties as the command line
 * gave them, and the context that holds the loaded model.
 */
#pragma once

#include "gst/tool/formats/writer.h"

/* Nobody waits for a file's first word, and whole windows cost the least. */
#define STENO_FILE_LATENCY_MS "3600000"

typedef struct {
  GHashTable *properties;       /* name to value, both strings */
  GPtrArray *models;            /* every --model, in order; the property is the last */
  StenoSubtitleStyle subtitles; /* from the properties, once they are prepared */
  /* Filled by the warm-up, and constant after it. */
  GList *contexts;      /* GstContexts */
  GHashTable *warnings; /* a set of texts */
} StenoToolSettings;

void steno_tool_settings_init (StenoToolSettings *settings);
void steno_tool_settings_clear (StenoToolSettings *settings);
void steno_tool_settings_add_options (StenoToolSettings *settings, GOptionContext *context);
/* Initialises @copy, whose properties can then be changed for one request. It shares the loaded
 * models. */
void steno_tool_settings_copy (const StenoToolSettings *settings, StenoToolSettings *copy);
void steno_tool_settings_set (
    StenoToolSettings *settings, const gchar *property, const gchar *value);
/* Sets @property unless the command line did. */
void steno_tool_settings_set_default (
    StenoToolSettings *settings, const gchar *property, const gchar *value);

/* Starts GStreamer, loads the plugin and checks the properties' values. Returns an exit status,
 * having told the user of any fault. */
int steno_tool_settings_prepare (StenoToolSettings *settings);
const gchar *steno_tool_settings_get_model (const StenoToolSettings *settings);
/* Returns a floating stenotranscriber. */
GstElement *steno_tool_settings_make_transcriber (
    const StenoToolSettings *settings, GError **error);
/* gst_element_factory_make, with an error. */
GstElement *steno_make_element (const gchar *factory, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoToolSettings, steno_tool_settings_clear)

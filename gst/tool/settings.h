/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What all transcribers of one run have in common: the element's properties as the command line
 * gave them, and the context that holds the loaded model.
 */
#pragma once

#include <gst/gst.h>

typedef struct {
  GHashTable *properties; /* name to value, both strings */
  /* Filled by the warm-up, and constant after it. */
  GList *contexts;      /* GstContexts */
  GHashTable *warnings; /* a set of texts */
} StenoSettings;

void steno_settings_init (StenoSettings *settings);
void steno_settings_clear (StenoSettings *settings);
void steno_settings_add_options (StenoSettings *settings, GOptionContext *context);
/* Sets @property unless the command line did. */
void steno_settings_set_default (
    StenoSettings *settings, const gchar *property, const gchar *value);

/* Starts GStreamer, loads the plugin and checks the properties' values. Returns an exit status,
 * having told the user of any fault. */
int steno_settings_prepare (const StenoSettings *settings);
const gchar *steno_settings_get_model (const StenoSettings *settings);
/* Returns a floating stenotranscriber. */
GstElement *steno_settings_make_transcriber (const StenoSettings *settings, GError **error);
/* gst_element_factory_make, with an error. */
GstElement *steno_make_element (const gchar *factory, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoSettings, steno_settings_clear)

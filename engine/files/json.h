/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * json-glib made safe for untrusted text. The accessors take NULL, and give NULL or FALSE for a
 * value that is absent or of another type.
 */
#pragma once

#include <json-glib/json-glib.h>

/* Parses a JSON object. @path is for the error. */
JsonNode *steno_json_parse (const gchar *text, const gchar *path, GError **error);
JsonNode *steno_json_load (const gchar *path, GError **error);

/* NULL also for a member that is null. */
JsonNode *steno_json_get_member (JsonNode *node, const gchar *name);
guint steno_json_get_length (JsonNode *node);
JsonNode *steno_json_get_element (JsonNode *node, guint index);
JsonObject *steno_json_get_object (JsonNode *node);
const gchar *steno_json_get_string (JsonNode *node);
gboolean steno_json_is_false (JsonNode *node);
gboolean steno_json_is_whole (JsonNode *node);
/* Sets @value only if @node is a whole number from 0 to @max. */
gboolean steno_json_get_uint64 (JsonNode *node, guint64 max, guint64 *value);
gboolean steno_json_get_uint (JsonNode *node, guint max, guint *value);

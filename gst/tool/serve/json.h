/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The JSON of clients' messages. Errors are STENO_FAULTs that name the member.
 */
#pragma once

#include <json-glib/json-glib.h>

/* Parses one object of any length, in time and memory that grow no faster than that. */
JsonNode *steno_message_parse (const guint8 *text, gsize length, GError **error);

/* The getters take NULL for @node. Those with a @value leave it alone if the member is absent or
 * null, and fail if it is of another type or out of range. */

/* NULL if absent; a null member gives its node. */
JsonNode *steno_message_get (JsonNode *node, const gchar *name);
gboolean steno_message_get_object (
    JsonNode *node, const gchar *name, JsonNode **value, GError **error);
gboolean steno_message_get_string (
    JsonNode *node, const gchar *name, const gchar **value, GError **error);
gboolean steno_message_get_strings (
    JsonNode *node, const gchar *name, GStrv *value, GError **error);
gboolean steno_message_get_uint (
    JsonNode *node, const gchar *name, guint min, guint max, guint *value, GError **error);

/* A JSON string, or null for NULL. @text need not be valid UTF-8. */
gchar *steno_quote (const gchar *text);
/* Appends the member "warnings", with a comma before it, unless there are no @texts. */
void steno_append_warnings (GString *json, const GPtrArray *texts);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * json-glib for untrusted text. It recurses without limit, spends 200 bytes on each value, aborts
 * on a broken surrogate pair and accepts JavaScript, so a scan goes before it.
 */
#include "gst/tool/serve/json.h"

#include "gst/tool/serve/fault.h"

#define MAX_DEPTH 32
#define MAX_VALUES 4096

/* The code unit of a \uXXXX escape at @at, or -1. */
static gint
read_code_unit (const guint8 *at, const guint8 *end)
{
  gint unit = 0;

  if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
    return -1;
  for (guint i = 2; i < 6; i++) {
    if (!g_ascii_isxdigit (at[i]))
      return -1;
    unit = unit * 16 + g_ascii_xdigit_value ((gchar) at[i]);
  }
  return unit;
}

/* 0 if it is invalid, or a NUL, which would cut its string short. */
static gsize
measure_escape (const guint8 *at, const guint8 *end)
{
  gint unit = read_code_unit (at, end);

  if (unit <= 0)
    return end - at >= 2 && strchr ("\"\\/bfnrt", at[1]) ? 2 : 0;
  if ((unit & 0xf800) != 0xd800)
    return 6;
  return unit < 0xdc00 && (read_code_unit (at + 6, end) & 0xfc00) == 0xdc00 ? 12 : 0;
}

/* Returns what is wrong, or NULL. The text has no NUL. */
static const gchar *
scan (const guint8 *at, const guint8 *end)
{
  guint depth = 0, n_values = 0;
  gboolean in_string = FALSE;

  for (gsize length; at < end; at += length) {
    length = in_string && *at == '\\' ? measure_escape (at, end) : 1;
    if (length == 0)
      return "a string has a bad escape";
    if (in_string || strchr (" \t\r\n", *at)) {
      in_string &= *at != '"';
      continue;
    }
    if (depth == 0 && (*at != '{' || n_values > 0))
      return "it is not one object";
    if (!strchr ("{}[]\":,0123456789+-.Eaeflnrstu", *at))
      return "there is an unexpected character";
    in_string = *at == '"';
    depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    n_values += strchr ("{[,", *at) != NULL;
    if (depth > MAX_DEPTH || n_values > MAX_VALUES)
      return depth > MAX_DEPTH ? "it is nested too deeply" : "it has too many values";
  }
  return depth > 0 || n_values == 0 ? "it ends early" : NULL;
}

JsonNode *
steno_message_parse (const guint8 *text, gsize length, GError **error)
{
  g_autoptr (JsonParser) parser = json_parser_new ();
  const gchar *problem = g_utf8_validate_len ((const gchar *) text, length, NULL)
      ? scan (text, text + length)
      : "it is not UTF-8 text";

  if (!problem && json_parser_load_from_data (parser, (const gchar *) text, (gssize) length, NULL))
    return json_node_ref (json_parser_get_root (parser));
  steno_fail (error, STENO_FAULT_BAD_INPUT, "The message is not valid JSON: %s.",
      problem ? problem : "its syntax is wrong");
  return NULL;
}

JsonNode *
steno_message_get (JsonNode *node, const gchar *name)
{
  return node && JSON_NODE_HOLDS_OBJECT (node)
      ? json_object_get_member (json_node_get_object (node), name)
      : NULL;
}

static JsonNode *
get_given (JsonNode *node, const gchar *name)
{
  JsonNode *member = steno_message_get (node, name);
  return member && !JSON_NODE_HOLDS_NULL (member) ? member : NULL;
}

gboolean
steno_message_get_object (JsonNode *node, const gchar *name, JsonNode **value, GError **error)
{
  JsonNode *member = get_given (node, name);

  if (member && !JSON_NODE_HOLDS_OBJECT (member))
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "'%s' must be an object.", name);
  if (member)
    *value = member;
  return TRUE;
}

gboolean
steno_message_get_string (JsonNode *node, const gchar *name, const gchar **value, GError **error)
{
  JsonNode *member = get_given (node, name);

  if (member && json_node_get_value_type (member) != G_TYPE_STRING)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "'%s' must be a string.", name);
  if (member)
    *value = json_node_get_string (member);
  return TRUE;
}

gboolean
steno_message_get_strings (JsonNode *node, const gchar *name, GStrv *value, GError **error)
{
  JsonNode *member = get_given (node, name);
  g_autoptr (GStrvBuilder) strings = g_strv_builder_new ();

  if (!member)
    return TRUE;

  JsonArray *array = JSON_NODE_HOLDS_ARRAY (member) ? json_node_get_array (member) : NULL;
  gboolean is_valid = array != NULL;
  for (guint i = 0; is_valid && i < json_array_get_length (array); i++) {
    is_valid = json_node_get_value_type (json_array_get_element (array, i)) == G_TYPE_STRING;
    if (is_valid)
      g_strv_builder_add (strings, json_array_get_string_element (array, i));
  }
  if (!is_valid)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "'%s' must be an array of strings.", name);
  g_strfreev (*value);
  *value = g_strv_builder_end (strings);
  return TRUE;
}

gboolean
steno_message_get_uint (
    JsonNode *node, const gchar *name, guint min, guint max, guint *value, GError **error)
{
  JsonNode *member = get_given (node, name);

  if (!member)
    return TRUE;

  GType type = json_node_get_value_type (member);
  gdouble number =
      type == G_TYPE_INT64 || type == G_TYPE_DOUBLE ? json_node_get_double (member) : -1;
  if (number < min || number > max || number != (guint) number) {
    return steno_fail (
        error, STENO_FAULT_BAD_INPUT, "'%s' must be a whole number from %u to %u.", name, min, max);
  }
  *value = (guint) number;
  return TRUE;
}

gchar *
steno_quote (const gchar *text)
{
  if (!text)
    return g_strdup ("null");

  /* json-glib 1.6 does not escape this one control character. */
  g_autofree gchar *valid = g_strdelimit (g_utf8_make_valid (text, -1), "\x1f", ' ');
  g_autoptr (JsonNode) node = json_node_init_string (json_node_alloc (), valid);
  return json_to_string (node, FALSE);
}

void
steno_append_warnings (GString *json, const GPtrArray *texts)
{
  for (guint i = 0; i < texts->len; i++) {
    g_autofree gchar *text = steno_quote (texts->pdata[i]);
    g_string_append_printf (json, "%s%s", i > 0 ? "," : ",\"warnings\":[", text);
  }
  if (texts->len > 0)
    g_string_append_c (json, ']');
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * json-glib recurses without limit, spends some 200 bytes on each value, wraps large integers,
 * aborts on a broken surrogate pair, and searches a whole object for each key that is repeated or
 * shares its hash. A scan ahead of it refuses the text that would do any of that to excess.
 */
#include "files/json.h"

#include "files/model-file.h"

#include <math.h>
#include <stdlib.h>

#define MAX_DEPTH 32
#define MAX_VALUES 400000 /* twice what Whisper's largest tokenizer.json has */
#define MAX_INTEGER_DIGITS 18
#define MAX_KEY_COMPARISONS 100000000 /* several times what chance gives in a real vocabulary */

/* The code unit of a \uXXXX escape at @at, or -1. */
static gint
read_unicode_escape (const gchar *at)
{
  gint unit = 0;

  if (at[0] != '\\' || at[1] != 'u')
    return -1;
  for (guint i = 2; i < 6; i++) {
    if (!g_ascii_isxdigit (at[i]))
      return -1;
    unit = unit * 16 + g_ascii_xdigit_value (at[i]);
  }
  return unit;
}

/* Appends the character of the escape at @at. Returns the escape's length, or 0 if it is invalid.
 */
static gsize
read_escape (const gchar *at, GString *string)
{
  static const gchar names[] = "\"\\/bfnrt", characters[] = "\"\\/\b\f\n\r\t";
  const gchar *name = at[1] ? strchr (names, at[1]) : NULL;
  gint unit = name ? characters[name - names] : read_unicode_escape (at), low;

  if (unit < 0)
    return 0;
  if ((unit & 0xf800) != 0xd800) {
    g_string_append_unichar (string, unit);
    return name ? 2 : 6;
  }
  low = read_unicode_escape (at + 6);
  if (unit >= 0xdc00 || (low & 0xfc00) != 0xdc00)
    return 0;
  g_string_append_unichar (string, 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff));
  return 12;
}

static gint
compare_hashes (const void *a, const void *b)
{
  return (*(const guint *) a > *(const guint *) b) - (*(const guint *) a < *(const guint *) b);
}

/* Takes an object's keys, those from @first on, out of @hashes. Returns the most comparisons that
 * their clashes can cost. */
static guint64
take_keys (GArray *hashes, guint first)
{
  guint64 n_keys = hashes->len - first, n_clashes = 0;

  if (n_keys > 1)
    qsort (&g_array_index (hashes, guint, first), n_keys, sizeof (guint), compare_hashes);
  for (guint i = first + 1; i < hashes->len; i++)
    n_clashes += g_array_index (hashes, guint, i) == g_array_index (hashes, guint, i - 1);
  g_array_set_size (hashes, first);
  return n_clashes * n_keys;
}

/* The scan functions move @at past what they read, and return what is wrong or NULL. */

static const gchar *
scan_string (const gchar **at, GString *string)
{
  g_string_truncate (string, 0);
  for ((*at)++;;) {
    gsize length = strcspn (*at, "\"\\");

    g_string_append_len (string, *at, (gssize) length);
    *at += length;
    if (!**at)
      return "it ends early, so it is truncated";
    if (**at == '"') {
      (*at)++;
      return NULL;
    }
    length = read_escape (*at, string);
    if (length == 0)
      return "a string has a bad escape";
    *at += length;
  }
}

static const gchar *
scan_literal (const gchar **at)
{
  static const gchar *const words[] = { "true", "false", "null" };
  const gchar *digits = *at + (**at == '-');
  gsize n_digits = strspn (digits, "0123456789");

  if (n_digits > MAX_INTEGER_DIGITS)
    return "a number is absurdly large";
  if (n_digits > 0) {
    *at = digits + strspn (digits, "0123456789.eE+-");
    return NULL;
  }
  for (guint i = 0; i < G_N_ELEMENTS (words); i++) {
    if (strncmp (*at, words[i], strlen (words[i])) == 0) {
      *at += strlen (words[i]);
      return NULL;
    }
  }
  return "there is an unexpected character";
}

static const gchar *
scan_object (const gchar **at)
{
  g_autoptr (GString) string = g_string_new (NULL);
  g_autoptr (GArray) key_hashes = g_array_new (FALSE, FALSE, sizeof (guint)); /* of open objects */
  guint first_keys[MAX_DEPTH + 1] = { 0 };
  guint depth = 0;
  guint n_values = 0;
  guint64 n_comparisons = 0;

  if (**at != '{')
    return "it does not start with \"{\"";
  do {
    const gchar *problem = NULL;

    switch (**at) {
      case '\0':
        return "it ends early, so it is truncated";
      case '"':
        problem = scan_string (at, string);
        break;
      case '{':
      case '[':
        first_keys[depth++] = key_hashes->len;
        G_GNUC_FALLTHROUGH;
      case ',':
        n_values++;
        (*at)++;
        break;
      case ':':
        g_array_append_vals (key_hashes, &(guint){ g_str_hash (string->str) }, 1);
        g_string_truncate (string, 0);
        (*at)++;
        break;
      case '}':
      case ']':
        n_comparisons += take_keys (key_hashes, first_keys[--depth]);
        (*at)++;
        break;
      default:
        problem = scan_literal (at);
    }
    if (problem)
      return problem;
    if (depth > MAX_DEPTH || n_values > MAX_VALUES)
      return depth > MAX_DEPTH ? "it is nested too deeply" : "it has too many values";
    if (n_comparisons > MAX_KEY_COMPARISONS)
      return "too many of its keys are repeated or alike";
    *at += strspn (*at, " \t\r\n");
  } while (depth > 0);
  return **at ? "there is text after its end" : NULL;
}

static guint
count_lines (const gchar *text, const gchar *end)
{
  guint n_lines = 1;

  for (; text < end; text++)
    n_lines += *text == '\n';
  return n_lines;
}

JsonNode *
steno_json_parse (const gchar *text, const gchar *path, GError **error)
{
  g_autoptr (JsonParser) parser = json_parser_new ();
  g_autoptr (GError) parse_error = NULL;
  const gchar *at = text + strspn (text, " \t\r\n");
  const gchar *problem = scan_object (&at);

  if (problem)
    steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED, "invalid JSON at line %u: %s",
        count_lines (text, at), problem);
  else if (!json_parser_load_from_data (parser, text, -1, &parse_error))
    steno_model_file_fail (
        error, path, STENO_REMEDY_DAMAGED, "invalid JSON: %s", parse_error->message);
  else
    return json_node_ref (json_parser_get_root (parser));
  return NULL;
}

JsonNode *
steno_json_load (const gchar *path, GError **error)
{
  g_autofree gchar *text = steno_model_file_read_text (path, error);

  return text ? steno_json_parse (text, path, error) : NULL;
}

JsonObject *
steno_json_get_object (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_OBJECT (node) ? json_node_get_object (node) : NULL;
}

JsonNode *
steno_json_get_member (JsonNode *node, const gchar *name)
{
  JsonObject *object = steno_json_get_object (node);
  JsonNode *member = object ? json_object_get_member (object, name) : NULL;

  return member && !JSON_NODE_HOLDS_NULL (member) ? member : NULL;
}

guint
steno_json_get_length (JsonNode *node)
{
  return node && JSON_NODE_HOLDS_ARRAY (node) ? json_array_get_length (json_node_get_array (node))
                                              : 0;
}

JsonNode *
steno_json_get_element (JsonNode *node, guint index)
{
  if (index >= steno_json_get_length (node))
    return NULL;
  return json_array_get_element (json_node_get_array (node), index);
}

static gboolean
holds (JsonNode *node, GType type)
{
  return node && JSON_NODE_HOLDS_VALUE (node) && json_node_get_value_type (node) == type;
}

const gchar *
steno_json_get_string (JsonNode *node)
{
  return holds (node, G_TYPE_STRING) ? json_node_get_string (node) : NULL;
}

gboolean
steno_json_is_false (JsonNode *node)
{
  return holds (node, G_TYPE_BOOLEAN) && !json_node_get_boolean (node);
}

/* Some tools write every number with a point. */
gboolean
steno_json_is_whole (JsonNode *node)
{
  gdouble number = holds (node, G_TYPE_DOUBLE) ? json_node_get_double (node) : NAN;

  return holds (node, G_TYPE_INT64) || (fabs (number) < 0x1p53 && number == floor (number));
}

gboolean
steno_json_get_uint64 (JsonNode *node, guint64 max, guint64 *value)
{
  gint64 number = steno_json_is_whole (node) ? json_node_get_int (node) : -1;

  if (number < 0 || (guint64) number > max)
    return FALSE;
  *value = number;
  return TRUE;
}

gboolean
steno_json_get_uint (JsonNode *node, guint max, guint *value)
{
  guint64 wide;

  if (!steno_json_get_uint64 (node, max, &wide))
    return FALSE;
  *value = (guint) wide;
  return TRUE;
}

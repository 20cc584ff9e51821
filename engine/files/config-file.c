/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "files/config-file.h"

gboolean
steno_config_file_load (StenoConfigFile *file, const gchar *folder, GError **error)
{
  const gchar *remedy = STENO_REMEDY_OTHER_MODEL;

  *file = (StenoConfigFile){ .path = g_build_filename (folder, STENO_CONFIG_FILE, NULL) };
  if (!steno_model_file_exists (folder, STENO_CONFIG_FILE)) {
    steno_model_file_explain_missing (folder, STENO_CONFIG_FILE, error);
    return FALSE;
  }
  file->root = steno_json_load (file->path, error);
  if (!file->root)
    return FALSE;

  file->model_type = steno_json_get_string (steno_json_get_member (file->root, "model_type"));
  if (!file->model_type && steno_json_get_member (file->root, "suppress_ids"))
    return steno_model_file_fail (
        error, file->path, remedy, "this is a CTranslate2 model for faster-whisper");
  if (steno_json_get_member (file->root, "n_audio_state"))
    return steno_model_file_fail (error, file->path, remedy, "this is a model in MLX's layout");
  return file->model_type ||
      steno_model_file_fail (error, file->path, remedy, "it names no model_type");
}

void
steno_config_file_clear (StenoConfigFile *file)
{
  g_clear_pointer (&file->root, json_node_unref);
  g_clear_pointer (&file->path, g_free);
}

gboolean
steno_config_file_read_numbers (const StenoConfigFile *file, JsonNode *object,
    const StenoConfigNumber *numbers, guint n_numbers, GError **error)
{
  for (const StenoConfigNumber *number = numbers; number < numbers + n_numbers; number++) {
    JsonNode *node = steno_json_get_member (object, number->name);

    *number->value = node ? 0 : number->fallback;
    steno_json_get_uint (node, number->max, number->value);
    if (*number->value < number->min)
      return steno_model_file_fail (error, file->path, STENO_REMEDY_OTHER_MODEL,
          "%s must be a whole number from %u to %u", number->name, number->min, number->max);
  }
  return TRUE;
}

gboolean
steno_config_file_expect (const StenoConfigFile *file, JsonNode *object, const gchar *name,
    const gchar *expected, GError **error)
{
  const gchar *value = steno_json_get_string (steno_json_get_member (object, name));

  return !value || g_str_equal (value, expected) ||
      steno_model_file_fail (error, file->path, STENO_REMEDY_OTHER_MODEL,
          "%s is \"%s\", not \"%s\"", name, value, expected);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The one list of the model families.
 */
#include "files/config-file.h"
#include "models/family.h"
#include "models/parakeet/family.h"
#include "models/whisper/family.h"

const StenoFamily *const steno_families[] = { &steno_whisper_family, &steno_parakeet_family, NULL };

const StenoFamily *
steno_family_find (const gchar *folder, GError **error)
{
  g_auto (StenoConfigFile) config = { 0 };
  g_autoptr (GString) known = g_string_new (NULL);

  if (!steno_config_file_load (&config, folder, error))
    return NULL;
  for (const StenoFamily *const *family = steno_families; *family; family++) {
    if (g_str_equal (config.model_type, (*family)->model_type))
      return *family;
    g_string_append_printf (known, "%s\"%s\"", known->len ? " or " : "", (*family)->model_type);
  }
  steno_model_file_fail (error, config.path, STENO_REMEDY_OTHER_MODEL,
      "the architecture is \"%s\", not %s", config.model_type, known->str);
  return NULL;
}

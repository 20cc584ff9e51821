/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A checkpoint's config.json: what every family reads of it.
 */
#pragma once

#include "files/json.h"
#include "files/model-file.h"

#define STENO_CONFIG_FILE "config.json"

typedef struct {
  gchar *path;
  JsonNode *root;
  const gchar *model_type;
} StenoConfigFile;

typedef struct {
  const gchar *name;
  guint *value;
  guint min; /* at least 1 */
  guint max;
  guint fallback; /* 0 if the field must be there */
} StenoConfigNumber;

/* Fails, naming the format where it can, unless the file has a model_type. Clear it either way. */
gboolean steno_config_file_load (StenoConfigFile *file, const gchar *folder, GError **error);
void steno_config_file_clear (StenoConfigFile *file);

/* These read members of @object, which is the root or lies under it. */
gboolean steno_config_file_read_numbers (const StenoConfigFile *file, JsonNode *object,
    const StenoConfigNumber *numbers, guint n_numbers, GError **error);
/* Fails if the member @name is there and is not @expected. */
gboolean steno_config_file_expect (const StenoConfigFile *file, JsonNode *object, const gchar *name,
    const gchar *expected, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoConfigFile, steno_config_file_clear)

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From what a user calls a model to a folder.
 */
#include "files/config-file.h"
#include "files/hub/settings.h"
#include "files/safetensors.h"
#include "models/family.h"

#define REMEDY_NAME                                                                                \
  "Give a checkpoint's folder, a Hugging Face id such as openai/whisper-base, or one of tiny, "    \
  "base, small, medium (each also with .en), large-v2, large-v3 and turbo"

static gboolean
gather_shards (StenoHubSnapshot *snapshot, GError **error)
{
  g_auto (GStrv) shards = NULL;
  gboolean found;

  if (!steno_hub_snapshot_obtain (snapshot, STENO_SHARD_INDEX_FILE, &found, error))
    return FALSE;
  if (!found)
    return steno_model_file_fail (error, steno_hub_snapshot_get_repository (snapshot),
        "Choose a model that has one, or convert PyTorch weights with transformers' "
        "save_pretrained",
        "the repository has no " STENO_WEIGHTS_FILE);
  shards = steno_tensor_set_list_shards (steno_hub_snapshot_get_folder (snapshot), error);
  for (gchar **shard = shards; shard && *shard; shard++) {
    if (!steno_hub_snapshot_obtain (snapshot, *shard, NULL, error))
      return FALSE;
  }
  return shards != NULL;
}

/* Another architecture is refused before its weights are downloaded. They come last, so a download
 * that was cut short never looks complete. */
static gboolean
gather (StenoHubSnapshot *snapshot, GError **error)
{
  const StenoFamily *family;
  gboolean found;

  if (!steno_hub_snapshot_obtain (snapshot, STENO_CONFIG_FILE, NULL, error))
    return FALSE;
  family = steno_family_find (steno_hub_snapshot_get_folder (snapshot), error);
  return family && family->gather (snapshot, error) &&
      steno_hub_snapshot_obtain (snapshot, STENO_WEIGHTS_FILE, &found, error) &&
      (found || gather_shards (snapshot, error));
}

static const gchar *
find_repository (const gchar *model)
{
  for (const StenoFamily *const *family = steno_families; *family; family++) {
    for (const StenoModelAlias *alias = (*family)->aliases; alias->name; alias++) {
      if (g_ascii_strcasecmp (model, alias->name) == 0)
        return alias->repository;
    }
  }
  return steno_hub_is_repository (model) ? model : NULL;
}

static gchar *
resolve (const gchar *folder, GError **error)
{
  gchar resolved[PATH_MAX];

  if (realpath (folder, resolved))
    return g_strdup (resolved);
  steno_model_file_fail (
      error, folder, "Check its permissions", "cannot enter it (%s)", g_strerror (errno));
  return NULL;
}

/* A checkpoint's own file stands for its folder. */
static gchar *
find_folder_of_file (const gchar *path, GError **error)
{
  g_autofree gchar *name = g_path_get_basename (path);
  g_autofree gchar *folder = g_path_get_dirname (path);

  if (g_str_equal (name, STENO_WEIGHTS_FILE) || g_str_equal (name, STENO_SHARD_INDEX_FILE) ||
      g_str_equal (name, STENO_CONFIG_FILE))
    return resolve (folder, error);
  if (steno_model_file_check_format (path, error))
    steno_model_file_fail (error, path, REMEDY_NAME, "this is a file, not a checkpoint's folder");
  return NULL;
}

static gchar *
find_folder (const gchar *path, GError **error)
{
  g_autofree gchar *name = g_utf8_make_valid (path, -1);

  if (g_file_test (path, G_FILE_TEST_IS_DIR))
    return resolve (path, error);
  if (g_file_test (path, G_FILE_TEST_EXISTS))
    return find_folder_of_file (path, error);
  g_set_error (error, STENO_ERROR, STENO_ERROR_MODEL_NOT_FOUND,
      "There is no model or folder \"%s\". " REMEDY_NAME ".", name);
  return NULL;
}

/* A folder that merely happens to be called "base" does not hide the alias. */
static gboolean
is_local (const gchar *path)
{
  return strchr (path, '/') ? g_file_test (path, G_FILE_TEST_EXISTS)
                            : steno_model_file_exists (path, STENO_CONFIG_FILE);
}

gchar *
steno_model_fetch (const gchar *model, StenoProgressFunc progress, gpointer user_data,
    GCancellable *cancellable, GError **error)
{
  g_autofree gchar *name = steno_expand_home (model ? model : STENO_DEFAULT_MODEL);
  const gchar *repository = find_repository (name);

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;
  if (!repository || is_local (name))
    return find_folder (name, error);
  return steno_hub_fetch (repository, gather, progress, user_data, cancellable, error);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From what a user calls a model to a folder.
 */
#include "files/hub/hub.h"
#include "files/hub/settings.h"
#include "files/model-file.h"
#include "models/whisper/config.h"

#define REMEDY_NAME                                                                                \
  "Give a checkpoint's folder, a Hugging Face id such as openai/whisper-base, or one of tiny, "    \
  "base, small, medium (each also with .en), large-v2, large-v3 and turbo"

static const struct {
  const gchar *alias;
  const gchar *repository;
} aliases[] = {
  { "tiny", "openai/whisper-tiny" },
  { "tiny.en", "openai/whisper-tiny.en" },
  { "base", "openai/whisper-base" },
  { "base.en", "openai/whisper-base.en" },
  { "small", "openai/whisper-small" },
  { "small.en", "openai/whisper-small.en" },
  { "medium", "openai/whisper-medium" },
  { "medium.en", "openai/whisper-medium.en" },
  { "large", "openai/whisper-large-v3" },
  { "large-v1", "openai/whisper-large" },
  { "large-v2", "openai/whisper-large-v2" },
  { "large-v3", "openai/whisper-large-v3" },
  { "large-v3-turbo", "openai/whisper-large-v3-turbo" },
  { "turbo", "openai/whisper-large-v3-turbo" },
};

/* Refuses another architecture before its weights are downloaded. */
static gboolean
gather_configuration (StenoHubSnapshot *snapshot, GError **error)
{
  StenoWhisperConfig config;
  gboolean found;

  return steno_hub_snapshot_obtain (snapshot, STENO_CONFIG_FILE, NULL, error) &&
      steno_whisper_config_read_sizes (&config, steno_hub_snapshot_get_folder (snapshot), error) &&
      steno_hub_snapshot_obtain (snapshot, STENO_GENERATION_FILE, &found, error);
}

static gboolean
gather_tokenizer (StenoHubSnapshot *snapshot, GError **error)
{
  gboolean found;

  if (!steno_hub_snapshot_obtain (snapshot, STENO_TOKENIZER_FILE, &found, error))
    return FALSE;
  return found ||
      (steno_hub_snapshot_obtain (snapshot, STENO_ADDED_TOKENS_FILE, &found, error) &&
          steno_hub_snapshot_obtain (snapshot, STENO_VOCABULARY_FILE, NULL, error) &&
          steno_hub_snapshot_obtain (snapshot, STENO_MERGES_FILE, NULL, error));
}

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

/* The optional files come first and the weights last, so a download that was cut short never looks
 * complete. */
static gboolean
gather_whisper (StenoHubSnapshot *snapshot, GError **error)
{
  gboolean found;

  return gather_configuration (snapshot, error) && gather_tokenizer (snapshot, error) &&
      steno_hub_snapshot_obtain (snapshot, STENO_WEIGHTS_FILE, &found, error) &&
      (found || gather_shards (snapshot, error));
}

static const gchar *
find_repository (const gchar *model)
{
  for (guint i = 0; i < G_N_ELEMENTS (aliases); i++) {
    if (g_ascii_strcasecmp (model, aliases[i].alias) == 0)
      return aliases[i].repository;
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
  return steno_hub_fetch (repository, gather_whisper, progress, user_data, cancellable, error);
}

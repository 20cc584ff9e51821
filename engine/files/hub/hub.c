/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Fills a snapshot. The first file fixes the commit, so that all the files belong together, and
 * refs/main moves only when the snapshot is whole.
 */
#include "files/hub/hub.h"

#include "files/hub/remote.h"
#include "files/hub/settings.h"
#include "files/model-file.h"

struct StenoHubSnapshot {
  const gchar *repository;
  StenoStore store;
  gchar *folder;
  gchar *commit;
  StenoRemote *remote; /* NULL while only the cache is looked at */
  GCancellable *cancellable;
};

gboolean
steno_hub_is_repository (const gchar *text)
{
  return g_regex_match_simple ("^\\w[\\w.-]{0,95}/\\w[\\w.-]{0,95}\\z", text, G_REGEX_RAW, 0) &&
      g_str_is_ascii (text) && !strstr (text, "..") && !strstr (text, "--");
}

const gchar *
steno_hub_snapshot_get_folder (const StenoHubSnapshot *snapshot)
{
  return snapshot->folder;
}

const gchar *
steno_hub_snapshot_get_repository (const StenoHubSnapshot *snapshot)
{
  return snapshot->repository;
}

static gboolean
store_file (
    StenoHubSnapshot *snapshot, const gchar *name, const StenoRemoteFile *file, GError **error)
{
  GCancellable *cancellable = snapshot->cancellable;
  g_autofree gchar *path = steno_store_get_blob (&snapshot->store, file->hash);
  g_auto (StenoFd) lock = steno_store_lock (&snapshot->store, file->hash, cancellable, error);
  g_autoptr (StenoBlob) blob = steno_blob_new (path, file->size);

  if (lock < 0)
    return FALSE;
  /* Whoever held the lock may have done the work. */
  if (steno_model_file_exists (snapshot->folder, name))
    return TRUE;
  if (!steno_blob_is_stored (blob, cancellable) &&
      !(steno_blob_open (blob, cancellable, error) &&
          steno_remote_download (snapshot->remote, snapshot->commit, name, blob, error) &&
          steno_blob_commit (blob, error)))
    return FALSE;
  return steno_store_link (&snapshot->store, snapshot->commit, name, file->hash, error);
}

static gboolean
download (StenoHubSnapshot *snapshot, const gchar *name, GError **error)
{
  StenoRemoteFile file;

  if (!steno_remote_describe (
          snapshot->remote, snapshot->commit ? snapshot->commit : "main", name, &file, error))
    return FALSE;
  if (!file.exists)
    return TRUE;
  if (!snapshot->commit) {
    snapshot->commit = g_strdup (file.commit);
    snapshot->folder = steno_store_get_snapshot (&snapshot->store, file.commit);
  }
  if (!g_str_has_suffix (name, ".safetensors") && file.size > STENO_MAX_TEXT_FILE_BYTES)
    return steno_model_file_fail (
        error, snapshot->repository, STENO_REMEDY_OTHER_MODEL, "its %s is absurdly large", name);
  return store_file (snapshot, name, &file, error);
}

static gboolean
holds (const StenoHubSnapshot *snapshot, const gchar *name)
{
  return snapshot->folder && steno_model_file_exists (snapshot->folder, name);
}

gboolean
steno_hub_snapshot_obtain (
    StenoHubSnapshot *snapshot, const gchar *name, gboolean *found, GError **error)
{
  if (!holds (snapshot, name) && snapshot->remote && !download (snapshot, name, error))
    return FALSE;
  if (found)
    *found = holds (snapshot, name);
  return found || holds (snapshot, name) ||
      steno_model_file_fail (
          error, snapshot->repository, STENO_REMEDY_OTHER_MODEL, "the repository has no %s", name);
}

static gboolean
find_in_cache (StenoHubSnapshot *snapshot, StenoGatherFunc gather)
{
  g_autoptr (GPtrArray) folders = steno_store_list_snapshots (&snapshot->store);

  for (guint i = 0; i < folders->len; i++) {
    snapshot->folder = g_strdup (folders->pdata[i]);
    if (gather (snapshot, NULL))
      return TRUE;
    g_clear_pointer (&snapshot->folder, g_free);
  }
  return FALSE;
}

static gboolean
check_online (const StenoHubSnapshot *snapshot, GError **error)
{
  g_autofree gchar *folder = g_filename_display_name (snapshot->store.folder);

  if (!steno_hub_is_offline ())
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_MODEL_NOT_FOUND,
      "%s holds no complete copy of %s, and HF_HUB_OFFLINE is set. Unset it to download the "
      "model, or give the model as a folder.",
      folder, snapshot->repository);
  return FALSE;
}

gchar *
steno_hub_fetch (const gchar *repository, StenoGatherFunc gather, StenoProgressFunc progress,
    gpointer user_data, GCancellable *cancellable, GError **error)
{
  StenoHubSnapshot snapshot = { .repository = repository, .cancellable = cancellable };
  gboolean ok;

  steno_store_init (&snapshot.store, repository);
  ok = find_in_cache (&snapshot, gather);
  if (!ok && check_online (&snapshot, error)) {
    snapshot.remote = steno_remote_new (repository, progress, user_data, cancellable, error);
    ok = snapshot.remote && gather (&snapshot, error) &&
        steno_store_set_main (&snapshot.store, snapshot.commit, error);
  }
  g_clear_pointer (&snapshot.remote, steno_remote_free);
  steno_store_clear (&snapshot.store);
  g_free (snapshot.commit);
  if (!ok)
    g_clear_pointer (&snapshot.folder, g_free);
  return snapshot.folder;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Fills a snapshot. The first file fixes the commit, so that all the files belong together, and
 * the ref moves only when the snapshot is whole.
 */
#include "files/hub/hub.h"

#include "files/hub/remote.h"
#include "files/hub/settings.h"
#include "files/model-file.h"

struct StenoHubSnapshot {
  const gchar *repository;
  const gchar *revision;
  gboolean may_lack_files; /* another tool fetched it, and never asked for an optional file */
  StenoStore store;
  gchar *folder;
  gchar *commit;
  StenoRemote *remote; /* NULL while only the cache is looked at */
  GCancellable *cancellable;
};

gboolean
steno_hub_is_repository (const gchar *text)
{
  return g_regex_match_simple (
             "^\\w[\\w.-]{0,95}/\\w[\\w.-]{0,95}(@\\w[\\w.+-]{0,95}(/\\w[\\w.+-]{0,95}){0,7})?\\z",
             text, G_REGEX_RAW, 0) &&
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
  gboolean is_locked = FALSE;
  g_auto (StenoFd) lock =
      steno_store_lock (&snapshot->store, file->hash, &is_locked, cancellable, error);
  g_autoptr (StenoBlob) blob = steno_blob_new (path, file->size, is_locked);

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

  if (!steno_remote_describe (snapshot->remote,
          snapshot->commit ? snapshot->commit : snapshot->revision, name, &file, error))
    return FALSE;
  if (file.is_absent && snapshot->commit)
    steno_store_mark_absent (&snapshot->store, snapshot->commit, name);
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
  if (found && !snapshot->remote && !holds (snapshot, name) &&
      !g_str_has_suffix (name, ".safetensors"))
    snapshot->may_lack_files |= !steno_store_is_absent (&snapshot->store, snapshot->commit, name);
  if (found)
    *found = holds (snapshot, name);
  return found || holds (snapshot, name) ||
      steno_model_file_fail (
          error, snapshot->repository, STENO_REMEDY_OTHER_MODEL, "the repository has no %s", name);
}

static gboolean
find_in_cache (StenoHubSnapshot *snapshot, StenoGatherFunc gather)
{
  g_autoptr (GPtrArray) commits = steno_store_list_commits (&snapshot->store, snapshot->revision);

  for (guint i = 0; i < commits->len; i++) {
    snapshot->commit = g_strdup (commits->pdata[i]);
    snapshot->folder = steno_store_get_snapshot (&snapshot->store, snapshot->commit);
    snapshot->may_lack_files = FALSE;
    if (gather (snapshot, NULL))
      return TRUE;
    g_clear_pointer (&snapshot->folder, g_free);
    g_clear_pointer (&snapshot->commit, g_free);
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
      "%s holds no complete copy of %s, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set. Unset "
      "it to download the "
      "model, or give the model as a folder.",
      folder, snapshot->repository);
  return FALSE;
}

gchar *
steno_hub_fetch (const gchar *id, StenoGatherFunc gather, StenoProgressFunc progress,
    gpointer user_data, GCancellable *cancellable, GError **error)
{
  g_auto (GStrv) parts = g_strsplit (id, "@", 2);
  const gchar *repository = parts[0];
  StenoHubSnapshot snapshot = {
    .repository = repository, .revision = parts[1] ? parts[1] : "main", .cancellable = cancellable
  };
  gboolean ok;

  steno_store_init (&snapshot.store, repository);
  ok = find_in_cache (&snapshot, gather);
  if (ok && snapshot.may_lack_files && !steno_hub_is_offline () &&
      steno_is_hex (snapshot.commit, STENO_COMMIT_DIGITS)) {
    /* It opens as it is, so a hub that does not answer is no error. */
    snapshot.remote = steno_remote_new (repository, progress, user_data, cancellable, NULL);
    if (snapshot.remote && !gather (&snapshot, NULL))
      g_info ("Using %s as it is, since the hub could not complete it", snapshot.folder);
    ok = !g_cancellable_set_error_if_cancelled (cancellable, error);
  } else if (!ok && check_online (&snapshot, error)) {
    snapshot.remote = steno_remote_new (repository, progress, user_data, cancellable, error);
    ok = snapshot.remote && gather (&snapshot, error) &&
        (g_str_equal (snapshot.revision, snapshot.commit) ||
            steno_store_set_ref (&snapshot.store, snapshot.revision, snapshot.commit, error));
  }
  g_clear_pointer (&snapshot.remote, steno_remote_free);
  steno_store_clear (&snapshot.store);
  g_free (snapshot.commit);
  if (!ok)
    g_clear_pointer (&snapshot.folder, g_free);
  return snapshot.folder;
}

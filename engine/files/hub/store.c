/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The Hugging Face cache's layout and locks, shared with huggingface_hub.
 */
#include "files/hub/store.h"

#include "files/hub/settings.h"
#include "files/model-file.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>

#define POLL_MS 25

void
steno_store_init (StenoStore *store, const gchar *repository)
{
  g_autofree gchar *cache = steno_hub_get_cache_folder ();
  g_autoptr (GString) name = g_string_new ("models/");

  g_string_append (name, repository);
  g_string_replace (name, "/", "--", 0);
  store->folder = g_build_filename (cache, name->str, NULL);
  store->locks = g_build_filename (cache, ".locks", name->str, NULL);
}

void
steno_store_clear (StenoStore *store)
{
  g_free (store->folder);
  g_free (store->locks);
}

gchar *
steno_store_get_snapshot (const StenoStore *store, const gchar *commit)
{
  return g_build_filename (store->folder, "snapshots", commit, NULL);
}

gchar *
steno_store_get_blob (const StenoStore *store, const gchar *hash)
{
  return g_build_filename (store->folder, "blobs", hash, NULL);
}

static gint64
get_modified_s (const gchar *path)
{
  GStatBuf status;

  return g_stat (path, &status) == 0 ? status.st_mtime : 0;
}

static gint
compare_newest_first (gconstpointer a, gconstpointer b)
{
  gint64 a_s = get_modified_s (*(const gchar *const *) a);
  gint64 b_s = get_modified_s (*(const gchar *const *) b);

  return a_s > b_s ? -1 : a_s < b_s;
}

static gchar *
read_ref (const gchar *path)
{
  g_autofree gchar *commit = steno_model_file_read_text (path, NULL);

  return commit && steno_is_hex (g_strstrip (commit), STENO_COMMIT_DIGITS)
      ? g_steal_pointer (&commit)
      : NULL;
}

/* Whether the ref at @path, or one below it, names @commit. */
static gboolean
is_named (const gchar *path, const gchar *commit)
{
  g_autoptr (GDir) dir =
      g_file_test (path, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open (path, 0, NULL);
  g_autofree gchar *named = dir ? NULL : read_ref (path);
  const gchar *name;

  while (dir && (name = g_dir_read_name (dir))) {
    g_autofree gchar *below = g_build_filename (path, name, NULL);

    if (is_named (below, commit))
      return TRUE;
  }
  return g_strcmp0 (named, commit) == 0;
}

GPtrArray *
steno_store_list_commits (const StenoStore *store, const gchar *revision)
{
  g_autofree gchar *refs = g_build_filename (store->folder, "refs", NULL);
  g_autofree gchar *ref = g_build_filename (refs, revision, NULL);
  g_autofree gchar *parent = steno_store_get_snapshot (store, NULL);
  g_autoptr (GDir) dir = g_str_equal (revision, "main") ? g_dir_open (parent, 0, NULL) : NULL;
  g_autoptr (GPtrArray) folders = g_ptr_array_new_with_free_func (g_free);
  GPtrArray *commits = g_ptr_array_new_with_free_func (g_free);
  gchar *own = steno_is_hex (revision, STENO_COMMIT_DIGITS) ? g_strdup (revision) : read_ref (ref);
  const gchar *commit;

  if (own)
    g_ptr_array_add (commits, own);
  while (dir && (commit = g_dir_read_name (dir))) {
    if (!is_named (refs, commit))
      g_ptr_array_add (folders, steno_store_get_snapshot (store, commit));
  }
  g_ptr_array_sort (folders, compare_newest_first);
  for (guint i = 0; i < folders->len; i++)
    g_ptr_array_add (commits, g_path_get_basename (folders->pdata[i]));
  return commits;
}

gboolean
steno_store_is_absent (const StenoStore *store, const gchar *commit, const gchar *name)
{
  g_autofree gchar *path = g_build_filename (store->folder, ".no_exist", commit, name, NULL);

  return g_file_test (path, G_FILE_TEST_EXISTS);
}

void
steno_store_mark_absent (const StenoStore *store, const gchar *commit, const gchar *name)
{
  g_autofree gchar *path = g_build_filename (store->folder, ".no_exist", commit, name, NULL);

  if (!steno_store_make_parent (path, NULL) || !g_file_set_contents (path, "", 0, NULL))
    g_debug ("Cannot write %s, so the hub will be asked again", path);
}

gboolean
steno_store_fail (GError **error, const gchar *path)
{
  gint cause = errno;
  gboolean full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
  g_autofree gchar *name = g_filename_display_name (path);

  g_set_error (error, STENO_ERROR, STENO_ERROR_DOWNLOAD, "Cannot write %s: %s. %s.", name,
      g_strerror (cause),
      full ? "Free some disk space, or set HF_HUB_CACHE to a folder on another disk"
           : "Set HF_HUB_CACHE to a writable folder on a local disk");
  return FALSE;
}

gboolean
steno_store_make_parent (const gchar *path, GError **error)
{
  g_autofree gchar *parent = g_path_get_dirname (path);

  return g_mkdir_with_parents (parent, 0777) == 0 || steno_store_fail (error, parent);
}

gboolean
steno_sleep (guint duration_ms, GCancellable *cancellable, GError **error)
{
  gint64 end_us = g_get_monotonic_time () + duration_ms * G_TIME_SPAN_MILLISECOND;

  while (!g_cancellable_set_error_if_cancelled (cancellable, error)) {
    if (g_get_monotonic_time () >= end_us)
      return TRUE;
    g_usleep (POLL_MS * G_TIME_SPAN_MILLISECOND);
  }
  return FALSE;
}

/* Several users may share a cache. Another's lock can be taken even where it cannot be written. */
static StenoFd
open_lock (const gchar *path)
{
  StenoFd fd = open (path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0664);

  if (fd >= 0)
    fchmod (fd, 0664);
  else if (errno == EACCES && g_file_test (path, G_FILE_TEST_EXISTS))
    fd = open (path, O_RDONLY | O_CLOEXEC);
  return fd;
}

StenoFd
steno_store_lock (const StenoStore *store, const gchar *hash, gboolean *is_held,
    GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = g_strconcat (store->locks, "/", hash, ".lock", NULL);

  if (!steno_store_make_parent (path, error))
    return -1;
  /* Some clients delete the file as they unlock it, so open it anew each time. */
  do {
    StenoFd fd = open_lock (path);
    struct stat status;

    *is_held = fd >= 0 && flock (fd, LOCK_EX | LOCK_NB) == 0;
    if (fd >= 0 && !*is_held && (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP))
      return fd;
    if (*is_held) {
      if (fstat (fd, &status) != 0 || status.st_nlink > 0)
        return fd;
      errno = EWOULDBLOCK;
    }
    steno_fd_clear (&fd);
    if (errno != EWOULDBLOCK) {
      steno_store_fail (error, path);
      return -1;
    }
  } while (steno_sleep (POLL_MS, cancellable, error));
  return -1;
}

gboolean
steno_store_link (const StenoStore *store, const gchar *commit, const gchar *name,
    const gchar *hash, GError **error)
{
  g_autofree gchar *path = g_build_filename (store->folder, "snapshots", commit, name, NULL);
  g_autofree gchar *target = g_build_filename ("..", "..", "blobs", hash, NULL);
  g_autofree gchar *blob = steno_store_get_blob (store, hash);

  if (!steno_store_make_parent (path, error))
    return FALSE;
  /* A link that was broken until now may be in use already. */
  if (g_file_test (path, G_FILE_TEST_EXISTS))
    return TRUE;
  g_unlink (path);
  if (symlink (target, path) == 0 || errno == EEXIST)
    return TRUE;
  /* On a file system without links, the snapshot holds the file itself. */
  return ((errno == EPERM || errno == EOPNOTSUPP) && g_rename (blob, path) == 0) ||
      steno_store_fail (error, path);
}

gboolean
steno_store_set_ref (
    const StenoStore *store, const gchar *revision, const gchar *commit, GError **error)
{
  g_autofree gchar *path = g_build_filename (store->folder, "refs", revision, NULL);
  /* Not in refs, where every file counts as a branch. */
  g_autofree gchar *temporary = g_build_filename (store->folder, ".ref.XXXXXX", NULL);
  g_auto (StenoFd) fd = -1;

  if (!steno_store_make_parent (path, error))
    return FALSE;
  fd = g_mkstemp_full (temporary, O_WRONLY | O_CLOEXEC, 0666);
  if (fd >= 0 && steno_write_all (fd, commit, strlen (commit)) && g_rename (temporary, path) == 0)
    return TRUE;
  steno_store_fail (error, path);
  g_unlink (temporary);
  return FALSE;
}

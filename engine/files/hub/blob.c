/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writes a blob and hashes it on the way.
 */
#include "files/hub/blob.h"

#include "files/hub/store.h"
#include "files/model-file.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/statvfs.h>

#define CHUNK_BYTES ((gsize) 256 << 10)
#define WRITE_BACK_BYTES ((guint64) 4 << 20)

StenoBlob *
steno_blob_new (const gchar *path, guint64 size, gboolean is_locked)
{
  StenoBlob *blob = g_new0 (StenoBlob, 1);
  g_autofree gchar *own = is_locked ? NULL : g_uuid_string_random ();

  blob->path = g_strdup (path);
  blob->partial_path = g_strconcat (path, own ? "." : "", own ? own : "", ".incomplete", NULL);
  blob->is_private = !is_locked;
  blob->hash = g_path_get_basename (path);
  blob->size = size;
  blob->checksum = g_checksum_new (
      strlen (blob->hash) == STENO_SHA1_DIGITS ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
  blob->fd = -1;
  return blob;
}

void
steno_blob_free (StenoBlob *blob)
{
  if (blob->fd >= 0 && (blob->is_private || lseek (blob->fd, 0, SEEK_END) == 0))
    g_unlink (blob->partial_path);
  steno_fd_clear (&blob->fd);
  g_checksum_free (blob->checksum);
  g_free (blob->hash);
  g_free (blob->partial_path);
  g_free (blob->path);
  g_free (blob);
}

static void
reset_checksum (StenoBlob *blob)
{
  g_autofree gchar *git_header = g_strdup_printf ("blob %" G_GUINT64_FORMAT, blob->size);

  blob->done_bytes = 0;
  g_checksum_reset (blob->checksum);
  if (strlen (blob->hash) == STENO_SHA1_DIGITS)
    g_checksum_update (
        blob->checksum, (const guchar *) git_header, (gssize) strlen (git_header) + 1);
}

/* Starts the checksum again with the first @size bytes of @fd. */
static gboolean
hash_file (StenoBlob *blob, gint fd, guint64 size, GCancellable *cancellable)
{
  g_autofree guint8 *chunk = g_malloc (CHUNK_BYTES);

  reset_checksum (blob);
  while (blob->done_bytes < size) {
    gsize n = MIN (CHUNK_BYTES, size - blob->done_bytes);

    if (g_cancellable_is_cancelled (cancellable) || !steno_read_at (fd, chunk, n, blob->done_bytes))
      return FALSE;
    g_checksum_update (blob->checksum, chunk, (gssize) n);
    blob->done_bytes += n;
  }
  return TRUE;
}

gboolean
steno_blob_matches_hash (const StenoBlob *blob)
{
  g_autoptr (GChecksum) copy = g_checksum_copy (blob->checksum);

  return blob->done_bytes == blob->size && g_str_equal (g_checksum_get_string (copy), blob->hash);
}

gboolean
steno_blob_is_stored (StenoBlob *blob, GCancellable *cancellable)
{
  guint64 size = 0;
  g_auto (StenoFd) fd = steno_model_file_open (blob->path, &size, NULL);

  return fd >= 0 && size == blob->size && hash_file (blob, fd, size, cancellable) &&
      steno_blob_matches_hash (blob);
}

void
steno_blob_restart (StenoBlob *blob)
{
  /* Should it fail, the old bytes are written over. */
  if (ftruncate (blob->fd, 0) != 0)
    g_debug ("Cannot empty %s: %s", blob->partial_path, g_strerror (errno));
  lseek (blob->fd, 0, SEEK_SET);
  reset_checksum (blob);
}

/* Some network file systems give their size as zero. */
static gboolean
has_room (const StenoBlob *blob)
{
  struct statvfs disk;

  return fstatvfs (blob->fd, &disk) != 0 || disk.f_blocks == 0 ||
      (guint64) disk.f_bfree * disk.f_frsize >= blob->size - blob->done_bytes;
}

gboolean
steno_blob_open (StenoBlob *blob, GCancellable *cancellable, GError **error)
{
  guint64 size;

  if (!steno_store_make_parent (blob->partial_path, error))
    return FALSE;
  blob->fd = open (blob->partial_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (blob->fd < 0)
    return steno_store_fail (error, blob->partial_path);

  size = lseek (blob->fd, 0, SEEK_END);
  if (size > blob->size || !hash_file (blob, blob->fd, size, cancellable)) {
    if (g_cancellable_set_error_if_cancelled (cancellable, error))
      return FALSE;
    steno_blob_restart (blob);
  }
  if (has_room (blob))
    return TRUE;
  errno = ENOSPC;
  return steno_store_fail (error, blob->partial_path);
}

/* Gives the space back, since a full disk harms more than this download. */
static gboolean
fail_to_write (StenoBlob *blob, GError **error)
{
  steno_store_fail (error, blob->partial_path);
  steno_blob_restart (blob);
  return FALSE;
}

gboolean
steno_blob_append (StenoBlob *blob, gconstpointer data, gsize size, GError **error)
{
  if (!steno_write_all (blob->fd, data, size))
    return fail_to_write (blob, error);
  /* Keeps the final fsync short, as it cannot be cancelled. */
  if (blob->done_bytes % WRITE_BACK_BYTES + size >= WRITE_BACK_BYTES)
    sync_file_range (blob->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
  g_checksum_update (blob->checksum, data, (gssize) size);
  blob->done_bytes += size;
  return TRUE;
}

gboolean
steno_blob_commit (StenoBlob *blob, GError **error)
{
  if (fsync (blob->fd) != 0 && errno != EINVAL)
    return fail_to_write (blob, error);
  if (g_rename (blob->partial_path, blob->path) != 0)
    return steno_store_fail (error, blob->path);
  steno_fd_clear (&blob->fd);
  return TRUE;
}

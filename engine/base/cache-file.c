/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A cache file is its data, then its key, then a footer: data at offset 0 maps page-aligned
 * whatever the page size. Files are written with write() and never changed once they have their
 * name, so neither a full disk nor another writer can fault a mapping.
 *
 * Hashing a large entry would be most of a start. So a stamp beside it records that it was found
 * whole, and holds until the file changes or the machine boots, when it must be read anyway.
 */
#include "base/cache-file.h"

#include "base/io.h"
#include "steno.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#define MAGIC "STENOCF"
#define FORMAT_VERSION 1
#define ENTRY_SUFFIX ".bin"
#define STAMP_SUFFIX ".checked"
#define TEMPORARY_SUFFIX ".part"
#define CHUNK_BYTES ((gsize) 128 << 10) /* stays in the L2 cache between reading and hashing */
#define HUGE_PAGE_BYTES ((gsize) 2 << 20)
#define WRITE_BYTES (4 * HUGE_PAGE_BYTES) /* soon done */
#define MAX_DIRTY_BYTES (8 * WRITE_BYTES)
#define DAY_S ((gint64) 24 * 60 * 60)
#define UNUSED_ENTRY_AGE_S (90 * DAY_S)
#define ABANDONED_FILE_AGE_S 120

/* In the machine's byte order, so another order reads as another version. */
typedef struct {
  gchar magic[8];
  guint32 version;
  guint32 key_bytes;
  guint64 data_bytes;
  guint64 checksum; /* XXH3 of the data */
} Footer;

typedef struct {
  gpointer data;
  gsize size;
} Mapping;

static void
mapping_free (gpointer user_data)
{
  Mapping *mapping = user_data;

  munmap (mapping->data, mapping->size);
  g_free (mapping);
}

/* Maps the start of @fd read-only, or zeroed writable memory if @fd is -1. Every pass reads all the
 * weights, and in small pages each 4 KB of them would cost a walk of the page tables. */
static GBytes *
map_bytes (gint fd, gsize size)
{
  Mapping mapping = { .size = MAX (size, 1) };

  if (fd < 0)
    mapping.data =
        mmap (NULL, mapping.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  else
    mapping.data = mmap (NULL, mapping.size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (mapping.data == MAP_FAILED)
    return NULL;
  madvise (mapping.data, mapping.size, MADV_HUGEPAGE);
  return g_bytes_new_with_free_func (
      mapping.data, size, mapping_free, g_memdup2 (&mapping, sizeof mapping));
}

static gchar *
entry_path (const gchar *kind, const gchar *key)
{
  return g_strdup_printf ("%s/steno/%s-%016" G_GINT64_MODIFIER "x" ENTRY_SUFFIX,
      steno_get_user_cache_folder (), kind, (guint64) XXH3_64bits (key, strlen (key)));
}

/* Only a fault brings a huge page of a file into the page cache; read() would fill it with small
 * ones. The page leaves the process again, so that what it never uses is never resident. */
static void
cache_huge_page (guint8 *page)
{
  madvise (page, HUGE_PAGE_BYTES, MADV_POPULATE_READ);
  madvise (page, HUGE_PAGE_BYTES, MADV_DONTNEED);
}

/* It reads, since through the mapping a failing disk would be a signal. */
static gboolean
checksum_matches (gint fd, GBytes *mapped, const Footer *footer, GCancellable *cancellable)
{
  guint8 *data = (guint8 *) g_bytes_get_data (mapped, NULL);
  g_autofree guint8 *chunk = g_malloc (CHUNK_BYTES);
  XXH3_state_t *state = XXH3_createState ();
  gboolean ok = state && XXH3_64bits_reset (state) == XXH_OK;

  for (guint64 done = 0; ok && done < footer->data_bytes; done += CHUNK_BYTES) {
    gsize size = MIN (CHUNK_BYTES, footer->data_bytes - done);

    if (done % HUGE_PAGE_BYTES == 0 && done + HUGE_PAGE_BYTES <= footer->data_bytes)
      cache_huge_page (data + done);
    ok = !g_cancellable_is_cancelled (cancellable) && steno_read_at (fd, chunk, size, done) &&
        XXH3_64bits_update (state, chunk, size) == XXH_OK;
  }
  madvise (data, footer->data_bytes, MADV_DONTNEED); /* a fault maps its neighbours too */
  ok = ok && XXH3_64bits_digest (state) == footer->checksum;
  XXH3_freeState (state);
  return ok;
}

static gboolean
read_footer (gint fd, guint64 file_bytes, const gchar *key, Footer *footer)
{
  gsize key_bytes = strlen (key);
  g_autofree gchar *stored_key = g_malloc (key_bytes + 1);

  return file_bytes >= key_bytes + sizeof *footer &&
      steno_read_at (fd, footer, sizeof *footer, file_bytes - sizeof *footer) &&
      memcmp (footer->magic, MAGIC, sizeof MAGIC) == 0 && footer->version == FORMAT_VERSION &&
      footer->key_bytes == key_bytes &&
      footer->data_bytes == file_bytes - key_bytes - sizeof *footer &&
      steno_read_at (fd, stored_key, key_bytes, footer->data_bytes) &&
      memcmp (stored_key, key, key_bytes) == 0;
}

/* What a stamp must say to vouch for the file as it is now. NULL if none may. */
static gchar *
make_stamp (gint fd, const Footer *footer)
{
  g_autofree gchar *boot = NULL;
  struct stat status;

  if (footer->data_bytes < STENO_CACHE_LARGE_BYTES || fstat (fd, &status) != 0 ||
      !g_file_get_contents ("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL))
    return NULL;
  return g_strdup_printf ("%ju %ju %jd.%09ld %016jx %s", (uintmax_t) status.st_dev,
      (uintmax_t) status.st_ino, (intmax_t) status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
      (uintmax_t) footer->checksum, boot);
}

static StenoFd
open_stamp (const gchar *entry, gint flags)
{
  g_autofree gchar *path = g_strconcat (entry, STAMP_SUFFIX, NULL);

  return open (path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0644);
}

static gboolean
has_stamp (const gchar *entry, const gchar *stamp)
{
  g_auto (StenoFd) fd = stamp ? open_stamp (entry, O_RDONLY) : -1;
  g_autofree gchar *stored = g_strdup (stamp);

  return fd >= 0 && steno_read_at (fd, stored, strlen (stamp), 0) && g_str_equal (stored, stamp);
}

/* A torn or missing stamp only costs a check. */
static void
write_stamp (const gchar *entry, const gchar *stamp)
{
  g_auto (StenoFd) fd = stamp ? open_stamp (entry, O_WRONLY | O_CREAT | O_TRUNC) : -1;

  if (fd >= 0)
    steno_write_all (fd, stamp, strlen (stamp));
}

static gboolean
is_whole (const gchar *path, gint fd, GBytes *mapped, const struct stat *status,
    const Footer *footer, GCancellable *cancellable)
{
  g_autofree gchar *stamp = make_stamp (fd, footer);
  gboolean is_stamped = has_stamp (path, stamp);

  /* The modification time records use, since access times are often switched off. */
  if (time (NULL) - status->st_mtime > DAY_S && futimens (fd, NULL) == 0) {
    g_free (stamp);
    stamp = make_stamp (fd, footer);
  } else if (is_stamped) {
    return TRUE;
  }
  if (!is_stamped && !checksum_matches (fd, mapped, footer, cancellable))
    return FALSE;
  write_stamp (path, stamp);
  return TRUE;
}

static GBytes *
load_entry (const gchar *kind, const gchar *key, GCancellable *cancellable)
{
  g_autofree gchar *path = entry_path (kind, key);
  g_auto (StenoFd) fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  g_autoptr (GBytes) mapped = NULL;
  struct stat status;
  Footer footer;

  if (fd < 0 || fstat (fd, &status) != 0)
    return NULL;
  if (read_footer (fd, status.st_size, key, &footer))
    mapped = map_bytes (fd, footer.data_bytes);
  if (!mapped || !is_whole (path, fd, mapped, &status, &footer, cancellable)) {
    g_debug ("%s is stale or damaged", path);
    return NULL;
  }
  return g_steal_pointer (&mapped);
}

GBytes *
steno_cache_file_load (const gchar *kind, const gchar *key)
{
  return load_entry (kind, key, NULL);
}

/* Removes what killed writers left behind, and the entries of models and releases long gone. */
static void
sweep (const gchar *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const gchar *name;

  while (dir && (name = g_dir_read_name (dir))) {
    g_autofree gchar *path = g_build_filename (folder, name, NULL);
    GStatBuf status;
    gint64 age_s = g_lstat (path, &status) == 0 ? time (NULL) - status.st_mtime : 0;

    if ((g_str_has_suffix (name, TEMPORARY_SUFFIX) && age_s > ABANDONED_FILE_AGE_S) ||
        ((g_str_has_suffix (name, ENTRY_SUFFIX) || g_str_has_suffix (name, STAMP_SUFFIX)) &&
            age_s > UNUSED_ENTRY_AGE_S))
      g_unlink (path);
  }
}

/* An entry on its way to disk. After a failure fd is -1, and every call fails. */
typedef struct {
  const gchar *key;
  gchar *path;
  gchar *temporary; /* NULL once renamed */
  StenoFd fd;
  XXH3_state_t *hash;
  gsize size;
  gsize n_written;
} Writer;

static void
writer_clear (Writer *writer)
{
  if (writer->fd >= 0 && writer->temporary)
    g_unlink (writer->temporary);
  steno_fd_clear (&writer->fd);
  g_clear_pointer (&writer->path, g_free);
  g_clear_pointer (&writer->temporary, g_free);
  g_clear_pointer (&writer->hash, XXH3_freeState);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

static gboolean
writer_fail (Writer *writer)
{
  if (writer->path)
    g_debug ("Cannot write %s: %s", writer->path, g_strerror (errno));
  writer_clear (writer);
  return FALSE;
}

/* Some file systems give no sizes. */
static gboolean
has_room (gint fd, gsize size)
{
  struct statvfs disk;

  if (fstatvfs (fd, &disk) != 0 || disk.f_blocks == 0 ||
      (guint64) disk.f_bavail * disk.f_frsize > size)
    return TRUE;
  errno = ENOSPC;
  return FALSE;
}

static Writer
writer_open (const gchar *kind, const gchar *key, gsize size)
{
  Writer writer = { .key = key, .fd = -1, .size = size };
  g_autofree gchar *folder = NULL;

  if (!key)
    return writer;
  writer.path = entry_path (kind, key);
  writer.temporary = g_strconcat (writer.path, ".XXXXXX" TEMPORARY_SUFFIX, NULL);
  writer.hash = XXH3_createState ();
  folder = g_path_get_dirname (writer.path);
  g_mkdir_with_parents (folder, 0755);
  sweep (folder);
  writer.fd = g_mkstemp_full (writer.temporary, O_RDWR | O_CLOEXEC, 0644);
  if (writer.fd < 0 || !has_room (writer.fd, size) || !writer.hash ||
      XXH3_64bits_reset (writer.hash) != XXH_OK)
    writer_fail (&writer);
  return writer;
}

/* A large entry must be on the disk before it is stamped. Keeping up with the writes makes the last
 * wait, which cannot be cancelled, a short one. */
static gboolean
write_back (const Writer *writer)
{
  const gsize end = writer->n_written;
  gboolean ok = sync_file_range (writer->fd, 0, (off_t) end, SYNC_FILE_RANGE_WRITE) == 0;

  if (ok && end > MAX_DIRTY_BYTES)
    ok = sync_file_range (
             writer->fd, 0, (off_t) (end - MAX_DIRTY_BYTES), SYNC_FILE_RANGE_WAIT_BEFORE) == 0;
  return ok || (errno != EIO && errno != ENOSPC);
}

/* Writes the whole chunks among the first @n_ready bytes, or at the end all that is left. */
static gboolean
writer_advance (Writer *writer, const guint8 *data, gsize n_ready, GCancellable *cancellable)
{
  const gsize end = n_ready == writer->size ? n_ready : n_ready / WRITE_BYTES * WRITE_BYTES;

  while (writer->fd >= 0 && writer->n_written < end) {
    const guint8 *chunk = data + writer->n_written;
    const gsize size = MIN (WRITE_BYTES, end - writer->n_written);

    writer->n_written += size;
    if (g_cancellable_is_cancelled (cancellable) || !steno_write_all (writer->fd, chunk, size) ||
        XXH3_64bits_update (writer->hash, chunk, size) != XXH_OK ||
        (writer->size >= STENO_CACHE_LARGE_BYTES && !write_back (writer)))
      return writer_fail (writer);
  }
  return writer->fd >= 0;
}

/* Leaves the entry open. A small one is not synced: the checksum catches a torn file. */
static gboolean
writer_commit (Writer *writer)
{
  g_autofree gchar *stamp = NULL;

  if (writer->fd < 0)
    return FALSE;

  const Footer footer = {
    .magic = MAGIC,
    .version = FORMAT_VERSION,
    .key_bytes = strlen (writer->key),
    .data_bytes = writer->size,
    .checksum = XXH3_64bits_digest (writer->hash),
  };

  if (!steno_write_all (writer->fd, writer->key, footer.key_bytes) ||
      !steno_write_all (writer->fd, &footer, sizeof footer) ||
      (writer->size >= STENO_CACHE_LARGE_BYTES && fdatasync (writer->fd) != 0) ||
      g_rename (writer->temporary, writer->path) != 0)
    return writer_fail (writer);
  g_clear_pointer (&writer->temporary, g_free);
  stamp = make_stamp (writer->fd, &footer);
  write_stamp (writer->path, stamp);
  return TRUE;
}

gboolean
steno_cache_file_save (const gchar *kind, const gchar *key, gconstpointer data, gsize size)
{
  g_auto (Writer) writer = writer_open (kind, key, size);

  return writer_advance (&writer, data, size, NULL) && writer_commit (&writer);
}

static GBytes *
allocate (const gchar *kind, gsize size, GError **error)
{
  GBytes *memory = map_bytes (-1, size);

  if (!memory)
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
        "Cannot allocate %" G_GSIZE_FORMAT " MB for the model's %s. Free some memory or choose a "
        "smaller model.",
        size / 1000000, kind);
  return memory;
}

/* Returns the entry. If it cannot be written after some of it has left memory, it sets @is_lost in
 * place of @error. */
static GBytes *
fill_entry (const gchar *kind, const gchar *key, gsize size, StenoCachePartFunc fill,
    gpointer user_data, gboolean *is_lost, GCancellable *cancellable, GError **error)
{
  g_autoptr (GBytes) memory = allocate (kind, size, error);
  g_auto (Writer) writer = writer_open (kind, memory ? key : NULL, size);
  guint8 *data = memory ? (guint8 *) g_bytes_get_data (memory, NULL) : NULL;
  gsize n_filled = 0, n_released = 0;
  GBytes *mapped;

  if (!memory)
    return NULL;
  while (n_filled < size && (writer.fd >= 0 || n_released == 0)) {
    if (!fill (data, &n_filled, user_data, error))
      return NULL;
    if (writer_advance (&writer, data, n_filled, cancellable) && n_filled < size) {
      madvise (data + n_released, writer.n_written - n_released, MADV_DONTNEED);
      n_released = writer.n_written;
    }
  }

  /* The file's pages can be shared and evicted, and none is resident until the memory has gone. */
  mapped = writer_commit (&writer) ? map_bytes (writer.fd, size) : NULL;
  if (mapped || (key && g_cancellable_set_error_if_cancelled (cancellable, error)))
    return mapped;
  *is_lost = n_released > 0;
  return *is_lost ? NULL : g_steal_pointer (&memory);
}

GBytes *
steno_cache_file_obtain_in_parts (const gchar *kind, const gchar *key, gsize size,
    StenoCachePartFunc fill, gpointer user_data, GCancellable *cancellable, GError **error)
{
  g_autoptr (GBytes) stored = key ? load_entry (kind, key, cancellable) : NULL;
  gboolean is_lost = FALSE;
  GBytes *entry;

  if (stored && g_bytes_get_size (stored) == size)
    return g_steal_pointer (&stored);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;
  entry = fill_entry (kind, key, size, fill, user_data, &is_lost, cancellable, error);
  return is_lost ? fill_entry (kind, NULL, size, fill, user_data, &is_lost, cancellable, error)
                 : entry;
}

typedef struct {
  StenoCacheFillFunc fill;
  gpointer user_data;
  gsize size;
} OnePart;

static gboolean
fill_one_part (gpointer data, gsize *n_filled, gpointer user_data, GError **error)
{
  const OnePart *part = user_data;

  *n_filled = part->size;
  return part->fill (data, part->user_data, error);
}

GBytes *
steno_cache_file_obtain (const gchar *kind, const gchar *key, gsize size, StenoCacheFillFunc fill,
    gpointer user_data, GCancellable *cancellable, GError **error)
{
  OnePart part = { .fill = fill, .user_data = user_data, .size = size };

  return steno_cache_file_obtain_in_parts (
      kind, key, size, fill_one_part, &part, cancellable, error);
}

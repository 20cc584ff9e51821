/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A cache file is its data, then its key, then a footer: data at offset 0 maps page-aligned
 * whatever the page size. Files are written with write() and never changed once they have their
 * name, so neither a full disk nor another writer can fault a mapping.
 */
#include "base/cache-file.h"

#include "base/io.h"
#include "steno.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#define MAGIC "STENOCF"
#define FORMAT_VERSION 1
#define ENTRY_SUFFIX ".bin"
#define TEMPORARY_SUFFIX ".part"
#define CHUNK_BYTES ((gsize) 128 << 10) /* stays in the L2 cache between reading and hashing */
#define WRITE_BYTES ((gsize) 8 << 20)   /* whole huge pages, and soon done */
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

/* Maps the start of @fd read-only, or zeroed writable memory if @fd is -1. */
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
  return g_bytes_new_with_free_func (
      mapping.data, size, mapping_free, g_memdup2 (&mapping, sizeof mapping));
}

static gchar *
entry_path (const gchar *kind, const gchar *key)
{
  return g_strdup_printf ("%s/steno/%s-%016" G_GINT64_MODIFIER "x" ENTRY_SUFFIX,
      steno_get_user_cache_folder (), kind, (guint64) XXH3_64bits (key, strlen (key)));
}

/* Reads rather than maps, so that pages the caller never touches never become resident. */
static gboolean
checksum_matches (gint fd, const Footer *footer, GCancellable *cancellable)
{
  g_autofree guint8 *chunk = g_malloc (CHUNK_BYTES);
  XXH3_state_t *state = XXH3_createState ();
  gboolean ok = state && XXH3_64bits_reset (state) == XXH_OK;

  for (guint64 done = 0; ok && done < footer->data_bytes; done += CHUNK_BYTES) {
    gsize size = MIN (CHUNK_BYTES, footer->data_bytes - done);

    ok = !g_cancellable_is_cancelled (cancellable) && steno_read_at (fd, chunk, size, done) &&
        XXH3_64bits_update (state, chunk, size) == XXH_OK;
  }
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

static GBytes *
load_entry (const gchar *kind, const gchar *key, GCancellable *cancellable)
{
  g_autofree gchar *path = entry_path (kind, key);
  g_auto (StenoFd) fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status;
  Footer footer;

  if (fd < 0 || fstat (fd, &status) != 0)
    return NULL;
  if (!read_footer (fd, status.st_size, key, &footer) ||
      !checksum_matches (fd, &footer, cancellable)) {
    g_debug ("%s is stale or damaged", path);
    return NULL;
  }
  /* The modification time records use, since access times are often switched off. */
  if (time (NULL) - status.st_mtime > DAY_S)
    futimens (fd, NULL);
  return map_bytes (fd, footer.data_bytes);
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
        (g_str_has_suffix (name, ENTRY_SUFFIX) && age_s > UNUSED_ENTRY_AGE_S))
      g_unlink (path);
  }
}

static gboolean
write_data (gint fd, const guint8 *data, Footer *footer, GCancellable *cancellable)
{
  XXH3_state_t *state = XXH3_createState ();
  gboolean ok = state && XXH3_64bits_reset (state) == XXH_OK;

  for (guint64 done = 0; ok && done < footer->data_bytes; done += WRITE_BYTES) {
    gsize size = MIN (WRITE_BYTES, footer->data_bytes - done);

    ok = !g_cancellable_is_cancelled (cancellable) && steno_write_all (fd, data + done, size) &&
        XXH3_64bits_update (state, data + done, size) == XXH_OK;
  }
  footer->checksum = ok ? XXH3_64bits_digest (state) : 0;
  XXH3_freeState (state);
  return ok;
}

/* Returns the new entry, open, or -1. There is no fsync: the checksum catches a torn file. */
static StenoFd
write_entry (
    const gchar *kind, const gchar *key, gconstpointer data, gsize size, GCancellable *cancellable)
{
  g_autofree gchar *path = entry_path (kind, key);
  g_autofree gchar *folder = g_path_get_dirname (path);
  g_autofree gchar *temporary = g_strconcat (path, ".XXXXXX" TEMPORARY_SUFFIX, NULL);
  Footer footer = { MAGIC, FORMAT_VERSION, strlen (key), size };
  StenoFd fd;

  g_mkdir_with_parents (folder, 0755);
  sweep (folder);
  fd = g_mkstemp_full (temporary, O_RDWR | O_CLOEXEC, 0644);
  if (fd >= 0 && write_data (fd, data, &footer, cancellable) &&
      steno_write_all (fd, key, footer.key_bytes) && steno_write_all (fd, &footer, sizeof footer) &&
      g_rename (temporary, path) == 0)
    return fd;

  g_debug ("Cannot write %s: %s", path, g_strerror (errno));
  if (fd >= 0)
    g_unlink (temporary);
  steno_fd_clear (&fd);
  return -1;
}

gboolean
steno_cache_file_save (const gchar *kind, const gchar *key, gconstpointer data, gsize size)
{
  g_auto (StenoFd) fd = write_entry (kind, key, data, size, NULL);

  return fd >= 0;
}

GBytes *
steno_cache_file_obtain (const gchar *kind, const gchar *key, gsize size, StenoCacheFillFunc fill,
    gpointer user_data, GCancellable *cancellable, GError **error)
{
  g_autoptr (GBytes) stored = key ? load_entry (kind, key, cancellable) : NULL;
  g_autoptr (GBytes) memory = NULL;
  g_auto (StenoFd) fd = -1;
  GBytes *mapped;
  gpointer data;

  if (stored && g_bytes_get_size (stored) == size)
    return g_steal_pointer (&stored);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  memory = map_bytes (-1, size);
  if (!memory) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
        "Cannot allocate %" G_GSIZE_FORMAT " MB for the model's %s. Free some memory or choose a "
        "smaller model.",
        size / 1000000, kind);
    return NULL;
  }
  data = (gpointer) g_bytes_get_data (memory, NULL);
  if (!fill (data, user_data, error))
    return NULL;

  /* The file's pages can be shared and evicted, and none is resident until the memory has gone. */
  fd = key ? write_entry (kind, key, data, size, cancellable) : -1;
  if (fd < 0 && g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;
  mapped = fd >= 0 ? map_bytes (fd, size) : NULL;
  return mapped ? mapped : g_steal_pointer (&memory);
}

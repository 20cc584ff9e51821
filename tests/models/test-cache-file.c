/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Cache files: reuse, damage, full and unwritable disks, racing writers and sweeping.
 */
#include "common.h"

#include "base/cache-file.h"

#include <sys/resource.h>
#include <utime.h>

#define ENTRY_BYTES 300001

typedef struct {
  StenoTestFolder *cache;
  gchar *previous_cache;
  gint n_fills;
} Fixture;

static void
set_up (Fixture *f, gconstpointer unused)
{
  f->previous_cache = g_strdup (g_getenv ("XDG_CACHE_HOME"));
  f->cache = steno_test_use_private_cache ();
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  g_setenv ("XDG_CACHE_HOME", f->previous_cache, TRUE);
  g_free (f->previous_cache);
  steno_test_folder_free (f->cache);
}

static gboolean
fill (gpointer data, gpointer user_data, GError **error)
{
  guint8 *bytes = data;

  g_atomic_int_inc (&((Fixture *) user_data)->n_fills);
  for (gsize i = 0; i < ENTRY_BYTES; i++)
    bytes[i] += i % 251;
  return TRUE;
}

static void
obtain (Fixture *f, const gchar *key)
{
  g_autoptr (GBytes) entry =
      steno_cache_file_obtain ("test", key, ENTRY_BYTES, fill, f, NULL, NULL);
  const guint8 *bytes = g_bytes_get_data (entry, NULL);

  g_assert_cmpuint (g_bytes_get_size (entry), ==, ENTRY_BYTES);
  g_assert_cmpuint ((guintptr) bytes % sysconf (_SC_PAGESIZE), ==, 0);
  for (gsize i = 0; i < ENTRY_BYTES; i++)
    g_assert_true (bytes[i] == i % 251);
}

static void
test_reuse (Fixture *f, gconstpointer unused)
{
  obtain (f, "a");
  obtain (f, "a");
  g_assert_cmpint (f->n_fills, ==, 1);
  obtain (f, NULL);
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 1);

  g_assert_true (steno_cache_file_save ("test", "b", "another size", 12));
  obtain (f, "b");
  g_assert_cmpint (f->n_fills, ==, 3);
  g_assert_null (steno_cache_file_load ("other", "a"));
}

static void
test_damage (Fixture *f, gconstpointer unused)
{
  g_auto (GStrv) paths = NULL;
  g_autoptr (GString) file = NULL;

  obtain (f, "key");
  paths = find_files (f->cache, "steno/*");
  file = read_file (paths[0], NULL);
  /* Some of the data, and every byte of the key and the footer. */
  for (gsize i = 0; i < file->len; i += i < ENTRY_BYTES - 1 ? 50000 : 1) {
    file->str[i] ^= 1;
    steno_test_write_file (paths[0], NULL, file->str, (gssize) file->len);
    g_assert_null (steno_cache_file_load ("test", "key"));
    file->str[i] ^= 1;
    steno_test_write_file (paths[0], NULL, file->str, (gssize) i);
    g_assert_null (steno_cache_file_load ("test", "key"));
  }
  obtain (f, "key");
  obtain (f, "key");
  g_assert_cmpint (f->n_fills, ==, 2);
}

static gboolean
fill_and_cancel (gpointer data, gpointer cancellable, GError **error)
{
  g_cancellable_cancel (cancellable);
  return TRUE;
}

/* For a large model, writing and checking each take seconds. */
static void
test_cancelled (Fixture *f, gconstpointer unused)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  g_assert_null (steno_cache_file_obtain (
      "test", "a", ENTRY_BYTES, fill_and_cancel, cancellable, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 0);
  g_clear_error (&error);

  obtain (f, "a");
  g_assert_null (steno_cache_file_obtain ("test", "a", ENTRY_BYTES, fill, f, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  obtain (f, "a");
  g_assert_cmpint (f->n_fills, ==, 1);
}

static void
test_full_disk (Fixture *f, gconstpointer unused)
{
  struct rlimit limit;

  disk_room_bytes = ENTRY_BYTES / 2;
  obtain (f, "a");
  g_assert_false (steno_cache_file_save ("test", "b", "data", 4));
  disk_room_bytes = -1;

  g_assert_no_errno (getrlimit (RLIMIT_FSIZE, &limit));
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &(struct rlimit){ ENTRY_BYTES / 2, limit.rlim_max }));
  obtain (f, "a");
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &limit));
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 0);
}

/* A file in the folder's place stops root too, as permissions would not. */
static void
test_unwritable (Fixture *f, gconstpointer unused)
{
  steno_test_write_file (f->cache, "steno", "", 0);
  obtain (f, "a");
  obtain (f, "a");
  g_assert_cmpint (f->n_fills, ==, 2);
}

static gboolean
refuse_to_fill (gpointer data, gpointer user_data, GError **error)
{
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_BAD_MODEL, "refused");
  return FALSE;
}

static void
test_failure (Fixture *f, gconstpointer unused)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (steno_cache_file_obtain ("test", "a", 10, refuse_to_fill, NULL, NULL, &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "refused");
  g_assert_null (steno_cache_file_obtain ("test", "a", G_MAXSIZE / 2, fill, f, NULL, &error));
  expect_error (&error, STENO_ERROR_OUT_OF_MEMORY, "Cannot allocate*smaller model.");
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 0);
}

static gpointer
race (gpointer user_data)
{
  for (guint i = 0; i < 10; i++) {
    g_assert_true (steno_cache_file_save ("test", "a", "another size", 12));
    obtain (user_data, "a");
  }
  return NULL;
}

static void
test_racing_writers (Fixture *f, gconstpointer unused)
{
  GThread *threads[4];

  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("writer", race, f);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    g_thread_join (threads[i]);
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 1);
}

static void
test_sweep (Fixture *f, gconstpointer unused)
{
  g_auto (GStrv) old = NULL;

  obtain (f, "used");
  obtain (f, "unused");
  steno_test_write_file (f->cache, "steno/abandoned.part", "", 0);
  steno_test_write_file (f->cache, "steno/notes.txt", "", 0);
  old = find_files (f->cache, "steno/*");
  for (gchar **path = old; *path; path++)
    g_assert_no_errno (utime (*path, &(struct utimbuf){ 1000, 1000 }));
  steno_test_write_file (f->cache, "steno/being-written.part", "", 0);

  obtain (f, "used");
  obtain (f, "new");
  obtain (f, "used");
  g_assert_cmpint (f->n_fills, ==, 3);
  g_assert_null (steno_cache_file_load ("test", "unused"));
  g_assert_cmpuint (count_files (f->cache, "steno/abandoned.part"), ==, 0);
  g_assert_cmpuint (count_files (f->cache, "steno/*"), ==, 4);
}

static void
test_not_resident (Fixture *f, gconstpointer unused)
{
  g_autoptr (GBytes) entry = steno_cache_file_obtain ("test", "a", 8 << 20, fill, f, NULL, NULL);
  g_autoptr (GBytes) again = steno_cache_file_load ("test", "a");
  g_autoptr (GString) maps = read_file ("/proc/self", "smaps");
  guint n_mappings = 0;

  g_assert_true (entry && again);
  for (const gchar *at = maps->str; (at = strstr (at, f->cache)); n_mappings++) {
    at = strstr (at, "\nRss:");
    g_assert_cmpuint (g_ascii_strtoull (at + strlen ("\nRss:"), NULL, 10), ==, 0);
  }
  g_assert_cmpuint (n_mappings, ==, 2);
}

static void
test_huge_pages (Fixture *f, gconstpointer unused)
{
  g_autoptr (GBytes) entry = steno_cache_file_obtain ("test", "a", 8 << 20, fill, f, NULL, NULL);
  g_autoptr (GString) maps = read_file ("/proc/self", "smaps");
  const gchar *flags = strstr (strstr (maps->str, f->cache), "\nVmFlags:") + 1;

  g_assert_nonnull (entry);
  if (g_file_test ("/sys/kernel/mm/transparent_hugepage", G_FILE_TEST_EXISTS))
    g_assert_nonnull (g_strstr_len (flags, (gssize) strcspn (flags, "\n"), " hg"));
  else
    g_test_skip ("this kernel has no transparent huge pages");
}

void
add_cache_file_tests (void)
{
  g_test_add ("/cache-file/reuse", Fixture, NULL, set_up, test_reuse, tear_down);
  g_test_add ("/cache-file/damage", Fixture, NULL, set_up, test_damage, tear_down);
  g_test_add ("/cache-file/cancelled", Fixture, NULL, set_up, test_cancelled, tear_down);
  g_test_add ("/cache-file/full-disk", Fixture, NULL, set_up, test_full_disk, tear_down);
  g_test_add ("/cache-file/unwritable", Fixture, NULL, set_up, test_unwritable, tear_down);
  g_test_add ("/cache-file/failure", Fixture, NULL, set_up, test_failure, tear_down);
  g_test_add ("/cache-file/racing-writers", Fixture, NULL, set_up, test_racing_writers, tear_down);
  g_test_add ("/cache-file/sweep", Fixture, NULL, set_up, test_sweep, tear_down);
  g_test_add ("/cache-file/not-resident", Fixture, NULL, set_up, test_not_resident, tear_down);
  g_test_add ("/cache-file/huge-pages", Fixture, NULL, set_up, test_huge_pages, tear_down);
}

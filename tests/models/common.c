/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the tests of models share.
 */
#include "common.h"

#include <glib/gstdio.h>
#include <glob.h>

gssize disk_room_bytes = -1;
gboolean disk_lacks_links;

/* The linker's --wrap sends the engine's calls here. */
gssize __real_write (gint fd, gconstpointer data, gsize size);
gssize __wrap_write (gint fd, gconstpointer data, gsize size);
gint __real_symlink (const gchar *target, const gchar *path);
gint __wrap_symlink (const gchar *target, const gchar *path);

gssize
__wrap_write (gint fd, gconstpointer data, gsize size)
{
  if (disk_room_bytes == 0) {
    errno = ENOSPC;
    return -1;
  }
  if (disk_room_bytes > 0) {
    size = MIN (size, (gsize) disk_room_bytes);
    disk_room_bytes -= (gssize) size;
  }
  return __real_write (fd, data, size);
}

gint
__wrap_symlink (const gchar *target, const gchar *path)
{
  errno = EPERM;
  return disk_lacks_links ? -1 : __real_symlink (target, path);
}

StenoTestCheckpoint
mini_shape (void)
{
  StenoTestCheckpoint shape;

  g_assert_true (steno_test_checkpoint_init (&shape, "mini"));
  return shape;
}

StenoTestFolder *
write_checkpoint (const StenoTestCheckpoint *shape)
{
  StenoTestFolder *folder = steno_test_folder_new ();

  steno_test_checkpoint_write (shape, folder);
  return folder;
}

StenoWhisperCheckpoint *
open_checkpoint (const gchar *folder)
{
  g_autoptr (GError) error = NULL;
  StenoWhisperCheckpoint *checkpoint = steno_whisper_checkpoint_open (folder, NULL, &error);

  g_assert_no_error (error);
  return checkpoint;
}

GString *
read_file (const gchar *folder, const gchar *name)
{
  g_autofree gchar *path = g_build_filename (folder, name, NULL);
  g_autofree gchar *data = NULL;
  g_autoptr (GError) error = NULL;
  gsize size = 0;

  g_file_get_contents (path, &data, &size, &error);
  g_assert_no_error (error);
  return g_string_new_len (data, (gssize) size);
}

void
edit_file (const gchar *folder, const gchar *name, const gchar *old_text, const gchar *new_text)
{
  g_autoptr (GString) file = read_file (folder, name);

  if (g_str_has_suffix (name, ".safetensors")) {
    guint64 size = *(guint64 *) file->str;
    g_autoptr (GString) header = g_string_new_len (file->str + sizeof size, (gssize) size);

    g_assert_cmpuint (g_string_replace (header, old_text, new_text, 0), >, 0);
    g_string_erase (file, sizeof size, (gssize) size);
    g_string_insert (file, sizeof size, header->str);
    *(guint64 *) file->str = header->len;
  } else {
    g_assert_cmpuint (g_string_replace (file, old_text, new_text, 0), >, 0);
  }
  steno_test_write_file (folder, name, file->str, (gssize) file->len);
}

void
remove_file (const gchar *folder, const gchar *name)
{
  g_autofree gchar *path = g_build_filename (folder, name, NULL);

  g_assert_no_errno (g_remove (path));
}

GStrv
find_files (const gchar *folder, const gchar *pattern)
{
  g_autofree gchar *whole = g_build_filename (folder, pattern, NULL);
  glob_t found = { 0 };
  GStrv paths =
      glob (whole, 0, NULL, &found) == 0 ? g_strdupv (found.gl_pathv) : g_new0 (gchar *, 1);

  globfree (&found);
  return paths;
}

guint
count_files (const gchar *folder, const gchar *pattern)
{
  g_auto (GStrv) paths = find_files (folder, pattern);

  return g_strv_length (paths);
}

void
expect_error (GError **error, StenoError code, const gchar *pattern)
{
  g_assert_error (*error, STENO_ERROR, (gint) code);
  g_test_message ("%s", (*error)->message);
  if (!g_pattern_match_simple (pattern, (*error)->message))
    g_error ("\"%s\" does not match \"%s\"", (*error)->message, pattern);
  g_clear_error (error);
}

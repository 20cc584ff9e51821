/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Temporary folders.
 */
#include "support.h"

#include <ftw.h>
#include <stdio.h>

StenoTestFolder *
steno_test_folder_new (void)
{
  g_autoptr (GError) error = NULL;
  gchar *folder = g_dir_make_tmp ("steno-test-XXXXXX", &error);

  g_assert_no_error (error);
  return folder;
}

static gint
remove_entry (const gchar *path, const struct stat *status, gint type, struct FTW *walk)
{
  return remove (path);
}

void
steno_test_folder_free (StenoTestFolder *folder)
{
  nftw (folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  g_free (folder);
}

void
steno_test_write_file (const gchar *folder, const gchar *name, gconstpointer data, gssize size)
{
  g_autofree gchar *path = g_build_filename (folder, name, NULL);
  g_autoptr (GError) error = NULL;

  /* A new file needs no fsync to replace the old one safely. */
  (void) remove (path);
  g_file_set_contents_full (path, data, size, G_FILE_SET_CONTENTS_NONE, 0666, &error);
  g_assert_no_error (error);
}

StenoTestFolder *
steno_test_use_private_cache (void)
{
  g_autofree gchar *hub_home = g_build_filename (g_get_user_cache_dir (), "huggingface", NULL);
  StenoTestFolder *folder = steno_test_folder_new ();

  g_setenv ("HF_HOME", hub_home, FALSE);
  g_setenv ("XDG_CACHE_HOME", folder, TRUE);
  return folder;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What a model may be called: a folder, a file in it, an alias or an id.
 */
#include "common.h"

#include <glib/gstdio.h>

static void
expect_folder (const gchar *model, const gchar *expected)
{
  g_autoptr (GError) error = NULL;
  g_autofree gchar *folder = steno_model_fetch (model, NULL, NULL, NULL, &error);

  g_assert_no_error (error);
  g_assert_cmpstr (folder, ==, expected);
}

static void
test_folders (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  const gchar *tiny = steno_test_get_tiny_model ();
  g_autoptr (StenoTestFolder) parent = steno_test_folder_new ();
  g_autofree gchar *previous = g_get_current_dir ();
  g_autofree gchar *spaced = NULL;
  g_autofree gchar *hiding = NULL;

  g_assert_no_errno (g_chdir (parent));
  spaced = g_canonicalize_filename ("my mödel", NULL);
  hiding = g_canonicalize_filename ("tiny", NULL);
  steno_test_checkpoint_write (&shape, spaced);
  expect_folder (spaced, spaced);
  expect_folder ("./my mödel/", spaced);
  expect_folder ("my mödel/model.safetensors", spaced);

  g_assert_no_errno (g_mkdir (hiding, 0777));
  expect_folder ("Tiny", tiny);
  expect_folder ("openai/whisper-tiny", tiny);
  steno_test_checkpoint_write (&shape, hiding);
  expect_folder ("tiny", hiding);
  g_assert_no_errno (g_chdir (previous));
}

static void
test_unknown (void)
{
  static const gchar *const names[] = { "", "bsae", "/no/such/folder", "./missing", "~/no such",
    "a/b/c", "../../x", "a/..", "a/b--c", "a/b?c", "a/b\n", "\xff/x" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++) {
    g_autoptr (GError) error = NULL;

    g_assert_null (steno_model_fetch (names[i], NULL, NULL, NULL, &error));
    expect_error (&error, STENO_ERROR_MODEL_NOT_FOUND, "There is no model*tiny, base, small*");
  }
}

static void
test_other_files (void)
{
  static const struct {
    const gchar *name;
    const gchar *contents;
    const gchar *message;
  } cases[] = {
    { "ggml-base.bin", "lmgg\x99\xca", "*ggml-base.bin: this is a ggml file*safetensors*" },
    { "base.pt", "PK\x03\x04", "*base.pt: this is a PyTorch file*safetensors*" },
    { "speech.wav", "RIFF", "*speech.wav: this is a file, not*folder*" },
  };
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *path = g_build_filename (folder, cases[i].name, NULL);
    g_autoptr (GError) error = NULL;

    steno_test_write_file (folder, cases[i].name, cases[i].contents, -1);
    g_assert_null (steno_model_fetch (path, NULL, NULL, NULL, &error));
    expect_error (&error, STENO_ERROR_BAD_MODEL, cases[i].message);
  }
}

void
add_name_tests (void)
{
  g_test_add_func ("/names/folders", test_folders);
  g_test_add_func ("/names/unknown", test_unknown);
  g_test_add_func ("/names/other-files", test_other_files);
}

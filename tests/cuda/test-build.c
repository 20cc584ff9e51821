/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the real toolkit says of our build: kernels for every target with no spills, and names that
 * NVIDIA's libraries export. Usage: test-build RESOURCE_REPORT MODULE TOOLKIT_FOLDER TARGET...
 */
#include "backends/cuda/driver.h"
#include "kernels/cuda/arguments.h"

static gchar **arguments;

static gchar *
output_of (const gchar *program, const gchar *option, const gchar *path)
{
  const gchar *argv[] = { program, option, path, NULL };
  g_autoptr (GError) error = NULL;
  gchar *output = NULL;

  g_spawn_sync (
      NULL, (gchar **) argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, NULL, &error);
  g_assert_no_error (error);
  return output;
}

static void
test_no_spills (void)
{
#define KERNEL_NAME(name, Arguments) "steno_" #name,
  static const gchar *const kernels[] = { STENO_CUDA_KERNELS (KERNEL_NAME) };
  g_autofree gchar *report = NULL;

  g_assert_true (g_file_get_contents (arguments[1], &report, NULL, NULL));
  g_assert_nonnull (arguments[4]);
  for (gchar **target = arguments + 4; *target; target++) {
    for (guint i = 0; i < G_N_ELEMENTS (kernels); i++) {
      g_autofree gchar *pattern = g_strdup_printf (
          "entry function '%s' for '%s'\n.*\n +0 bytes stack frame, 0 bytes spill stores, 0 bytes",
          kernels[i], *target);

      if (!g_regex_match_simple (pattern, report, 0, 0))
        g_test_fail_printf ("%s for %s is missing, or spills", kernels[i], *target);
    }
  }
}

static void
assert_exported (const gchar *file, const gchar *const *names)
{
  static const gchar *const folders[] = { "lib64", "lib", "lib/x86_64-linux-gnu" };
  g_autofree gchar *symbols = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (folders) && !symbols; i++) {
    g_autofree gchar *path = g_build_filename (arguments[3], folders[i], file, NULL);

    if (g_file_test (path, G_FILE_TEST_EXISTS))
      symbols = output_of ("nm", "-D", path);
  }
  if (!symbols) {
    g_test_skip_printf ("The CUDA toolkit has no %s", file);
    return;
  }
  for (; *names; names++) {
    g_autofree gchar *pattern = g_strdup_printf (" T %s(@|\n)", *names);

    if (!g_regex_match_simple (pattern, symbols, 0, 0))
      g_test_fail_printf ("%s lacks %s", file, *names);
  }
}

#define CALL_NAME(name) G_STRINGIFY (name),

static void
test_driver_names (void)
{
  static const gchar *const names[] = { STENO_CUDA_DRIVER_CALLS (CALL_NAME) NULL };

  g_assert_true (g_strv_contains (names, "cuMemAlloc_v2"));
  assert_exported ("stubs/libcuda.so", names);
}

static void
test_cublas_names (void)
{
  static const gchar *const names[] = { STENO_CUDA_BLAS_CALLS (CALL_NAME) NULL };

  assert_exported ("libcublas.so", names);
}

static void
test_needs_no_nvidia_library (void)
{
  g_autofree gchar *section = output_of ("readelf", "-d", arguments[2]);

  g_assert_nonnull (strstr (section, "[libglib-2.0"));
  g_assert_null (strstr (section, "[libcu"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_assert_cmpint (argc, >=, 4);
  arguments = argv;
  g_test_add_func ("/build/no-spills", test_no_spills);
  g_test_add_func ("/build/driver-names", test_driver_names);
  g_test_add_func ("/build/cublas-names", test_cublas_names);
  g_test_add_func ("/build/needs-no-nvidia-library", test_needs_no_nvidia_library);
  return g_test_run ();
}

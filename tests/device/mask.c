/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The backend mask and the registry. What is fixed once a process is tested in a fresh one.
 */
#include "device/mask.h"
#include "rig.h"
#include "tests/support/support.h"

#include <string.h>

#define CPU STENO_BACKEND_MASK_CPU
#define METAL STENO_BACKEND_MASK_METAL
#define ROCM STENO_BACKEND_MASK_ROCM
#define OTHER STENO_BACKEND_MASK_OTHER
#define ALL STENO_BACKEND_MASK_ALL

static void
test_operations (void)
{
  g_assert_cmphex (steno_backend_mask_from_bits (0x80000005), ==, 0x80000005);
  g_assert_cmphex (steno_backend_mask_union (METAL, ROCM), ==, 0x12);
  g_assert_true (steno_backend_mask_contains (ALL, METAL | OTHER));
  g_assert_false (steno_backend_mask_contains (METAL, METAL | OTHER));
  g_assert_cmphex (steno_backend_mask_for_backend (STENO_BACKEND_AUTO), ==, 0xFFFFFFFF);
  g_assert_cmphex (steno_backend_mask_for_backend (STENO_BACKEND_CPU), ==, 0x1);
  g_assert_cmphex (steno_backend_mask_for_backend (STENO_BACKEND_VULKAN), ==, 0x5);
  g_assert_cmphex (steno_backend_mask_for_backend (STENO_BACKEND_CUDA), ==, 0x9);
  g_assert_cmphex (steno_backend_mask_for_backend (STENO_BACKEND_OTHER), ==, 0x80000001);
}

static void
test_parse (void)
{
  g_assert_cmphex (steno_backend_mask_parse (NULL), ==, ALL);
  g_assert_cmphex (steno_backend_mask_parse (" ,\t"), ==, ALL);
  g_assert_cmphex (steno_backend_mask_parse ("cpu,All"), ==, ALL);
  g_assert_cmphex (steno_backend_mask_parse ("Metal, ROCM\tother"), ==, METAL | ROCM | OTHER);
  g_assert_cmphex (steno_backend_mask_parse ("vulkan,,cuda,"), ==, 0xC);

  g_test_expect_message ("steno", G_LOG_LEVEL_WARNING, "*'gpu' 'auto'*cpu, metal, vulkan, cuda*");
  g_assert_cmphex (steno_backend_mask_parse ("gpu rocm auto"), ==, ROCM);
  g_test_expect_message ("steno", G_LOG_LEVEL_WARNING, "*'cdua'*");
  g_assert_cmphex (steno_backend_mask_parse ("cdua"), ==, 0);
  g_test_assert_expected_messages ();
}

/* The kinds of which a module, or for Vulkan and CUDA a driver library, is mapped. */
static StenoBackendMask
get_mapped (void)
{
  g_autofree gchar *maps = NULL;
  StenoBackendMask mask = CPU;

  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  for (guint kind = STENO_BACKEND_METAL; kind < STENO_N_BACKEND_KINDS; kind++) {
    g_autofree gchar *module = g_strconcat ("/libsteno-", steno_backend_kind_get_name (kind), NULL);
    g_autofree gchar *driver = g_strconcat ("/lib", steno_backend_kind_get_name (kind), NULL);

    if (strstr (maps, module) || strstr (maps, driver))
      mask |= steno_backend_mask_for_backend (kind);
  }
  return mask;
}

static StenoDevice *
open_device (StenoBackendMask mask, StenoBackendKind kind, GError **error)
{
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.mask = mask;
  options.backend = kind;
  return steno_device_open (&options, error);
}

static void
assert_opens (StenoBackendMask mask, StenoBackendKind kind, const gchar *prefix)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoDevice) device = open_device (mask, kind, &error);

  g_assert_no_error (error);
  g_assert_true (g_str_has_prefix (steno_device_get_name (device), prefix));
}

static void
assert_refused (StenoBackendMask mask, StenoBackendKind kind, StenoError code, const gchar *pattern)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (open_device (mask, kind, &error));
  rig_assert_error (error, code, pattern);
}

static void
test_masked_code_is_not_mapped (void)
{
  if (!rig_in_fresh_process ())
    return;
  assert_opens (0, STENO_BACKEND_AUTO, "cpu:0 ");
  assert_opens (ALL, STENO_BACKEND_CPU, "cpu:0 ");
  g_ptr_array_unref (steno_list_devices (CPU));
  assert_refused (ROCM, STENO_BACKEND_METAL, STENO_ERROR_NO_DEVICE, "*metal*masked*backend-mask*");
  g_assert_cmphex (get_mapped (), ==, CPU);

  assert_opens (METAL, STENO_BACKEND_AUTO, "metal:0 mock");
  g_assert_cmphex (get_mapped (), ==, CPU | METAL);
  assert_opens (ALL, STENO_BACKEND_OTHER, "other:0 mock");
  g_assert_cmphex (get_mapped (), ==, CPU | METAL | OTHER);
  g_ptr_array_unref (steno_list_devices (ROCM));
  g_assert_cmphex (get_mapped (), ==, CPU | METAL | OTHER | ROCM);
}

static void
test_masks_only_narrow (void)
{
  g_autoptr (GError) error = NULL;

  if (!rig_in_fresh_process ())
    return;
  g_setenv ("TRANSCRIBE_BACKENDS", "metal,rocm", TRUE);
  g_assert_true (steno_set_process_backend_mask (METAL, NULL));
  g_assert_true (steno_set_process_backend_mask (ROCM | OTHER, NULL));
  g_assert_cmphex (steno_backend_mask_get_effective (ALL), ==, CPU | ROCM);
  g_assert_cmphex (steno_backend_mask_get_effective (METAL), ==, CPU);
  g_setenv ("TRANSCRIBE_BACKENDS", "all", TRUE);

  assert_refused (ALL, STENO_BACKEND_METAL, STENO_ERROR_NO_DEVICE, "*masked*process*");
  assert_refused (ALL, STENO_BACKEND_OTHER, STENO_ERROR_NO_DEVICE, "*masked*TRANSCRIBE_BACKENDS*");
  assert_opens (ALL, STENO_BACKEND_AUTO, "rocm:0");
  g_assert_cmphex (get_mapped (), ==, CPU | ROCM);

  g_assert_true (steno_set_process_backend_mask (ROCM | OTHER, NULL));
  g_assert_false (steno_set_process_backend_mask (ALL, &error));
  rig_assert_error (error, STENO_ERROR_INVALID_ARGUMENT, "*fixed*");
}

static void
test_listing (void)
{
  g_autoptr (GPtrArray) list = NULL;
  const StenoDeviceDescription *const *rows;

  if (!rig_in_fresh_process ())
    return;
  rig_get_mock (STENO_BACKEND_METAL)->n_cards = 0;
  rig_get_mock (STENO_BACKEND_OTHER)->n_cards = 2;
  rig_get_mock (STENO_BACKEND_OTHER)->cards[1].type = STENO_DEVICE_INTEGRATED;
  list = steno_list_devices (METAL | OTHER | STENO_BACKEND_MASK_CUDA);
  rows = (gconstpointer) list->pdata;
  g_assert_cmpuint (list->len, ==, 7);
  g_assert_cmpstr (rows[0]->type, ==, "cpu");
  g_assert_nonnull (strstr (rows[1]->unavailable, "no card"));
  g_assert_nonnull (strstr (rows[2]->unavailable, "masked"));
  g_assert_nonnull (strstr (rows[3]->unavailable, "libsteno-cuda.so, is not installed"));
  g_assert_cmpstr (rows[5]->name, ==, "other:0 mock");
  g_assert_cmpstr (rows[6]->name, ==, "other:1 mock");
  g_assert_cmpstr (rows[6]->type, ==, "integrated");
}

static guint
count_warnings_of_auto (StenoBackendMask mask, const gchar *pattern)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoSeat) seat = NULL;
  RigWarnings warnings = { 0 };
  StenoStreamOptions options;

  rig_options_init (&options, STENO_BACKEND_AUTO, &warnings);
  options.device.mask = mask;
  seat = toy_seat_new (context, &options);
  g_assert_true (g_str_has_prefix (toy_seat_get_stats (seat).device, "cpu:0"));
  g_assert_true (g_pattern_match_simple (pattern, warnings.last));
  return warnings.count;
}

static void
test_auto_without_a_gpu (void)
{
  if (!rig_in_fresh_process ())
    return;
  rig_get_mock (STENO_BACKEND_METAL)->n_cards = 0;
  rig_get_mock (STENO_BACKEND_ROCM)->no_sign_of_hardware = TRUE;
  rig_get_mock (STENO_BACKEND_OTHER)->cards[0].type = STENO_DEVICE_SOFTWARE;
  g_assert_cmpuint (count_warnings_of_auto (ALL, ""), ==, 0);
  g_assert_cmpuint (rig_get_mock (STENO_BACKEND_ROCM)->n_enumerations, ==, 0);
  g_assert_cmpuint (count_warnings_of_auto (STENO_BACKEND_MASK_CPU, ""), ==, 0);
  g_assert_cmpuint (count_warnings_of_auto (METAL, "*metal*no card*cpu:0*"), ==, 1);

  assert_opens (ALL, STENO_BACKEND_ROCM, "rocm:0");
  assert_opens (ALL, STENO_BACKEND_OTHER, "other:0");
  assert_refused (ALL, STENO_BACKEND_METAL, STENO_ERROR_NO_DEVICE, "*metal*no card");
}

static void
test_broken_back_ends (void)
{
  g_autoptr (StenoTestFolder) folder = NULL;
  g_autofree gchar *junk = NULL, *path = NULL;

  if (!rig_in_fresh_process ())
    return;
  folder = steno_test_folder_new ();
  junk = g_build_filename (folder, "libsteno-cuda-junk.so", NULL);
  path = g_strconcat (folder, ":" MOCK_FOLDER, NULL);
  g_assert_true (g_file_set_contents (junk, "not a library", -1, NULL));
  g_setenv ("STENO_BACKEND_PATH", path, TRUE);
  rig_get_mock (STENO_BACKEND_METAL)->broken_driver = TRUE;

  g_assert_cmpuint (count_warnings_of_auto (METAL, "*driver too old*cpu:0*"), ==, 1);
  g_assert_cmpuint (count_warnings_of_auto (METAL, ""), ==, 0);
  g_assert_cmpuint (count_warnings_of_auto (STENO_BACKEND_MASK_CUDA, "*junk.so*cpu:0*"), ==, 1);
  assert_refused (ALL, STENO_BACKEND_METAL, STENO_ERROR_DEVICE_FAILED, "*metal*driver too old");
  assert_refused (ALL, STENO_BACKEND_CUDA, STENO_ERROR_DEVICE_FAILED, "*junk.so*remove it");
}

static void
assert_invalid (StenoDeviceOptions *options, const gchar *pattern)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (steno_device_open (options, &error));
  rig_assert_error (error, STENO_ERROR_INVALID_ARGUMENT, pattern);
  steno_device_options_init (options);
}

static void
test_bad_options (void)
{
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.cuda.max_streams = 0;
  assert_invalid (&options, "max-streams *");
  options.cuda.pool_growth_size = 0;
  assert_invalid (&options, "pool-growth-size *");
  options.cuda.device_id = -2;
  assert_invalid (&options, "device-id *");
  options.backend = STENO_N_BACKEND_KINDS;
  assert_invalid (&options, "*backend (7)*");
}

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  g_test_add_func ("/mask/operations", test_operations);
  g_test_add_func ("/mask/parse", test_parse);
  g_test_add_func ("/mask/masked-code-is-not-mapped", test_masked_code_is_not_mapped);
  g_test_add_func ("/mask/masks-only-narrow", test_masks_only_narrow);
  g_test_add_func ("/registry/listing", test_listing);
  g_test_add_func ("/registry/auto-without-a-gpu", test_auto_without_a_gpu);
  g_test_add_func ("/registry/broken-back-ends", test_broken_back_ends);
  g_test_add_func ("/registry/bad-options", test_bad_options);
  return g_test_run ();
}

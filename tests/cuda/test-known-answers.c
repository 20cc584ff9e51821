/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The known-answer check notices a wrong value in each kernel.
 */
#include "device/known-answers.h"
#include "kernels/cuda/arguments.h"
#include "stand-in.h"

static gboolean
passes (const gchar *spoiled)
{
  g_autofree gchar *setting = g_strconcat ("spoil=", spoiled, NULL);
  g_autoptr (StenoDevice) device = NULL;
  g_autoptr (GError) error = NULL;
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.cuda.enable_cooperative_groups = g_str_has_suffix (spoiled, "cooperative");
  options.cuda.enable_memory_pools = FALSE;
  device = steno_device_open_index (STENO_BACKEND_CUDA, 0, &options, NULL);
  stand_in_set (0, setting);
  /* The last suite is the quickest. */
  for (StenoSuite suite = STENO_N_SUITES; suite-- > 0;) {
    if (!steno_suite_check (suite, device, STENO_PRECISION_F16, NULL, &error)) {
      g_assert_nonnull (strstr (error->message, "known-answer"));
      return FALSE;
    }
  }
  return TRUE;
}

static void
test_each_kernel_spoiled (void)
{
#define KERNEL_NAME(name, Arguments) "steno_" #name,
  static const gchar *const kernels[] = { STENO_CUDA_KERNELS (KERNEL_NAME) "cublasGemmEx" };

  g_assert_true (passes ("nothing"));
  g_assert_true (passes ("nothing cooperative"));
  for (guint i = 0; i < G_N_ELEMENTS (kernels); i++)
    if (passes (kernels[i]))
      g_test_fail_printf ("The check misses %s", kernels[i]);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/each-kernel-spoiled", test_each_kernel_spoiled);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The structure properties.
 */
#include "logic.h"

#include "gst/element/options.h"

static gboolean
parse_cuda (const gchar *text, StenoCudaConfig *config, GError **error)
{
  g_autoptr (GstStructure) structure = gst_structure_from_string (text, NULL);

  g_assert_nonnull (structure);
  return steno_parse_cuda_config (structure, config, error);
}

static void
test_every_field (void)
{
  g_autoptr (GstStructure) structure =
      gst_structure_from_string ("anything,precision=int8,fusion=0", NULL);
  StenoCudaConfig config;
  StenoProfile profile;

  g_assert_true (steno_parse_profile (structure, &profile, NULL));
  g_assert_cmpint (profile.precision, ==, STENO_PRECISION_INT8);
  g_assert_false (profile.fusion);

  g_assert_true (parse_cuda ("x,device-id=2,enable-memory-pools=false,pool-growth-size=8589934592,"
                             "enable-async-ops=0,enable-mapped-memory=no,enable-unified-memory=1,"
                             "enable-cuda-graphs=0.0,enable-cooperative-groups=true,max-streams=3",
      &config, NULL));
  g_assert_cmpint (config.device_id, ==, 2);
  g_assert_cmpuint (config.pool_growth_size, ==, G_GUINT64_CONSTANT (8589934592));
  g_assert_cmpuint (config.max_streams, ==, 3);
  g_assert_false (config.enable_memory_pools || config.enable_async_ops ||
      config.enable_mapped_memory || config.enable_cuda_graphs);
  g_assert_true (config.enable_unified_memory && config.enable_cooperative_groups);
}

static void
test_number_types (void)
{
  static const gchar *const fours[] = { "4", "(uint)4", "(gint64)4", "(guint64)4", "4.0",
    "(float)4", "8/2", "(guchar)4", "(glong)4" };

  for (guint i = 0; i < G_N_ELEMENTS (fours); i++) {
    g_autofree gchar *text = g_strconcat ("c,device-id=(double)-1,max-streams=", fours[i], NULL);
    StenoCudaConfig config;

    g_assert_true (parse_cuda (text, &config, NULL));
    g_assert_cmpuint (config.max_streams, ==, 4);
    g_assert_cmpint (config.device_id, ==, -1);
    g_assert_true (config.enable_cuda_graphs);
  }
}

static void
test_errors_name_the_field (void)
{
  static const gchar *const fields[] = { "max-stream=4", "max-streams=0", "max-streams=-1",
    "max-streams=1.5", "max-streams=true", "max-streams=(string)4", "max-streams=4294967297",
    "max-streams=<1,2>", "pool-growth-size=0", "pool-growth-size=-4096", "pool-growth-size=1e30",
    "pool-growth-size=(double)nan", "device-id=(guint)4294967295", "device-id=-2",
    "enable-async-ops=2", "enable-async-ops=-1", "enable-async-ops=maybe" };

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++) {
    g_autofree gchar *text = g_strconcat ("config,", fields[i], NULL);
    g_autofree gchar *name = g_strndup (fields[i], strcspn (fields[i], "="));
    g_autoptr (GError) error = NULL;
    StenoCudaConfig config;

    g_assert_false (parse_cuda (text, &config, &error));
    g_assert_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT);
    g_assert_nonnull (strstr (error->message, name));
  }
}

void
add_option_tests (void)
{
  g_test_add_func ("/options/every-field", test_every_field);
  g_test_add_func ("/options/number-types", test_number_types);
  g_test_add_func ("/options/errors-name-the-field", test_errors_name_the_field);
}

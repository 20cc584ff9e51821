/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public matrix product, through the installed header alone. An argument names the back end.
 */
#include <steno.h>

static StenoDevice *device;

static float *
make_matrix (gsize length)
{
  static guint32 seed;
  g_autoptr (GRand) rand = g_rand_new_with_seed (++seed);
  float *matrix = g_new (float, length);

  for (gsize i = 0; i < length; i++)
    matrix[i] = (float) g_rand_double_range (rand, -1, 1);
  return matrix;
}

static void
assert_multiplies (StenoProduct *product, gsize m, gsize k, gsize n)
{
  g_autofree float *a = make_matrix (m * k), *b = make_matrix (k * n), *c = make_matrix (m * n);

  g_assert_cmpuint (steno_product_get_num_masks (product), ==, m);
  g_assert_cmpuint (steno_product_get_q8 (product), ==, k);
  g_assert_cmpuint (steno_product_get_spat (product), ==, n);
  g_assert_true (steno_product_run (product, a, m * k, b, k * n, c, m * n, NULL));
  for (gsize i = 0; i < m * n; i++) {
    double sum = 0;

    for (gsize j = 0; j < k; j++)
      sum += (double) a[i / n * k + j] * b[j * n + i % n];
    g_assert_cmpfloat_with_epsilon (c[i], sum, 1e-4);
  }
}

static void
test_results (void)
{
  static const gsize shapes[][3] = { { 1, 1, 1 }, { 4, 32, 16 }, { 3, 7, 5 }, { 67, 130, 3 } };

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++) {
    const gsize *s = shapes[i];
    const StenoProfile profile = { .precision = i, .fusion = i % 2 == 0 };
    g_autoptr (StenoProduct) plain = steno_product_compile (s[0], s[1], s[2], device, NULL);
    g_autoptr (StenoProduct) profiled =
        steno_product_compile_with_profile (s[0], s[1], s[2], device, &profile, NULL);

    assert_multiplies (plain, s[0], s[1], 16 * s[2] * s[2]);
    assert_multiplies (profiled, s[0], s[1], 16 * s[2] * s[2]);
    assert_multiplies (plain, s[0], s[1], 16 * s[2] * s[2]);
  }
}

static void
take_invalid (GError **error, const gchar *start)
{
  g_assert_error (*error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT);
  if (!g_str_has_prefix ((*error)->message, start))
    g_error ("'%s' does not start with '%s'", (*error)->message, start);
  g_clear_error (error);
}

static void
test_bad_sizes (void)
{
  static const struct {
    gsize num_masks, q8, grid;
    const gchar *start;
  } cases[] = {
    { .num_masks = 0, .q8 = 1, .grid = 1, .start = "num_masks must" },
    { .num_masks = 1, .q8 = 0, .grid = 1, .start = "q8 must" },
    { .num_masks = 1, .q8 = 1, .grid = 0, .start = "grid must" },
    { .num_masks = G_MAXSIZE, .q8 = 1, .grid = 1, .start = "num_masks is" },
    { .num_masks = 1, .q8 = G_MAXSIZE, .grid = 1, .start = "q8 is" },
    { .num_masks = 1, .q8 = 1, .grid = G_MAXSIZE / 4 + 1, .start = "grid is" },
    { .num_masks = 1, .q8 = 1, .grid = 1 << 20, .start = "grid is" },
    { .num_masks = 1 << 16, .q8 = 1 << 16, .grid = 1, .start = "num_masks x q8" },
    { .num_masks = 1, .q8 = 1 << 20, .grid = 64, .start = "q8 x (4 grid)" },
    { .num_masks = 1 << 20, .q8 = 1, .grid = 64, .start = "num_masks x (4 grid)" },
  };
  const StenoProfile profile = { .precision = STENO_PRECISION_INT8 + 1 };
  GError *error = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_assert_null (
        steno_product_compile (cases[i].num_masks, cases[i].q8, cases[i].grid, device, &error));
    take_invalid (&error, cases[i].start);
  }
  g_assert_null (steno_product_compile (1, 1, 1, NULL, &error));
  take_invalid (&error, "device ");
  g_assert_null (steno_product_compile_with_profile (1, 1, 1, device, &profile, &error));
  take_invalid (&error, "The profile's precision");
}

static void
test_bad_lengths (void)
{
  g_autoptr (StenoProduct) product = steno_product_compile (2, 3, 1, device, NULL);
  float a[6] = { 0 }, b[48] = { 0 }, c[32];
  GError *error = NULL;

  g_assert_false (steno_product_run (product, a, 5, b, 48, c, 32, &error));
  take_invalid (&error, "hyper_in has length 5, but must have 6");
  g_assert_false (steno_product_run (product, a, 6, b, 49, c, 32, &error));
  take_invalid (&error, "up2 has length 49, but must have 48");
  g_assert_false (steno_product_run (product, a, 6, b, 48, c, 0, &error));
  take_invalid (&error, "masks has length 0, but must have 32");
  g_assert_false (steno_product_run (product, a, 6, NULL, 48, c, 32, &error));
  take_invalid (&error, "up2 must not be NULL");
  assert_multiplies (product, 2, 3, 16);
}

static void
test_outlives_its_device (void)
{
  StenoDeviceOptions options;
  g_autoptr (StenoProduct) product = NULL;
  StenoDevice *own;

  steno_device_options_init (&options);
  options.backend = STENO_BACKEND_CPU;
  options.n_threads = 3;
  own = steno_device_open (&options, NULL);
  g_assert_true (own != device);
  product = steno_product_compile (2, 3, 1, own, NULL);
  steno_device_unref (own);
  assert_multiplies (product, 2, 3, 16);
}

static StenoDevice *
open_kind (const gchar *name)
{
  g_autoptr (GError) error = NULL;
  StenoDeviceOptions options;
  StenoDevice *opened;

  steno_device_options_init (&options);
  while (options.backend < STENO_BACKEND_OTHER &&
      !g_str_equal (name, steno_backend_kind_get_name (options.backend)))
    options.backend++;
  opened = steno_device_open (&options, &error);
  g_assert_no_error (error);
  return opened;
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  device = open_kind (argc > 1 ? argv[1] : "auto");
  g_test_add_func ("/product/results", test_results);
  g_test_add_func ("/product/bad-sizes", test_bad_sizes);
  g_test_add_func ("/product/bad-lengths", test_bad_lengths);
  g_test_add_func ("/product/outlives-its-device", test_outlives_its_device);
  status = g_test_run ();
  steno_device_unref (device);
  return status;
}

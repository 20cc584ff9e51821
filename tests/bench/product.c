/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Usage: product BACKEND THREADS
 * Times the compiled product and OpenBLAS's sgemm in turn. Prints a line a shape:
 * SHAPE, our GMAC/s, OpenBLAS's GMAC/s, and the largest difference between the results.
 */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <steno.h>

#define N_ROUNDS 7
#define ROUND_US 60000
/* Long enough for the other side's idle threads to stop spinning. */
#define PAUSE_US 150000

typedef struct {
  gint m, k, n;
  StenoProduct *product;
  float *left, *right, *ours, *theirs;
} Problem;

static void
run_ours (const Problem *p)
{
  g_autoptr (GError) error = NULL;

  if (!steno_product_run (p->product, p->left, (gsize) p->m * p->k, p->right, (gsize) p->k * p->n,
          p->ours, (gsize) p->m * p->n, &error))
    g_error ("%s", error->message);
}

static void
run_theirs (const Problem *p)
{
  cblas_sgemm (CblasRowMajor, CblasNoTrans, CblasNoTrans, p->m, p->n, p->k, 1, p->left, p->k,
      p->right, p->n, 0, p->theirs, p->n);
}

static gdouble
measure_gmacs (void (*run) (const Problem *), const Problem *p)
{
  gint64 start_us, elapsed_us;
  guint n_runs = 0;

  g_usleep (PAUSE_US);
  run (p);
  for (start_us = g_get_monotonic_time ();
       (elapsed_us = g_get_monotonic_time () - start_us) < ROUND_US; n_runs++)
    run (p);
  return (gdouble) n_runs * p->m * p->k * p->n / (gdouble) elapsed_us / 1e3;
}

static float *
random_matrix (gsize length)
{
  float *values = g_new (float, length);

  for (gsize i = 0; i < length; i++)
    values[i] = (float) g_random_double_range (-1, 1);
  return values;
}

static gboolean
compare (StenoDevice *device, gint m, gint k, gint grid, GError **error)
{
  gint n = 16 * grid * grid;
  g_autoptr (StenoProduct) product = steno_product_compile (m, k, grid, device, error);
  g_autofree float *left = random_matrix ((gsize) m * k);
  g_autofree float *right = random_matrix ((gsize) k * n);
  g_autofree float *ours = random_matrix ((gsize) m * n);
  g_autofree float *theirs = random_matrix ((gsize) m * n);
  Problem problem = { m, k, n, product, left, right, ours, theirs };
  gdouble our_best = 0, their_best = 0, difference = 0;

  if (!product)
    return FALSE;
  for (guint round = 0; round < N_ROUNDS; round++) {
    our_best = fmax (our_best, measure_gmacs (run_ours, &problem));
    their_best = fmax (their_best, measure_gmacs (run_theirs, &problem));
  }
  for (gsize i = 0; i < (gsize) m * n; i++)
    difference = isnan (ours[i]) ? INFINITY : fmax (difference, fabsf (ours[i] - theirs[i]));
  printf ("%dx%dx%d %g %g %g\n", m, k, n, our_best, their_best, difference);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  StenoDeviceOptions options;

  if (argc != 3) {
    g_printerr ("Usage: product BACKEND THREADS\n");
    return EXIT_FAILURE;
  }
  steno_device_options_init (&options);
  while (options.backend < STENO_BACKEND_OTHER &&
      !g_str_equal (argv[1], steno_backend_kind_get_name (options.backend)))
    options.backend++;
  options.n_threads = (guint) g_ascii_strtoull (argv[2], NULL, 10);
  openblas_set_num_threads ((int) options.n_threads);

  g_autoptr (StenoDevice) device = steno_device_open (&options, &error);
  if (device && compare (device, 4, 32, 64, &error) && compare (device, 64, 256, 16, &error) &&
      compare (device, 512, 512, 8, &error))
    return EXIT_SUCCESS;
  g_printerr ("%s\n", error->message);
  return EXIT_FAILURE;
}

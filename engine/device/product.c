/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The public matrix product: a graph of one op, and checks on what callers pass.
 */
#include "device/plan.h"

/* Back ends index with 32-bit signed integers. */
#define MAX_ELEMENTS ((gsize) G_MAXINT32)

struct StenoProduct {
  gsize num_masks;
  gsize q8;
  gsize spat;
  StenoPlan *plan;
};

static gboolean
check_given (const gchar *name, gboolean given, const gchar *nothing, GError **error)
{
  if (!given)
    g_set_error (
        error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT, "%s must not be %s", name, nothing);
  return given;
}

/* @b is not zero. */
static gboolean
check_fits (const gchar *what, gsize a, gsize b, GError **error)
{
  if (a <= MAX_ELEMENTS / b)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "%s is too large: it would overflow a matrix's limit of %" G_GSIZE_FORMAT " floats", what,
      MAX_ELEMENTS);
  return FALSE;
}

static gboolean
check_sizes (gsize num_masks, gsize q8, gsize grid, GError **error)
{
  return check_given ("num_masks", num_masks > 0, "zero", error) &&
      check_given ("q8", q8 > 0, "zero", error) && check_given ("grid", grid > 0, "zero", error) &&
      check_fits ("num_masks", num_masks, 1, error) && check_fits ("q8", q8, 1, error) &&
      check_fits ("grid", grid, 16, error) && check_fits ("grid", 16 * grid, grid, error) &&
      check_fits ("num_masks x q8", num_masks, q8, error) &&
      check_fits ("q8 x (4 grid)^2", q8, 16 * grid * grid, error) &&
      check_fits ("num_masks x (4 grid)^2", num_masks, 16 * grid * grid, error);
}

static StenoGraph *
build_graph (const StenoProduct *product)
{
  StenoGraph *graph = steno_graph_new (NULL, NULL, 0, 0, 0);
  gint hyper_in =
      steno_graph_input (graph, STENO_ROWS_FIXED, (guint) product->num_masks, (guint) product->q8);
  gint up2 =
      steno_graph_input (graph, STENO_ROWS_FIXED, (guint) product->q8, (guint) product->spat);

  steno_graph_output (graph, steno_graph_product (graph, hyper_in, up2));
  return graph;
}

StenoProduct *
steno_product_compile_with_profile (gsize num_masks, gsize q8, gsize grid, StenoDevice *device,
    const StenoProfile *profile, GError **error)
{
  StenoProduct product = { .num_masks = num_masks, .q8 = q8, .spat = 16 * grid * grid };

  if (!check_sizes (num_masks, q8, grid, error) ||
      !check_given ("device", device != NULL, "NULL", error) ||
      !check_given ("profile", profile != NULL, "NULL", error) ||
      !steno_profile_validate (profile, error))
    return NULL;
  product.plan = steno_plan_compile (build_graph (&product), device, NULL, profile, NULL, error);
  if (!product.plan)
    return NULL;
  steno_device_ref (device);
  return g_memdup2 (&product, sizeof product);
}

StenoProduct *
steno_product_compile (gsize num_masks, gsize q8, gsize grid, StenoDevice *device, GError **error)
{
  StenoProfile profile;

  steno_profile_init (&profile);
  return steno_product_compile_with_profile (num_masks, q8, grid, device, &profile, error);
}

static gboolean
check_matrix (
    const gchar *name, const float *data, gsize length, gsize n_rows, gsize n_cols, GError **error)
{
  if (length == n_rows * n_cols)
    return check_given (name, data != NULL, "NULL", error);
  g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "%s has length %" G_GSIZE_FORMAT ", but must have %" G_GSIZE_FORMAT
      " floats (%" G_GSIZE_FORMAT " x %" G_GSIZE_FORMAT ")",
      name, length, n_rows * n_cols, n_rows, n_cols);
  return FALSE;
}

gboolean
steno_product_run (StenoProduct *product, const float *hyper_in, gsize hyper_in_length,
    const float *up2, gsize up2_length, float *masks, gsize masks_length, GError **error)
{
  StenoRun run = { .inputs = { hyper_in, up2 }, .outputs = { masks } };

  return check_matrix (
             "hyper_in", hyper_in, hyper_in_length, product->num_masks, product->q8, error) &&
      check_matrix ("up2", up2, up2_length, product->q8, product->spat, error) &&
      check_matrix ("masks", masks, masks_length, product->num_masks, product->spat, error) &&
      steno_plan_run (product->plan, &run, error);
}

gsize
steno_product_get_num_masks (const StenoProduct *product)
{
  return product->num_masks;
}

gsize
steno_product_get_q8 (const StenoProduct *product)
{
  return product->q8;
}

gsize
steno_product_get_spat (const StenoProduct *product)
{
  return product->spat;
}

void
steno_product_free (StenoProduct *product)
{
  StenoDevice *device;

  if (!product)
    return;
  device = product->plan->device;
  steno_plan_free (product->plan);
  steno_device_unref (device);
  g_free (product);
}

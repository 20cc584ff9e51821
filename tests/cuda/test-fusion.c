/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Seeded random graphs give the same bits with fusion as without. Their ops read values of any age,
 * so pending values are kept, dropped and written out in every order.
 */
#include "device/plan.h"

#include <math.h>

#define WIDTH (2 * STENO_HEAD_SIZE)
#define N_ROWS 3
#define N_GRAPHS 150
#define MAX_OPS 16

enum {
  SQUARE,
  WIDENING,
  TABLE,
  VECTOR,
  TAPS,
};

static gboolean
read_waves (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint i = 0; i < n_rows * weight->n_cols; i++) {
    guint index = first_row * weight->n_cols + i;

    out[i] = 0.1f * sinf ((float) (index * index % 1009 + weight->role));
  }
  return TRUE;
}

static const StenoWeight items[] = {
  [SQUARE] = { .name = "square",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = WIDTH,
      .n_cols = WIDTH,
      .read = read_waves },
  [WIDENING] = { .name = "widening",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = WIDTH,
      .n_cols = STENO_HEAD_SIZE,
      .read = read_waves },
  [TABLE] = { .name = "table",
      .role = STENO_WEIGHT_TABLE,
      .n_rows = N_ROWS,
      .n_cols = WIDTH,
      .read = read_waves },
  [VECTOR] = { .name = "vector",
      .role = STENO_WEIGHT_VECTOR,
      .n_rows = 1,
      .n_cols = WIDTH,
      .read = read_waves },
  [TAPS] = { .name = "taps",
      .role = STENO_WEIGHT_VECTOR,
      .n_rows = 1,
      .n_cols = 3 * WIDTH,
      .read = read_waves },
};
static const StenoWeights weights = { .items = items, .n_items = G_N_ELEMENTS (items) };
static const StenoCacheShape caches[] = { { .n_rows = N_ROWS, .n_heads = 1 },
  { .n_rows = N_ROWS, .n_cols = WIDTH } };

/* The newest value, half of the time. */
static gint
choose (GRand *rand, const gint *values, gint n_values)
{
  return values[g_rand_boolean (rand) ? n_values - 1 : g_rand_int_range (rand, 0, n_values)];
}

static gint
add_random_op (StenoGraph *graph, GRand *rand, const gint *values, gint n_values)
{
  static const StenoKeys causal = { .causal = TRUE, .scale = 1 };
  gint x = choose (rand, values, n_values), y = choose (rand, values, n_values);

  switch (g_rand_int_range (rand, 0, 12)) {
    case 0:
      return steno_graph_bias (graph, x, VECTOR);
    case 1:
      return steno_graph_activation (
          graph, x, g_rand_int_range (rand, STENO_ACTIVATION_GELU, STENO_ACTIVATION_RELU + 1));
    case 2:
      return steno_graph_positions (graph, x, TABLE);
    case 3:
      return steno_graph_add (graph, x, y);
    case 4:
      return steno_graph_norm (graph, x, VECTOR, VECTOR);
    case 5:
      steno_graph_store (graph, x, 0, 0);
      return steno_graph_matmul (graph, steno_graph_attention (graph, y, 0, &causal), WIDENING);
    case 6:
      return steno_graph_matmul (graph, steno_graph_glu (graph, x), WIDENING);
    case 7:
      return steno_graph_matmul (graph, steno_graph_lstm (graph, x, y, 5), WIDENING);
    case 8:
      return g_rand_boolean (rand)
          ? steno_graph_slice (graph, x, 0, WIDTH)
          : steno_graph_matmul (graph, steno_graph_slice (graph, x, 7, WIDTH / 2), WIDENING);
    case 9:
      steno_graph_store_rows (graph, x, 0, 1, 1);
      return steno_graph_depthwise (graph, y, 1, TAPS, VECTOR, STENO_ACTIVATION_SILU);
    default:
      return steno_graph_matmul (graph, x, SQUARE);
  }
}

static StenoGraph *
build (guint seed)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  StenoGraph *graph = steno_graph_new (&weights, caches, 2, N_ROWS + 1, 2);
  gint values[MAX_OPS], n_values = g_rand_int_range (rand, 2, MAX_OPS), picked;

  values[0] = steno_graph_embed (graph, steno_graph_index_input (graph), TABLE);
  for (gint i = 1; i < n_values; i++)
    values[i] = add_random_op (graph, rand, values, i);
  picked = steno_graph_select (graph, values[n_values - 1]);
  steno_graph_output (
      graph, g_rand_boolean (rand) ? picked : steno_graph_norm (graph, picked, VECTOR, VECTOR));
  steno_graph_output (graph, values[g_rand_int_range (rand, 0, n_values)]);
  return graph;
}

static void
compute (StenoDeviceWeights *loaded, const StenoProfile *profile, guint seed,
    float outputs[2][N_ROWS * WIDTH], StenoRunCounters *counters)
{
  g_autoptr (StenoPlan) plan =
      steno_plan_compile (build (seed), loaded->device, loaded, profile, NULL, NULL);
  g_autoptr (StenoDeviceState) state =
      steno_device_state_new (loaded->device, caches, 2, profile->precision, NULL);
  StenoRun run = {
    .lane = 0,
    .segments = &(StenoSegment){ .state = state->handle, .first_row = 0, .n_rows = N_ROWS },
    .n_segments = 1,
    .n_rows = N_ROWS,
    .picks = (guint32[]){ 0, 2 },
    .n_picks = 2,
    .inputs = { (gint32[]){ 2, 0, 1 } },
    .outputs = { outputs[0], outputs[1] },
    .counters = counters,
  };

  g_assert_true (steno_plan_run (plan, &run, NULL));
}

static void
test_precision (gconstpointer precision)
{
  StenoProfile fused = { .precision = GPOINTER_TO_INT (precision), .fusion = TRUE },
               unfused = { .precision = fused.precision, .fusion = FALSE };
  g_autoptr (StenoDevice) device = steno_device_open_index (STENO_BACKEND_CUDA, 0, NULL, NULL);
  g_autoptr (StenoDeviceWeights) loaded =
      steno_device_weights_load (device, &weights, fused.precision, NULL, NULL);
  StenoRunCounters with = { 0 }, without = { 0 };

  for (guint seed = 0; seed < N_GRAPHS; seed++) {
    float got[2][N_ROWS * WIDTH] = { { 0 } }, want[2][N_ROWS * WIDTH] = { { 0 } };

    compute (loaded, &fused, seed, got, &with);
    compute (loaded, &unfused, seed, want, &without);
    for (guint i = 0; i < 2 * N_ROWS * WIDTH; i++) {
      if (got[i % 2][i / 2] != want[i % 2][i / 2])
        g_error ("Graph %u differs in output %u, at %u", seed, i % 2, i / 2);
    }
  }
  g_assert_cmpuint (with.dispatches, <, without.dispatches);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/fusion/f16", GINT_TO_POINTER (STENO_PRECISION_F16), test_precision);
  g_test_add_data_func ("/fusion/f32", GINT_TO_POINTER (STENO_PRECISION_F32), test_precision);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The graph builder refuses what a back end could not run, and the harness what is plainly wrong.
 */
#include "harness.h"

#define WIDTH 128

enum {
  MATRIX,
  VECTOR,
  TABLE,
  DISTANCES
};
enum {
  KEYS,
  RING
};
/* The values that each mistake starts with. */
enum {
  X,
  NARROW,
  PICKED
};

static const StenoWeight items[] = {
  [MATRIX] = { .role = STENO_WEIGHT_MATRIX, .n_rows = WIDTH, .n_cols = WIDTH },
  [VECTOR] = { .role = STENO_WEIGHT_VECTOR, .n_rows = 1, .n_cols = WIDTH },
  [DISTANCES] = { .role = STENO_WEIGHT_DISTANCES, .n_rows = 9, .n_cols = 64 },
  [TABLE] = { .role = STENO_WEIGHT_TABLE, .n_rows = 9, .n_cols = WIDTH },
};
static const StenoWeights weights = { .items = items, .n_items = G_N_ELEMENTS (items) };
static const StenoCacheShape caches[] = {
  [KEYS] = { .n_rows = 70, .n_heads = 1 },
  [RING] = { .n_rows = 6, .n_cols = WIDTH },
};
static const StenoImage even = { .height = 4, .width = 32, .n_channels = 1 };
static const StenoRelative too_far = { .head_size = 64, .n_past = 3, .zero_row = 3 };
static const StenoKeys all = { .scale = 1 }, causal = { .causal = TRUE, .scale = 1 };
static const StenoKeys spare = { .spare_row = 64, .n_spare = 7, .spare_stride = 16 };

#define REPEAT(n, call)                                                                            \
  for (guint i = 0; i < (n); i++)                                                                  \
  call

/* A name, the check that must catch it, and the mistake. */
/* clang-format off */
#define MISTAKES(M) \
  M (inputs, "port < STENO_MAX_PORTS", REPEAT (STENO_MAX_PORTS - 1, steno_graph_index_input (g))) \
  M (outputs, "port < STENO_MAX_PORTS", \
      REPEAT (STENO_MAX_PORTS + 1, steno_graph_output (g, steno_graph_gelu (g, X)))) \
  M (input_as_output, "input == STENO_NONE", steno_graph_output (g, X)) \
  M (no_value, "index < graph->values->len", steno_graph_gelu (g, STENO_NONE)) \
  M (no_weight, "n_items", steno_graph_bias (g, X, G_N_ELEMENTS (items))) \
  M (no_cache, "n_caches", steno_graph_store (g, X, 0, G_N_ELEMENTS (caches))) \
  M (too_large, "G_MAXINT32", steno_graph_align (g, X, STENO_NONE, KEYS, &all, 1, 1, G_MAXINT32)) \
  M (embed_floats, "is_index", steno_graph_embed (g, X, TABLE)) \
  M (matmul_role, "weight->role", steno_graph_matmul (g, X, TABLE)) \
  M (matmul_width, "matrix->n_cols == 0", steno_graph_matmul (g, NARROW, MATRIX)) \
  M (bias_width, "steno_graph_bias", steno_graph_bias (g, NARROW, VECTOR)) \
  M (norm_width, "steno_graph_norm", steno_graph_norm (g, NARROW, VECTOR, VECTOR)) \
  M (add_width, "steno_graph_add", steno_graph_add (g, X, NARROW)) \
  M (add_rows, "steno_graph_add", steno_graph_add (g, X, PICKED)) \
  M (positions_rows, "has_run_rows", steno_graph_positions (g, PICKED, TABLE)) \
  M (unfold_rows, "STENO_ROWS_FRAMES", steno_graph_unfold (g, X, 4 * WIDTH)) \
  M (product_rows, "STENO_ROWS_FIXED", steno_graph_product (g, X, X)) \
  M (store_columns, "has_columns", steno_graph_store (g, X, 1, KEYS)) \
  M (query_width, "has_columns", steno_graph_attention (g, NARROW, KEYS, &all)) \
  M (spare_rows, "n_spare <=", steno_graph_attention (g, X, KEYS, &spare)) \
  M (align_causal, "causal", steno_graph_align (g, X, STENO_NONE, KEYS, &causal, 1, 1, 5)) \
  M (align_heads, "heads >>", steno_graph_align (g, X, STENO_NONE, KEYS, &all, 2, 1, 5)) \
  M (select_twice, "has_run_rows", steno_graph_select (g, PICKED)) \
  M (pick_columns, "has_columns", steno_graph_pick (g, X, VECTOR, WIDTH - 1, 2)) \
  M (glu_width, "% 2 == 0", steno_graph_glu (g, NARROW)) \
  M (slice_columns, "has_columns", steno_graph_slice (g, X, G_MAXUINT, 2)) \
  M (lstm_state, "has_columns", steno_graph_lstm (g, X, NARROW, 32)) \
  M (conv2d_height, "height % 2", steno_graph_conv2d (g, X, VECTOR, VECTOR, &even, 0)) \
  M (keys_as_ring, "ring->n_cols", steno_graph_store_rows (g, X, 0, KEYS, 0)) \
  M (ring_as_keys, "n_heads > 0", steno_graph_store (g, X, 0, RING)) \
  M (ring_past, "n_past <", steno_graph_store_rows (g, X, 0, RING, 6)) \
  M (depthwise_taps, "n_taps", steno_graph_depthwise (g, NARROW, RING, VECTOR, VECTOR, 0)) \
  M (relative_table, "zero_row", steno_graph_relative_attention (g, \
      steno_graph_input (g, STENO_ROWS_RUN, 0, 3 * 64), RING, DISTANCES, VECTOR, &too_far))
/* clang-format on */

#define DEFINE_MISTAKE(name, check, call)                                                          \
  static void make_##name (StenoGraph *g)                                                          \
  {                                                                                                \
    call;                                                                                          \
  }
MISTAKES (DEFINE_MISTAKE)

typedef struct {
  const gchar *path;
  const gchar *pattern;
  void (*make) (StenoGraph *graph);
} Mistake;

#define LIST_MISTAKE(name, check, call)                                                            \
  { .path = "/builder/" #name, .pattern = "*Invalid graph*" check "*", .make = make_##name },
static const Mistake mistakes[] = { MISTAKES (LIST_MISTAKE) };

static void
test_mistake (gconstpointer data)
{
  const Mistake *mistake = data;

  if (g_test_subprocess ()) {
    g_autoptr (StenoGraph) graph = steno_graph_new (&weights, caches, G_N_ELEMENTS (caches), 8, 2);

    steno_graph_input (graph, STENO_ROWS_RUN, 0, WIDTH);
    steno_graph_input (graph, STENO_ROWS_RUN, 0, 63);
    steno_graph_select (graph, X);
    mistake->make (graph);
    return;
  }
  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr (mistake->pattern);
}

static void
test_tolerances_are_tight (void)
{
  static const float factors[] = { 0.5f, 0.85f, 1.15f };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  float got[WIDTH];
  double want[WIDTH];

  for (guint f = 0; f < G_N_ELEMENTS (factors); f++) {
    Deviation deviation = { 0 };

    for (guint i = 0; i < WIDTH; i++) {
      want[i] = g_rand_double (rand) - g_rand_double (rand);
      got[i] = (float) want[i] * factors[f];
    }
    deviation_add_rows (&deviation, got, want, 0, 1, WIDTH);
    for (Loss loss = LOSS_NONE; loss <= LOSS_CHAIN; loss++)
      for (StenoPrecision p = STENO_PRECISION_F32; p <= STENO_PRECISION_INT8; p++)
        g_assert_cmpfloat (deviation_grade (&deviation, loss, p), >, 1.5);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (mistakes); i++)
    g_test_add_data_func (mistakes[i].path, &mistakes[i], test_mistake);
  g_test_add_func ("/harness/tolerances-are-tight", test_tolerances_are_tight);
  return g_test_run ();
}

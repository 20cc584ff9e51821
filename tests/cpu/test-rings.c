/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Streams that go round their rings get the same bits alone as in a batch, on any number of
 * threads.
 */
#include "backends/cpu/cpu.h"
#include "graph/compiler.h"

#include <math.h>

#define WIDTH 128
#define N_PAST 21
#define N_TAPS 9
#define N_STREAMS 3
#define N_UPDATES 9
#define STEP_ROWS 5
#define MAX_ROWS 30
#define N_ROWS (N_STREAMS * MAX_ROWS)

enum {
  QKV,
  DISTANCES,
  BIASES,
  GATED,
  TAPS,
  BIAS,
  N_WEIGHTS
};
enum {
  KEY_RING,
  TAP_RING,
  N_RINGS
};

static float
noise (guint seed, guint index)
{
  return sinf ((float) ((index * index * 31 + seed * 977 + index) % 10007));
}

static gboolean
read_noise (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint i = 0; i < n_rows * weight->n_cols; i++)
    out[i] = 0.2f * noise (weight->n_rows + weight->n_cols, first_row * weight->n_cols + i);
  return TRUE;
}

#define WEIGHT(kind, rows, cols)                                                                   \
  {                                                                                                \
    .role = STENO_WEIGHT_##kind, .n_rows = (rows), .n_cols = (cols), .read = read_noise            \
  }

static const StenoWeight items[N_WEIGHTS] = {
  [QKV] = WEIGHT (MATRIX, 3 * WIDTH, WIDTH),
  [DISTANCES] = WEIGHT (DISTANCES, 2 * MAX_ROWS + N_PAST, WIDTH),
  [BIASES] = WEIGHT (VECTOR, 1, 2 * WIDTH),
  [GATED] = WEIGHT (MATRIX, 2 * WIDTH, WIDTH),
  [TAPS] = WEIGHT (VECTOR, 1, N_TAPS *WIDTH),
  [BIAS] = WEIGHT (VECTOR, 1, WIDTH),
};
static const StenoWeights weights = { .items = items, .n_items = N_WEIGHTS };
static const StenoCacheShape rings[N_RINGS] = {
  [KEY_RING] = { .n_rows = N_PAST + STEP_ROWS, .n_cols = 2 * WIDTH },
  [TAP_RING] = { .n_rows = N_TAPS / 2 + STEP_ROWS, .n_cols = WIDTH },
};

typedef struct {
  float rows[N_UPDATES][N_ROWS][WIDTH];
} Results;

static StenoGraph *
build (void)
{
  const StenoRelative relative = {
    .head_size = 64, .n_past = N_PAST, .zero_row = MAX_ROWS - 1, .scale = 0.125f
  };
  StenoGraph *g = steno_graph_new (&weights, rings, N_RINGS, N_ROWS, 0);
  gint x = steno_graph_matmul (g, steno_graph_input (g, STENO_ROWS_RUN, 0, WIDTH), QKV);

  steno_graph_store_rows (g, x, WIDTH, KEY_RING, N_PAST);
  x = steno_graph_relative_attention (g, x, KEY_RING, DISTANCES, BIASES, &relative);
  x = steno_graph_glu (g, steno_graph_matmul (g, x, GATED));
  steno_graph_store_rows (g, x, 0, TAP_RING, N_TAPS / 2);
  steno_graph_output (g, steno_graph_depthwise (g, x, TAP_RING, TAPS, BIAS, STENO_ACTIVATION_SILU));
  steno_graph_optimize (g, TRUE);
  return g;
}

static Results *
run_updates (guint n_threads, gboolean batched)
{
  static const guint lengths[N_STREAMS] = { 20, STEP_ROWS, MAX_ROWS };
  static float input[N_ROWS][WIDTH];
  const StenoBackend *backend = steno_cpu_backend_get_table ();
  const StenoProfile profile = { .precision = STENO_PRECISION_INT8, .fusion = TRUE };
  g_autoptr (StenoGraph) graph = build ();
  Results *results = g_new0 (Results, 1);
  StenoSegment segments[N_STREAMS];
  guint n_lanes, n_rows = 0;
  gpointer device =
      backend->open (0, &(StenoDeviceOptions){ .n_threads = n_threads }, NULL, &n_lanes, NULL);
  gpointer loaded = backend->load_weights (device, &weights, profile.precision, NULL, NULL);
  gpointer plan = backend->compile (device, graph, loaded, &profile, NULL);

  for (guint s = 0; s < N_STREAMS; n_rows += lengths[s++]) {
    segments[s] = (StenoSegment){
      .state = backend->new_state (device, rings, N_RINGS, profile.precision, NULL),
      .first_row = n_rows,
      .n_rows = lengths[s],
    };
  }
  for (guint update = 0; update < N_UPDATES; update++) {
    for (guint i = 0; i < N_ROWS * WIDTH; i++)
      input[i / WIDTH][i % WIDTH] = noise (update, i);
    for (guint s = 0; s < N_STREAMS; s++)
      segments[s].position = update * STEP_ROWS;
    for (guint s = 0; s < (batched ? 1 : N_STREAMS); s++) {
      StenoSegment alone = segments[s];
      const StenoRun run = {
        .segments = batched ? segments : &alone,
        .n_segments = batched ? N_STREAMS : 1,
        .n_rows = batched ? n_rows : alone.n_rows,
        .inputs = { input[alone.first_row] },
        .outputs = { results->rows[update][alone.first_row] },
      };

      alone.first_row = 0;
      g_assert_true (backend->run (device, plan, &run, NULL));
    }
  }

  for (guint s = 0; s < N_STREAMS; s++)
    backend->free_state (device, segments[s].state);
  backend->free_plan (device, plan);
  backend->free_weights (device, loaded);
  backend->close (device);
  return results;
}

static void
test_streams_are_independent (void)
{
  for (StenoCpuLevel level = 0; level < STENO_CPU_N_LEVELS; level++) {
    if (!steno_cpu_level_is_supported (level))
      continue;
    steno_cpu_backend_limit_level (level);

    g_autofree Results *alone = run_updates (1, FALSE), *batched = run_updates (3, TRUE);
    g_assert_true (isnormal (alone->rows[N_UPDATES - 1][MAX_ROWS][0]));
    g_assert_cmpmem (batched, sizeof *batched, alone, sizeof *alone);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/rings/streams-are-independent", test_streams_are_independent);
  return g_test_run ();
}

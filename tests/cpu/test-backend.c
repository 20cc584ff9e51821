/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the CPU back end promises beyond the ops' meaning, on a small decoder layer.
 */
#include "backends/cpu/cpu.h"
#include "backends/cpu/plan.h"
#include "graph/compiler.h"
#include "support.h"

#include <malloc.h>
#include <math.h>
#include <string.h>

#define WIDTH 128
#define N_TOKENS 6001
#define N_KEYS 150
#define N_RAW 5
#define PICK_COLS (STENO_PICK_RAW + N_RAW)
#define N_STREAMS 3
#define STREAM_ROWS 47
#define N_ROWS (N_STREAMS * STREAM_ROWS)

enum {
  GAIN,
  BIAS,
  QKV,
  UP,
  DOWN,
  VOCABULARY,
  BANNED,
  N_WEIGHTS
};
enum {
  TEXT_CACHE,
  AUDIO_CACHE,
  N_CACHES
};

static const StenoBackend *backend;
static guint n_reads;

static float
noise (guint64 seed)
{
  seed *= 0x9e3779b97f4a7c15u;
  seed = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9u;
  return (float) ((seed ^ seed >> 32) & 0xffff) / 0x8000 - 1;
}

/* The vocabulary has a large common part, as real ones do. */
static gboolean
read_weight (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  guint64 id = g_str_hash (weight->name), first = (guint64) first_row * weight->n_cols;

  n_reads++;
  for (guint64 i = 0; i < (guint64) n_rows * weight->n_cols; i++) {
    out[i] = noise ((id << 32) + first + i);
    if (weight->role == STENO_WEIGHT_MATRIX)
      out[i] *= 2 / sqrtf ((float) weight->n_cols);
    else if (weight->role == STENO_WEIGHT_VOCABULARY)
      out[i] = 0.5f * out[i] + 2 * noise (i % weight->n_cols + 1);
    else if (g_str_equal (weight->name, "banned"))
      out[i] = out[i] > 0.5f;
  }
  return TRUE;
}

static const StenoWeight items[N_WEIGHTS] = {
  { "gain", STENO_WEIGHT_VECTOR, 1, WIDTH, read_weight },
  { "bias", STENO_WEIGHT_VECTOR, 1, WIDTH, read_weight },
  { "qkv", STENO_WEIGHT_MATRIX, 3 * WIDTH, WIDTH, read_weight },
  { "up", STENO_WEIGHT_PRECISE, 333, WIDTH, read_weight },
  { "down", STENO_WEIGHT_MATRIX, WIDTH, 333, read_weight },
  { "vocabulary", STENO_WEIGHT_VOCABULARY, N_TOKENS, WIDTH, read_weight },
  { "banned", STENO_WEIGHT_VECTOR, 1, N_TOKENS, read_weight },
};
static const StenoWeights weights = { NULL, items, N_WEIGHTS };
static const StenoCacheShape caches[N_CACHES] = { { 128, 2 }, { 192 + 20, 2 } };

typedef struct {
  StenoCpuDevice *device;
  gpointer weights;
  gpointer states[N_STREAMS];
  StenoGraph *graph;
  gpointer plan;
} Rig;

typedef struct {
  float picks[N_ROWS][PICK_COLS];
  float alignment[N_ROWS][N_KEYS];
} Results;

static StenoGraph *
build (guint n_rows)
{
  const StenoKeys text = { TRUE, 0.125f }, audio = { FALSE, 0.125f, 192, 20, 16 };
  StenoGraph *g = steno_graph_new (&weights, caches, N_CACHES, n_rows, n_rows);
  gint x = steno_graph_embed (g, steno_graph_index_input (g), VOCABULARY), h, alignment;

  h = steno_graph_matmul (g, steno_graph_norm (g, x, GAIN, BIAS), QKV);
  steno_graph_store (g, h, WIDTH, TEXT_CACHE);
  x = steno_graph_add (g, steno_graph_attention (g, h, TEXT_CACHE, &text), x);
  alignment = steno_graph_align (g, x, STENO_NONE, AUDIO_CACHE, &audio, 3, 0.5f, N_KEYS);
  h = steno_graph_gelu (
      g, steno_graph_matmul (g, steno_graph_attention (g, x, AUDIO_CACHE, &audio), UP));
  x = steno_graph_add (g, steno_graph_bias (g, steno_graph_matmul (g, h, DOWN), BIAS), x);
  x = steno_graph_matmul (
      g, steno_graph_norm (g, steno_graph_select (g, x), GAIN, BIAS), VOCABULARY);
  steno_graph_output (g, steno_graph_pick (g, x, BANNED, 5950, N_RAW));
  steno_graph_output (g, alignment);
  steno_graph_optimize (g, TRUE);
  return g;
}

static StenoCpuDevice *
open_device (guint n_threads)
{
  guint n_lanes;

  return backend->open (0, &(StenoDeviceOptions){ .n_threads = n_threads }, NULL, &n_lanes, NULL);
}

static Rig
rig_new (guint n_threads, guint bucket, gboolean fusion)
{
  const StenoProfile profile = { STENO_PRECISION_INT8, fusion };
  const gsize n_floats = (gsize) caches[AUDIO_CACHE].n_rows * 2 * WIDTH;
  g_autofree float *audio = g_new (float, n_floats);
  Rig rig = { open_device (n_threads), .graph = build (bucket) };

  rig.weights = backend->load_weights (rig.device, &weights, profile.precision, NULL, NULL);
  rig.plan = backend->compile (rig.device, rig.graph, rig.weights, &profile, NULL);
  g_assert_nonnull (rig.plan);
  for (guint s = 0; s < N_STREAMS; s++) {
    for (gsize i = 0; i < n_floats; i++)
      audio[i] = noise (s * n_floats + i);
    rig.states[s] = backend->new_state (rig.device, caches, N_CACHES, profile.precision, NULL);
    backend->write_cache (
        rig.device, rig.states[s], AUDIO_CACHE, 0, caches[AUDIO_CACHE].n_rows, audio, NULL);
  }
  return rig;
}

static void
rig_clear (Rig *rig)
{
  for (guint s = 0; s < N_STREAMS; s++)
    backend->free_state (rig->device, rig->states[s]);
  backend->free_plan (rig->device, rig->plan);
  backend->free_weights (rig->device, rig->weights);
  backend->close (rig->device);
  steno_graph_free (rig->graph);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Rig, rig_clear)

/* Runs @n_rows rows, from row @first on, counting through the streams one after the other. */
static gboolean
run_rows (const Rig *rig, guint first, guint n_rows, Results *results, GCancellable *cancellable,
    GError **error)
{
  StenoSegment segments[N_STREAMS] = { 0 };
  guint32 tokens[N_ROWS], picks[N_ROWS];
  StenoRun run = { 0, segments, 0, n_rows, picks, n_rows, { tokens },
    { results->picks[first], results->alignment[first] }, cancellable };

  for (guint r = 0; r < n_rows; r++) {
    guint stream = (first + r) / STREAM_ROWS, position = (first + r) % STREAM_ROWS;

    if (r == 0 || position == 0)
      segments[run.n_segments++] =
          (StenoSegment){ rig->states[stream], r, 0, 40 + position, N_KEYS - 43 * stream };
    segments[run.n_segments - 1].n_rows++;
    tokens[r] = (first + r) * 41 % N_TOKENS;
    picks[r] = r;
  }
  return backend->run (rig->device, rig->plan, &run, error);
}

static Results *
run_all (guint n_threads, guint bucket, guint batch_rows, gboolean fusion)
{
  g_auto (Rig) rig = rig_new (n_threads, bucket, fusion);
  Results *results = g_new0 (Results, 1);

  for (guint first = 0; first < N_ROWS; first += batch_rows)
    g_assert_true (run_rows (&rig, first, MIN (batch_rows, N_ROWS - first), results, NULL, NULL));
  return results;
}

static void
test_rows_are_independent (void)
{
  static const guint ways[][3] = { { 3, 160, N_ROWS }, { 2, 8, 7 }, { 2, 64, 2 }, { 1, 64, 53 } };

  for (StenoCpuLevel level = 0; level < STENO_CPU_N_LEVELS; level++) {
    if (!steno_cpu_level_is_supported (level))
      continue;
    steno_cpu_backend_limit_level (level);
    g_assert_cmpint (steno_cpu_backend_get_level (), ==, level);

    g_autofree Results *alone = run_all (1, 1, 1, TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS (ways); i++) {
      g_autofree Results *results = run_all (ways[i][0], ways[i][1], ways[i][2], TRUE);

      g_assert_cmpmem (results, sizeof *results, alone, sizeof *alone);
    }
  }
  steno_cpu_backend_limit_level (STENO_CPU_N_LEVELS);
}

/* Without the back end's own fusion every logit is computed in full. */
static void
test_shortlist (void)
{
  g_autofree Results *fast = run_all (2, N_ROWS, N_ROWS, TRUE),
                     *full = run_all (2, N_ROWS, N_ROWS, FALSE);
  guint n_estimated = 0;

  for (guint r = 0; r < N_ROWS; r++) {
    for (guint c = 0; c < PICK_COLS; c++) {
      gboolean is_sum = c == STENO_PICK_LOG_ALLOWED || c == STENO_PICK_LOG_ALL;

      g_assert_cmpfloat (fabsf (fast->picks[r][c] - full->picks[r][c]), <=, is_sum ? 0.03 : 0);
      n_estimated += fast->picks[r][c] != full->picks[r][c];
    }
  }
  g_assert_cmpuint (n_estimated, >, N_ROWS);
}

static void
test_scratch_follows_plans (void)
{
  g_auto (Rig) rig = rig_new (2, 8, TRUE);
  g_autoptr (StenoGraph) large = build (N_ROWS);
  g_autofree Results *results = g_new (Results, 1);
  gsize small_bytes = rig.device->lanes[0].scratch.size;
  gpointer plan = backend->compile (
      rig.device, large, rig.weights, &(StenoProfile){ STENO_PRECISION_INT8, TRUE }, NULL);

  g_assert_cmpuint (rig.device->lanes[0].scratch.size, >, 4 * small_bytes);
  backend->free_plan (rig.device, plan);
  g_assert_cmpuint (rig.device->lanes[0].scratch.size, ==, small_bytes);

  gsize heap_bytes = mallinfo2 ().uordblks;
  g_assert_true (run_rows (&rig, 0, 8, results, NULL, NULL));
  g_assert_cmpuint (mallinfo2 ().uordblks, ==, heap_bytes);
}

static void
test_lanes (void)
{
  static const struct {
    guint n_cpus, wanted, n_lanes, n_threads;
  } cases[] = { { 1, 0, 1, 1 }, { 11, 0, 1, 11 }, { 12, 0, 2, 6 }, { 64, 0, 8, 8 },
    { 64, 32, 1, 32 } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    steno_cpu_backend_assume_cpus (cases[i].n_cpus);

    StenoCpuDevice *device = open_device (cases[i].wanted);
    g_assert_cmpuint (device->n_lanes, ==, cases[i].n_lanes);
    g_assert_cmpuint (device->n_threads, ==, cases[i].n_threads);
    backend->close (device);
  }
  steno_cpu_backend_assume_cpus (0);
}

static void
test_cancelled (void)
{
  g_auto (Rig) rig = rig_new (2, 8, TRUE);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  g_autofree Results *results = g_new (Results, 1);

  g_cancellable_cancel (cancellable);
  g_assert_false (run_rows (&rig, 0, 8, results, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&error);
  g_assert_null (
      backend->load_weights (rig.device, &weights, STENO_PRECISION_INT8, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_true (run_rows (&rig, 0, 8, results, NULL, NULL));
}

static void
test_out_of_memory (void)
{
  const StenoCacheShape huge[] = { { G_MAXINT, STENO_MAX_HEADS }, { G_MAXINT, STENO_MAX_HEADS },
    { G_MAXINT, STENO_MAX_HEADS }, { G_MAXINT, STENO_MAX_HEADS }, { G_MAXINT, STENO_MAX_HEADS } };
  StenoCpuDevice *device = open_device (1);
  g_autoptr (GError) error = NULL;

  g_assert_null (
      backend->new_state (device, huge, G_N_ELEMENTS (huge), STENO_PRECISION_F32, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY);
  backend->close (device);
}

static gboolean
packs_again (StenoCpuDevice *device, const StenoWeights *source, StenoPrecision precision)
{
  guint before = n_reads;

  backend->free_weights (device, backend->load_weights (device, source, precision, NULL, NULL));
  return n_reads > before;
}

static void
test_packed_once (void)
{
  StenoCpuDevice *device = open_device (1);
  StenoWeights named = { "one", items, N_WEIGHTS };

  g_assert_true (packs_again (device, &named, STENO_PRECISION_INT8));
  g_assert_false (packs_again (device, &named, STENO_PRECISION_INT8));
  g_assert_true (packs_again (device, &named, STENO_PRECISION_F32));
  /* Weights that were packed without the limit on their norms could overflow short sums. */
  device->kernels.has_short_sums = !device->kernels.has_short_sums;
  g_assert_true (packs_again (device, &named, STENO_PRECISION_INT8));
  named.fingerprint = "another";
  g_assert_true (packs_again (device, &named, STENO_PRECISION_INT8));
  backend->close (device);
}

static void
test_environment_level (void)
{
  g_unsetenv ("STENO_CPU_LEVEL");
  StenoCpuLevel best = steno_cpu_backend_get_level ();

  g_setenv ("STENO_CPU_LEVEL", "C", TRUE);
  g_assert_cmpint (steno_cpu_backend_get_level (), ==, STENO_CPU_LEVEL_C);
  g_setenv ("STENO_CPU_LEVEL", "mmx", TRUE);
  g_test_expect_message ("steno", G_LOG_LEVEL_WARNING, "*mmx*avx2*");
  g_assert_cmpint (steno_cpu_backend_get_level (), ==, best);
  g_test_assert_expected_messages ();
  g_unsetenv ("STENO_CPU_LEVEL");
}

static void
test_int8_leaves_blas_closed (void)
{
  g_autofree Results *results = run_all (1, N_ROWS, N_ROWS, TRUE);
  g_autofree gchar *maps = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  g_assert_null (strstr (maps, "openblas"));
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();

  g_test_init (&argc, &argv, NULL);
  backend = steno_cpu_backend_get_table ();
  g_test_add_func ("/cpu/environment-level", test_environment_level);
  g_test_add_func ("/cpu/rows-are-independent", test_rows_are_independent);
  g_test_add_func ("/cpu/shortlist", test_shortlist);
  g_test_add_func ("/cpu/scratch-follows-plans", test_scratch_follows_plans);
  g_test_add_func ("/cpu/lanes", test_lanes);
  g_test_add_func ("/cpu/cancelled", test_cancelled);
  g_test_add_func ("/cpu/out-of-memory", test_out_of_memory);
  g_test_add_func ("/cpu/packed-once", test_packed_once);
  g_test_add_func ("/cpu/int8-leaves-blas-closed", test_int8_leaves_blas_closed);
  return g_test_run ();
}

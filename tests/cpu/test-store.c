/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Four rows of an int8 cache share their words of values, and writing one rewrites them all. So no
 * two threads may store rows of the same four.
 */
#include "backends/cpu/cpu.h"
#include "backends/cpu/plan.h"
#include "graph/compiler.h"

#define MAX_ROWS 400
#define ROW_FLOATS ((gsize) 2 * STENO_HEAD_SIZE)

static const StenoWeights no_weights = { 0 };
static const StenoCacheShape cache = { .n_rows = 512, .n_heads = 1 };

static struct {
  GMutex lock;
  GCond has_changed;
  GHashTable *writers; /* the thread of each four rows */
  GThread *first;
  gboolean has_second;
  StenoCpuKernels kernels;
} spy;

/* The first thread waits for the second, so that it cannot take all the tasks. */
static void
spy_on_quads (const float *x, float factor, size_t place, int8_t *quads)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&spy.lock);
  GThread *writer = g_hash_table_lookup (spy.writers, quads);

  g_assert_true (!writer || writer == g_thread_self ());
  g_hash_table_insert (spy.writers, quads, g_thread_self ());
  spy.first = spy.first ? spy.first : g_thread_self ();
  spy.has_second |= spy.first != g_thread_self ();
  g_cond_signal (&spy.has_changed);
  while (!spy.has_second)
    g_cond_wait (&spy.has_changed, &spy.lock);
  spy.kernels.round_into_quads (x, factor, place, quads);
}

static float *
read_and_free (StenoCpuDevice *device, gpointer state)
{
  const StenoBackend *backend = steno_cpu_backend_get_table ();
  float *rows = g_new (float, cache.n_rows *ROW_FLOATS);

  backend->read_cache (device, state, 0, 0, cache.n_rows, rows, NULL);
  backend->free_state (device, state);
  return rows;
}

static void
check_store (StenoCpuDevice *device, gpointer plan, guint position, guint n_rows)
{
  const StenoBackend *backend = steno_cpu_backend_get_table ();
  const gsize n_bytes = sizeof (float) * ROW_FLOATS * cache.n_rows;
  g_autofree float *rows = g_malloc_n (n_rows, ROW_FLOATS * sizeof (float));
  gpointer written = backend->new_state (device, &cache, 1, STENO_PRECISION_INT8, NULL);
  const StenoSegment segment = {
    .state = backend->new_state (device, &cache, 1, STENO_PRECISION_INT8, NULL),
    .n_rows = n_rows,
    .position = position,
  };
  const StenoRun run = {
    .segments = &segment, .n_segments = 1, .n_rows = n_rows, .inputs = { rows }
  };

  for (gsize i = 0; i < ROW_FLOATS * n_rows; i++)
    rows[i] = (float) g_test_rand_double_range (-1, 1);
  backend->write_cache (device, written, 0, position, n_rows, rows, NULL);

  spy.writers = g_hash_table_new (NULL, NULL);
  spy.first = NULL;
  spy.has_second = FALSE;
  device->kernels.round_into_quads = spy_on_quads;
  g_assert_true (backend->run (device, plan, &run, NULL));
  device->kernels = spy.kernels;
  g_assert_true (spy.has_second);
  g_hash_table_unref (spy.writers);

  g_autofree float *expected = read_and_free (device, written);
  g_autofree float *stored = read_and_free (device, segment.state);
  g_assert_cmpmem (stored, n_bytes, expected, n_bytes);
}

static void
test_threads_share_no_word (void)
{
  const StenoBackend *backend = steno_cpu_backend_get_table ();
  const StenoProfile profile = { .precision = STENO_PRECISION_INT8 };
  guint n_lanes;
  StenoCpuDevice *device =
      backend->open (0, &(StenoDeviceOptions){ .n_threads = 2 }, NULL, &n_lanes, NULL);
  gpointer weights = backend->load_weights (device, &no_weights, profile.precision, NULL, NULL);
  StenoGraph *graph = steno_graph_new (&no_weights, &cache, 1, MAX_ROWS, 0);

  steno_graph_store (graph, steno_graph_input (graph, STENO_ROWS_RUN, 0, ROW_FLOATS), 0, 0);
  steno_graph_optimize (graph, FALSE);

  gpointer plan = backend->compile (device, graph, weights, &profile, NULL);

  spy.kernels = device->kernels;
  for (guint position = 0; position < 8; position++) {
    check_store (device, plan, position, 129);
    check_store (device, plan, position, 256);
    check_store (device, plan, position, MAX_ROWS);
  }
  backend->free_plan (device, plan);
  steno_graph_free (graph);
  backend->free_weights (device, weights);
  backend->close (device);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/store/threads-share-no-word", test_threads_share_no_word);
  return g_test_run ();
}

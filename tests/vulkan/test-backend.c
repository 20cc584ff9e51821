/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The Vulkan back end through its table: barriers, replays, memory, cancellation and failures. The
 * op harness checks its arithmetic.
 */
#include "device/registry.h"
#include "graph/compiler.h"
#include "rig.h"
#include "support.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define WIDTH 128
#define N_CACHE_ROWS 300
#define MIB ((gsize) 1 << 20)

static const StenoBackend *backend;
static StandIn *controls;

/* Every matrix is the identity, as far as it goes. */
static gboolean
read_identity (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint row = first_row; row < first_row + n_rows; row++) {
    for (guint column = 0; column < weight->n_cols; column++)
      *out++ = (float) (row % weight->n_cols == column);
  }
  return TRUE;
}

enum {
  SQUARE,
  QKV,
  GAIN,
  WIDE
};

static const StenoWeight items[] = {
  [SQUARE] = { .name = "square",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = WIDTH,
      .n_cols = WIDTH,
      .read = read_identity },
  [QKV] = { .name = "qkv",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = 3 * WIDTH,
      .n_cols = WIDTH,
      .read = read_identity },
  [GAIN] = { .name = "gain",
      .role = STENO_WEIGHT_VECTOR,
      .n_rows = 1,
      .n_cols = WIDTH,
      .read = read_identity },
  [WIDE] = { .name = "wide",
      .role = STENO_WEIGHT_VOCABULARY,
      .n_rows = 20001,
      .n_cols = WIDTH,
      .read = read_identity },
};
static const StenoWeights small_weights = { .items = items, .n_items = WIDE },
                          all_weights = {
                            .items = items,
                            .n_items = WIDE + 1,
                          };
static const StenoCacheShape caches[] = { { .n_rows = N_CACHE_ROWS, .n_heads = 2 },
  { .n_rows = N_CACHE_ROWS, .n_heads = 2 } };
static const StenoKeys causal = { .causal = TRUE, .scale = 0.125f };

typedef struct {
  StenoCaptureRecord *record;
  gpointer device;
  gpointer weights;
  gpointer state;
  StenoGraph *graph;
  gpointer plan;
  StenoRunCounters counters;
  float *input;
  float *output;
} Rig;

static void
drop_plan (Rig *rig)
{
  if (rig->plan)
    backend->free_plan (rig->device, g_steal_pointer (&rig->plan));
  g_clear_pointer (&rig->graph, steno_graph_free);
  g_clear_pointer (&rig->input, g_free);
  g_clear_pointer (&rig->output, g_free);
}

/* Validation aborts if a Vulkan object is left over. */
static void
rig_clear (Rig *rig)
{
  drop_plan (rig);
  if (rig->state)
    backend->free_state (rig->device, rig->state);
  if (rig->weights)
    backend->free_weights (rig->device, rig->weights);
  if (rig->device)
    backend->close (rig->device);
  g_assert_false (steno_capture_status_is_active (steno_capture_record_status (rig->record)));
  steno_capture_record_free (rig->record);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Rig, rig_clear)

static gboolean
rig_open (Rig *rig, const StenoWeights *weights, GError **error)
{
  StenoDeviceOptions options;
  guint n_lanes;

  steno_device_options_init (&options);
  *rig = (Rig){ .record = steno_capture_record_new () };
  rig->device = backend->open (0, &options, rig->record, &n_lanes, error);
  if (rig->device)
    rig->weights = backend->load_weights (rig->device, weights, STENO_PRECISION_F16, NULL, error);
  if (rig->weights)
    rig->state = backend->new_state (rig->device, caches, 2, STENO_PRECISION_F16, error);
  return rig->state != NULL;
}

/* A graph whose value 0 is its input. */
static StenoGraph *
new_graph (guint n_rows)
{
  StenoGraph *graph = steno_graph_new (&all_weights, caches, 2, n_rows, 1);

  steno_graph_input (graph, STENO_ROWS_RUN, 0, WIDTH);
  return graph;
}

/* Takes @graph. */
static gboolean
rig_compile (Rig *rig, StenoGraph *graph, gint output, gboolean fusion, GError **error)
{
  drop_plan (rig);
  rig->input = g_new (float, (gsize) graph->n_rows *WIDTH);
  rig->output = g_new0 (float, (gsize) graph->n_rows *steno_graph_value (graph, output)->n_cols);
  for (guint i = 0; i < graph->n_rows * WIDTH; i++)
    rig->input[i] = (float) (i % 97 + 1);
  steno_graph_output (graph, output);
  steno_graph_optimize (graph, fusion);
  rig->graph = graph;
  rig->plan = backend->compile (rig->device, graph, rig->weights,
      &(StenoProfile){ .precision = STENO_PRECISION_F16, .fusion = fusion }, error);
  return rig->plan != NULL;
}

static gboolean
rig_run (Rig *rig, guint n_rows, GCancellable *cancellable, GError **error)
{
  const StenoSegment segment = {
    .state = rig->state, .first_row = 0, .n_rows = n_rows, .position = 0, .n_keys = 1
  };
  const StenoRun run = {
    .lane = 0,
    .segments = &segment,
    .n_segments = 1,
    .n_rows = n_rows,
    .picks = NULL,
    .n_picks = 0,
    .inputs = { rig->input },
    .outputs = { rig->output },
    .cancellable = cancellable,
    .counters = &rig->counters,
  };

  return backend->run (rig->device, rig->plan, &run, error);
}

/* Half a decoder layer. */
static gboolean
compile_layer (Rig *rig, GError **error)
{
  StenoGraph *graph = new_graph (8);
  gint x = steno_graph_matmul (graph, 0, SQUARE);
  gint qkv = steno_graph_matmul (graph, steno_graph_norm (graph, x, GAIN, GAIN), QKV);

  steno_graph_store (graph, qkv, WIDTH, 0);
  gint mixed = steno_graph_matmul (graph, steno_graph_attention (graph, qkv, 0, &causal), SQUARE);

  return rig_compile (rig, graph, steno_graph_add (graph, mixed, x), TRUE, error);
}

/* The first run's barriers, less the two around all the dispatches. */
static guint
count_inner_barriers (Rig *rig)
{
  controls->n_barriers = 0;
  g_assert_true (rig_run (rig, 3, NULL, NULL));
  return controls->n_barriers - 2;
}

static void
test_each_barrier_is_needed (void)
{
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  g_assert_true (rig_open (&rig, &small_weights, NULL) && compile_layer (&rig, NULL));
  g_assert_cmpuint (count_inner_barriers (&rig), ==, 3);

  /* The last one is for the host, whose reads validation cannot see. */
  controls->expect_hazards = TRUE;
  for (controls->drop_barrier = 1; controls->drop_barrier <= 4; controls->drop_barrier++) {
    controls->n_hazards = 0;
    g_assert_true (compile_layer (&rig, NULL));
    count_inner_barriers (&rig);
    g_assert_cmpuint (controls->n_hazards, >, 0);
  }
}

/* Validation cannot see a cache, which is reached by address. */
static void
test_cache_barriers (void)
{
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  g_assert_true (rig_open (&rig, &small_weights, NULL));
  for (gint read = 0; read < 2; read++) {
    for (gint store_first = 0; store_first < 2; store_first++) {
      StenoGraph *graph = new_graph (8);
      gint qkv = steno_graph_matmul (graph, 0, QKV);

      if (store_first)
        steno_graph_store (graph, qkv, WIDTH, 0);
      gint out = steno_graph_attention (graph, qkv, read, &causal);

      if (!store_first)
        steno_graph_store (graph, qkv, WIDTH, 0);
      g_assert_true (rig_compile (&rig, graph, out, FALSE, NULL));
      g_assert_cmpuint (count_inner_barriers (&rig), ==, read == 0 ? 2 : 1);
    }
  }
}

static void
test_replay (void)
{
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  g_assert_true (rig_open (&rig, &small_weights, NULL) && compile_layer (&rig, NULL));
  g_assert_true (rig_run (&rig, 8, NULL, NULL));
  g_assert_cmpuint (controls->n_dispatches, ==, 4);

  controls->n_requests = controls->n_submits = 0;
  for (guint n_rows = 1; n_rows <= 5; n_rows++)
    g_assert_true (rig_run (&rig, n_rows, NULL, NULL));
  g_assert_cmpuint (controls->n_requests, ==, 0);
  g_assert_cmpuint (controls->n_submits, ==, 5);
  g_assert_cmpuint (rig.counters.captures, ==, 1);
  g_assert_cmpuint (rig.counters.replays, ==, 6);
  g_assert_cmpuint (rig.counters.dispatches, ==, 24);

  /* Each run stages the whole input and a table, and writes only the valid rows of the output. */
  gsize row_bytes = WIDTH * sizeof (float), n_rows = 6 * 8 + 8 + 15;

  g_assert_cmpuint (rig.counters.bytes_moved, >, n_rows * row_bytes);
  g_assert_cmpuint (rig.counters.bytes_moved, <, (n_rows + 6) * row_bytes);
}

/* The matrix is also larger than the staging buffer. */
static void
test_storage_range (void)
{
  g_autoptr (GError) error = NULL;
  g_auto (Rig) rig;
  StenoGraph *graph = new_graph (2);

  controls = reset_stand_in ();
  controls->card = CARD_DISCRETE;
  controls->storage_range = MIB;
  g_assert_true (rig_open (&rig, &all_weights, NULL));
  g_assert_true (rig_compile (&rig, graph, steno_graph_matmul (graph, 0, WIDE), TRUE, NULL));
  g_assert_true (rig_run (&rig, 1, NULL, NULL));
  for (guint i = 0; i < items[WIDE].n_rows; i++)
    g_assert_cmpfloat (rig.output[i], ==, rig.input[i % WIDTH]);

  graph = new_graph (14);
  g_assert_false (rig_compile (&rig, graph, steno_graph_matmul (graph, 0, WIDE), TRUE, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE);
  g_assert_nonnull (strstr (error->message, "maxStorageBufferRange is 1048576"));
}

static void
test_cancel (void)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  g_auto (Rig) rig;
  StenoGraph *graph = new_graph (N_CACHE_ROWS);
  float row[2 * WIDTH] = { 0 };
  gint x = 0;

  /* Two submissions' work, and then a write to the cache. */
  for (guint i = 0; i < 220; i++)
    x = steno_graph_matmul (graph, x, SQUARE);
  steno_graph_store (graph, steno_graph_matmul (graph, x, QKV), 0, 0);
  controls = reset_stand_in ();
  controls->card = CARD_CRAMPED;
  g_assert_true (rig_open (&rig, &small_weights, NULL) && rig_compile (&rig, graph, x, TRUE, NULL));
  g_assert_true (backend->write_cache (rig.device, rig.state, 0, 0, 1, row, NULL));

  controls->cancel_on_submit = cancellable;
  controls->n_submits = 0;
  g_assert_false (rig_run (&rig, 1, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpuint (controls->n_submits, ==, 1);
  g_assert_true (backend->read_cache (rig.device, rig.state, 0, 0, 1, row, NULL));
  g_assert_cmpfloat (row[0], ==, 0);

  g_assert_true (rig_run (&rig, 1, NULL, NULL));
  g_assert_true (backend->read_cache (rig.device, rig.state, 0, 0, 1, row, NULL));
  g_assert_cmpmem (row, WIDTH * sizeof (float), rig.input, WIDTH * sizeof (float));
}

/* 500 products of 4.9 million multiply-adds each, of which an integrated GPU takes 203 at a time.
 */
static void
test_short_submissions (void)
{
  g_auto (Rig) rig;
  StenoGraph *graph = new_graph (N_CACHE_ROWS);
  gint x = 0;

  for (guint i = 0; i < 500; i++)
    x = steno_graph_matmul (graph, x, SQUARE);
  controls = reset_stand_in ();
  controls->card = CARD_CRAMPED;
  g_assert_true (rig_open (&rig, &small_weights, NULL) && rig_compile (&rig, graph, x, TRUE, NULL));
  controls->n_submits = 0;
  g_assert_true (rig_run (&rig, 1, NULL, NULL));
  g_assert_cmpuint (controls->n_submits, ==, 3);
  g_assert_cmpmem (rig.output, WIDTH * sizeof (float), rig.input, WIDTH * sizeof (float));
}

static void
hang (void)
{
  g_autoptr (GError) error = NULL;
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  controls->card = CARD_DISCRETE;
  g_assert_true (rig_open (&rig, &small_weights, NULL) && compile_layer (&rig, NULL));
  controls->hang_at_submit = controls->n_submits + 1;
  g_assert_false (rig_run (&rig, 1, NULL, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  g_assert_nonnull (strstr (error->message, "does not answer"));
  g_assert_false (rig_run (&rig, 1, NULL, NULL));
  g_assert_cmpuint (controls->n_submits, ==, controls->hang_at_submit);
}

/* A hung device's objects are abandoned on purpose, since destroying them could block. */
static void
test_hang (void)
{
#ifdef __SANITIZE_ADDRESS__
  __lsan_disable ();
  hang ();
  __lsan_enable ();
#else
  hang ();
#endif
}

/* It comes first, before any opening has made the instance. */
static void
test_one_instance (void)
{
  g_autoptr (GArray) infos = g_array_new (FALSE, TRUE, sizeof (StenoDeviceInfo));

  controls = reset_stand_in ();
  controls->card = CARD_DISCRETE;
  controls->two_drivers = TRUE;
  g_assert_true (backend->enumerate (infos, NULL));
  g_assert_cmpuint (infos->len, ==, 1);
  for (guint i = 0; i < 3; i++) {
    g_auto (Rig) rig;

    g_assert_true (rig_open (&rig, &small_weights, NULL));
  }
  g_assert_cmpuint (controls->n_instances, ==, 1);
}

typedef struct {
  gpointer state;
  guint n_rows;
  guint seed;
} User;

/* Writes the user's own pattern, or checks it. */
static void
visit (gpointer device, const User *user, gboolean writing)
{
  gsize n = (gsize) user->n_rows * 2 * WIDTH;
  g_autofree float *rows = g_new (float, n), *back = g_new (float, n);

  for (gsize i = 0; i < n; i++)
    rows[i] = (float) ((i + user->seed) % 2039);
  if (writing) {
    g_assert_true (backend->write_cache (device, user->state, 0, 0, user->n_rows, rows, NULL));
    return;
  }
  g_assert_true (backend->read_cache (device, user->state, 0, 0, user->n_rows, back, NULL));
  g_assert_cmpmem (back, n * sizeof (float), rows, n * sizeof (float));
}

/* States come and go at random. The first needs two passes through the staging buffer. */
static gpointer
churn (gpointer device)
{
  static gint n_threads;
  g_autoptr (GRand) rand = g_rand_new_with_seed (g_atomic_int_add (&n_threads, 1));
  User users[8] = { 0 };

  for (guint i = 0; i < 60 + G_N_ELEMENTS (users); i++) {
    User *user = &users[i < 60 ? (guint) g_rand_int_range (rand, 0, 8) : i - 60];
    StenoCacheShape shape = {
      .n_rows = i == 0 ? 9001 : g_rand_int_range (rand, 1, 200),
      .n_heads = 2,
    };

    if (user->state) {
      visit (device, user, FALSE);
      backend->free_state (device, user->state);
    }
    if (i < 60) {
      *user = (User){
        .state = backend->new_state (device, &shape, 1, STENO_PRECISION_F16, NULL),
        .n_rows = shape.n_rows,
        .seed = g_rand_int (rand),
      };
      visit (device, user, TRUE);
    }
  }
  return NULL;
}

static void
test_memory (void)
{
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  controls->card = CARD_DISCRETE;
  g_assert_true (rig_open (&rig, &small_weights, NULL) && compile_layer (&rig, NULL));

  guint64 free_bytes = backend->get_free_bytes (rig.device);
  GThread *threads[] = { g_thread_new (NULL, churn, rig.device),
    g_thread_new (NULL, churn, rig.device) };

  for (guint i = 0; i < 20; i++)
    g_assert_true (rig_run (&rig, 2, NULL, NULL));
  g_thread_join (threads[0]);
  g_thread_join (threads[1]);
  /* The host's block, the device's, and one for each large state. */
  g_assert_cmpuint (controls->n_allocations, ==, 4);
  g_assert_cmpuint (backend->get_free_bytes (rig.device), ==, free_bytes);
  g_assert_cmpuint (free_bytes, <, 2048 * MIB);
  g_assert_cmpuint (free_bytes, >, 2046 * MIB);
}

static void
test_blocks_grow (void)
{
  static const StenoCacheShape one_mib = { .n_rows = 2048, .n_heads = 2 };
  gpointer states[40];
  g_auto (Rig) rig;

  controls = reset_stand_in ();
  g_assert_true (rig_open (&rig, &small_weights, NULL));
  controls->n_allocations = 0;
  for (guint i = 0; i < G_N_ELEMENTS (states); i++)
    states[i] = backend->new_state (rig.device, &one_mib, 1, STENO_PRECISION_F16, NULL);
  /* Of 4, 8, 16 and 32 MiB. */
  g_assert_cmpuint (controls->n_allocations, ==, 4);
  for (guint i = 0; i < G_N_ELEMENTS (states); i++)
    backend->free_state (rig.device, states[i]);
}

static void
test_each_request_may_fail (void)
{
  static const StenoWeights one_weight = { .items = items, .n_items = 1 };
  gboolean done = FALSE;
  guint n_failures = 0;

  for (; !done; n_failures++) {
    g_autoptr (GError) error = NULL;
    g_auto (Rig) rig;

    controls = reset_stand_in ();
    controls->refuse_from_request = n_failures + 1;
    if (rig_open (&rig, &one_weight, &error)) {
      StenoGraph *graph = new_graph (1);

      done = rig_compile (&rig, graph, steno_graph_add (graph, 0, 0), TRUE, &error) &&
          rig_run (&rig, 1, NULL, &error);
    }
    if (!done)
      g_assert_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY);
  }
  g_assert_cmpuint (n_failures, >, 10);
}

/* Returns the size of the pipeline cache that the opening found. */
static gsize
open_and_compile (void)
{
  g_auto (Rig) rig;
  StenoGraph *graph = new_graph (1);

  controls = reset_stand_in ();
  g_assert_true (rig_open (&rig, &small_weights, NULL));
  g_assert_true (rig_compile (&rig, graph, steno_graph_add (graph, 0, 0), TRUE, NULL));
  return controls->pipeline_cache_bytes;
}

static void
test_pipeline_cache (void)
{
  if (!g_test_subprocess ()) {
    g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
    g_test_trap_assert_passed ();
    return;
  }

  g_autoptr (StenoTestFolder) home = steno_test_use_private_cache ();
  g_autofree gchar *folder = g_build_filename (home, "steno", NULL);

  g_assert_cmpuint (open_and_compile (), ==, 0);
  g_assert_cmpuint (open_and_compile (), >, 0);

  g_autoptr (GDir) files = g_dir_open (folder, 0, NULL);
  g_autofree gchar *path = g_build_filename (folder, g_dir_read_name (files), NULL);

  g_assert_true (g_file_set_contents (path, "damaged", -1, NULL));
  g_assert_cmpuint (open_and_compile (), ==, 0);
}

/* The layer leaks a command buffer's record with each device. */
const char *__lsan_default_suppressions (void);

const char *
__lsan_default_suppressions (void)
{
  return "leak:libVkLayer_khronos_validation";
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  g_test_init (&argc, &argv, NULL);
  /* Kept loaded: each unloading strands their globals, which a leak check would report. */
  g_assert_nonnull (g_module_open ("libvulkan_lvp.so", G_MODULE_BIND_LOCAL));
  g_assert_nonnull (g_module_open ("libVkLayer_khronos_validation.so", G_MODULE_BIND_LOCAL));
  backend = steno_backend_load (STENO_BACKEND_VULKAN, &error);
  g_assert_no_error (error);
  g_test_add_func ("/one-instance", test_one_instance);
  g_test_add_func ("/barriers/each-is-needed", test_each_barrier_is_needed);
  g_test_add_func ("/barriers/caches", test_cache_barriers);
  g_test_add_func ("/replay", test_replay);
  g_test_add_func ("/storage-range", test_storage_range);
  g_test_add_func ("/cancel", test_cancel);
  g_test_add_func ("/short-submissions", test_short_submissions);
  g_test_add_func ("/hang", test_hang);
  g_test_add_func ("/memory", test_memory);
  g_test_add_func ("/blocks-grow", test_blocks_grow);
  g_test_add_func ("/each-request-may-fail", test_each_request_may_fail);
  g_test_add_func ("/pipeline-cache", test_pipeline_cache);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The calls that the back end makes on the stand-in: for each configuration field, in steady state,
 * around captures, and when any of them fails. The stand-in aborts at a misuse or a leak.
 */
#include "rig.h"
#include "stand-in.h"
#include "support.h"

#define MIB (1 << 20)

static const StenoWhisper *model;
static RigOutput expected;

static gint64
count (const gchar *name)
{
  return stand_in_count (STAND_IN_ALL_CARDS, name);
}

static void
assert_expected (const Rig *rig)
{
  g_assert_cmpmem (&rig->output, sizeof rig->output, &expected, sizeof expected);
}

static void
update (Rig *rig)
{
  g_autoptr (GError) error = NULL;

  rig_update (rig, &error);
  g_assert_no_error (error);
  assert_expected (rig);
}

/* Fields */

/* How much each of these grew over a rig's start and first update, and then over its second. */
static const gchar *const watched[] = { "bytes", "kernels", "odd-products", "cuMemAlloc",
  "cuMemAllocManaged", "cuMemFree", "cuMemHostAlloc", "cuMemHostGetDevicePointer",
  "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuStreamCreate", "waits", "cuStreamBeginCapture",
  "cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuLaunchKernel", "cuLaunchCooperativeKernel",
  "cublasCreate", "cublasGemmEx" };

typedef struct {
  gint64 at[3][G_N_ELEMENTS (watched)];
  StenoRunCounters counters;
} Trace;

typedef enum {
  START,
  STEADY,
} Phase;

static void
sample (Trace *trace, guint index)
{
  for (guint i = 0; i < G_N_ELEMENTS (watched); i++)
    trace->at[index][i] = count (watched[i]);
}

static gint64
grew (const Trace *trace, Phase phase, const gchar *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (watched); i++) {
    if (g_str_equal (watched[i], name))
      return trace->at[phase + 1][i] - trace->at[phase][i];
  }
  g_assert_not_reached ();
}

/* Switches the fields that are named, up to a NULL. The result must be the same to the bit. */
static Trace
trace_with (const gchar *field, const gchar *another)
{
  g_autoptr (Rig) rig = NULL;
  RigSetup setup = rig_setup ();
  Trace trace;

  if (field)
    rig_switch_field (&setup, field);
  if (another)
    rig_switch_field (&setup, another);
  sample (&trace, 0);
  rig = rig_new_updated (model, setup);
  assert_expected (rig);
  sample (&trace, 1);
  update (rig);
  sample (&trace, 2);
  trace.counters = rig->counters;
  return trace;
}

static Trace usual;

static void
test_steady_state (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (watched); i++) {
    const gchar *name = watched[i];
    gboolean once_a_pass = g_str_equal (name, "cuGraphLaunch") || g_str_equal (name, "waits");

    if (!g_str_equal (name, "kernels") && grew (&usual, STEADY, name) != (once_a_pass ? 2 : 0))
      g_test_fail_printf ("%s grew by %d", name, (gint) grew (&usual, STEADY, name));
  }
  g_assert_cmpuint (usual.counters.captures, ==, 2);
  g_assert_cmpuint (usual.counters.replays, ==, 4);
  g_assert_cmpint (usual.counters.dispatches, ==, 2 * grew (&usual, STEADY, "kernels"));
  /* The vocabulary is odd, and yet no product is. */
  g_assert_cmpuint (model->network.weights.items[model->vocabulary].n_rows % 8, !=, 0);
  g_assert_cmpint (grew (&usual, START, "odd-products"), ==, 0);
}

static void
test_device_id (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoDevice) device = NULL;
  g_autoptr (Rig) rig = NULL;
  gint64 first_card_uses = stand_in_count (0, "cuCtxPushCurrent");
  RigSetup setup = rig_setup ();

  setup.card = 1;
  rig_switch_field (&setup, "device-id");
  device = steno_device_open (&setup.options, &error);
  g_assert_no_error (error);
  rig = rig_new_updated (model, setup);
  g_assert_true (rig->device == device);
  assert_expected (rig);
  g_assert_cmpint (stand_in_count (0, "cuCtxPushCurrent"), ==, first_card_uses);
}

static void
test_memory_pools (void)
{
  Trace trace = trace_with ("enable-memory-pools", NULL);

  g_assert_cmpint (grew (&usual, START, "cuMemAlloc"), ==, 1);
  g_assert_cmpint (grew (&usual, START, "cuMemFree"), ==, 0);
  /* Weights, state, workspace and scratch memory are kept, and staging memory is not. */
  g_assert_cmpint (grew (&trace, START, "cuMemAlloc") - grew (&trace, START, "cuMemFree"), >=, 4);
  g_assert_cmpint (grew (&trace, START, "cuMemFree"), >, 0);
  g_assert_cmpint (grew (&trace, START, "bytes"), <, 48 * MIB);
  g_assert_cmpint (grew (&trace, STEADY, "cuMemAlloc"), ==, 0);
}

static void
test_pool_growth_size (void)
{
  Trace trace = trace_with ("pool-growth-size", NULL);

  g_assert_cmpint (grew (&usual, START, "bytes"), ==, 64 * MIB);
  g_assert_cmpint (grew (&trace, START, "bytes"), ==, 100 * MIB);
}

static void
test_async_ops (void)
{
  Trace mapped = trace_with ("enable-async-ops", NULL);
  Trace staged = trace_with ("enable-async-ops", "enable-mapped-memory");
  Trace direct = trace_with ("enable-async-ops", "enable-cuda-graphs");

  g_assert_cmpint (grew (&mapped, STEADY, "cuMemcpyHtoDAsync"), ==, 2);
  g_assert_cmpint (grew (&mapped, STEADY, "cuGraphLaunch"), ==, 2);
  g_assert_cmpint (grew (&mapped, STEADY, "waits"), ==, 4);
  g_assert_cmpint (grew (&staged, STEADY, "cuMemcpyDtoHAsync"), ==, 1);
  g_assert_cmpint (grew (&staged, STEADY, "waits"), ==, 5);
  g_assert_cmpint (grew (&direct, STEADY, "waits"), ==, 2 + grew (&direct, STEADY, "kernels"));
}

static void
test_mapped_memory (void)
{
  Trace trace = trace_with ("enable-mapped-memory", NULL);

  g_assert_cmpint (grew (&usual, START, "cuMemHostGetDevicePointer"), >, 0);
  g_assert_cmpint (grew (&usual, START, "cuMemcpyDtoHAsync"), ==, 0);
  g_assert_cmpint (grew (&trace, START, "cuMemHostGetDevicePointer"), ==, 0);
  g_assert_cmpint (grew (&trace, START, "cuMemcpyDtoHAsync"), ==, 1);
  g_assert_cmpint (grew (&trace, STEADY, "waits"), ==, 2);
}

static void
test_unified_memory (void)
{
  Trace trace = trace_with ("enable-unified-memory", NULL);
  g_autoptr (GError) error = NULL;
  RigSetup setup = rig_setup ();
  gint64 n_asked = count ("cuMemAllocManaged");

  g_assert_cmpint (grew (&usual, START, "cuMemAllocManaged"), ==, 0);
  g_assert_cmpint (grew (&trace, START, "cuMemAllocManaged"), ==, 1);

  rig_switch_field (&setup, "enable-unified-memory");
  stand_in_set (0, "memory-mib=0");
  g_assert_null (rig_new (model, setup, &error));
  stand_in_set (0, "memory-mib=8192");
  g_assert_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY);
  g_assert_cmpint (count ("cuMemAllocManaged"), ==, n_asked);
}

static void
test_cuda_graphs (void)
{
  Trace trace = trace_with ("enable-cuda-graphs", NULL);

  g_assert_cmpint (grew (&usual, START, "cuStreamBeginCapture"), ==, 2);
  g_assert_cmpint (grew (&trace, START, "cuStreamBeginCapture"), ==, 0);
  g_assert_cmpint (grew (&trace, STEADY, "cuGraphLaunch"), ==, 0);
  g_assert_cmpint (grew (&trace, STEADY, "cuLaunchKernel") + grew (&trace, STEADY, "cublasGemmEx"),
      ==, grew (&usual, STEADY, "kernels"));
  g_assert_cmpuint (trace.counters.captures + trace.counters.replays, ==, 0);
}

static void
test_cooperative_groups (void)
{
  Trace trace = trace_with ("enable-cooperative-groups", NULL);

  g_assert_cmpint (grew (&usual, START, "cuLaunchCooperativeKernel"), ==, 0);
  g_assert_cmpint (grew (&trace, START, "cuLaunchCooperativeKernel"), ==, 1);
  g_assert_cmpint (grew (&trace, STEADY, "kernels"), ==, grew (&usual, STEADY, "kernels") - 1);

  stand_in_set (0, "reverse=1");
  trace_with ("enable-cooperative-groups", NULL);
  stand_in_set (0, "reverse=0,cooperative=0");
  trace = trace_with ("enable-cooperative-groups", NULL);
  stand_in_set (0, "cooperative=1");
  g_assert_cmpint (grew (&trace, START, "cuLaunchCooperativeKernel"), ==, 0);
}

static void
test_max_streams (void)
{
  for (guint max_streams = 1; max_streams <= 3; max_streams += 2) {
    RigSetup setup = rig_setup ();

    setup.options.cuda.max_streams = max_streams;

    g_autoptr (Rig) rig = rig_new_updated (model, setup);

    g_assert_cmpuint (rig->device->n_lanes, ==, max_streams);
    for (rig->lane = 0; rig->lane < max_streams; rig->lane++) {
      update (rig);
      g_assert_cmpint (count ("streams"), ==, rig->lane + 1);
    }
  }
}

/* Kernels */

/* The count does not depend on the vocabulary or the encoder, which are cut down. */
static void
test_base_decoder_kernels (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (Rig) rig = NULL;
  StenoTestCheckpoint base;
  const StenoGraph *graph;
  guint n_aligns = 0;
  gint64 n_kernels;

  steno_test_checkpoint_init (&base, "base");
  base.n_text_tokens = 256;
  base.n_encoder_layers = 1;
  base.no_alignment_heads = TRUE; /* so that the upper half of the layers has them */
  rig = rig_new_updated (rig_generate_model (context, &base, folder), rig_setup ());
  graph = rig->plans[STENO_WHISPER_DECODER]->graph;
  for (guint i = 0; i < graph->ops->len; i++)
    n_aligns += steno_graph_op (graph, i)->code == STENO_OP_ALIGN;
  g_assert_cmpuint (n_aligns, ==, 3); /* as in OpenAI's */

  n_kernels = count ("kernels");
  g_assert_true (rig_decode (rig, 1, NULL));
  n_kernels = count ("kernels") - n_kernels;
  g_test_message ("A decoder pass has %d kernels", (gint) n_kernels);
  g_assert_cmpint (n_kernels, <=, 80);
}

static void
test_too_wide (void)
{
  static const StenoCacheShape cache = { .n_rows = 20000, .n_heads = 1 };
  g_autoptr (GError) error = NULL;
  RigSetup setup = rig_setup ();
  g_autoptr (StenoDevice) device =
      steno_device_open_index (STENO_BACKEND_CUDA, 0, &setup.options, NULL);
  StenoGraph *graph = steno_graph_new (NULL, &cache, 1, 8, 0);
  gint x = steno_graph_input (graph, STENO_ROWS_RUN, 0, STENO_HEAD_SIZE);

  steno_graph_output (
      graph, steno_graph_attention (graph, x, 0, &(StenoKeys){ .causal = TRUE, .scale = 1 }));
  g_assert_null (steno_plan_compile (graph, device, NULL, &setup.profile, NULL, &error));
  g_assert_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE);
}

/* More than the pinned memory that it goes through, and no multiple of that. */
static void
test_large_transfer (void)
{
  static const StenoCacheShape ring = { .n_rows = 700, .n_cols = 1000 };
  const gsize n_floats = (gsize) ring.n_rows * ring.n_cols;
  RigSetup setup = rig_setup ();
  g_autoptr (StenoDevice) device =
      steno_device_open_index (STENO_BACKEND_CUDA, 0, &setup.options, NULL);
  g_autoptr (StenoDeviceState) state =
      steno_device_state_new (device, &ring, 1, STENO_PRECISION_F32, NULL);
  g_autofree float *want = g_new (float, n_floats), *got = g_new0 (float, n_floats);

  for (gsize i = 0; i < n_floats; i++)
    want[i] = (float) i;
  g_assert_true (
      device->backend->write_cache (device->handle, state->handle, 0, 0, ring.n_rows, want, NULL));
  g_assert_true (
      device->backend->read_cache (device->handle, state->handle, 0, 0, ring.n_rows, got, NULL));
  g_assert_cmpmem (got, n_floats * sizeof *got, want, n_floats * sizeof *want);
}

/* States of random sizes come and go. Each must keep what was written to it. */
static void
test_pool_keeps_blocks_apart (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_autoptr (StenoDevice) device = NULL;
  RigSetup setup = rig_setup ();
  StenoDeviceState *states[12] = { NULL };
  guint n_rows[G_N_ELEMENTS (states)];
  float want[8 * 2 * STENO_HEAD_SIZE], got[G_N_ELEMENTS (want)];

  setup.options.cuda.pool_growth_size = 6000;
  device = steno_device_open_index (STENO_BACKEND_CUDA, 0, &setup.options, NULL);
  for (guint round = 0; round < 400; round++) {
    guint i = (guint) g_rand_int_range (rand, 0, G_N_ELEMENTS (states));

    for (guint k = 0; k < G_N_ELEMENTS (want); k++)
      want[k] = (float) i;
    if (states[i]) {
      gsize n_bytes = n_rows[i] * sizeof want / 8;

      g_assert_true (device->backend->read_cache (
          device->handle, states[i]->handle, 0, 0, n_rows[i], got, NULL));
      g_assert_cmpmem (got, n_bytes, want, n_bytes);
      g_clear_pointer (&states[i], steno_device_state_free);
    } else {
      n_rows[i] = (guint) g_rand_int_range (rand, 1, 9);
      states[i] = steno_device_state_new (device,
          &(StenoCacheShape){ .n_rows = n_rows[i], .n_heads = 1 }, 1, STENO_PRECISION_F16, NULL);
      g_assert_true (device->backend->write_cache (
          device->handle, states[i]->handle, 0, 0, n_rows[i], want, NULL));
    }
  }
  for (guint i = 0; i < G_N_ELEMENTS (states); i++)
    g_clear_pointer (&states[i], steno_device_state_free);
  g_assert_cmpint (count ("bytes"), ==, 6000);
  g_clear_pointer (&device, steno_device_unref);
  g_assert_cmpint (count ("bytes"), ==, 0);
}

/* Captures */

/* On the capturing stream's own device, and on another opening of the card that then closes. */
static gpointer
live_a_whole_life (gpointer capturing)
{
  const Rig *first = capturing;
  const StenoNetwork *network = &model->network;
  g_autoptr (StenoDeviceState) state = steno_device_state_new (
      first->device, network->caches, network->n_caches, STENO_PRECISION_F16, NULL);
  RigSetup setup = rig_setup ();
  g_autoptr (Rig) rig = NULL;
  StenoRun run = { .lane = 2, .n_segments = 1, .n_rows = 1, .inputs = { first->frames } };

  run.segments = &(StenoSegment){ .state = state->handle, .n_rows = 1, .n_keys = 1 };
  g_assert_true (steno_plan_run (first->plans[STENO_WHISPER_ENCODER], &run, NULL));

  rig = rig_new_updated (model, setup);
  g_assert_true (rig->device != first->device);
  assert_expected (rig);
  return NULL;
}

static void
interrupt_capture (gpointer capturing)
{
  const Rig *rig = capturing;
  gint64 n_frees = count ("cuMemFree") + count ("cuMemFreeHost") + count ("cublasDestroy");

  g_assert_true (
      steno_capture_status_is_active (steno_capture_record_status (rig->device->card->record)));
  g_thread_join (g_thread_new ("other", live_a_whole_life, capturing));
  g_assert_cmpint (
      count ("cuMemFree") + count ("cuMemFreeHost") + count ("cublasDestroy"), ==, n_frees);
}

static void
test_others_during_capture (void)
{
  RigSetup setup = rig_setup ();
  gint64 n_destroyed = count ("cublasDestroy");
  g_autoptr (Rig) rig = NULL;

  rig_switch_field (&setup, "enable-memory-pools");
  rig = rig_new (model, setup, NULL);
  rig->lane = 1;
  stand_in_before ("cublasGemmEx", interrupt_capture, rig);
  update (rig);
  g_assert_no_error (rig->warning);
  g_assert_cmpuint (rig->counters.captures, ==, 2);
  /* What was put off has been done since. */
  g_assert_cmpint (count ("cublasDestroy"), ==, n_destroyed + 1);
}

static void
test_failed_capture (void)
{
  static const gchar *const failures[] = { "fail=cuStreamBeginCapture,code=900",
    "fail=cuLaunchKernel,after=3,code=901", "fail=cublasGemmEx,code=13",
    "fail=cuStreamEndCapture,code=901", "fail=cuGraphInstantiateWithFlags,code=2" };

  for (guint i = 0; i < G_N_ELEMENTS (failures); i++) {
    g_autoptr (Rig) rig = rig_new (model, rig_setup (), NULL);

    stand_in_set (0, failures[i]);
    update (rig);
    g_assert_nonnull (rig->warning);
    g_assert_nonnull (strstr (rig->warning->message, "launched one by one"));
    g_clear_error (&rig->warning);

    /* It is not tried again, and the other plan has its graph. */
    update (rig);
    g_assert_no_error (rig->warning);
    g_assert_cmpuint (rig->counters.captures, ==, 1);
    g_assert_cmpuint (rig->counters.replays, ==, 2);
    g_assert_false (
        steno_capture_status_is_active (steno_capture_record_status (rig->device->card->record)));
  }
}

/* Failures */

/* Fails @call at its first use, and at later ones up to its last. */
static void
sweep (const gchar *call, gint code, RigSetup setup)
{
  gint64 n_calls = count (call);
  RigOutput output;

  rig_compute (model, setup, &output);
  n_calls = count (call) - n_calls;
  g_assert_cmpint (n_calls, >, 0);
  for (gint64 left = n_calls; left > 0; left = left > 4 ? left / 4 : left - 1) {
    g_autofree gchar *failure =
        g_strdup_printf ("fail=%s,after=%d,code=%d", call, (gint) (n_calls - left), code);
    g_autoptr (GError) error = NULL;
    Rig *rig;

    stand_in_set (0, failure);
    rig = rig_new (model, setup, &error);
    g_assert_false (rig && rig_update (rig, &error));
    g_assert_error (
        error, STENO_ERROR, (code < 700 ? STENO_ERROR_OUT_OF_MEMORY : STENO_ERROR_DEVICE_FAILED));
    g_assert_nonnull (strstr (error->message, code < 700 ? call : "failed"));
    g_assert_null (rig ? rig->warning : NULL);
    g_clear_pointer (&rig, rig_free);
    g_assert_cmpint (count ("bytes") + count ("streams"), ==, 0);
  }
}

static void
test_every_failure (void)
{
  static const struct {
    const gchar *call;
    gint code;
  } failures[] = { { "cuDevicePrimaryCtxRetain", 2 }, { "cuModuleLoadData", 2 },
    { "cuModuleGetFunction", 2 }, { "cuStreamCreate", 2 }, { "cuMemAlloc", 2 },
    { "cuMemHostAlloc", 2 }, { "cuMemHostGetDevicePointer", 2 }, { "cublasCreate", 3 },
    { "cublasSetWorkspace", 3 }, { "cuMemsetD8Async", 719 }, { "cuMemcpyHtoDAsync", 719 },
    { "cuLaunchKernel", 719 }, { "cuGraphLaunch", 719 }, { "cuStreamQuery", 700 } };
  RigSetup setup = rig_setup ();

  /* An older card has a smaller workspace, which is quicker to fill with NaN. */
  stand_in_set (0, "arch=86");
  rig_switch_field (&setup, "enable-memory-pools");
  for (guint i = 0; i < G_N_ELEMENTS (failures); i++)
    sweep (failures[i].call, failures[i].code, setup);
  stand_in_set (0, "arch=90");
}

static void
test_no_room_for_a_block (void)
{
  g_autoptr (Rig) rig = NULL;

  stand_in_set (0, "memory-mib=48");
  rig = rig_new_updated (model, rig_setup ());
  stand_in_set (0, "memory-mib=8192");
  assert_expected (rig);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) folder = steno_test_use_private_cache ();
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoTestCheckpoint mini;

  g_test_init (&argc, &argv, NULL);
  steno_test_checkpoint_init (&mini, "mini");
  mini.n_encoder_layers = mini.n_decoder_layers = 1;
  mini.n_text_tokens = 257;
  model = rig_generate_model (context, &mini, folder);
  rig_compute (model, rig_setup (), &expected);
  usual = trace_with (NULL, NULL);

  g_test_add_func ("/field/device-id", test_device_id);
  g_test_add_func ("/field/enable-memory-pools", test_memory_pools);
  g_test_add_func ("/field/pool-growth-size", test_pool_growth_size);
  g_test_add_func ("/field/enable-async-ops", test_async_ops);
  g_test_add_func ("/field/enable-mapped-memory", test_mapped_memory);
  g_test_add_func ("/field/enable-unified-memory", test_unified_memory);
  g_test_add_func ("/field/enable-cuda-graphs", test_cuda_graphs);
  g_test_add_func ("/field/enable-cooperative-groups", test_cooperative_groups);
  g_test_add_func ("/field/max-streams", test_max_streams);
  g_test_add_func ("/plan/steady-state", test_steady_state);
  g_test_add_func ("/plan/base-decoder-kernels", test_base_decoder_kernels);
  g_test_add_func ("/plan/too-wide", test_too_wide);
  g_test_add_func ("/memory/pool-keeps-blocks-apart", test_pool_keeps_blocks_apart);
  g_test_add_func ("/memory/large-transfer", test_large_transfer);
  g_test_add_func ("/memory/no-room-for-a-block", test_no_room_for_a_block);
  g_test_add_func ("/capture/others-go-on", test_others_during_capture);
  g_test_add_func ("/capture/failed", test_failed_capture);
  g_test_add_func ("/failure/every-call", test_every_failure);
  return g_test_run ();
}

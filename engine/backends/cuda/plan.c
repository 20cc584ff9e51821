/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Compiles plans, captures each as a CUDA graph on the lanes where it runs, and replays it.
 */
#include "plan.h"

#include "pool.h"
#include "step.h"
#include "wait.h"

/* Memory that a lane's plans take turns in. Captured graphs hold its addresses, so it never grows:
 * a plan that fits none gets another, and an arena goes with its last plan. */
typedef struct {
  guint n_users;
  gsize card_bytes;
  gsize pinned_bytes;
  CUdeviceptr card;
  guint8 *pinned;
  CUdeviceptr mapped; /* pinned's address on the card, or 0 */
} Arena;

/* A plan on one lane. */
struct StenoCudaInstance {
  Arena *arena;
  GArray *steps; /* an upload, the kernels and products, and perhaps a download */
  guint n_kernels;
  CUgraphExec graph; /* NULL: launch the steps directly */
};

typedef struct {
  CUstream stream;
  CUgraph graph;
  CUresult result;
} CaptureEnd;

static void
release_arena (StenoCudaDevice *device, StenoCudaLane *lane, Arena *arena)
{
  if (--arena->n_users > 0)
    return;
  lane->arenas = g_list_remove (lane->arenas, arena);
  steno_cuda_free (device, arena->card);
  steno_cuda_free_pinned (device, arena->pinned);
  g_free (arena);
}

static gint
compare_arenas (gconstpointer a, gconstpointer b)
{
  gsize a_bytes = ((const Arena *) a)->card_bytes, b_bytes = ((const Arena *) b)->card_bytes;

  return (a_bytes > b_bytes) - (a_bytes < b_bytes);
}

static Arena *
obtain_arena (
    StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaLayout *layout, GError **error)
{
  Arena *arena;

  for (GList *link = lane->arenas; link; link = link->next) {
    arena = link->data;
    if (arena->card_bytes >= layout->end && arena->pinned_bytes >= layout->values) {
      arena->n_users++;
      return arena;
    }
  }
  arena = g_new (Arena, 1);
  *arena = (Arena){
    .n_users = 1,
    .card_bytes = layout->end,
    .pinned_bytes = layout->values,
    .card = steno_cuda_alloc (device, layout->end, error),
  };
  lane->arenas = g_list_insert_sorted (lane->arenas, arena, compare_arenas);
  if (arena->card)
    arena->pinned = steno_cuda_alloc_pinned (device, arena->pinned_bytes, &arena->mapped, error);
  if (arena->pinned)
    return arena;
  release_arena (device, lane, arena);
  return NULL;
}

static void
add_copy (StenoCudaInstance *instance, StenoCudaStepKind kind, gsize start, gsize end)
{
  const Arena *arena = instance->arena;
  StenoCudaStep step = {
    .kind = kind,
    .args.copy = { .host = arena->pinned + start,
        .card = arena->card + start,
        .n_bytes = end - start },
  };

  if (end > start)
    g_array_append_val (instance->steps, step);
}

/* The table is copied even with mapped memory: every block of every kernel reads it. */
static void
add_steps (StenoCudaDevice *device, const StenoCudaPlan *plan, StenoCudaInstance *instance)
{
  const StenoCudaLayout *layout = &plan->layout;
  const Arena *arena = instance->arena;

  instance->steps = g_array_new (FALSE, FALSE, sizeof (StenoCudaStep));
  add_copy (instance, STENO_CUDA_STEP_UPLOAD, 0, arena->mapped ? layout->inputs : layout->outputs);
  steno_cuda_lower (
      device, plan, arena->card, arena->mapped ? arena->mapped : arena->card, instance->steps);
  instance->n_kernels = instance->steps->len - 1;
  if (!arena->mapped)
    add_copy (instance, STENO_CUDA_STEP_DOWNLOAD, layout->outputs, layout->values);
}

static const StenoCudaStep *
step_at (const StenoCudaInstance *instance, guint index)
{
  return (const StenoCudaStep *) instance->steps->data + index;
}

static void
end_capture (StenoCaptureEnd outcome, gpointer data)
{
  CaptureEnd *end = data;

  end->result = steno_cuda_api.cuStreamEndCapture (end->stream, &end->graph);
}

/* Thread-local mode lets other threads allocate and wait meanwhile. Without async operations the
 * copies stay outside the graph, each to be waited for. */
static gboolean
capture (StenoCudaDevice *device, StenoCudaLane *lane, StenoCudaInstance *instance, GError **error)
{
  gboolean with_copies = device->config.enable_async_ops, ok = TRUE;
  guint end_step = with_copies ? instance->steps->len : 1 + instance->n_kernels;
  CaptureEnd end = { .stream = lane->stream };
  CUgraphExec graph;

  /* Neither is refused: the lane is ours, and its state idle. */
  steno_capture_state_prepare (lane->capture, instance);
  steno_capture_state_begin (lane->capture);
  if (!STENO_CU (error, cuStreamBeginCapture, lane->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) {
    steno_capture_state_abort (lane->capture);
    return FALSE;
  }
  for (guint i = with_copies ? 0 : 1; ok && i < end_step; i++)
    ok = steno_cuda_step_queue (device, lane, step_at (instance, i), error);
  steno_capture_state_end (lane->capture, instance, end_capture, &end);

  ok = ok && steno_cuda_check (end.result, "cuStreamEndCapture", error) &&
      STENO_CU (error, cuGraphInstantiateWithFlags, &graph, end.graph, 0);
  if (end.result == CUDA_SUCCESS)
    steno_cuda_api.cuGraphDestroy (end.graph);
  instance->graph = ok ? graph : NULL;
  return ok;
}

/* A capture that fails sets @fault, and leaves an instance with no graph. */
static StenoCudaInstance *
new_instance (StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaPlan *plan,
    StenoRunCounters *counters, GError **fault, GError **error)
{
  StenoCudaInstance *instance;
  Arena *arena;

  if (!steno_cuda_lane_ensure_blas (device, lane, error))
    return NULL;
  arena = obtain_arena (device, lane, &plan->layout, error);
  if (!arena)
    return NULL;
  instance = g_new0 (StenoCudaInstance, 1);
  instance->arena = arena;
  add_steps (device, plan, instance);
  if (device->config.enable_cuda_graphs && capture (device, lane, instance, fault))
    counters->captures++;
  return instance;
}

static gboolean
launch (
    StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaInstance *instance, GError **error)
{
  guint n_steps = instance->steps->len, n_outside = device->config.enable_async_ops ? 0 : 1;
  guint n_downloads = n_steps - 1 - instance->n_kernels;

  if (!instance->graph)
    return steno_cuda_steps_run (device, lane, step_at (instance, 0), n_steps, error);
  return steno_cuda_steps_run (device, lane, step_at (instance, 0), n_outside, error) &&
      steno_cuda_lane_finish (
          device, lane, STENO_CU (error, cuGraphLaunch, instance->graph, lane->stream), error) &&
      steno_cuda_steps_run (
          device, lane, step_at (instance, n_steps - 1), MIN (n_outside, n_downloads), error);
}

gboolean
steno_cuda_run (gpointer opened, gpointer compiled, const StenoRun *run, GError **error)
{
  StenoCudaPlan *plan = compiled;
  const StenoCudaLayout *layout = &plan->layout;
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (opened, error);
  g_autoptr (StenoCudaLane) lane = scope ? steno_cuda_lane_take (opened, run->lane, error) : NULL;
  g_autoptr (GError) fault = NULL;
  const StenoCudaInstance *instance;
  gsize port_bytes;

  if (!lane || g_cancellable_set_error_if_cancelled (run->cancellable, error))
    return FALSE;
  if (!plan->instances[run->lane])
    plan->instances[run->lane] = new_instance (opened, lane, plan, run->counters, &fault, error);
  instance = plan->instances[run->lane];
  if (!instance)
    return FALSE;

  port_bytes = steno_cuda_layout_write (layout, plan->graph, run, instance->arena->pinned);
  if (!launch (opened, lane, instance, error))
    return FALSE;
  port_bytes += steno_cuda_layout_read (layout, plan->graph, run, instance->arena->pinned);

  /* Only now: had the card itself failed, the error would say so. */
  if (fault && run->warning && !*run->warning)
    g_propagate_prefixed_error (run->warning, g_steal_pointer (&fault),
        "Could not capture a CUDA graph, so its kernels are launched one by one: ");
  run->counters->replays += instance->graph != NULL;
  run->counters->dispatches += instance->n_kernels;
  run->counters->bytes_moved +=
      instance->arena->mapped ? layout->inputs + port_bytes : layout->values;
  return TRUE;
}

static gboolean
step_fits (const StenoCudaStep *step)
{
  const StenoCudaProduct *product = &step->args.product;

  if (step->kind == STENO_CUDA_STEP_PRODUCT)
    return MAX (product->n_rows, MAX (product->n_cols, product->depth)) <= G_MAXINT;
  return step->shared_floats * sizeof (float) <= STENO_CUDA_MAX_SHARED_BYTES;
}

/* Lowers the plan once with no memory, only to see the sizes. */
static gboolean
check_limits (const StenoCudaDevice *device, const StenoCudaPlan *plan, GError **error)
{
  g_autoptr (GArray) steps = g_array_new (FALSE, FALSE, sizeof (StenoCudaStep));

  steno_cuda_lower (device, plan, 0, 0, steps);
  for (guint i = 0; i < steps->len; i++) {
    if (!step_fits (&g_array_index (steps, StenoCudaStep, i))) {
      g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
          "A row or cache of the model is too long for the CUDA kernels; use another back end");
      return FALSE;
    }
  }
  return TRUE;
}

gpointer
steno_cuda_compile (gpointer opened, const StenoGraph *graph, gpointer weights,
    const StenoProfile *profile, GError **error)
{
  const StenoCudaDevice *device = opened;
  StenoCudaPlan *plan = g_new (StenoCudaPlan, 1);

  *plan = (StenoCudaPlan){ .graph = graph, .weights = weights, .profile = *profile };
  plan->instances = g_new0 (StenoCudaInstance *, device->n_lanes);
  steno_cuda_layout_init (&plan->layout, graph, profile->precision);
  if (check_limits (device, plan, error))
    return plan;
  steno_cuda_free_plan (opened, plan);
  return NULL;
}

void
steno_cuda_free_plan (gpointer opened, gpointer compiled)
{
  StenoCudaDevice *device = opened;
  StenoCudaPlan *plan = compiled;
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (device, NULL);

  for (guint i = 0; i < device->n_lanes; i++) {
    g_autofree StenoCudaInstance *instance = plan->instances[i];

    if (!instance)
      continue;
    if (scope && instance->graph)
      steno_cuda_api.cuGraphExecDestroy (instance->graph);
    release_arena (device, &device->lanes[i], instance->arena);
    g_array_unref (instance->steps);
  }
  steno_cuda_layout_clear (&plan->layout);
  g_free (plan->instances);
  g_free (plan);
}

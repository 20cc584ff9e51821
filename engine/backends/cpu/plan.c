/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns ops into steps, keeps the device's scratch memory at the size that its plans need, and
 * shows a running step its operands.
 */
#include "backends/cpu/plan.h"

#include "graph/compiler.h"

#include <math.h>

/* The least work that repays handing it to another thread. */
#define MIN_THREAD_CYCLES 12000
#define WORK_ALIGNMENT 256

#define STEP(step) ((StenoCpuStep){ .name = #step, .run = steno_cpu_run_##step })

static StenoCpuStep
lower_op (const StenoOp *op)
{
  switch (op->code) {
    case STENO_OP_EMBED:
      return STEP (embed);
    case STENO_OP_POSITIONS:
    case STENO_OP_BIAS:
    case STENO_OP_ACTIVATION:
    case STENO_OP_ADD:
      return STEP (elementwise);
    case STENO_OP_UNFOLD:
      return STEP (unfold);
    case STENO_OP_MATMUL:
      return STEP (matmul);
    case STENO_OP_PRODUCT:
      return STEP (product);
    case STENO_OP_NORM:
      return STEP (norm);
    case STENO_OP_STORE:
      return STEP (store);
    case STENO_OP_ATTENTION:
      return STEP (attention);
    case STENO_OP_ALIGN:
      return STEP (align);
    case STENO_OP_SELECT:
      return STEP (select);
    case STENO_OP_PICK:
      return STEP (pick);
    case STENO_OP_GLU:
      return STEP (glu);
    case STENO_OP_SLICE:
      return STEP (slice);
    case STENO_OP_LSTM:
      return STEP (lstm);
    case STENO_OP_CONV2D:
      return STEP (conv2d);
    case STENO_OP_STORE_ROWS:
      return STEP (store_rows);
    case STENO_OP_DEPTHWISE:
      return STEP (depthwise);
    case STENO_OP_RELATIVE_ATTENTION:
      return STEP (relative_attention);
  }
  g_assert_not_reached ();
}

static gsize
aligned (gsize n_bytes)
{
  return steno_cpu_count_chunks (n_bytes, WORK_ALIGNMENT) * WORK_ALIGNMENT;
}

static gboolean
is_byte_matmul (const StenoCpuPlan *plan, const StenoOp *op)
{
  return op->code == STENO_OP_MATMUL &&
      plan->weights->tensors[op->weight].form != STENO_CPU_FORM_COLUMNS;
}

/* Whether @op multiplies @value's whole rows, quantised. */
static gboolean
takes_quantised (const StenoCpuPlan *plan, const StenoOp *op, gint value)
{
  return is_byte_matmul (plan, op) && op->in[0] == value &&
      plan->weights->tensors[op->weight].n_cols == steno_graph_value (plan->graph, value)->n_cols;
}

/* Whether the result of op @index is needed only in quantised form, and before any other is. */
static gboolean
is_only_quantised (const StenoCpuPlan *plan, guint index)
{
  gint value = steno_graph_op (plan->graph, index)->out;
  gboolean is_displaced = FALSE;

  for (guint i = index + 1; i < plan->graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (plan->graph, i);

    if (op->in[1] == value ||
        (op->in[0] == value && (is_displaced || !takes_quantised (plan, op, value))))
      return FALSE;
    if (op->in[0] != value && (op->code == STENO_OP_NORM || is_byte_matmul (plan, op)))
      is_displaced = TRUE;
  }
  return steno_graph_value (plan->graph, value)->output == STENO_NONE;
}

/* Whether the next op is a @code, and the only one to need the result of op @index. */
static gboolean
only_feeds_next (const StenoGraph *graph, guint index, StenoOpCode code)
{
  gint value = steno_graph_op (graph, index)->out;
  guint n_reads = 0;

  for (guint i = index + 1; i < graph->ops->len; i++) {
    const StenoOp *reader = steno_graph_op (graph, i);

    if (reader->in[0] != value && reader->in[1] != value)
      continue;
    if (i > index + 1 || reader->code != code)
      return FALSE;
    n_reads++;
  }
  return n_reads > 0 && steno_graph_value (graph, value)->output == STENO_NONE;
}

/* The first must read a port, since the second's result may lie where an inner value did. */
static gboolean
starts_conv2d_pair (const StenoGraph *graph, guint index)
{
  const StenoOp *op = steno_graph_op (graph, index);

  if (op->code != STENO_OP_CONV2D || steno_graph_value (graph, op->in[0])->input == STENO_NONE ||
      !only_feeds_next (graph, index, STENO_OP_CONV2D))
    return FALSE;

  const StenoOp *next = steno_graph_op (graph, index + 1);

  return next->image.height == op->image.height / 2 && next->image.width == op->image.width / 2 &&
      next->image.n_channels == graph->weights->items[next->bias].n_cols;
}

/* Whether op @index is a bare product with a vocabulary that only the next op, a PICK, reads. */
static gboolean
is_only_picked (const StenoCpuPlan *plan, guint index)
{
  const StenoOp *op = steno_graph_op (plan->graph, index);

  return takes_quantised (plan, op, op->in[0]) &&
      plan->weights->tensors[op->weight].form == STENO_CPU_FORM_NIBBLES &&
      op->activation == STENO_ACTIVATION_NONE && op->bias == STENO_NONE &&
      op->positions == STENO_NONE && steno_op_get_addend (op) == STENO_NONE &&
      only_feeds_next (plan->graph, index, STENO_OP_PICK);
}

static void
add_step (StenoCpuPlan *plan, StenoCpuStep step, const StenoOp *op)
{
  step.op = op;
  g_array_append_val (plan->steps, step);
}

static void
add_quantise_step (StenoCpuPlan *plan, const StenoOp *op, guint n_cols)
{
  const StenoValue *x = steno_graph_value (plan->graph, op->in[0]);
  gsize n_rows = (gsize) x->n_rows * (x->n_cols / n_cols);
  gsize n_bytes = aligned (n_rows * steno_cpu_row_bytes (steno_cpu_whole_blocks (n_cols)));

  plan->quantised_bytes = MAX (plan->quantised_bytes, n_bytes);
  add_step (plan, STEP (quantise), op);
}

static void
add_steps (StenoCpuPlan *plan, gboolean fusion)
{
  gint quantised = STENO_NONE; /* the value whose whole rows are at hand in that form */

  for (guint i = 0; i < plan->graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (plan->graph, i);

    if (fusion && op->code == STENO_OP_NORM && is_only_quantised (plan, i)) {
      add_quantise_step (plan, op, steno_graph_value (plan->graph, op->out)->n_cols);
      quantised = op->out;
      continue;
    }
    if (is_byte_matmul (plan, op) && !takes_quantised (plan, op, quantised)) {
      add_quantise_step (plan, op, plan->weights->tensors[op->weight].n_cols);
      quantised = takes_quantised (plan, op, op->in[0]) ? op->in[0] : STENO_NONE;
    }
    if (fusion && is_only_picked (plan, i)) {
      add_step (plan, STEP (estimate), op);
      add_step (plan, (StenoCpuStep){ .name = "pick", .run = steno_cpu_run_refined_pick },
          steno_graph_op (plan->graph, ++i));
    } else if (fusion && starts_conv2d_pair (plan->graph, i)) {
      add_step (plan, STEP (conv2d_pair), steno_graph_op (plan->graph, ++i));
    } else {
      add_step (plan, lower_op (op), op);
    }
  }
}

static void
link_coming_weights (StenoCpuPlan *plan)
{
  const StenoCpuTensor *coming = NULL;

  for (guint i = plan->steps->len; i-- > 0;) {
    StenoCpuStep *step = &g_array_index (plan->steps, StenoCpuStep, i);

    step->coming = coming;
    if (step->run != steno_cpu_run_quantise && is_byte_matmul (plan, step->op))
      coming = &plan->weights->tensors[step->op->weight];
  }
}

/* Of the ops that need more than a product does, or a row. */
static gsize
measure_op_work (const StenoGraph *graph, const StenoOp *op)
{
  switch (op->code) {
    case STENO_OP_ATTENTION:
    case STENO_OP_ALIGN:
      return steno_cpu_attention_work_bytes (&graph->caches[op->cache]);
    case STENO_OP_CONV2D:
      return steno_cpu_conv2d_work_bytes (op);
    case STENO_OP_DEPTHWISE:
      return steno_cpu_depthwise_work_bytes (op);
    case STENO_OP_RELATIVE_ATTENTION:
      return steno_cpu_relative_work_bytes (op, graph->n_rows);
    default:
      return 0;
  }
}

static gsize
measure_work (const StenoGraph *graph)
{
  gsize n_bytes = steno_cpu_matmul_work_bytes ();

  for (guint i = 0; i < graph->values->len; i++) {
    gsize n_cols = steno_graph_value (graph, (gint) i)->n_cols;

    n_bytes = MAX (n_bytes, steno_cpu_whole_blocks (n_cols) * sizeof (float));
  }
  for (guint i = 0; i < graph->ops->len; i++)
    n_bytes = MAX (n_bytes, measure_op_work (graph, steno_graph_op (graph, i)));
  return aligned (n_bytes);
}

static gboolean
needs_blas (const StenoGraph *graph, StenoPrecision precision)
{
  for (guint i = 0; i < graph->ops->len; i++) {
    StenoOpCode code = steno_graph_op (graph, i)->code;

    if (code == STENO_OP_PRODUCT || (code == STENO_OP_MATMUL && precision == STENO_PRECISION_F32))
      return TRUE;
  }
  return FALSE;
}

static gsize
work_offset_bytes (const StenoCpuPlan *plan, guint thread)
{
  return aligned (plan->graph->scratch_bytes) + plan->quantised_bytes + thread * plan->work_bytes;
}

static gboolean
fit_scratch (StenoCpuDevice *device, GError **error)
{
  gsize size = 0;

  for (guint i = 0; i < device->plans->len; i++)
    size = MAX (size, work_offset_bytes (device->plans->pdata[i], device->n_threads));
  for (guint i = 0; i < device->n_lanes; i++) {
    if (!steno_cpu_memory_resize (
            &device->lanes[i].scratch, size, FALSE, "intermediate results", error))
      return FALSE;
  }
  return TRUE;
}

/* No step touches a value outside its life, so the values can lie closer than the compiler put
 * them. */
static StenoGraph *
copy_tightly (const StenoGraph *graph)
{
  StenoGraph *copy = g_memdup2 (graph, sizeof *graph);

  copy->values = g_array_copy (graph->values);
  copy->ops = g_array_ref (graph->ops);
  steno_graph_lay_out (copy, 0);
  return copy;
}

StenoCpuPlan *
steno_cpu_plan_new (StenoCpuDevice *device, const StenoGraph *graph, const StenoCpuWeights *weights,
    const StenoProfile *profile, GError **error)
{
  StenoCpuPlan *plan = g_new0 (StenoCpuPlan, 1);

  plan->graph = copy_tightly (graph);
  plan->weights = weights;
  plan->blas = needs_blas (graph, profile->precision) ? steno_cpu_blas_get () : NULL;
  plan->steps = g_array_new (FALSE, FALSE, sizeof (StenoCpuStep));
  plan->work_bytes = measure_work (graph);
  add_steps (plan, profile->fusion);
  link_coming_weights (plan);
  g_ptr_array_add (device->plans, plan);
  if (!fit_scratch (device, error)) {
    steno_cpu_plan_free (device, plan);
    return NULL;
  }
  return plan;
}

void
steno_cpu_plan_free (StenoCpuDevice *device, StenoCpuPlan *plan)
{
  g_ptr_array_remove_fast (device->plans, plan);
  g_array_unref (plan->steps);
  steno_graph_free (plan->graph);
  g_free (plan);
  fit_scratch (device, NULL);
}

void
steno_cpu_plan_run_step (
    const StenoCpuDevice *device, const StenoCpuPlan *plan, const StenoRun *run, guint index)
{
  const StenoCpuStep *step = &g_array_index (plan->steps, StenoCpuStep, index);
  const StenoCpuJob job = {
    .device = device,
    .lane = &device->lanes[run->lane],
    .kernels = &device->kernels,
    .plan = plan,
    .run = run,
    .op = step->op,
    .coming = step->coming,
  };
  gint result = step->op->out == STENO_NONE ? step->op->in[0] : step->op->out;

  if (steno_run_valid_rows (run, steno_graph_value (plan->graph, result)) > 0)
    step->run (&job);
}

StenoCpuMatrix
steno_cpu_job_get_value (const StenoCpuJob *job, gint index)
{
  if (index == STENO_NONE)
    return (StenoCpuMatrix){ 0 };

  const StenoValue *value = steno_graph_value (job->plan->graph, index);
  StenoCpuMatrix matrix = { NULL, steno_run_valid_rows (job->run, value), value->n_cols };

  if (value->input != STENO_NONE)
    matrix.data = (float *) job->run->inputs[value->input];
  else if (value->output != STENO_NONE)
    matrix.data = job->run->outputs[value->output];
  else
    matrix.data = (float *) (job->lane->scratch.data + value->offset_bytes);
  return matrix;
}

gint8 *
steno_cpu_job_get_quantised (const StenoCpuJob *job, gsize row, gsize depth)
{
  return (gint8 *) job->lane->scratch.data + aligned (job->plan->graph->scratch_bytes) +
      row * steno_cpu_row_bytes (depth);
}

gpointer
steno_cpu_job_get_work (const StenoCpuJob *job, guint thread)
{
  return job->lane->scratch.data + work_offset_bytes (job->plan, thread);
}

const StenoSegment *
steno_cpu_job_find_segment (const StenoCpuJob *job, gsize row)
{
  const StenoSegment *segment = job->run->segments;

  while (row >= segment->first_row + segment->n_rows)
    segment++;
  return segment;
}

const float *
steno_cpu_job_get_position (const StenoCpuJob *job, gsize row)
{
  const StenoSegment *segment = steno_cpu_job_find_segment (job, row);
  const StenoCpuTensor *table = steno_cpu_job_get_tensor (job, job->op->positions);

  return table->floats + (segment->position + row - segment->first_row) * table->stride;
}

guint
steno_cpu_count_run_threads (const StenoCpuDevice *device, const StenoRun *run)
{
  return (guint) ceil (device->n_threads / (1 + run->slack));
}

void
steno_cpu_job_spread (const StenoCpuJob *job, StenoCpuTaskFunc func, gconstpointer data,
    gsize n_tasks, gsize n_cycles)
{
  guint n_threads = (guint) MIN (
      n_cycles / MIN_THREAD_CYCLES, steno_cpu_count_run_threads (job->device, job->run));

  steno_cpu_pool_run (job->lane->pool, func, data, (guint) n_tasks, n_threads);
}

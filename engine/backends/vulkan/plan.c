/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Compiles a plan: all that it will ever need is allocated and built here.
 */
#include "plan.h"

G_STATIC_ASSERT (STENO_ROWS_FIXED + 1 == STENO_VK_N_ROW_KINDS);

static StenoVkSpan
span_of_port (const StenoVkPort *port, VkDeviceSize size)
{
  return steno_vk_span_slice (port->staged.buffer ? &port->staged : &port->host, 0, size);
}

static StenoVkSpan
span_of_value (const StenoVkPlan *plan, gint index)
{
  const StenoValue *value = steno_graph_value (plan->graph, index);
  gsize size = steno_vk_value_bytes (value, MAX (value->n_rows, 1));

  if (value->input != STENO_NONE)
    return span_of_port (&plan->inputs[value->input], size);
  if (value->output != STENO_NONE)
    return span_of_port (&plan->outputs[value->output], size);
  return steno_vk_span_slice (&plan->scratch->span, value->offset_bytes, size);
}

void
steno_vk_plan_get_bindings (
    const StenoVkPlan *plan, const StenoVkStep *step, StenoVkSpan bindings[STENO_VK_N_BINDINGS])
{
  memset (bindings, 0, STENO_VK_N_BINDINGS * sizeof *bindings);
  bindings[STENO_VK_BINDING_TABLE] = plan->table.staged;
  bindings[STENO_VK_BINDING_X] = span_of_value (plan, step->x);
  /* A shader that only might read y needs a descriptor all the same. */
  bindings[STENO_VK_BINDING_Y] = span_of_value (plan, step->y == STENO_NONE ? step->x : step->y);
  if (step->out != STENO_NONE)
    bindings[STENO_VK_BINDING_OUT] = span_of_value (plan, step->out);
  if (step->kernel.shader == STENO_VK_SHADER_ATTENTION) {
    bindings[STENO_VK_BINDING_PARTIALS] = plan->partials;
    bindings[STENO_VK_BINDING_ARRIVALS] = plan->arrivals;
  }
}

guint
steno_vk_plan_find_grid (const StenoVkPlan *plan, const StenoVkStep *step)
{
  const StenoVkArgs *a = &step->args;
  guint index = 0;

  for (; index < plan->grids->len; index++) {
    const StenoVkArgs *b = &g_array_index (plan->grids, StenoVkArgs, index);

    if (a->flags == b->flags && a->n_heads == b->n_heads && a->split_keys == b->split_keys &&
        a->n_spare == b->n_spare && a->spare_stride == b->spare_stride)
      break;
  }
  return index;
}

gsize
steno_vk_plan_grid_offset (const StenoVkPlan *plan, guint index)
{
  return sizeof (StenoVkTable) +
      MAX (plan->graph->n_rows, plan->graph->n_picks) * sizeof (StenoVkEntry) +
      index * sizeof (VkDispatchIndirectCommand);
}

/* Sets the grids and the sizes of attention's own memory, whose places come later. */
static void
measure_attention (StenoVkPlan *plan)
{
  plan->partials.size = plan->arrivals.size = STENO_VK_ALIGNMENT;
  for (guint i = 0; i < plan->steps->len; i++) {
    const StenoVkStep *step = steno_vk_plan_step (plan, i);
    VkDeviceSize n_heads = (VkDeviceSize) step->args.max_rows * step->args.n_heads;

    if (step->kernel.shader != STENO_VK_SHADER_ATTENTION)
      continue;
    if (steno_vk_plan_find_grid (plan, step) == plan->grids->len)
      g_array_append_val (plan->grids, step->args);
    if (step->args.max_splits > 1) {
      plan->partials.size = MAX (plan->partials.size,
          n_heads * step->args.max_splits * STENO_VK_PARTIAL_QUADS * 4 * sizeof (float));
      plan->arrivals.size = MAX (plan->arrivals.size, n_heads * sizeof (guint32));
    }
  }
}

static gboolean
check_limits (const StenoVkPlan *plan, GError **error)
{
  const VkPhysicalDeviceLimits *limits = &plan->gpu->properties.limits;
  guint64 largest = MAX (plan->partials.size, steno_vk_plan_grid_offset (plan, plan->grids->len));

  for (guint i = 0; i < plan->steps->len; i++) {
    const StenoVkStep *step = steno_vk_plan_step (plan, i);
    const gint values[] = { step->x, step->y, step->out };

    for (guint k = 0; k < G_N_ELEMENTS (values); k++) {
      if (values[k] != STENO_NONE) {
        const StenoValue *value = steno_graph_value (plan->graph, values[k]);

        largest = MAX (largest, steno_vk_value_bytes (value, value->n_rows));
      }
    }
  }
  return steno_vk_gpu_require (
             plan->gpu, "maxStorageBufferRange", limits->maxStorageBufferRange, largest, error) &&
      steno_vk_gpu_require (plan->gpu, "maxComputeWorkGroupCount",
          limits->maxComputeWorkGroupCount[2], plan->grids->len > 0 ? plan->graph->n_rows : 0,
          error);
}

static gboolean
take_scratch (StenoVkPlan *plan, GError **error)
{
  StenoVkGpu *gpu = plan->gpu;
  VkDeviceSize partials_at = steno_vk_round_up (plan->graph->scratch_bytes, STENO_VK_ALIGNMENT);
  VkDeviceSize arrivals_at =
      partials_at + steno_vk_round_up (plan->partials.size, STENO_VK_ALIGNMENT);
  VkDeviceSize size = arrivals_at + plan->arrivals.size;

  if (!gpu->scratch || gpu->scratch->span.size < size) {
    StenoVkScratch scratch = { 0 };
    /* Doubling keeps all the older ones together smaller than the newest. */
    VkDeviceSize doubled = gpu->scratch ? 2 * gpu->scratch->span.size : 0;

    if (!(doubled > size &&
            steno_vk_memory_allocate (
                gpu->memory, STENO_VK_ON_DEVICE, doubled, &scratch.span, NULL)) &&
        !steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_DEVICE, size, &scratch.span, error))
      return FALSE;
    gpu->scratch = g_memdup2 (&scratch, sizeof scratch);
  }
  plan->scratch = gpu->scratch;
  plan->scratch->n_plans++;
  plan->partials = steno_vk_span_slice (&plan->scratch->span, partials_at, plan->partials.size);
  plan->arrivals = steno_vk_span_slice (&plan->scratch->span, arrivals_at, plan->arrivals.size);
  return TRUE;
}

static void
leave_scratch (StenoVkGpu *gpu, StenoVkScratch *scratch)
{
  if (!scratch || --scratch->n_plans > 0)
    return;
  if (gpu->scratch == scratch)
    gpu->scratch = NULL;
  steno_vk_memory_release (gpu->memory, &scratch->span);
  g_free (scratch);
}

static gboolean
allocate_port (StenoVkGpu *gpu, StenoVkPort *port, gsize size, gboolean staged, GError **error)
{
  return steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_HOST, size, &port->host, error) &&
      (!staged ||
          steno_vk_memory_allocate (gpu->memory, STENO_VK_ON_DEVICE, size, &port->staged, error));
}

static void
release_port (StenoVkGpu *gpu, StenoVkPort *port)
{
  steno_vk_memory_release (gpu->memory, &port->host);
  steno_vk_memory_release (gpu->memory, &port->staged);
}

static gboolean
is_read_often (const StenoGraph *graph, gint value)
{
  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);

    if ((op->in[0] == value || op->in[1] == value) && op->code != STENO_OP_EMBED &&
        op->code != STENO_OP_UNFOLD)
      return TRUE;
  }
  return FALSE;
}

static gboolean
allocate_ports (StenoVkPlan *plan, GError **error)
{
  for (gint i = 0; i < (gint) plan->graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (plan->graph, i);

    if (value->input == STENO_NONE && value->output == STENO_NONE)
      continue;

    StenoVkPort *port =
        value->input != STENO_NONE ? &plan->inputs[value->input] : &plan->outputs[value->output];

    port->value = value;
    if (!allocate_port (plan->gpu, port, steno_vk_value_bytes (value, value->n_rows),
            is_read_often (plan->graph, i), error))
      return FALSE;
  }
  return allocate_port (
      plan->gpu, &plan->table, steno_vk_plan_grid_offset (plan, plan->grids->len), TRUE, error);
}

static void
write_set (const StenoVkPlan *plan, guint index)
{
  StenoVkSpan bindings[STENO_VK_N_BINDINGS];

  steno_vk_plan_get_bindings (plan, steno_vk_plan_step (plan, index), bindings);
  for (guint i = 0; i < STENO_VK_N_BINDINGS; i++) {
    const VkDescriptorBufferInfo range = {
      .buffer = bindings[i].buffer, .offset = bindings[i].offset, .range = bindings[i].size
    };
    const VkWriteDescriptorSet write = {
      .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
      .dstSet = plan->sets[index],
      .dstBinding = i,
      .descriptorCount = 1,
      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
      .pBufferInfo = &range,
    };

    if (range.buffer)
      plan->gpu->UpdateDescriptorSets (plan->gpu->device, 1, &write, 0, NULL);
  }
}

static VkResult
create_sets (StenoVkPlan *plan)
{
  StenoVkGpu *gpu = plan->gpu;
  guint32 n_sets = MAX (plan->steps->len, 1);
  const VkDescriptorPoolSize size = {
    .type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    .descriptorCount = n_sets * STENO_VK_N_BINDINGS,
  };
  const VkDescriptorPoolCreateInfo pool = {
    .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
    .maxSets = n_sets,
    .poolSizeCount = 1,
    .pPoolSizes = &size,
  };
  VkResult result = gpu->CreateDescriptorPool (gpu->device, &pool, NULL, &plan->descriptor_pool);
  const VkDescriptorSetAllocateInfo set = {
    .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
    .descriptorPool = plan->descriptor_pool,
    .descriptorSetCount = 1,
    .pSetLayouts = &gpu->pipelines->set_layout,
  };

  for (guint i = 0; result == VK_SUCCESS && i < plan->steps->len; i++) {
    result = gpu->AllocateDescriptorSets (gpu->device, &set, &plan->sets[i]);
    if (result == VK_SUCCESS)
      write_set (plan, i);
  }
  return result;
}

static gboolean
obtain_pipelines (StenoVkPlan *plan, GError **error)
{
  StenoVkPipelines *pipelines = plan->gpu->pipelines;
  guint n_known = pipelines->built->len;

  for (guint i = 0; i < plan->steps->len; i++) {
    plan->pipelines[i] =
        steno_vk_pipelines_obtain (pipelines, &steno_vk_plan_step (plan, i)->kernel, error);
    if (!plan->pipelines[i])
      return FALSE;
  }
  if (pipelines->built->len > n_known)
    steno_vk_pipelines_save (pipelines);
  return TRUE;
}

StenoVkPlan *
steno_vk_plan_new (StenoVkGpu *gpu, const StenoGraph *graph, const StenoVkWeights *weights,
    const StenoProfile *profile, GError **error)
{
  StenoVkPlan *plan = g_new0 (StenoVkPlan, 1);

  plan->gpu = gpu;
  plan->graph = graph;
  plan->steps = steno_vk_steps_from_graph (gpu, graph, weights, profile);
  plan->grids = g_array_new (FALSE, FALSE, sizeof (StenoVkArgs));
  plan->pieces = g_array_new (FALSE, TRUE, sizeof (StenoVkCommands));
  plan->pipelines = g_new0 (VkPipeline, plan->steps->len);
  plan->sets = g_new0 (VkDescriptorSet, plan->steps->len);
  measure_attention (plan);
  if (!check_limits (plan, error) || !take_scratch (plan, error) || !allocate_ports (plan, error) ||
      !steno_vk_check (create_sets (plan), "making descriptor sets", error) ||
      !obtain_pipelines (plan, error))
    g_clear_pointer (&plan, steno_vk_plan_free);
  return plan;
}

void
steno_vk_plan_free (StenoVkPlan *plan)
{
  StenoVkGpu *gpu = plan->gpu;

  steno_vk_plan_forget_recording (plan);
  if (!steno_vk_gpu_is_hung (gpu))
    gpu->DestroyDescriptorPool (gpu->device, plan->descriptor_pool, NULL);
  for (guint i = 0; i < STENO_MAX_PORTS; i++) {
    release_port (gpu, &plan->inputs[i]);
    release_port (gpu, &plan->outputs[i]);
  }
  release_port (gpu, &plan->table);
  leave_scratch (gpu, plan->scratch);
  g_array_unref (plan->steps);
  g_array_unref (plan->grids);
  g_array_unref (plan->pieces);
  g_free (plan->pipelines);
  g_free (plan->sets);
  g_free (plan);
}

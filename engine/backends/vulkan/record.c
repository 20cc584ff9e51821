/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Records a plan's command buffers, with a barrier wherever the data flow needs one.
 */
#include "plan.h"

/* Bytes of a buffer or, with no buffer, one cache of every stream in the run. */
typedef struct {
  StenoVkSpan span;
  gboolean writes;
} Access;

typedef struct {
  StenoVkPlan *plan;
  StenoVkGpu *gpu;
  StenoVkCommands piece; /* the one being recorded */
  VkCommandBuffer commands;
  GArray *pending; /* Access, since the last barrier */
} Recorder;

static gboolean
conflict (const Access *a, const Access *b)
{
  return (a->writes || b->writes) && a->span.buffer == b->span.buffer &&
      a->span.offset < b->span.offset + b->span.size &&
      b->span.offset < a->span.offset + a->span.size;
}

/* Adds a barrier if @step reads what a pending dispatch writes, or writes what one uses. */
static void
order_step (Recorder *recorder, const StenoVkStep *step)
{
  const VkMemoryBarrier barrier = {
    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
    .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
    .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT,
  };
  StenoVkSpan bindings[STENO_VK_N_BINDINGS];
  Access accesses[STENO_VK_N_BINDINGS + 1];
  guint n_accesses = 0;
  gboolean needed = FALSE;

  steno_vk_plan_get_bindings (recorder->plan, step, bindings);
  for (guint i = 0; i < STENO_VK_N_BINDINGS; i++) {
    if (bindings[i].buffer)
      accesses[n_accesses++] = (Access){ .span = bindings[i], .writes = i >= STENO_VK_BINDING_OUT };
  }
  if (step->cache != STENO_NONE)
    accesses[n_accesses++] = (Access){
      .span = { .offset = step->cache, .size = 1 },
      .writes = (step->args.flags & STENO_VK_FLAG_STORE) != 0,
    };

  for (guint i = 0; i < n_accesses; i++) {
    for (guint j = 0; j < recorder->pending->len; j++)
      needed |= conflict (&accesses[i], &g_array_index (recorder->pending, Access, j));
  }
  if (needed) {
    recorder->gpu->CmdPipelineBarrier (recorder->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    g_array_set_size (recorder->pending, 0);
  }
  g_array_append_vals (recorder->pending, accesses, n_accesses);
}

static void
fence_off (Recorder *recorder)
{
  steno_vk_commands_fence_off (recorder->gpu, &recorder->piece);
  g_array_set_size (recorder->pending, 0);
}

static void
copy (Recorder *recorder, const StenoVkSpan *from, const StenoVkSpan *to, VkDeviceSize size)
{
  recorder->gpu->CmdCopyBuffer (recorder->commands, from->buffer, to->buffer, 1,
      &(VkBufferCopy){ .srcOffset = from->offset, .dstOffset = to->offset, .size = size });
  recorder->plan->copied_bytes += size;
}

static void
dispatch (Recorder *recorder, guint index)
{
  const StenoVkPlan *plan = recorder->plan;
  const StenoVkStep *step = steno_vk_plan_step (plan, index);
  StenoVkGpu *gpu = recorder->gpu;
  VkPipelineLayout layout = gpu->pipelines->layout;

  order_step (recorder, step);
  gpu->CmdBindPipeline (recorder->commands, VK_PIPELINE_BIND_POINT_COMPUTE, plan->pipelines[index]);
  gpu->CmdBindDescriptorSets (recorder->commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
      &plan->sets[index], 0, NULL);
  gpu->CmdPushConstants (
      recorder->commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof step->args, &step->args);

  if (step->kernel.shader == STENO_VK_SHADER_ATTENTION) {
    gpu->CmdDispatchIndirect (recorder->commands, plan->table.staged.buffer,
        plan->table.staged.offset +
            steno_vk_plan_grid_offset (plan, steno_vk_plan_find_grid (plan, step)));
  } else if (step->n_workgroups > 0) {
    guint32 n_folds =
        steno_vk_divide_up (step->n_workgroups, gpu->properties.limits.maxComputeWorkGroupCount[0]);

    gpu->CmdDispatch (
        recorder->commands, steno_vk_divide_up (step->n_workgroups, n_folds), n_folds, 1);
  }
}

/* Kernels reset a GPU whose submission runs for 2 s, and a submission cannot be cancelled. This
 * much takes the weakest device of each type a fraction of that. */
static guint64
get_max_piece_macs (StenoDeviceType type)
{
  const guint64 million = 1000000;

  if (type == STENO_DEVICE_SOFTWARE)
    return 100 * million;
  return (type == STENO_DEVICE_DISCRETE ? 10000 : 1000) * million;
}

/* Where the piece that starts with step @first ends. */
static guint
find_piece_end (const StenoVkPlan *plan, guint first)
{
  guint64 n_macs = 0;
  guint end = first;

  for (; end < plan->steps->len; end++) {
    n_macs += steno_vk_plan_step (plan, end)->n_macs;
    if (end > first && n_macs > get_max_piece_macs (plan->gpu->info.type))
      break;
  }
  return end;
}

static void
record_start (Recorder *recorder)
{
  StenoVkPlan *plan = recorder->plan;

  plan->copied_bytes = 0;
  copy (recorder, &plan->table.host, &plan->table.staged,
      steno_vk_plan_grid_offset (plan, plan->grids->len));
  for (const StenoVkPort *in = plan->inputs; in < plan->inputs + STENO_MAX_PORTS; in++) {
    if (in->staged.buffer)
      copy (recorder, &in->host, &in->staged, in->host.size);
  }
  if (plan->grids->len > 0)
    recorder->gpu->CmdFillBuffer (
        recorder->commands, plan->arrivals.buffer, plan->arrivals.offset, plan->arrivals.size, 0);
  fence_off (recorder);
}

static void
record_end (Recorder *recorder)
{
  const StenoVkPlan *plan = recorder->plan;
  gboolean copied_out = FALSE;

  for (const StenoVkPort *out = plan->outputs; out < plan->outputs + STENO_MAX_PORTS; out++) {
    if (out->staged.buffer) {
      copy (recorder, &out->staged, &out->host, out->host.size);
      copied_out = TRUE;
    }
  }
  if (copied_out)
    fence_off (recorder);
}

/* Every command buffer ends fenced off, so none need start so. */
static gboolean
record_piece (Recorder *recorder, guint first, guint end, GError **error)
{
  StenoVkPlan *plan = recorder->plan;
  gboolean begun;

  recorder->piece = (StenoVkCommands){ 0 };
  begun = steno_vk_commands_begin (plan->gpu, &recorder->piece, error);
  g_array_append_val (plan->pieces, recorder->piece);
  if (!begun)
    return FALSE;
  recorder->commands = recorder->piece.buffer;
  if (first == 0)
    record_start (recorder);
  for (guint i = first; i < end; i++)
    dispatch (recorder, i);
  fence_off (recorder);
  if (end == plan->steps->len)
    record_end (recorder);
  return steno_vk_check (
      plan->gpu->EndCommandBuffer (recorder->commands), "recording a plan", error);
}

gboolean
steno_vk_plan_record (StenoVkPlan *plan, GError **error)
{
  StenoVkGpu *gpu = plan->gpu;
  g_autoptr (GArray) pending = g_array_new (FALSE, FALSE, sizeof (Access));
  Recorder recorder = { .plan = plan, .gpu = gpu, .pending = pending };
  guint first = 0;

  /* Neither is refused: the device has one lane, and so its state is idle. */
  steno_capture_state_prepare (gpu->capture, plan);
  steno_capture_state_begin (gpu->capture);
  do {
    guint end = find_piece_end (plan, first);

    if (!record_piece (&recorder, first, end, error)) {
      steno_capture_state_abort (gpu->capture);
      steno_vk_plan_forget_recording (plan);
      return FALSE;
    }
    first = end;
  } while (first < plan->steps->len);
  steno_capture_state_end (gpu->capture, plan, NULL, NULL);
  return TRUE;
}

void
steno_vk_plan_forget_recording (StenoVkPlan *plan)
{
  for (guint i = 0; i < plan->pieces->len; i++)
    steno_vk_commands_clear (plan->gpu, &g_array_index (plan->pieces, StenoVkCommands, i));
  g_array_set_size (plan->pieces, 0);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An opened device: its queue, its limits, and the parts that all its plans share.
 */
#pragma once

#include "loader.h"

#define STENO_VK_DEVICE_CALLS(X)                                                                   \
  X (AllocateCommandBuffers)                                                                       \
  X (AllocateDescriptorSets)                                                                       \
  X (AllocateMemory)                                                                               \
  X (BeginCommandBuffer)                                                                           \
  X (BindBufferMemory)                                                                             \
  X (CmdBindDescriptorSets)                                                                        \
  X (CmdBindPipeline)                                                                              \
  X (CmdCopyBuffer)                                                                                \
  X (CmdDispatch)                                                                                  \
  X (CmdDispatchIndirect)                                                                          \
  X (CmdFillBuffer)                                                                                \
  X (CmdPipelineBarrier)                                                                           \
  X (CmdPushConstants)                                                                             \
  X (CreateBuffer)                                                                                 \
  X (CreateCommandPool)                                                                            \
  X (CreateComputePipelines)                                                                       \
  X (CreateDescriptorPool)                                                                         \
  X (CreateDescriptorSetLayout)                                                                    \
  X (CreateFence)                                                                                  \
  X (CreatePipelineCache)                                                                          \
  X (CreatePipelineLayout)                                                                         \
  X (CreateShaderModule)                                                                           \
  X (DestroyBuffer)                                                                                \
  X (DestroyCommandPool)                                                                           \
  X (DestroyDescriptorPool)                                                                        \
  X (DestroyDescriptorSetLayout)                                                                   \
  X (DestroyDevice)                                                                                \
  X (DestroyFence)                                                                                 \
  X (DestroyPipeline)                                                                              \
  X (DestroyPipelineCache)                                                                         \
  X (DestroyPipelineLayout)                                                                        \
  X (DestroyShaderModule)                                                                          \
  X (EndCommandBuffer)                                                                             \
  X (FreeMemory)                                                                                   \
  X (GetBufferDeviceAddress)                                                                       \
  X (GetBufferMemoryRequirements)                                                                  \
  X (GetDeviceQueue)                                                                               \
  X (GetPipelineCacheData)                                                                         \
  X (MapMemory)                                                                                    \
  X (QueueSubmit)                                                                                  \
  X (QueueWaitIdle)                                                                                \
  X (ResetCommandPool)                                                                             \
  X (ResetFences)                                                                                  \
  X (UpdateDescriptorSets)                                                                         \
  X (WaitForFences)

typedef struct StenoVkMemory StenoVkMemory;
typedef struct StenoVkTransfer StenoVkTransfer;
typedef struct StenoVkPipelines StenoVkPipelines;
typedef struct StenoVkScratch StenoVkScratch;

typedef struct {
  const StenoVkLoader *loader;
  VkPhysicalDevice card;
  StenoDeviceInfo info;
  VkPhysicalDeviceProperties properties;
  VkDeviceSize max_allocation_bytes;
  gboolean has_memory_budget;

  VkDevice device;
  STENO_VK_DEVICE_CALLS (STENO_VK_DECLARE_CALL)
  guint32 queue_family;
  VkQueue queue;
  GMutex queue_lock;
  gint failure; /* atomic; the VkResult that ended the queue's use */

  /* There is one lane, so one run at a time has the fence. */
  VkFence run_fence;

  StenoCaptureState *capture;
  StenoVkMemory *memory;
  StenoVkTransfer *transfer;
  StenoVkPipelines *pipelines;
  StenoVkScratch *scratch; /* the largest that a plan holds, or NULL */
} StenoVkGpu;

/* A command buffer with a pool to itself, so that no two threads share one. */
typedef struct {
  VkCommandPool pool;
  VkCommandBuffer buffer;
} StenoVkCommands;

/* Makes the device and queue, and none of the shared parts. */
StenoVkGpu *steno_vk_gpu_new (guint index, GError **error);
void steno_vk_gpu_free (StenoVkGpu *gpu);
/* Fails with the limit's name if @needed is over it. */
gboolean steno_vk_gpu_require (
    const StenoVkGpu *gpu, const gchar *name, guint64 limit, guint64 needed, GError **error);
gboolean steno_vk_gpu_create_fence (StenoVkGpu *gpu, VkFence *fence, GError **error);

/* Makes @commands if it is all zeros, empties it, and starts to record. */
gboolean steno_vk_commands_begin (StenoVkGpu *gpu, StenoVkCommands *commands, GError **error);
void steno_vk_commands_clear (StenoVkGpu *gpu, StenoVkCommands *commands);
/* Puts all earlier work on the queue before all later work, and before the host's reads. */
void steno_vk_commands_fence_off (StenoVkGpu *gpu, const StenoVkCommands *commands);

/* Submits and waits, up to a deadline. */
gboolean steno_vk_gpu_execute (
    StenoVkGpu *gpu, const StenoVkCommands *commands, VkFence fence, GError **error);

/* Whether a submission has missed its deadline. It may still be running, so no Vulkan object may be
 * destroyed: that would be invalid, and could block for ever. */
static inline gboolean
steno_vk_gpu_is_hung (StenoVkGpu *gpu)
{
  return g_atomic_int_get (&gpu->failure) == VK_TIMEOUT;
}

static inline guint64
steno_vk_divide_up (guint64 n, guint64 d)
{
  return (n + d - 1) / d;
}

static inline guint64
steno_vk_round_up (guint64 n, guint64 multiple)
{
  return steno_vk_divide_up (n, multiple) * multiple;
}

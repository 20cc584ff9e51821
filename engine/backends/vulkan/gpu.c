/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opens a device that has what the shaders need, and submits to its queue.
 */
#include "gpu.h"

#include "kernels/vulkan/interface.h"

/* For one submission, which takes a working card well under a second. Some kernels never end a hung
 * one. A software device cannot hang the same way, and may be very slow. */
#define DEADLINE_S 30
#define SOFTWARE_DEADLINE_S 3600

gboolean
steno_vk_gpu_require (
    const StenoVkGpu *gpu, const gchar *name, guint64 limit, guint64 needed, GError **error)
{
  if (needed <= limit)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
      "A Vulkan limit of %s is too small: %s is %" G_GUINT64_FORMAT ", and %" G_GUINT64_FORMAT
      " is needed; use a smaller model or backend=cpu",
      gpu->info.name, name, limit, needed);
  return FALSE;
}

static gboolean
has_addresses (StenoVkGpu *gpu)
{
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES
  };
  VkPhysicalDeviceFeatures2 features = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
    .pNext = &addresses,
  };

  if (gpu->properties.apiVersion < VK_API_VERSION_1_2)
    return FALSE;
  gpu->loader->GetPhysicalDeviceFeatures2 (gpu->card, &features);
  return addresses.bufferDeviceAddress != VK_FALSE;
}

static gboolean
has_extension (StenoVkGpu *gpu, const gchar *name)
{
  guint32 n = 0;

  gpu->loader->EnumerateDeviceExtensionProperties (gpu->card, NULL, &n, NULL);
  g_autofree VkExtensionProperties *extensions = g_new0 (VkExtensionProperties, n + 1);

  gpu->loader->EnumerateDeviceExtensionProperties (gpu->card, NULL, &n, extensions);
  for (guint i = 0; i < n; i++) {
    if (g_str_equal (extensions[i].extensionName, name))
      return TRUE;
  }
  return FALSE;
}

/* A family without graphics is preferred, so that the desktop does not wait behind us. */
static gboolean
choose_queue_family (StenoVkGpu *gpu)
{
  VkQueueFamilyProperties families[16];
  guint32 n = G_N_ELEMENTS (families);
  gboolean found = FALSE;

  gpu->loader->GetPhysicalDeviceQueueFamilyProperties (gpu->card, &n, families);
  for (guint i = 0; i < n; i++) {
    VkQueueFlags flags = families[i].queueFlags;

    if ((flags & VK_QUEUE_COMPUTE_BIT) && (!found || !(flags & VK_QUEUE_GRAPHICS_BIT))) {
      gpu->queue_family = i;
      found = TRUE;
    }
  }
  return found;
}

static gboolean
inspect (StenoVkGpu *gpu, GError **error)
{
  VkPhysicalDeviceMaintenance3Properties sizes = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES
  };
  VkPhysicalDeviceProperties2 all = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
    .pNext = &sizes,
  };
  const VkPhysicalDeviceLimits *limits = &gpu->properties.limits;

  gpu->loader->GetPhysicalDeviceProperties (gpu->card, &gpu->properties);
  if (!has_addresses (gpu) || !choose_queue_family (gpu)) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "%s lacks Vulkan 1.2 compute with bufferDeviceAddress; update its driver, or use "
        "backend=cpu",
        gpu->info.name);
    return FALSE;
  }
  gpu->loader->GetPhysicalDeviceProperties2 (gpu->card, &all);
  gpu->max_allocation_bytes = sizes.maxMemoryAllocationSize;
  gpu->has_memory_budget = has_extension (gpu, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);

  /* The shaders' other needs are within what Vulkan guarantees. */
  return steno_vk_gpu_require (gpu, "maxPerStageDescriptorStorageBuffers",
      limits->maxPerStageDescriptorStorageBuffers, STENO_VK_N_BINDINGS, error);
}

static gboolean
create_device (StenoVkGpu *gpu, GError **error)
{
  const float priority = 0.5f;
  const gchar *budget = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
  const VkDeviceQueueCreateInfo queue = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
    .queueFamilyIndex = gpu->queue_family,
    .queueCount = 1,
    .pQueuePriorities = &priority,
  };
  const VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
    .bufferDeviceAddress = VK_TRUE
  };
  const VkDeviceCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
    .pNext = &addresses,
    .queueCreateInfoCount = 1,
    .pQueueCreateInfos = &queue,
    .enabledExtensionCount = gpu->has_memory_budget ? 1 : 0,
    .ppEnabledExtensionNames = &budget,
  };
  VkDevice device = VK_NULL_HANDLE;

  if (!steno_vk_check (
          gpu->loader->CreateDevice (gpu->card, &info, NULL, &device), "opening the device", error))
    return FALSE;
  gpu->device = device;
#define FIND_CALL(name)                                                                            \
  gpu->name = (PFN_vk##name) gpu->loader->GetDeviceProcAddr (device, "vk" #name);
  STENO_VK_DEVICE_CALLS (FIND_CALL)
  gpu->GetDeviceQueue (device, gpu->queue_family, 0, &gpu->queue);
  return steno_vk_gpu_create_fence (gpu, &gpu->run_fence, error);
}

StenoVkGpu *
steno_vk_gpu_new (guint index, GError **error)
{
  const StenoVkLoader *loader = steno_vk_loader_get (error);

  if (!loader)
    return NULL;
  if (index >= loader->n_cards) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "No Vulkan device %u: the drivers now find %u", index, loader->n_cards);
    return NULL;
  }

  StenoVkGpu *gpu = g_new0 (StenoVkGpu, 1);

  g_mutex_init (&gpu->queue_lock);
  gpu->card = loader->cards[index];
  steno_vk_loader_describe (loader, index, &gpu->info);
  gpu->loader = loader;
  if (!inspect (gpu, error) || !create_device (gpu, error))
    g_clear_pointer (&gpu, steno_vk_gpu_free);
  return gpu;
}

void
steno_vk_gpu_free (StenoVkGpu *gpu)
{
  if (gpu->device) {
    gpu->DestroyFence (gpu->device, gpu->run_fence, NULL);
    gpu->DestroyDevice (gpu->device, NULL);
  }
  g_mutex_clear (&gpu->queue_lock);
  g_free (gpu);
}

gboolean
steno_vk_gpu_create_fence (StenoVkGpu *gpu, VkFence *fence, GError **error)
{
  const VkFenceCreateInfo info = { .sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO };

  return steno_vk_check (
      gpu->CreateFence (gpu->device, &info, NULL, fence), "making a fence", error);
}

static VkResult
create_commands (StenoVkGpu *gpu, StenoVkCommands *commands)
{
  const VkCommandPoolCreateInfo pool = {
    .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
    .queueFamilyIndex = gpu->queue_family,
  };
  VkResult result = gpu->CreateCommandPool (gpu->device, &pool, NULL, &commands->pool);
  const VkCommandBufferAllocateInfo buffer = {
    .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
    .commandPool = commands->pool,
    .commandBufferCount = 1,
  };

  if (result == VK_SUCCESS)
    result = gpu->AllocateCommandBuffers (gpu->device, &buffer, &commands->buffer);
  if (result != VK_SUCCESS)
    steno_vk_commands_clear (gpu, commands);
  return result;
}

gboolean
steno_vk_commands_begin (StenoVkGpu *gpu, StenoVkCommands *commands, GError **error)
{
  const VkCommandBufferBeginInfo info = { .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO };
  VkResult result = commands->pool ? gpu->ResetCommandPool (gpu->device, commands->pool, 0)
                                   : create_commands (gpu, commands);

  if (result == VK_SUCCESS)
    result = gpu->BeginCommandBuffer (commands->buffer, &info);
  return steno_vk_check (result, "starting a command buffer", error);
}

void
steno_vk_commands_clear (StenoVkGpu *gpu, StenoVkCommands *commands)
{
  if (!steno_vk_gpu_is_hung (gpu))
    gpu->DestroyCommandPool (gpu->device, commands->pool, NULL);
  *commands = (StenoVkCommands){ 0 };
}

void
steno_vk_commands_fence_off (StenoVkGpu *gpu, const StenoVkCommands *commands)
{
  const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_TRANSFER_BIT |
      VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkAccessFlags writes = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT;
  const VkAccessFlags reads = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_INDIRECT_COMMAND_READ_BIT |
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_HOST_READ_BIT;
  const VkMemoryBarrier barrier = {
    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
    .srcAccessMask = writes,
    .dstAccessMask = writes | reads,
  };

  gpu->CmdPipelineBarrier (commands->buffer, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
      &barrier, 0, NULL, 0, NULL);
}

/* After a failed wait nobody knows what is under way, so the queue is used no more. */
static VkResult
wait_for (StenoVkGpu *gpu, VkFence fence)
{
  guint64 deadline_s = gpu->info.type == STENO_DEVICE_SOFTWARE ? SOFTWARE_DEADLINE_S : DEADLINE_S;
  VkResult result = gpu->WaitForFences (gpu->device, 1, &fence, VK_TRUE, deadline_s * 1000000000);

  if (result == VK_SUCCESS)
    result = gpu->ResetFences (gpu->device, 1, &fence);
  if (result != VK_SUCCESS)
    g_atomic_int_compare_and_exchange (&gpu->failure, VK_SUCCESS, result);
  if (result < VK_SUCCESS && !steno_vk_gpu_is_hung (gpu)) {
    g_mutex_lock (&gpu->queue_lock);
    gpu->QueueWaitIdle (gpu->queue);
    g_mutex_unlock (&gpu->queue_lock);
  }
  return result;
}

gboolean
steno_vk_gpu_execute (
    StenoVkGpu *gpu, const StenoVkCommands *commands, VkFence fence, GError **error)
{
  const VkSubmitInfo info = {
    .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
    .commandBufferCount = 1,
    .pCommandBuffers = &commands->buffer,
  };
  VkResult result = g_atomic_int_get (&gpu->failure);

  if (result == VK_SUCCESS) {
    g_mutex_lock (&gpu->queue_lock);
    result = gpu->QueueSubmit (gpu->queue, 1, &info, fence);
    g_mutex_unlock (&gpu->queue_lock);
  }
  if (result == VK_SUCCESS)
    result = wait_for (gpu, fence);
  if (result == VK_TIMEOUT) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
        "The Vulkan device does not answer; see the kernel log, or use backend=cpu");
    return FALSE;
  }
  return steno_vk_check (result, "running commands", error);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Wraps the few calls that stand-in.h needs, and hands out the real loader's for the rest.
 */
#include "stand-in.h"

#include "kernels/vulkan/interface.h"

#define VK_NO_PROTOTYPES
#include <gmodule.h>
#include <vulkan/vulkan_core.h>

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define CACHED VK_MEMORY_PROPERTY_HOST_CACHED_BIT
#define GIB ((VkDeviceSize) 1 << 30)

StandIn stand_in;

static PFN_vkGetInstanceProcAddr find_real;
static GHashTable *unmappable; /* VkDeviceMemory */
static GMutex lock;

/* A test has one instance at a time. */
static VkInstance instance;
static VkDebugUtilsMessengerEXT messenger;

#define REAL(name) ((PFN_vk##name) find_real (instance, "vk" #name))

__attribute__ ((constructor)) static void
set_up (void)
{
  GModule *library = g_module_open (REAL_LOADER, G_MODULE_BIND_LOCAL);
  const gchar *card = g_getenv ("STAND_IN_CARD");

  if (!library || !g_module_symbol (library, "vkGetInstanceProcAddr", (gpointer *) &find_real))
    g_error ("%s", g_module_error ());
  if (card)
    stand_in.card = g_str_equal (card, "discrete") ? CARD_DISCRETE : CARD_CRAMPED;
  unmappable = g_hash_table_new (NULL, NULL);
}

static guint
count (guint *counter)
{
  return g_atomic_int_add (counter, 1) + 1;
}

/* Validation */

static VkBool32
on_message (VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT type,
    const VkDebugUtilsMessengerCallbackDataEXT *data, void *user_data)
{
  if (!stand_in.expect_hazards || !strstr (data->pMessage, "SYNC-HAZARD"))
    g_error ("%s", data->pMessage);
  count (&stand_in.n_hazards);
  return VK_FALSE;
}

static VkResult
CreateInstance (
    const VkInstanceCreateInfo *info, const VkAllocationCallbacks *alloc, VkInstance *out)
{
  const gchar *layer = "VK_LAYER_KHRONOS_validation";
  const gchar *extensions[] = { VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
    VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME };
  const VkValidationFeatureEnableEXT sync =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features = {
    .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
    .enabledValidationFeatureCount = 1,
    .pEnabledValidationFeatures = &sync,
  };
  const VkInstanceCreateInfo checked = {
    .sType = info->sType,
    .pNext = &features,
    .flags = info->flags,
    .pApplicationInfo = info->pApplicationInfo,
    .enabledLayerCount = 1,
    .ppEnabledLayerNames = &layer,
    .enabledExtensionCount = G_N_ELEMENTS (extensions),
    .ppEnabledExtensionNames = extensions,
  };
  const VkDebugUtilsMessengerCreateInfoEXT listener = {
    .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
    .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
        VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
    .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
    .pfnUserCallback = on_message
  };

  g_assert_null (instance);
  VkResult result = REAL (CreateInstance) (&checked, alloc, out);

  if (result == VK_ERROR_LAYER_NOT_PRESENT)
    g_error ("These tests need %s (vulkan-validationlayers)", layer);
  if (result != VK_SUCCESS)
    return result;
  instance = *out;
  count (&stand_in.n_instances);
  return REAL (CreateDebugUtilsMessengerEXT) (instance, &listener, NULL, &messenger);
}

static void
DestroyInstance (VkInstance handle, const VkAllocationCallbacks *alloc)
{
  REAL (DestroyDebugUtilsMessengerEXT) (handle, messenger, NULL);
  REAL (DestroyInstance) (handle, alloc);
  instance = VK_NULL_HANDLE;
}

/* The card */

static VkResult
EnumeratePhysicalDevices (VkInstance handle, uint32_t *n, VkPhysicalDevice *cards)
{
  VkResult result = REAL (EnumeratePhysicalDevices) (handle, n, cards);

  if (stand_in.no_cards)
    *n = 0;
  if (stand_in.two_drivers)
    cards[(*n)++] = cards[0];
  return result;
}

static void
dress_up (VkPhysicalDeviceProperties *properties)
{
  VkPhysicalDeviceLimits *limits = &properties->limits;

  if (stand_in.vendor)
    properties->vendorID = stand_in.vendor;
  if (stand_in.storage_range)
    limits->maxStorageBufferRange = stand_in.storage_range;
  if (stand_in.card == CARD_DISCRETE)
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (stand_in.card == CARD_CRAMPED) {
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    limits->maxComputeWorkGroupInvocations = 128;
    limits->maxComputeWorkGroupCount[0] = 16;
  }
}

static void
GetPhysicalDeviceProperties (VkPhysicalDevice card, VkPhysicalDeviceProperties *properties)
{
  REAL (GetPhysicalDeviceProperties) (card, properties);
  dress_up (properties);
}

static void
GetPhysicalDeviceProperties2 (VkPhysicalDevice card, VkPhysicalDeviceProperties2 *all)
{
  static guint n_calls;

  REAL (GetPhysicalDeviceProperties2) (card, all);
  dress_up (&all->properties);
  for (VkBaseOutStructure *part = all->pNext; part && stand_in.two_drivers; part = part->pNext)
    if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
      ((VkPhysicalDeviceDriverProperties *) part)->driverID =
          count (&n_calls) % 2 ? VK_DRIVER_ID_MESA_RADV : VK_DRIVER_ID_AMD_OPEN_SOURCE;
}

static void
GetPhysicalDeviceFeatures2 (VkPhysicalDevice card, VkPhysicalDeviceFeatures2 *features)
{
  if (!stand_in.no_addresses)
    REAL (GetPhysicalDeviceFeatures2) (card, features);
}

/* Memory. Every type is lavapipe's only one underneath. */

static void
GetPhysicalDeviceMemoryProperties (VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties *memory)
{
  static const VkPhysicalDeviceMemoryProperties cards[] = {
    [CARD_LAVAPIPE] = { .memoryTypeCount = 1,
        .memoryTypes = { { .propertyFlags = LOCAL | MAPPABLE | CACHED } },
        .memoryHeapCount = 1,
        .memoryHeaps = { { .size = 2 * GIB, .flags = LOCAL } } },
    [CARD_DISCRETE] = { .memoryTypeCount = 5,
        .memoryTypes = { { .propertyFlags = 0, .heapIndex = 1 },
            { .propertyFlags = LOCAL | MAPPABLE }, { .propertyFlags = LOCAL },
            { .propertyFlags = MAPPABLE, .heapIndex = 1 },
            { .propertyFlags = MAPPABLE | CACHED, .heapIndex = 1 } },
        .memoryHeapCount = 2,
        .memoryHeaps = { { .size = 2 * GIB, .flags = LOCAL }, { .size = 2 * GIB } } },
    [CARD_CRAMPED] = { .memoryTypeCount = 2,
        .memoryTypes = { { .propertyFlags = LOCAL },
            { .propertyFlags = MAPPABLE, .heapIndex = 1 } },
        .memoryHeapCount = 2,
        .memoryHeaps = { { .size = 1 << 20, .flags = LOCAL }, { .size = 2 * GIB } } },
  };

  *memory = cards[stand_in.card];
  if (stand_in.heap_bytes)
    memory->memoryHeaps[0].size = stand_in.heap_bytes;
}

/* With no budget of the driver's, which would be for its own heaps. */
static void
GetPhysicalDeviceMemoryProperties2 (VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties2 *all)
{
  GetPhysicalDeviceMemoryProperties (card, &all->memoryProperties);
}

static void
GetBufferMemoryRequirements (VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs)
{
  REAL (GetBufferMemoryRequirements) (device, buffer, needs);
  needs->memoryTypeBits = G_MAXUINT32;
}

static gboolean
refuses (void)
{
  return count (&stand_in.n_requests) >= stand_in.refuse_from_request &&
      stand_in.refuse_from_request;
}

static VkResult
AllocateMemory (VkDevice device, const VkMemoryAllocateInfo *info,
    const VkAllocationCallbacks *alloc, VkDeviceMemory *out)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const VkMemoryAllocateInfo plain = {
    .sType = info->sType, .pNext = info->pNext, .allocationSize = info->allocationSize
  };
  VkPhysicalDeviceMemoryProperties memory;

  if (refuses ())
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  count (&stand_in.n_allocations);
  GetPhysicalDeviceMemoryProperties (VK_NULL_HANDLE, &memory);

  VkMemoryType type = memory.memoryTypes[info->memoryTypeIndex];
  VkResult result = REAL (AllocateMemory) (device, &plain, alloc, out);

  g_assert_cmpuint (info->allocationSize, <=, memory.memoryHeaps[type.heapIndex].size);
  g_hash_table_remove (unmappable, *out);
  if (!(type.propertyFlags & MAPPABLE) || (type.propertyFlags & (LOCAL | CACHED)) == LOCAL)
    g_hash_table_add (unmappable, *out);
  return result;
}

static VkResult
MapMemory (VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
    VkMemoryMapFlags flags, void **data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  g_assert_false (g_hash_table_contains (unmappable, memory));
  return refuses () ? VK_ERROR_OUT_OF_HOST_MEMORY
                    : REAL (MapMemory) (device, memory, offset, size, flags, data);
}

/* Other requests */

#define WRAP_CREATE(name)                                                                          \
  static VkResult Create##name (VkDevice device, const Vk##name##CreateInfo *info,                 \
      const VkAllocationCallbacks *alloc, Vk##name *out)                                           \
  {                                                                                                \
    return refuses () ? VK_ERROR_OUT_OF_HOST_MEMORY                                                \
                      : REAL (Create##name) (device, info, alloc, out);                            \
  }

WRAP_CREATE (Buffer)
WRAP_CREATE (CommandPool)
WRAP_CREATE (DescriptorPool)
WRAP_CREATE (Fence)
WRAP_CREATE (PipelineLayout)

static VkResult
BeginCommandBuffer (VkCommandBuffer commands, const VkCommandBufferBeginInfo *info)
{
  return refuses () ? VK_ERROR_OUT_OF_HOST_MEMORY : REAL (BeginCommandBuffer) (commands, info);
}

static VkResult
CreatePipelineCache (VkDevice device, const VkPipelineCacheCreateInfo *info,
    const VkAllocationCallbacks *alloc, VkPipelineCache *out)
{
  stand_in.pipeline_cache_bytes = info->initialDataSize;
  return REAL (CreatePipelineCache) (device, info, alloc, out);
}

/* Kernels. A test compiles and records on one thread at a time. */

static GHashTable
    *notes; /* of a module, its hash; of a pipeline, its kernel; of a set, its output */
static gboolean is_spoiling;
static VkDescriptorBufferInfo bound_output;

static void
note (gconstpointer handle, gconstpointer data, gsize size)
{
  if (!notes)
    notes = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_hash_table_insert (notes, (gpointer) handle, g_memdup2 (data, size));
}

static guint
hash (gconstpointer data, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);

  return g_bytes_hash (bytes);
}

static VkResult
CreateShaderModule (VkDevice device, const VkShaderModuleCreateInfo *info,
    const VkAllocationCallbacks *alloc, VkShaderModule *out)
{
  guint code = hash (info->pCode, info->codeSize);
  VkResult result = refuses () ? VK_ERROR_OUT_OF_HOST_MEMORY
                               : REAL (CreateShaderModule) (device, info, alloc, out);

  if (result == VK_SUCCESS)
    note (*out, &code, sizeof code);
  return result;
}

static VkResult
CreateComputePipelines (VkDevice device, VkPipelineCache cache, uint32_t n,
    const VkComputePipelineCreateInfo *info, const VkAllocationCallbacks *alloc, VkPipeline *out)
{
  static guint64 known[64];
  const VkSpecializationInfo *constants = info->stage.pSpecializationInfo;
  guint64 code = *(guint *) g_hash_table_lookup (notes, info->stage.module);
  guint64 identity = code << 32 | hash (constants->pData, constants->dataSize);
  VkResult result = REAL (CreateComputePipelines) (device, cache, n, info, alloc, out);
  guint kernel = 1;

  while (known[kernel] && known[kernel] != identity)
    g_assert_cmpuint (++kernel, <, G_N_ELEMENTS (known));
  known[kernel] = identity;
  stand_in.kernels_built |= (guint64) 1 << kernel;
  note (*out, &kernel, sizeof kernel);
  return result;
}

static void
UpdateDescriptorSets (VkDevice device, uint32_t n, const VkWriteDescriptorSet *write,
    uint32_t n_copies, const VkCopyDescriptorSet *copies)
{
  static const VkDescriptorBufferInfo none;

  if (write->dstBinding <= STENO_VK_BINDING_OUT)
    note (write->dstSet, write->dstBinding == STENO_VK_BINDING_OUT ? write->pBufferInfo : &none,
        sizeof none);
  REAL (UpdateDescriptorSets) (device, n, write, n_copies, copies);
}

static void
CmdBindPipeline (VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline)
{
  is_spoiling = *(guint *) g_hash_table_lookup (notes, pipeline) == stand_in.spoiled_kernel;
  REAL (CmdBindPipeline) (commands, point, pipeline);
}

static void
CmdBindDescriptorSets (VkCommandBuffer commands, VkPipelineBindPoint point, VkPipelineLayout layout,
    uint32_t first, uint32_t n, const VkDescriptorSet *sets, uint32_t n_offsets,
    const uint32_t *offsets)
{
  bound_output = *(VkDescriptorBufferInfo *) g_hash_table_lookup (notes, sets[0]);
  REAL (CmdBindDescriptorSets) (commands, point, layout, first, n, sets, n_offsets, offsets);
}

static void
spoil_output (VkCommandBuffer commands)
{
  const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkMemoryBarrier barrier = {
    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
    .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
    .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
  };
  const float wrong = 16;
  guint32 bits;

  if (!is_spoiling || !bound_output.buffer)
    return;
  memcpy (&bits, &wrong, sizeof bits);
  REAL (CmdPipelineBarrier) (commands, all, all, 0, 1, &barrier, 0, NULL, 0, NULL);
  REAL (CmdFillBuffer) (commands, bound_output.buffer, bound_output.offset, sizeof bits, bits);
  REAL (CmdPipelineBarrier) (commands, all, all, 0, 1, &barrier, 0, NULL, 0, NULL);
}

/* Commands */

static void
CmdPipelineBarrier (VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
    VkDependencyFlags flags, uint32_t n, const VkMemoryBarrier *barriers, uint32_t n_buffers,
    const VkBufferMemoryBarrier *buffers, uint32_t n_images, const VkImageMemoryBarrier *images)
{
  PFN_vkCmdPipelineBarrier record = REAL (CmdPipelineBarrier);

  if (count (&stand_in.n_barriers) != stand_in.drop_barrier)
    record (commands, from, to, flags, n, barriers, n_buffers, buffers, n_images, images);
}

static void
CmdDispatch (VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
  g_assert_true (stand_in.card != CARD_CRAMPED || x <= 16);
  count (&stand_in.n_dispatches);
  if (!is_spoiling || bound_output.buffer)
    REAL (CmdDispatch) (commands, x, y, z);
  spoil_output (commands);
}

static void
CmdDispatchIndirect (VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset)
{
  count (&stand_in.n_dispatches);
  if (!stand_in.skip_attention)
    REAL (CmdDispatchIndirect) (commands, buffer, offset);
  spoil_output (commands);
}

static gboolean
is_lost (void)
{
  return stand_in.lose_at_submit &&
      (guint) g_atomic_int_get (&stand_in.n_submits) >= stand_in.lose_at_submit;
}

static gboolean
is_hung (void)
{
  return stand_in.hang_at_submit &&
      (guint) g_atomic_int_get (&stand_in.n_submits) >= stand_in.hang_at_submit;
}

/* As on a real card, the submission that hangs succeeds, and the wait for it fails. */
static VkResult
QueueSubmit (VkQueue queue, uint32_t n, const VkSubmitInfo *infos, VkFence fence)
{
  if (is_lost ())
    return VK_ERROR_DEVICE_LOST;
  count (&stand_in.n_submits);
  if (is_lost () || is_hung ())
    return VK_SUCCESS;
  g_cancellable_cancel (stand_in.cancel_on_submit);
  return REAL (QueueSubmit) (queue, n, infos, fence);
}

static VkResult
WaitForFences (VkDevice device, uint32_t n, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
  if (is_hung ()) {
    g_assert_cmpuint (timeout, <=, G_GUINT64_CONSTANT (60) * 1000000000);
    return VK_TIMEOUT;
  }
  return is_lost () ? VK_ERROR_DEVICE_LOST : REAL (WaitForFences) (device, n, fences, all, timeout);
}

/* These would block on a hung device. */

static VkResult
QueueWaitIdle (VkQueue queue)
{
  g_assert_false (is_hung ());
  return REAL (QueueWaitIdle) (queue);
}

static void
FreeMemory (VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *alloc)
{
  g_assert_false (is_hung ());
  REAL (FreeMemory) (device, memory, alloc);
}

static void
DestroyDevice (VkDevice device, const VkAllocationCallbacks *alloc)
{
  g_assert_false (is_hung ());
  REAL (DestroyDevice) (device, alloc);
}

/* Look-up */

static PFN_vkVoidFunction GetDeviceProcAddr (VkDevice device, const char *name);

#define CALL(name)                                                                                 \
  {                                                                                                \
    "vk" #name, (PFN_vkVoidFunction) (name)                                                        \
  }

static PFN_vkVoidFunction
find_wrapper (const char *name)
{
  static const struct {
    const gchar *name;
    PFN_vkVoidFunction function;
  } wrappers[] = { CALL (AllocateMemory), CALL (BeginCommandBuffer), CALL (CmdBindDescriptorSets),
    CALL (CmdBindPipeline), CALL (CreateComputePipelines), CALL (UpdateDescriptorSets),
    CALL (CmdDispatch), CALL (CmdDispatchIndirect), CALL (CmdPipelineBarrier), CALL (CreateBuffer),
    CALL (CreateCommandPool), CALL (CreateDescriptorPool), CALL (CreateFence),
    CALL (CreateInstance), CALL (CreatePipelineCache), CALL (CreatePipelineLayout),
    CALL (CreateShaderModule), CALL (DestroyInstance), CALL (EnumeratePhysicalDevices),
    CALL (GetBufferMemoryRequirements), CALL (GetDeviceProcAddr), CALL (GetPhysicalDeviceFeatures2),
    CALL (GetPhysicalDeviceMemoryProperties), CALL (GetPhysicalDeviceMemoryProperties2),
    CALL (GetPhysicalDeviceProperties), CALL (GetPhysicalDeviceProperties2), CALL (MapMemory),
    CALL (DestroyDevice), CALL (FreeMemory), CALL (QueueSubmit), CALL (QueueWaitIdle),
    CALL (WaitForFences) };

  for (guint i = 0; i < G_N_ELEMENTS (wrappers); i++) {
    if (g_str_equal (wrappers[i].name, name))
      return wrappers[i].function;
  }
  return NULL;
}

static PFN_vkVoidFunction
GetDeviceProcAddr (VkDevice device, const char *name)
{
  PFN_vkVoidFunction wrapper = find_wrapper (name);

  return wrapper ? wrapper : REAL (GetDeviceProcAddr) (device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr (VkInstance handle, const char *name);

PFN_vkVoidFunction
vkGetInstanceProcAddr (VkInstance handle, const char *name)
{
  PFN_vkVoidFunction wrapper = find_wrapper (name);

  return wrapper ? wrapper : find_real (handle, name);
}

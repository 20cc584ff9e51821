/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Chooses memory types, keeps within the heaps' budgets, and cuts blocks by first fit.
 */
#include "memory.h"

#define MIB ((VkDeviceSize) 1 << 20)
#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define VISIBLE VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
#define MAPPABLE (VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define CACHED VK_MEMORY_PROPERTY_HOST_CACHED_BIT

typedef struct {
  VkDeviceSize start;
  VkDeviceSize end;
} Range;

/* One allocation, with one buffer over all of it. */
typedef struct {
  StenoVkPlace place;
  VkDeviceMemory memory;
  guint heap;
  StenoVkSpan span;
  GArray *taken; /* Range, ascending */
} Block;

struct StenoVkMemory {
  StenoVkGpu *gpu;
  VkPhysicalDeviceMemoryProperties properties;
  GMutex lock;
  GPtrArray *blocks;
  VkDeviceSize heap_bytes[VK_MAX_MEMORY_HEAPS]; /* in our blocks */
};

#define N_RANKS 3

/* 0 is best, and N_RANKS will not do. */
static guint
rank_type (const StenoVkMemory *memory, StenoVkPlace place, guint type)
{
  VkMemoryPropertyFlags flags = memory->properties.memoryTypes[type].propertyFlags;

  if (flags & ~(VkMemoryPropertyFlags) (LOCAL | MAPPABLE | CACHED))
    return N_RANKS;
  if (place == STENO_VK_ON_HOST) {
    if ((flags & MAPPABLE) != MAPPABLE)
      return N_RANKS;
    /* The host reads a card's own memory through the bus, a hundred times slower. */
    if (flags & CACHED)
      return 0;
    if (!(flags & LOCAL))
      return 1;
    return memory->gpu->info.type == STENO_DEVICE_DISCRETE ? N_RANKS : 2;
  }
  if (flags & LOCAL)
    return flags & VISIBLE ? 1 : 0;
  /* An integrated GPU's own heap may be a small carve-out of the same memory. */
  return memory->gpu->info.type == STENO_DEVICE_DISCRETE ? N_RANKS : 2;
}

/* Drivers let a heap be overdrawn and then page, which is worse than using the CPU. */
static VkDeviceSize
room_in_heap (const StenoVkMemory *memory, guint heap)
{
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT
  };
  VkPhysicalDeviceMemoryProperties2 all = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget
  };

  budget.heapBudget[heap] = memory->properties.memoryHeaps[heap].size;
  budget.heapUsage[heap] = memory->heap_bytes[heap];
  if (memory->gpu->has_memory_budget)
    memory->gpu->loader->GetPhysicalDeviceMemoryProperties2 (memory->gpu->card, &all);
  return budget.heapBudget[heap] - MIN (budget.heapUsage[heap], budget.heapBudget[heap]);
}

static VkResult
back_block (StenoVkMemory *memory, Block *block)
{
  StenoVkGpu *gpu = memory->gpu;
  VkMemoryRequirements needs;
  const VkMemoryAllocateFlagsInfo flags = {
    .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
    .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
  };
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;

  gpu->GetBufferMemoryRequirements (gpu->device, block->span.buffer, &needs);
  for (guint rank = 0; rank < N_RANKS; rank++) {
    for (guint type = 0; type < memory->properties.memoryTypeCount; type++) {
      const VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = &flags,
        .allocationSize = needs.size,
        .memoryTypeIndex = type,
      };
      guint heap = memory->properties.memoryTypes[type].heapIndex;
      VkDeviceMemory allocation = VK_NULL_HANDLE;

      if (!(needs.memoryTypeBits >> type & 1) || rank_type (memory, block->place, type) != rank ||
          room_in_heap (memory, heap) < needs.size)
        continue;
      result = gpu->AllocateMemory (gpu->device, &info, NULL, &allocation);
      if (result == VK_SUCCESS) {
        block->memory = allocation;
        block->heap = heap;
        memory->heap_bytes[heap] += block->span.size;
        return gpu->BindBufferMemory (gpu->device, block->span.buffer, allocation, 0);
      }
    }
  }
  return result;
}

static void
free_block (StenoVkMemory *memory, Block *block)
{
  StenoVkGpu *gpu = memory->gpu;

  if (block->memory)
    memory->heap_bytes[block->heap] -= block->span.size;
  gpu->DestroyBuffer (gpu->device, block->span.buffer, NULL);
  gpu->FreeMemory (gpu->device, block->memory, NULL);
  g_array_unref (block->taken);
  g_free (block);
}

static VkResult
add_block (StenoVkMemory *memory, StenoVkPlace place, VkDeviceSize size)
{
  StenoVkGpu *gpu = memory->gpu;
  const VkBufferCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
    .size = size,
    .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
        VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
  };
  VkBufferDeviceAddressInfo address = { .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO };
  VkResult result = gpu->CreateBuffer (gpu->device, &info, NULL, &address.buffer);

  if (result != VK_SUCCESS)
    return result;

  Block *block = g_new (Block, 1);

  *block = (Block){
    .place = place,
    .span = { .buffer = address.buffer, .offset = 0, .size = size },
    .taken = g_array_new (FALSE, FALSE, sizeof (Range)),
  };
  result = back_block (memory, block);
  if (result == VK_SUCCESS && place == STENO_VK_ON_HOST)
    result = gpu->MapMemory (
        gpu->device, block->memory, 0, VK_WHOLE_SIZE, 0, (gpointer *) &block->span.data);
  if (result != VK_SUCCESS) {
    free_block (memory, block);
    return result;
  }
  block->span.address = gpu->GetBufferDeviceAddress (gpu->device, &address);
  g_ptr_array_add (memory->blocks, block);
  return VK_SUCCESS;
}

static gboolean
cut_block (Block *block, VkDeviceSize size, StenoVkSpan *span)
{
  VkDeviceSize start = 0;
  guint i = 0;

  for (; i < block->taken->len && g_array_index (block->taken, Range, i).start - start < size; i++)
    start = g_array_index (block->taken, Range, i).end;
  if (block->span.size - start < size)
    return FALSE;

  Range range = { .start = start, .end = start + size };

  g_array_insert_val (block->taken, i, range);
  *span = steno_vk_span_slice (&block->span, start, size);
  return TRUE;
}

/* Blocks on the device grow with its use, so that checking and timing it takes little memory. */
static VkDeviceSize
choose_block_bytes (const StenoVkMemory *memory, StenoVkPlace place)
{
  VkDeviceSize held = 0;

  if (place == STENO_VK_ON_HOST)
    return 8 * MIB;
  for (guint i = 0; i < memory->blocks->len; i++) {
    const Block *block = memory->blocks->pdata[i];

    held += block->place == place ? block->span.size : 0;
  }
  return CLAMP (held, 4 * MIB, 64 * MIB);
}

gboolean
steno_vk_memory_allocate (
    StenoVkMemory *memory, StenoVkPlace place, VkDeviceSize size, StenoVkSpan *span, GError **error)
{
  VkDeviceSize limit = memory->gpu->max_allocation_bytes;

  size = steno_vk_round_up (MAX (size, 1), STENO_VK_ALIGNMENT);
  if (!steno_vk_gpu_require (memory->gpu, "maxMemoryAllocationSize", limit, size, error))
    return FALSE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&memory->lock);

  for (guint i = 0; i < memory->blocks->len; i++) {
    Block *block = memory->blocks->pdata[i];

    if (block->place == place && cut_block (block, size, span))
      return TRUE;
  }

  /* A large span gets a block of its own size, as does any when memory is short. */
  VkDeviceSize block_bytes = MIN (choose_block_bytes (memory, place), limit);
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;

  if (size <= block_bytes / 2)
    result = add_block (memory, place, block_bytes);
  if (result != VK_SUCCESS)
    result = add_block (memory, place, size);
  return steno_vk_check (result, "allocating a buffer", error) &&
      cut_block (memory->blocks->pdata[memory->blocks->len - 1], size, span);
}

void
steno_vk_memory_release (StenoVkMemory *memory, StenoVkSpan *span)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&memory->lock);

  for (guint i = 0; i < memory->blocks->len; i++) {
    Block *block = memory->blocks->pdata[i];
    guint at = 0;

    if (block->span.buffer != span->buffer)
      continue;
    while (g_array_index (block->taken, Range, at).start != span->offset)
      at++;
    g_array_remove_index (block->taken, at);
    if (block->taken->len == 0 && !steno_vk_gpu_is_hung (memory->gpu))
      free_block (memory, g_ptr_array_remove_index (memory->blocks, i));
    break;
  }
  *span = (StenoVkSpan){ 0 };
}

guint64
steno_vk_memory_get_free_bytes (StenoVkMemory *memory)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&memory->lock);
  guint32 heaps = 0;
  guint64 bytes = 0;

  for (guint type = 0; type < memory->properties.memoryTypeCount; type++) {
    guint heap = memory->properties.memoryTypes[type].heapIndex;

    if (rank_type (memory, STENO_VK_ON_DEVICE, type) < N_RANKS && !(heaps >> heap & 1)) {
      heaps |= 1u << heap;
      bytes += room_in_heap (memory, heap);
    }
  }
  for (guint i = 0; i < memory->blocks->len; i++) {
    const Block *block = memory->blocks->pdata[i];

    if (block->place != STENO_VK_ON_DEVICE)
      continue;
    bytes += block->span.size;
    for (guint j = 0; j < block->taken->len; j++)
      bytes -=
          g_array_index (block->taken, Range, j).end - g_array_index (block->taken, Range, j).start;
  }
  return bytes;
}

StenoVkMemory *
steno_vk_memory_new (StenoVkGpu *gpu)
{
  StenoVkMemory *memory = g_new0 (StenoVkMemory, 1);

  memory->gpu = gpu;
  gpu->loader->GetPhysicalDeviceMemoryProperties (gpu->card, &memory->properties);
  g_mutex_init (&memory->lock);
  memory->blocks = g_ptr_array_new ();
  return memory;
}

void
steno_vk_memory_free (StenoVkMemory *memory)
{
  for (guint i = 0; i < memory->blocks->len; i++)
    free_block (memory, memory->blocks->pdata[i]);
  g_ptr_array_unref (memory->blocks);
  g_mutex_clear (&memory->lock);
  g_free (memory);
}

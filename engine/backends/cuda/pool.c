/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A first-fit pool over the driver's allocations. Without pools each block holds one allocation.
 */
#include "pool.h"

#include "wait.h"

/* Left free beside managed weights, for the driver's own needs. */
#define MANAGED_HEADROOM_BYTES (64 << 20)

typedef struct {
  CUdeviceptr start;
  CUdeviceptr end;
} Range;

typedef struct {
  Range whole;
  gboolean is_shared; /* of the pool's own size, and not made for one request */
  GArray *used;       /* Range, ascending; empty in at most one block */
} Block;

/* Memory on its way back to the driver. */
typedef struct {
  StenoCudaDevice *device;
  CUdeviceptr address;
  gpointer pinned;
} Release;

static void
release_now (gpointer data)
{
  g_autofree Release *release = data;
  StenoCudaScope *scope = steno_cuda_enter (release->device, NULL);

  if (release->pinned)
    steno_cuda_api.cuMemFreeHost (release->pinned);
  else
    steno_cuda_api.cuMemFree (release->address);
  g_clear_pointer (&scope, steno_cuda_leave);
  steno_cuda_device_unref (release->device);
}

static void
release_later (StenoCudaDevice *device, CUdeviceptr address, gpointer pinned)
{
  Release release = {
    .device = g_atomic_rc_box_acquire (device), .address = address, .pinned = pinned
  };

  steno_cuda_defer_free (device, release_now, g_memdup2 (&release, sizeof release));
}

/* Adds a block whose start is in use. */
static CUdeviceptr
add_block (StenoCudaDevice *device, CUdeviceptr start, gsize block_bytes, gsize used_bytes)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&device->pool_lock);
  Block block = { .whole = { .start = start, .end = start + block_bytes },
    .is_shared = block_bytes > used_bytes,
    .used = g_array_new (FALSE, FALSE, sizeof (Range)) };
  Range used = { .start = start, .end = start + used_bytes };

  g_array_append_val (block.used, used);
  device->blocks = g_list_append (device->blocks, g_memdup2 (&block, sizeof block));
  return start;
}

static CUdeviceptr
take_from_block (Block *block, gsize n_bytes)
{
  Range gap = { .start = block->whole.start };

  for (guint i = 0; i <= block->used->len; i++) {
    const Range *next = i < block->used->len ? &g_array_index (block->used, Range, i) : NULL;

    gap.end = gap.start + n_bytes;
    if (gap.end <= (next ? next->start : block->whole.end)) {
      g_array_insert_val (block->used, i, gap);
      return gap.start;
    }
    if (next)
      gap.start = steno_cuda_round_up (next->end, STENO_CUDA_ALIGNMENT);
  }
  return 0;
}

static CUdeviceptr
take_from_pool (StenoCudaDevice *device, gsize n_bytes)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&device->pool_lock);
  CUdeviceptr address = 0;

  for (GList *link = device->blocks; link && !address; link = link->next)
    address = take_from_block (link->data, n_bytes);
  return address;
}

CUdeviceptr
steno_cuda_alloc (StenoCudaDevice *device, gsize n_bytes, GError **error)
{
  gsize growth_bytes = device->config.enable_memory_pools ? device->config.pool_growth_size : 0;
  CUdeviceptr address;

  n_bytes = MAX (n_bytes, 1);
  address = take_from_pool (device, n_bytes);
  if (address)
    return address;
  /* A large request gets a block of its own size, as does any when the card is nearly full. */
  if (n_bytes <= growth_bytes / 2 && STENO_CU (NULL, cuMemAlloc, &address, growth_bytes))
    return add_block (device, address, growth_bytes, n_bytes);
  if (STENO_CU (error, cuMemAlloc, &address, n_bytes))
    return add_block (device, address, n_bytes, n_bytes);
  return 0;
}

gboolean
steno_cuda_zero (StenoCudaDevice *device, CUdeviceptr start, gsize n_bytes, GError **error)
{
  g_autoptr (StenoCudaLane) lane = steno_cuda_lane_take (device, 0, error);

  return lane &&
      steno_cuda_lane_finish (
          device, lane, STENO_CU (error, cuMemsetD8Async, start, 0, n_bytes, lane->stream), error);
}

/* The driver grants more managed memory than it has, and using that can hang the card. */
CUdeviceptr
steno_cuda_alloc_managed (StenoCudaDevice *device, gsize n_bytes, GError **error)
{
  static GMutex one_at_a_time;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&one_at_a_time);
  size_t free_bytes, total_bytes;
  CUdeviceptr address;

  if (!STENO_CU (error, cuMemGetInfo, &free_bytes, &total_bytes))
    return 0;
  if (n_bytes + MANAGED_HEADROOM_BYTES > free_bytes) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
        "The card is out of memory: the weights need %zu MiB of unified memory, and %zu MiB are "
        "free; free some, or use a smaller model",
        (n_bytes + MANAGED_HEADROOM_BYTES) >> 20, free_bytes >> 20);
    return 0;
  }
  if (!STENO_CU (error, cuMemAllocManaged, &address, n_bytes, CU_MEM_ATTACH_GLOBAL))
    return 0;
  add_block (device, address, n_bytes, n_bytes);
  if (steno_cuda_zero (device, address, n_bytes, error))
    return address;
  steno_cuda_free (device, address);
  return 0;
}

static guint
count_empty_blocks (const StenoCudaDevice *device)
{
  guint n_empty = 0;

  for (const GList *link = device->blocks; link; link = link->next)
    n_empty += ((const Block *) link->data)->used->len == 0;
  return n_empty;
}

/* Returns the block, off the list, if that leaves it empty. One empty block stays, because the
 * driver's free waits for the work of every stream. */
static Block *
return_to_pool (StenoCudaDevice *device, CUdeviceptr address)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&device->pool_lock);

  for (GList *link = device->blocks; link; link = link->next) {
    Block *block = link->data;

    for (guint i = 0; i < block->used->len; i++) {
      if (g_array_index (block->used, Range, i).start != address)
        continue;
      if (g_array_remove_index (block->used, i)->len > 0 ||
          (block->is_shared && count_empty_blocks (device) == 1))
        return NULL;
      device->blocks = g_list_delete_link (device->blocks, link);
      return block;
    }
  }
  return NULL;
}

static void
release_block (StenoCudaDevice *device, Block *block)
{
  release_later (device, block->whole.start, NULL);
  g_array_unref (block->used);
  g_free (block);
}

void
steno_cuda_free (StenoCudaDevice *device, CUdeviceptr address)
{
  Block *emptied = return_to_pool (device, address);

  if (emptied)
    release_block (device, emptied);
}

void
steno_cuda_pool_trim (StenoCudaDevice *device)
{
  if (device->blocks)
    release_block (device, device->blocks->data);
  g_clear_pointer (&device->blocks, g_list_free);
}

guint64
steno_cuda_get_free_bytes (gpointer opened)
{
  StenoCudaDevice *device = opened;
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (device, NULL);
  size_t free_bytes, total_bytes;

  if (!scope || !STENO_CU (NULL, cuMemGetInfo, &free_bytes, &total_bytes))
    return 0;
  g_mutex_lock (&device->pool_lock);
  for (GList *link = device->blocks; link; link = link->next) {
    const Block *block = link->data;

    free_bytes += block->whole.end - block->whole.start;
    for (guint i = 0; i < block->used->len; i++) {
      const Range *used = &g_array_index (block->used, Range, i);

      free_bytes -= used->end - used->start;
    }
  }
  g_mutex_unlock (&device->pool_lock);
  return free_bytes;
}

gpointer
steno_cuda_alloc_pinned (
    StenoCudaDevice *device, gsize n_bytes, CUdeviceptr *mapped, GError **error)
{
  gboolean map = device->config.enable_mapped_memory;
  gpointer host;

  *mapped = 0;
  if (!STENO_CU (error, cuMemHostAlloc, &host, n_bytes, map ? CU_MEMHOSTALLOC_DEVICEMAP : 0))
    return NULL;
  if (!map || STENO_CU (error, cuMemHostGetDevicePointer, mapped, host, 0))
    return host;
  steno_cuda_free_pinned (device, host);
  return NULL;
}

void
steno_cuda_free_pinned (StenoCudaDevice *device, gpointer host)
{
  if (host)
    release_later (device, 0, host);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The staging path. Every device takes it, so the code that a discrete card needs is the code that
 * all tests run.
 */
#include "transfer.h"

struct StenoVkTransfer {
  StenoVkGpu *gpu;
  GMutex lock;
  StenoVkSpan staging;
  StenoVkCommands commands;
  VkFence fence;
};

StenoVkTransfer *
steno_vk_transfer_new (StenoVkGpu *gpu, GError **error)
{
  StenoVkTransfer *transfer = g_new0 (StenoVkTransfer, 1);

  transfer->gpu = gpu;
  g_mutex_init (&transfer->lock);
  if (!steno_vk_gpu_create_fence (gpu, &transfer->fence, error) ||
      !steno_vk_memory_allocate (
          gpu->memory, STENO_VK_ON_HOST, STENO_VK_STAGING_BYTES, &transfer->staging, error))
    g_clear_pointer (&transfer, steno_vk_transfer_free);
  return transfer;
}

void
steno_vk_transfer_free (StenoVkTransfer *transfer)
{
  StenoVkGpu *gpu = transfer->gpu;

  steno_vk_commands_clear (gpu, &transfer->commands);
  gpu->DestroyFence (gpu->device, transfer->fence, NULL);
  steno_vk_memory_release (gpu->memory, &transfer->staging);
  g_mutex_clear (&transfer->lock);
  g_free (transfer);
}

/* Records the copies for the host's bytes from @start to @end. */
static void
record_window (StenoVkTransfer *transfer, StenoVkDirection direction, const StenoVkSpan *span,
    const StenoVkPiece *pieces, gsize start, gsize end)
{
  StenoVkGpu *gpu = transfer->gpu;
  VkCommandBuffer commands = transfer->commands.buffer;

  for (gsize at = 0; at < end; at += pieces->size, pieces++) {
    gsize from = MAX (at, start), to = MIN (at + pieces->size, end);
    VkDeviceSize staged = transfer->staging.offset + from - start;
    VkDeviceSize placed = span->offset + pieces->device_offset + from - at;

    if (from >= to)
      continue;
    if (direction == STENO_VK_UPLOAD)
      gpu->CmdCopyBuffer (commands, transfer->staging.buffer, span->buffer, 1,
          &(VkBufferCopy){ .srcOffset = staged, .dstOffset = placed, .size = to - from });
    else
      gpu->CmdCopyBuffer (commands, span->buffer, transfer->staging.buffer, 1,
          &(VkBufferCopy){ .srcOffset = placed, .dstOffset = staged, .size = to - from });
  }
}

gboolean
steno_vk_transfer_copy (StenoVkTransfer *transfer, StenoVkDirection direction, gpointer host,
    const StenoVkSpan *span, const StenoVkPiece *pieces, guint n_pieces, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&transfer->lock);
  StenoVkGpu *gpu = transfer->gpu;
  StenoVkCommands *commands = &transfer->commands;
  gsize n_bytes = 0;

  for (guint i = 0; i < n_pieces; i++)
    n_bytes += pieces[i].size;

  for (gsize start = 0; start < n_bytes; start += STENO_VK_STAGING_BYTES) {
    gsize size = MIN (n_bytes - start, STENO_VK_STAGING_BYTES);

    if (direction == STENO_VK_UPLOAD)
      memcpy (transfer->staging.data, (guint8 *) host + start, size);
    if (!steno_vk_commands_begin (gpu, commands, error))
      return FALSE;
    steno_vk_commands_fence_off (gpu, commands);
    record_window (transfer, direction, span, pieces, start, start + size);
    steno_vk_commands_fence_off (gpu, commands);
    if (!steno_vk_check (gpu->EndCommandBuffer (commands->buffer), "recording a copy", error) ||
        !steno_vk_gpu_execute (gpu, commands, transfer->fence, error))
      return FALSE;
    if (direction == STENO_VK_DOWNLOAD)
      memcpy ((guint8 *) host + start, transfer->staging.data, size);
  }
  return TRUE;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Buffer memory, cut from a few large blocks. Any thread may allocate and release.
 */
#pragma once

#include "gpu.h"

/* No device asks more of a storage buffer's offset. */
#define STENO_VK_ALIGNMENT 256

typedef enum {
  STENO_VK_ON_DEVICE, /* never mapped, even where it could be */
  STENO_VK_ON_HOST,   /* mapped, coherent and quick for the host to read */
} StenoVkPlace;

typedef struct {
  VkBuffer buffer;
  VkDeviceSize offset;
  VkDeviceSize size;
  VkDeviceAddress address;
  guint8 *data; /* NULL on the device */
} StenoVkSpan;

StenoVkMemory *steno_vk_memory_new (StenoVkGpu *gpu);
void steno_vk_memory_free (StenoVkMemory *memory);
guint64 steno_vk_memory_get_free_bytes (StenoVkMemory *memory);

gboolean steno_vk_memory_allocate (StenoVkMemory *memory, StenoVkPlace place, VkDeviceSize size,
    StenoVkSpan *span, GError **error);
/* A span of all zeros is ignored. */
void steno_vk_memory_release (StenoVkMemory *memory, StenoVkSpan *span);

static inline StenoVkSpan
steno_vk_span_slice (const StenoVkSpan *span, VkDeviceSize offset, VkDeviceSize size)
{
  return (StenoVkSpan){
    .buffer = span->buffer,
    .offset = span->offset + offset,
    .size = size,
    .address = span->address + offset,
    .data = span->data ? span->data + offset : NULL,
  };
}

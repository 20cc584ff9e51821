/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Copies between ordinary memory and the device's, through a staging buffer. Any thread may call.
 */
#pragma once

#include "memory.h"

#define STENO_VK_STAGING_BYTES ((gsize) 4 << 20)

typedef enum {
  STENO_VK_UPLOAD,
  STENO_VK_DOWNLOAD,
} StenoVkDirection;

/* Pieces that lie end to end on the host. */
typedef struct {
  VkDeviceSize device_offset;
  VkDeviceSize size;
} StenoVkPiece;

StenoVkTransfer *steno_vk_transfer_new (StenoVkGpu *gpu, GError **error);
void steno_vk_transfer_free (StenoVkTransfer *transfer);
/* Returns when the copy is complete. */
gboolean steno_vk_transfer_copy (StenoVkTransfer *transfer, StenoVkDirection direction,
    gpointer host, const StenoVkSpan *span, const StenoVkPiece *pieces, guint n_pieces,
    GError **error);

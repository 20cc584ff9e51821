/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Memory on the card and pinned memory on the host. Any thread may allocate or free. The driver
 * gets memory back only while no capture is open. Failure gives 0 or NULL; freeing that is fine.
 */
#pragma once

#include "device.h"

CUdeviceptr steno_cuda_alloc (StenoCudaDevice *device, gsize n_bytes, GError **error);
/* Never more than the card has free. Managed memory counts there only once it has been touched, so
 * it comes zeroed. It uses lane 0. */
CUdeviceptr steno_cuda_alloc_managed (StenoCudaDevice *device, gsize n_bytes, GError **error);
void steno_cuda_free (StenoCudaDevice *device, CUdeviceptr address);
/* Once all is freed: gives back the block that the pool has kept. */
void steno_cuda_pool_trim (StenoCudaDevice *device);
/* What the card and the pool have free. */
guint64 steno_cuda_get_free_bytes (gpointer opened);
/* It uses lane 0. */
gboolean steno_cuda_zero (
    StenoCudaDevice *device, CUdeviceptr start, gsize n_bytes, GError **error);

/* With mapped memory, @mapped is the block's address on the card; otherwise it is 0. */
gpointer steno_cuda_alloc_pinned (
    StenoCudaDevice *device, gsize n_bytes, CUdeviceptr *mapped, GError **error);
void steno_cuda_free_pinned (StenoCudaDevice *device, gpointer host);

/* cuBLAS takes addresses on the card as pointers. */
static inline gpointer
steno_cuda_pointer (CUdeviceptr address)
{
  return GSIZE_TO_POINTER (address);
}

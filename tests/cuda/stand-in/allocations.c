/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in's memory and copies. Each allocation starts full of NaN, and has bounds that ASan
 * or a guard page watches.
 */
#include "internal.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define TILE_BYTES ((gsize) 1 << 20)

typedef enum {
  ON_CARD,
  PINNED,
  MAPPED,
} Kind;

typedef struct {
  Kind kind;
  guint8 *host;
  gsize n_bytes;
} Allocation;

typedef struct {
  gpointer to;
  gconstpointer from; /* NULL to fill with value */
  gsize n_bytes;
  guint8 value;
} Copy;

static CUdeviceptr
address_on (const Card *card, gconstpointer host)
{
  return GPOINTER_TO_SIZE (host) | stand_in_address_tag (card->index);
}

static gpointer
host_pointer (const Card *card, CUdeviceptr address)
{
  return GSIZE_TO_POINTER (address ^ stand_in_address_tag (card->index));
}

static Card *
card_of (CUdeviceptr address)
{
  return stand_in_card ((int) (address >> STAND_IN_TAG_SHIFT) - 1);
}

static Allocation *
find (const Card *card, gconstpointer host, gsize n_bytes)
{
  for (GList *link = card->allocations; link; link = link->next) {
    Allocation *allocation = link->data;
    gsize offset = GPOINTER_TO_SIZE (host) - GPOINTER_TO_SIZE (allocation->host);

    if (offset < allocation->n_bytes && n_bytes <= allocation->n_bytes - offset)
      return allocation;
  }
  return NULL;
}

gpointer
stand_in_resolve (Card *card, CUdeviceptr address, gsize n_bytes)
{
  const Allocation *allocation = find (card, host_pointer (card, address), n_bytes);

  return allocation && allocation->kind != PINNED ? host_pointer (card, address) : NULL;
}

static gsize
free_bytes (Card *card)
{
  return (gsize) MAX (0, ((gint64) card->memory_mib << 20) - stand_in_add (card, "bytes", 0));
}

static int
get_nan_tile (void)
{
  static int fd = -1;

  if (fd < 0) {
    g_autofree guint8 *bytes = memset (g_malloc (TILE_BYTES), 0xff, TILE_BYTES);

    fd = memfd_create ("nan", MFD_CLOEXEC);
    if (write (fd, bytes, TILE_BYTES) != (gssize) TILE_BYTES)
      g_error ("stand-in: no memory for a tile of NaN");
  }
  return fd;
}

/* Pool blocks and workspaces are large and mostly unused, so they are copied on write from one
 * tile, between two unmapped ones. */
static guint8 *
new_nans (gsize n_bytes)
{
  guint8 *start;

  if (n_bytes % TILE_BYTES != 0)
    return posix_memalign ((gpointer *) &start, 256, n_bytes) ? NULL
                                                              : memset (start, 0xff, n_bytes);
  start = mmap (NULL, n_bytes + 2 * TILE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  for (gsize at = TILE_BYTES; at <= n_bytes; at += TILE_BYTES)
    if (mmap (start + at, TILE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
            get_nan_tile (), 0) == MAP_FAILED)
      g_error ("stand-in: no memory for a tile of NaN");
  return start + TILE_BYTES;
}

static void
free_nans (guint8 *host, gsize n_bytes)
{
  if (n_bytes % TILE_BYTES != 0)
    free (host);
  else
    munmap (host - TILE_BYTES, n_bytes + 2 * TILE_BYTES);
}

static CUresult
allocate (Call *call, Kind kind, gsize n_bytes, gpointer *host)
{
  CUresult refusal = stand_in_check_captures (call, FALSE);
  Allocation allocation = { .kind = kind, .n_bytes = n_bytes };

  if (refusal)
    return refusal;
  if (n_bytes == 0)
    return stand_in_mistake (call, CUDA_ERROR_INVALID_VALUE, "zero bytes");
  if (kind != ON_CARD || n_bytes <= free_bytes (call->card))
    allocation.host = new_nans (n_bytes);
  if (!allocation.host)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *host = allocation.host;
  stand_in_add (call->card, "bytes", kind == ON_CARD ? (gint64) n_bytes : 0);
  call->card->allocations =
      g_list_prepend (call->card->allocations, g_memdup2 (&allocation, sizeof allocation));
  return CUDA_SUCCESS;
}

static CUresult
allocate_on_card (Call *call, CUdeviceptr *address, gsize n_bytes)
{
  gpointer host = NULL;
  CUresult result = allocate (call, ON_CARD, n_bytes, &host);

  if (result == CUDA_SUCCESS)
    *address = address_on (call->card, host);
  return result;
}

static CUresult
release (Call *call, gpointer host, gboolean on_card)
{
  Allocation *allocation = find (call->card, host, 1);
  CUresult refusal = stand_in_check_captures (call, FALSE);

  if (refusal)
    return refusal;
  if (!allocation || allocation->host != host || on_card != (allocation->kind == ON_CARD))
    return stand_in_mistake (call, CUDA_ERROR_INVALID_VALUE, "not the start of an allocation");
  stand_in_wait_for_all (call);
  stand_in_add (call->card, "bytes", on_card ? -(gint64) allocation->n_bytes : 0);
  call->card->allocations = g_list_remove (call->card->allocations, allocation);
  free_nans (allocation->host, allocation->n_bytes);
  g_free (allocation);
  return call->refusal;
}

CUresult
cuMemGetInfo (size_t *free, size_t *total)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  *free = free_bytes (call.card);
  *total = (size_t) call.card->memory_mib << 20;
  return CUDA_SUCCESS;
}

CUresult
cuMemAlloc (CUdeviceptr *dptr, size_t bytesize)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  return allocate_on_card (&call, dptr, bytesize);
}

CUresult
cuMemAllocManaged (CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  if (flags != CU_MEM_ATTACH_GLOBAL)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_VALUE, "not attached to every stream");
  if (bytesize > free_bytes (call.card))
    stand_in_mistake (&call, CUDA_SUCCESS, "more than the card has free, which can hang it");
  return allocate_on_card (&call, dptr, bytesize);
}

CUresult
cuMemFree (CUdeviceptr dptr)
{
  if (dptr == 0)
    return CUDA_SUCCESS;
  BEGIN_FREE (card_of (dptr));
  return release (&call, host_pointer (call.card, dptr), TRUE);
}

CUresult
cuMemHostAlloc (void **pp, size_t bytesize, unsigned int Flags)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  return allocate (&call, Flags & CU_MEMHOSTALLOC_DEVICEMAP ? MAPPED : PINNED, bytesize, pp);
}

CUresult
cuMemHostGetDevicePointer (CUdeviceptr *pdptr, void *p, unsigned int Flags)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  const Allocation *allocation = find (call.card, p, 1);

  if (!allocation || allocation->kind != MAPPED || Flags != 0)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_VALUE, "not mapped memory");
  *pdptr = address_on (call.card, p);
  return CUDA_SUCCESS;
}

CUresult
cuMemFreeHost (void *p)
{
  BEGIN_FREE (NULL);
  return release (&call, p, FALSE);
}

static void
run_copy (Card *card, gconstpointer data)
{
  const Copy *copy = data;

  if (copy->from)
    memcpy (copy->to, copy->from, copy->n_bytes);
  else
    memset (copy->to, copy->value, copy->n_bytes);
}

/* Pinned memory is used when the copy's turn comes, as is any memory in a capture. Pageable memory
 * is otherwise used before the call returns. @host is NULL for a fill. */
static CUresult
queue_copy (Call *call, CUstream stream, Copy copy, gconstpointer card_side, gconstpointer host)
{
  CUresult result;

  if (!card_side)
    return stand_in_spoil (call, stream, CUDA_ERROR_INVALID_VALUE, "outside any allocation");
  if (host && find (call->card, host, 1) && !find (call->card, host, copy.n_bytes))
    return stand_in_spoil (call, stream, CUDA_ERROR_INVALID_VALUE, "past the pinned memory's end");
  result = stand_in_queue (call, stream, run_copy, FALSE, &copy, sizeof copy);
  if (host && !find (call->card, host, 1) && !stand_in_stream_is_capturing (stream))
    stand_in_wait (call, stream);
  return result;
}

CUresult
cuMemcpyHtoDAsync (CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  gpointer to = stand_in_resolve (call.card, dstDevice, ByteCount);

  return queue_copy (
      &call, hStream, (Copy){ .to = to, .from = srcHost, .n_bytes = ByteCount }, to, srcHost);
}

CUresult
cuMemcpyDtoHAsync (void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  gconstpointer from = stand_in_resolve (call.card, srcDevice, ByteCount);

  return queue_copy (
      &call, hStream, (Copy){ .to = dstHost, .from = from, .n_bytes = ByteCount }, from, dstHost);
}

CUresult
cuMemsetD8Async (CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  gpointer to = stand_in_resolve (call.card, dstDevice, N);

  return queue_copy (&call, hStream, (Copy){ .to = to, .n_bytes = N, .value = uc }, to, NULL);
}

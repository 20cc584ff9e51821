/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Anonymous mappings.
 */
#include "backends/cpu/memory.h"

#include "steno.h"

#include <sys/mman.h>

gboolean
steno_cpu_memory_resize (
    StenoCpuMemory *memory, gsize size, gboolean is_dense, const gchar *purpose, GError **error)
{
  gpointer data = NULL;

  if (size == memory->size)
    return TRUE;
  if (size > 0)
    data = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
        "Cannot get %" G_GSIZE_FORMAT " MB of memory for %s. Use a smaller model or fewer streams.",
        size / 1000000 + 1, purpose);
    return FALSE;
  }
  if (data)
    madvise (data, size, is_dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  steno_cpu_memory_clear (memory);
  *memory = (StenoCpuMemory){ data, size };
  return TRUE;
}

void
steno_cpu_memory_clear (StenoCpuMemory *memory)
{
  if (memory->data)
    munmap (memory->data, memory->size);
  *memory = (StenoCpuMemory){ 0 };
}

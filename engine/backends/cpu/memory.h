/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Large blocks straight from the system: zeroed, resident only once touched, and really returned.
 */
#pragma once

#include <glib.h>

typedef struct {
  guint8 *data;
  gsize size;
} StenoCpuMemory;

/* Replaces the block, contents and all, unless it has that size. On failure it keeps the old.
 * @is_dense says that nearly all of it will be used, so that huge pages waste nothing. */
gboolean steno_cpu_memory_resize (
    StenoCpuMemory *memory, gsize size, gboolean is_dense, const gchar *purpose, GError **error);
void steno_cpu_memory_clear (StenoCpuMemory *memory);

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

/* Replaces the block, contents and all, unless it has that size. On failure it keeps the old. */
gboolean steno_cpu_memory_resize (
    StenoCpuMemory *memory, gsize size, const gchar *purpose, GError **error);
void steno_cpu_memory_clear (StenoCpuMemory *memory);

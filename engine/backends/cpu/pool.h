/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Threads that help the caller through a list of tasks. The caller works too and waits only for
 * tasks that another thread has begun, so a helper that gets no CPU costs little.
 */
#pragma once

#include <glib.h>

typedef struct StenoCpuPool StenoCpuPool;

/* @thread is 0 for the caller, and below the pool's size. */
typedef void (*StenoCpuTaskFunc) (gconstpointer job, guint task, guint thread);

/* @n_threads counts the caller. If the system refuses some threads, the rest do their work. */
StenoCpuPool *steno_cpu_pool_new (guint n_threads);
void steno_cpu_pool_free (StenoCpuPool *pool);
/* Runs the tasks on up to @max_threads threads. Each thread mostly takes neighbours, in order. */
void steno_cpu_pool_run (
    StenoCpuPool *pool, StenoCpuTaskFunc func, gconstpointer job, guint n_tasks, guint max_threads);
/* From inside a task: the one that @thread will probably take next, or -1. */
gint steno_cpu_pool_peek (const StenoCpuPool *pool, guint thread);
/* Names memory that a coming job will read in equal parts. A helper that has to wait fetches its
 * own part meanwhile. */
void steno_cpu_pool_prefetch_hint (StenoCpuPool *pool, gconstpointer data, gsize size);
/* Between jobs helpers poll for a moment. This says that no job is coming: they sleep at once. */
void steno_cpu_pool_rest (StenoCpuPool *pool);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Each thread has a range of the job's tasks. It takes them from the front, and when it has none
 * left it takes the others' from the back.
 */
#include "backends/cpu/pool.h"

#include "kernels/cpu/kernels.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

/* About what it costs to put a thread to sleep and wake it again. */
#define POLL_US 40
#define CACHE_LINE STENO_CPU_LINE_BYTES
#define FETCH_BYTES 1024
#define MAX_FETCHED_BYTES (256 * 1024)

typedef struct {
  /* The first task in the low half, the end in the high half. Taking one is what allows a thread to
   * read the job, which cannot end before that task does. */
  alignas (CACHE_LINE) _Atomic guint64 range;
  atomic_bool asleep;
  GCond wake;
  StenoCpuPool *pool;
  GThread *thread;
  /* The thread's own. */
  alignas (CACHE_LINE) gint next_task;
  const guint8 *fetching;
  gsize n_fetched_bytes;
} Member;

struct StenoCpuPool {
  StenoCpuTaskFunc func;
  gconstpointer job;
  atomic_uint n_active; /* members that were given a range */
  atomic_int caller_cpu;
  atomic_bool resting;
  atomic_bool closing;
  guint n_members;
  /* Only a hint, so the two may be out of step. */
  const guint8 *_Atomic coming;
  atomic_size_t coming_bytes;
  alignas (CACHE_LINE) atomic_uint n_unfinished;
  GMutex lock; /* only for sleeping */
  Member members[];
};

static inline void
relax (void)
{
#if defined(__x86_64__)
  __builtin_ia32_pause ();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static gboolean
has_tasks (guint64 range)
{
  return (guint32) range < range >> 32;
}

static guint
get_task (guint64 range, gboolean from_front)
{
  return from_front ? (guint32) range : (guint) (range >> 32) - 1;
}

static gboolean
take_task (Member *taker, Member *member, guint *task)
{
  guint64 range = atomic_load (&member->range);
  gboolean from_front = taker == member;

  while (has_tasks (range)) {
    guint64 rest = from_front ? range + 1 : range - (G_GUINT64_CONSTANT (1) << 32);

    if (atomic_compare_exchange_weak (&member->range, &range, rest)) {
      *task = get_task (range, from_front);
      taker->next_task = has_tasks (rest) ? (gint) get_task (rest, from_front) : -1;
      return TRUE;
    }
  }
  return FALSE;
}

static void
wake (Member *member)
{
  if (!atomic_load (&member->asleep) || !atomic_exchange (&member->asleep, FALSE))
    return;
  /* Once the lock has been free, the member is waiting or has seen the news. */
  g_mutex_lock (&member->pool->lock);
  g_mutex_unlock (&member->pool->lock);
  g_cond_signal (&member->wake);
}

/* The caller waits for the job's end, and a helper for tasks. */
static gboolean
has_news (Member *member)
{
  StenoCpuPool *pool = member->pool;

  if (member == pool->members)
    return atomic_load (&pool->n_unfinished) == 0;
  return has_tasks (atomic_load (&member->range)) || atomic_load (&pool->closing);
}

static gboolean
fetch_some (Member *member)
{
  StenoCpuPool *pool = member->pool;
  const guint8 *data = atomic_load_explicit (&pool->coming, memory_order_relaxed);
  gsize part = atomic_load_explicit (&pool->coming_bytes, memory_order_relaxed) / pool->n_members;

  if (member->fetching != data) {
    member->fetching = data;
    member->n_fetched_bytes = 0;
  }
  if (!data || member->n_fetched_bytes >= MIN (part, MAX_FETCHED_BYTES))
    return FALSE;
  steno_cpu_prefetch (
      data + part * (gsize) (member - pool->members) + member->n_fetched_bytes, FETCH_BYTES);
  member->n_fetched_bytes += FETCH_BYTES;
  return TRUE;
}

/* A helper on the caller's CPU would only keep the next job from coming. */
static gboolean
is_worth_polling (const Member *member)
{
  const StenoCpuPool *pool = member->pool;

  return member == pool->members ||
      (!atomic_load (&pool->resting) && atomic_load (&pool->caller_cpu) != sched_getcpu ());
}

static gboolean
poll_for_news (Member *member)
{
  gint64 deadline_us = 0;

  for (guint i = 0; !has_news (member); i++) {
    if (!fetch_some (member))
      relax ();
    if (i % 32 != 0)
      continue;
    gint64 now_us = g_get_monotonic_time ();
    if (deadline_us == 0)
      deadline_us = now_us + POLL_US;
    if (now_us > deadline_us || !is_worth_polling (member))
      return FALSE;
  }
  return TRUE;
}

static void
wait_for_news (Member *member)
{
  while (!poll_for_news (member)) {
    g_mutex_lock (&member->pool->lock);
    atomic_store (&member->asleep, TRUE);
    if (!has_news (member))
      g_cond_wait (&member->wake, &member->pool->lock);
    atomic_store (&member->asleep, FALSE);
    g_mutex_unlock (&member->pool->lock);
  }
}

static void
work (StenoCpuPool *pool, guint thread)
{
  guint n_active = atomic_load (&pool->n_active), n_done = 0, task;

  for (guint i = 0; i < n_active; i++) {
    for (; take_task (&pool->members[thread], &pool->members[(thread + i) % n_active], &task);
         n_done++)
      pool->func (pool->job, task, thread);
  }
  if (n_done > 0 && atomic_fetch_sub (&pool->n_unfinished, n_done) == n_done)
    wake (pool->members);
}

static gpointer
help (gpointer data)
{
  Member *member = data;
  StenoCpuPool *pool = member->pool;

  for (wait_for_news (member); !atomic_load (&pool->closing); wait_for_news (member))
    work (pool, (guint) (member - pool->members));
  return NULL;
}

StenoCpuPool *
steno_cpu_pool_new (guint n_threads)
{
  StenoCpuPool *pool =
      g_aligned_alloc0 (1, sizeof (StenoCpuPool) + n_threads * sizeof (Member), CACHE_LINE);

  g_mutex_init (&pool->lock);
  atomic_store (&pool->resting, TRUE);
  pool->n_members = n_threads;
  for (guint i = 0; i < n_threads; i++) {
    Member *member = &pool->members[i];

    member->pool = pool;
    g_cond_init (&member->wake);
    if (i > 0)
      member->thread = g_thread_try_new ("steno-cpu", help, member, NULL);
  }
  return pool;
}

void
steno_cpu_pool_free (StenoCpuPool *pool)
{
  atomic_store (&pool->closing, TRUE);
  for (guint i = 0; i < pool->n_members; i++) {
    wake (&pool->members[i]);
    if (pool->members[i].thread)
      g_thread_join (pool->members[i].thread);
  }
  for (guint i = 0; i < pool->n_members; i++)
    g_cond_clear (&pool->members[i].wake);
  g_mutex_clear (&pool->lock);
  g_aligned_free (pool);
}

void
steno_cpu_pool_run (
    StenoCpuPool *pool, StenoCpuTaskFunc func, gconstpointer job, guint n_tasks, guint max_threads)
{
  guint64 n_active = MIN (MIN (max_threads, n_tasks), pool->n_members);

  if (n_active <= 1) {
    for (guint task = 0; task < n_tasks; task++) {
      pool->members[0].next_task = task + 1 < n_tasks ? (gint) task + 1 : -1;
      func (job, task, 0);
    }
    return;
  }
  pool->func = func;
  pool->job = job;
  atomic_store_explicit (&pool->n_active, (guint) n_active, memory_order_relaxed);
  atomic_store_explicit (&pool->caller_cpu, sched_getcpu (), memory_order_relaxed);
  atomic_store_explicit (&pool->resting, FALSE, memory_order_relaxed);
  atomic_store_explicit (&pool->n_unfinished, n_tasks, memory_order_relaxed);
  for (guint64 i = 0; i < n_active; i++) {
    atomic_store (
        &pool->members[i].range, n_tasks * i / n_active | (n_tasks * (i + 1) / n_active) << 32);
    wake (&pool->members[i]);
  }
  work (pool, 0);
  wait_for_news (pool->members);
}

gint
steno_cpu_pool_peek (const StenoCpuPool *pool, guint thread)
{
  return pool->members[thread].next_task;
}

void
steno_cpu_pool_prefetch_hint (StenoCpuPool *pool, gconstpointer data, gsize size)
{
  atomic_store_explicit (&pool->coming, data, memory_order_relaxed);
  atomic_store_explicit (&pool->coming_bytes, size, memory_order_relaxed);
}

void
steno_cpu_pool_rest (StenoCpuPool *pool)
{
  atomic_store (&pool->resting, TRUE);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The pool, and the count of CPUs that it is sized by.
 */
#include "backends/cpu/pool.h"
#include "backends/cpu/system.h"
#include "support.h"

#include <math.h>

#include <sched.h>

#define MAX_TASKS 70

typedef struct {
  guint n_threads;
  guint *counts; /* plain, so that the thread sanitizer checks the hand-over */
  gint *busy;
} Counting;

static void
count (gconstpointer data, guint task, guint thread)
{
  const Counting *counting = data;

  g_assert_cmpuint (thread, <, counting->n_threads);
  g_assert_cmpint (g_atomic_int_add (&counting->busy[thread], 1), ==, 0);
  counting->counts[task]++;
  if (task % 16 == 5)
    g_thread_yield ();
  g_atomic_int_add (&counting->busy[thread], -1);
}

static void
test_each_task_once (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  gint busy[5] = { 0 };
  StenoCpuPool *pool = steno_cpu_pool_new (G_N_ELEMENTS (busy));

  for (guint job = 0; job < 500; job++) {
    guint counts[MAX_TASKS] = { 0 }, n_tasks = g_rand_int_range (rand, 0, MAX_TASKS);
    const Counting counting = { G_N_ELEMENTS (busy), counts, busy };

    steno_cpu_pool_run (pool, count, &counting, n_tasks, g_rand_int_range (rand, 0, 8));
    for (guint task = 0; task < MAX_TASKS; task++)
      g_assert_cmpuint (counts[task], ==, task < n_tasks);
    if (job % 7 == 0)
      steno_cpu_pool_rest (pool);
  }
  steno_cpu_pool_free (pool);
}

typedef struct {
  gint n_done;
  gint helper_has_begun;
} Stall;

/* The helper's first task lasts until all the others are done, its own share included. */
static void
stall (gconstpointer data, guint task, guint thread)
{
  Stall *state = (Stall *) data;

  if (thread > 0)
    g_atomic_int_set (&state->helper_has_begun, TRUE);
  while (thread > 0 ? g_atomic_int_get (&state->n_done) < MAX_TASKS - 1
                    : !g_atomic_int_get (&state->helper_has_begun))
    g_usleep (200);
  g_atomic_int_inc (&state->n_done);
}

static void
test_stalled_helper (void)
{
  StenoCpuPool *pool = steno_cpu_pool_new (2);
  Stall state = { 0 };

  steno_cpu_pool_run (pool, stall, &state, MAX_TASKS, 2);
  g_assert_cmpint (state.n_done, ==, MAX_TASKS);
  steno_cpu_pool_free (pool);
}

static void
test_sleeps_when_idle (void)
{
  StenoCpuPool *pool = steno_cpu_pool_new (2);
  Stall state = { 0 };

  steno_cpu_pool_run (pool, stall, &state, MAX_TASKS, 2);
  clock_t before = clock ();
  g_usleep (G_USEC_PER_SEC / 5);
  g_assert_cmpfloat ((double) (clock () - before) / CLOCKS_PER_SEC, <, 0.02);
  steno_cpu_pool_free (pool);
}

static void
write_file (const gchar *root, const gchar *folder, const gchar *name, const gchar *text)
{
  g_autofree gchar *path = g_build_filename (root, folder, name, NULL);
  g_autofree gchar *parent = g_path_get_dirname (path);

  g_mkdir_with_parents (parent, 0700);
  g_assert_true (g_file_set_contents_full (path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void
test_quota (void)
{
  static const struct {
    gdouble n_cpus;
    const gchar *groups;
    const gchar *files[5]; /* paths under sys/fs/cgroup, each with its contents */
  } cases[] = {
    { INFINITY, "" },
    { INFINITY, "0::/\n", { "cpu.max", "max 100000\n" } },
    { 1.5, "0::/\n", { "cpu.max", "150000 100000\n" } },
    { 0.01, "0::/a/b\n", { "a/b/cpu.max", "1000 100000\n" } },
    { 3, "0::/a/b\n", { "a/b/cpu.max", "800000 100000\n", "a/cpu.max", "300000 100000\n" } },
    { INFINITY, "0::/a\n", { "other/cpu.max", "100000 100000\n" } },
    { 4, "5:cpuset:/\n4:cpu,cpuacct:/docker/hidden\n",
        { "cpu/cpu.cfs_quota_us", "200000\n", "cpu/cpu.cfs_period_us", "50000\n" } },
    { INFINITY, "4:cpu:/\n",
        { "cpu/cpu.cfs_quota_us", "-1\n", "cpu/cpu.cfs_period_us", "50000\n" } },
    { INFINITY, "nonsense\n0::\n", { "cpu.max", "5 0" } },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (StenoTestFolder) root = steno_test_folder_new ();

    write_file (root, "proc/self", "cgroup", cases[i].groups);
    for (const gchar *const *file = cases[i].files; *file; file += 2)
      write_file (root, "sys/fs/cgroup", file[0], file[1]);
    g_assert_cmpfloat (steno_cpu_read_quota (root), ==, cases[i].n_cpus);
  }
}

static void
test_affinity (void)
{
  cpu_set_t before, one;

  g_assert_cmpint (sched_getaffinity (0, sizeof before, &before), ==, 0);
  CPU_ZERO (&one);
  CPU_SET (sched_getcpu (), &one);
  g_assert_cmpint (sched_setaffinity (0, sizeof one, &one), ==, 0);
  g_assert_cmpuint (steno_cpu_count_usable (), ==, 1);
  sched_setaffinity (0, sizeof before, &before);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/pool/each-task-once", test_each_task_once);
  g_test_add_func ("/pool/stalled-helper", test_stalled_helper);
  g_test_add_func ("/pool/sleeps-when-idle", test_sleeps_when_idle);
  g_test_add_func ("/count/quota", test_quota);
  g_test_add_func ("/count/affinity", test_affinity);
  return g_test_run ();
}

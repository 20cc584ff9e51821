/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * With the shim, TSan accepts data that GLib guards, and still reports data that it does not.
 */
#include <glib.h>

#define N_THREADS 3

static gint counter;
static GMutex mutex, other_mutex;
static GCond cond;
static GRecMutex rec_mutex;
static gint bits;

static void
run_threads (GThreadFunc func)
{
  GThread *threads[N_THREADS];

  for (gint i = 0; i < N_THREADS; i++)
    threads[i] = g_thread_new ("probe", func, GINT_TO_POINTER (i));
  for (gint i = 0; i < N_THREADS; i++)
    g_thread_join (threads[i]);
}

static gpointer
take_turns (gpointer index)
{
  g_mutex_lock (&mutex);
  while (counter != N_THREADS - 1 - GPOINTER_TO_INT (index))
    g_cond_wait (&cond, &mutex);
  counter++;
  g_cond_broadcast (&cond);
  g_mutex_unlock (&mutex);
  return NULL;
}

static gpointer
count_under_rec_mutex (gpointer index)
{
  g_rec_mutex_lock (&rec_mutex);
  counter++;
  g_rec_mutex_unlock (&rec_mutex);
  return NULL;
}

static gpointer
count_under_bit_lock (gpointer index)
{
  g_bit_lock (&bits, 0);
  counter++;
  g_bit_unlock (&bits, 0);
  return NULL;
}

static gpointer
set_counter (gpointer data)
{
  counter = N_THREADS;
  return NULL;
}

static gpointer
read_after_once (gpointer index)
{
  static GOnce once = G_ONCE_INIT;

  g_once (&once, set_counter, NULL);
  return GINT_TO_POINTER (counter);
}

static gpointer
read_after_once_init (gpointer index)
{
  static gsize done;

  if (g_once_init_enter (&done)) {
    set_counter (NULL);
    g_once_init_leave (&done, 1);
  }
  return GINT_TO_POINTER (counter);
}

static void
test_guarded (gconstpointer func)
{
  counter = 0;
  run_threads ((GThreadFunc) func);
  g_assert_cmpint (counter, ==, N_THREADS);
}

/* The sleep orders the accesses without synchronising them: TSan can miss simultaneous ones. */
static gpointer
count_under_different_mutexes (gpointer index)
{
  GMutex *chosen = index ? &mutex : &other_mutex;

  g_usleep (GPOINTER_TO_INT (index) * 50000UL);
  g_mutex_lock (chosen);
  counter++;
  g_mutex_unlock (chosen);
  return NULL;
}

static void
test_race_is_reported (void)
{
  if (g_test_subprocess ()) {
    run_threads (count_under_different_mutexes);
    return;
  }
  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr ("*data race*count_under_different_mutexes*");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/tsan/mutex-and-cond", take_turns, test_guarded);
  g_test_add_data_func ("/tsan/rec-mutex", count_under_rec_mutex, test_guarded);
  g_test_add_data_func ("/tsan/bit-lock", count_under_bit_lock, test_guarded);
  g_test_add_data_func ("/tsan/once", read_after_once, test_guarded);
  g_test_add_data_func ("/tsan/once-init", read_after_once_init, test_guarded);
  g_test_add_func ("/tsan/race-is-reported", test_race_is_reported);
  return g_test_run ();
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Polls streams, and leaves calls that may block to a thread of their own.
 *
 * Both add up short waits rather than read the clock, so that a process which was stopped for a
 * while does not blame the card.
 */
#include "wait.h"

/* The longest pass takes a working card a few seconds. */
#define DEADLINE_MS 30000
/* Most live passes end sooner than a thread would wake. */
#define SPIN_US 1000
#define MAX_SLEEP_US 5000

struct StenoCudaWatchdog {
  gint64 deadline_us;
  gint is_hung;      /* atomic */
  GSList *abandoned; /* Free; keeps what the card may still be using */
};

typedef struct {
  StenoCudaWatchdog *watchdog;
  GDestroyNotify func;
  gpointer data;
  gboolean is_done;
} Free;

static GMutex lock;
static GCond free_ended;
static GPtrArray *watchdogs;

static gint64
read_deadline_us (void)
{
  const gchar *text = g_getenv ("STENO_CUDA_DEADLINE_MS");
  guint64 deadline_ms = DEADLINE_MS;

  if (text && !g_ascii_string_to_unsigned (text, 10, 1, G_MAXINT, &deadline_ms, NULL))
    g_message ("STENO_CUDA_DEADLINE_MS is not a number above 0, so it is ignored");
  return (gint64) deadline_ms * G_TIME_SPAN_MILLISECOND;
}

StenoCudaWatchdog *
steno_cuda_watchdog_get (guint index)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (!watchdogs)
    watchdogs = g_ptr_array_new ();
  while (watchdogs->len <= index) {
    const StenoCudaWatchdog watchdog = { .deadline_us = read_deadline_us () };

    g_ptr_array_add (watchdogs, g_memdup2 (&watchdog, sizeof watchdog));
  }
  return watchdogs->pdata[index];
}

gboolean
steno_cuda_watchdog_check (StenoCudaWatchdog *watchdog, GError **error)
{
  if (!g_atomic_int_get (&watchdog->is_hung))
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
      "The card did not answer within %g s, and CUDA will not use it until the process is "
      "restarted; see the kernel log, or use backend=cpu",
      (gdouble) watchdog->deadline_us / G_TIME_SPAN_SECOND);
  return FALSE;
}

static gboolean
may_wait_on (StenoCudaWatchdog *watchdog, gint64 waited_us, GError **error)
{
  if (waited_us >= watchdog->deadline_us)
    g_atomic_int_set (&watchdog->is_hung, TRUE);
  return steno_cuda_watchdog_check (watchdog, error);
}

/* Each sleep is a sixteenth of the time so far, which bounds what it adds to a pass. */
static gboolean
poll_stream (StenoCudaWatchdog *watchdog, CUstream stream, GError **error)
{
  const gint64 spin_end_us = g_get_monotonic_time () + SPIN_US;
  gint64 slept_us = 0;
  CUresult result;

  while ((result = steno_cuda_api.cuStreamQuery (stream)) == CUDA_ERROR_NOT_READY) {
    const gint64 sleep_us = MIN ((SPIN_US + slept_us) / 16, MAX_SLEEP_US);

    if (!may_wait_on (watchdog, slept_us, error))
      return FALSE;
    if (g_get_monotonic_time () < spin_end_us) {
      g_thread_yield ();
    } else {
      g_usleep ((gulong) sleep_us);
      slept_us += sleep_us;
    }
  }
  return steno_cuda_check (result, "cuStreamQuery", error);
}

gboolean
steno_cuda_lane_finish (
    StenoCudaDevice *device, StenoCudaLane *lane, gboolean queued, GError **error)
{
  return poll_stream (device->watchdog, lane->stream, queued ? error : NULL) && queued;
}

static gpointer
call_free (gpointer data)
{
  Free *call = data;

  call->func (call->data);
  g_mutex_lock (&lock);
  call->is_done = TRUE;
  g_cond_broadcast (&free_ended);
  g_mutex_unlock (&lock);
  return NULL;
}

/* Returns FALSE if it has to be abandoned. */
static gboolean
wait_for_free (Free *call)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  gint64 waited_us = 0;

  while (!call->is_done && may_wait_on (call->watchdog, waited_us, NULL))
    if (!g_cond_wait_until (&free_ended, &lock, g_get_monotonic_time () + MAX_SLEEP_US))
      waited_us += MAX_SLEEP_US;
  if (!call->is_done)
    call->watchdog->abandoned = g_slist_prepend (call->watchdog->abandoned, call);
  return call->is_done;
}

/* Another lane's work may hang while the driver waits for it, which no earlier check can tell. */
static void
free_with_deadline (gpointer data)
{
  Free *call = data;
  GThread *thread = NULL;

  if (steno_cuda_watchdog_check (call->watchdog, NULL)) {
    thread = g_thread_try_new ("steno-cuda-free", call_free, call, NULL);
    if (!thread)
      call_free (call);
  }
  if (wait_for_free (call)) {
    g_clear_pointer (&thread, g_thread_join);
    g_free (call);
  }
  g_clear_pointer (&thread, g_thread_unref);
}

void
steno_cuda_defer_free (StenoCudaDevice *device, GDestroyNotify func, gpointer data)
{
  const Free call = { .watchdog = device->watchdog, .func = func, .data = data };

  steno_capture_record_defer (device->record, free_with_deadline, g_memdup2 (&call, sizeof call));
}

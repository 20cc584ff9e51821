/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The handler counts at once. A signal also kills whatever feeds a pipe, and through a main loop it
 * could come after that end of the input.
 */
#include "gst/tool/transcribe/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

/* timeout(1) and sudo deliver one request as two signals, which must not count as impatience. */
#define MIN_REQUEST_GAP_US (500 * G_TIME_SPAN_MILLISECOND)

static atomic_int last_signal;
static atomic_uint n_requests;
static atomic_llong requested_at_us;

static void
on_signal (int number)
{
  gint64 now_us = g_get_monotonic_time ();

  last_signal = number;
  if (n_requests == 0) {
    requested_at_us = now_us;
    n_requests = 1;
  } else if (now_us - requested_at_us >= MIN_REQUEST_GAP_US) {
    n_requests++;
  }
}

void
steno_interrupt_catch (void)
{
  static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
  struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, old;

  for (gsize i = 0; i < G_N_ELEMENTS (numbers); i++) {
    sigaction (numbers[i], NULL, &old);
    /* nohup's choice stands. */
    if (old.sa_handler != SIG_IGN || numbers[i] != SIGHUP)
      sigaction (numbers[i], &action, NULL);
  }
}

guint
steno_interrupt_count (void)
{
  return n_requests;
}

void
steno_interrupt_die (void)
{
  if (last_signal) {
    signal (last_signal, SIG_DFL);
    raise (last_signal);
  }
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Waiting that a GCancellable can end. It polls, because connecting a handler would allocate.
 */
#pragma once

#include <gio/gio.h>

#define STENO_POLL_US (20 * G_TIME_SPAN_MILLISECOND)

/* One turn of a loop around @cond. FALSE if cancelled. */
static inline gboolean
steno_wait (GCond *cond, GMutex *lock, GCancellable *cancellable, GError **error)
{
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;
  g_cond_wait_until (cond, lock, g_get_monotonic_time () + STENO_POLL_US);
  return TRUE;
}

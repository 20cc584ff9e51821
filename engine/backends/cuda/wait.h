/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Waits with a deadline, which the driver's own waits lack. A card that misses one counts as hung
 * for the rest of the process, in all its openings, since they share its context.
 */
#pragma once

#include "device.h"

/* The watchdog of card @index, which lasts as long as the process. */
StenoCudaWatchdog *steno_cuda_watchdog_get (guint index);
/* Fails once the card is hung. */
gboolean steno_cuda_watchdog_check (StenoCudaWatchdog *watchdog, GError **error);

/* Waits for the lane's work, even if not all of it was @queued. Returns whether all went well. */
gboolean steno_cuda_lane_finish (
    StenoCudaDevice *device, StenoCudaLane *lane, gboolean queued, GError **error);
/* For frees, which break an open capture and wait for all of the card's work. Calls @func, on any
 * thread, once no capture is open. On a hung card it is never called, or never returns. */
void steno_cuda_defer_free (StenoCudaDevice *device, GDestroyNotify func, gpointer data);

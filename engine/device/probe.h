/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What is learnt about a card by running something on it. One probe runs at a time, so that streams
 * that start together share its result and no timing disturbs another.
 */
#pragma once

#include "device/speed.h"

/* Fails unless the kernels that @network needs give the CPU's answers at @precision. A pass holds
 * until the card fails. */
gboolean steno_probe_check (StenoDevice *device, const StenoNetwork *network,
    StenoPrecision precision, GCancellable *cancellable, GError **error);
/* As steno_speed_measure, unless another stream has just done that. */
gboolean steno_probe_time (StenoDevice *device, const StenoNetwork *network,
    StenoPrecision precision, const gchar *key, StenoSpeed *speed, GCancellable *cancellable,
    GError **error);

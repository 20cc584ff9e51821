/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What is learnt about a card by running something on it. Each result is kept in the card.
 */
#pragma once

#include "device/device.h"

/* Fails unless a small network gives the CPU's answers at @precision. With @timed, it also sets the
 * card's speed from a few matrix products. */
gboolean steno_probe (StenoDevice *device, StenoPrecision precision, gboolean timed,
    GCancellable *cancellable, GError **error);

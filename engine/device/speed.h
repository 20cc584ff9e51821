/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How fast a device runs a network. Results are kept for the process, and on disk for a week.
 */
#pragma once

#include "device/device.h"
#include "graph/network.h"

typedef struct {
  gdouble of_lane; /* multiply-adds a second, as one stream sees it */
  gdouble of_card; /* with all its lanes */
} StenoSpeed;

/* Names the card, its driver, the network's shapes, and the settings that matter. */
gchar *steno_speed_get_key (const StenoCard *card, const StenoDeviceOptions *options,
    const StenoNetwork *network, StenoPrecision precision);
gboolean steno_speed_recall (const StenoCard *card, const gchar *key, StenoSpeed *speed);
/* Times a pass of each stage at its smallest size, and remembers the result under @key. */
gboolean steno_speed_measure (StenoDevice *device, const StenoNetwork *network,
    StenoPrecision precision, const gchar *key, StenoSpeed *speed, GCancellable *cancellable,
    GError **error);
/* For tests: as in a new process. */
void steno_speed_forget_all (void);

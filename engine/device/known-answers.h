/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Small networks that between them reach every kernel of a GPU's back end that a model uses, at
 * sizes that reach its tiles and its merges between workgroups.
 */
#pragma once

#include "device/device.h"
#include "graph/network.h"

typedef enum {
  STENO_SUITE_TRANSFORMER,
  STENO_SUITE_CONFORMER,
  STENO_N_SUITES,
} StenoSuite;

/* The first suite is always needed, and another if @network has an op that only it has. */
gboolean steno_suite_is_needed (StenoSuite suite, const StenoNetwork *network);
/* Fails unless @device gives the CPU's answers. One call at a time. */
gboolean steno_suite_check (StenoSuite suite, StenoDevice *device, StenoPrecision precision,
    GCancellable *cancellable, GError **error);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The machine's limits, measured with loops that do nothing else.
 */
#pragma once

#include "backends/cpu/plan.h"

typedef struct {
  double byte_macs; /* a second, on all the device's threads */
  double float_macs;
  double read_bytes;
} Limits;

Limits measure_limits (const StenoCpuDevice *device);
double read_seconds (void);
/* Sorts @seconds. The quartile ignores both other processes and lucky hits in the cache. */
double find_lower_quartile (double *seconds, gsize n);

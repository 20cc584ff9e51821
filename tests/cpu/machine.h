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

/* A shared machine's limits change from second to second, so take trials between the runs that they
 * are compared with. The peaks are 0 for plain C, whose instructions are the compiler's choice. */
typedef struct Gauge Gauge;

Gauge *gauge_new (const StenoCpuDevice *device, guint max_trials);
void gauge_add_trial (Gauge *gauge);
/* Frees @gauge. */
Limits gauge_finish (Gauge *gauge);

double read_seconds (void);
/* Sorts @seconds. The quartile ignores both other processes and lucky hits in the cache. */
double find_lower_quartile (double *seconds, gsize n);

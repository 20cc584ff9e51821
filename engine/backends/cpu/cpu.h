/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What tests and benchmarks may ask of the CPU back end beyond its table.
 */
#pragma once

#include "backends/backend.h"
#include "kernels/cpu/kernels.h"

/* Devices opened from now on use no level above @level, whatever STENO_CPU_LEVEL says.
 * STENO_CPU_N_LEVELS lifts the limit. */
void steno_cpu_backend_limit_level (StenoCpuLevel level);
/* The level that a device opened now would use. */
StenoCpuLevel steno_cpu_backend_get_level (void);
/* Devices opened from now on take the process to have @n_cpus. 0 has them count. */
void steno_cpu_backend_assume_cpus (guint n_cpus);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * OpenBLAS, opened at the first need: merely loading it starts threads and takes memory.
 */
#pragma once

#include "kernels/cpu/kernels.h"

#include <glib.h>

typedef struct StenoCpuBlas StenoCpuBlas;

/* NULL if the library is not installed, or STENO_CPU_BLAS is 0. */
const StenoCpuBlas *steno_cpu_blas_get (void);
void steno_cpu_blas_multiply (
    const StenoCpuBlas *blas, const StenoCpuFloatProduct *product, guint n_threads);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the instruction sets' files share. Each init function overwrites the entries it improves.
 */
#pragma once

#include "kernels.h"

#define BLOCK ((size_t) STENO_CPU_BLOCK)
#define PANEL ((size_t) STENO_CPU_PANEL)
#define NORM_EPSILON 1e-5f
/* Keeps the reciprocal of a block's largest share finite. */
#define SHARE_FLOOR 1e-30f

/* The rotation is a Hadamard transform after these signs, which also make it orthonormal. */
extern const float steno_cpu_rotation_signs[STENO_CPU_BLOCK];

void steno_cpu_init_plain (StenoCpuKernels *kernels);
void steno_cpu_init_avx2 (StenoCpuKernels *kernels);
void steno_cpu_init_avx_vnni (StenoCpuKernels *kernels);
void steno_cpu_init_avx512 (StenoCpuKernels *kernels);
void steno_cpu_init_avx512_vnni (StenoCpuKernels *kernels);
void steno_cpu_init_neon (StenoCpuKernels *kernels);
void steno_cpu_init_neon_dot (StenoCpuKernels *kernels);

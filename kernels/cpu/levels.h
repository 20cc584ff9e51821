/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the instruction sets' files share. Each init function overwrites the entries it improves.
 */
#pragma once

#include "kernels.h"

#define BLOCK ((size_t) STENO_CPU_BLOCK)

#define RUN ((size_t) STENO_CPU_RUN)
#define NORM_EPSILON 1e-5f
#define LARGEST_HALF 65504.0f
/* Keeps the reciprocal of a block's largest share finite. */
#define SHARE_FLOOR 1e-30f

/* A value is the sum over the planes of step times its four bits, less zero. The high plane's share
 * is the middle of the sixteen values that it stands for. */
#define PLANE_STEP(plane) ((plane) == STENO_CPU_PLANE_HIGH ? 16 : 1)
#define PLANE_ZERO(plane) ((plane) == STENO_CPU_PLANE_HIGH ? 120 : 8)

/* The rotation is a Hadamard transform after these signs, which also make it orthonormal. */
extern const float steno_cpu_rotation_signs[STENO_CPU_BLOCK];

void steno_cpu_init_plain (StenoCpuKernels *kernels);
void steno_cpu_init_avx2 (StenoCpuKernels *kernels);
void steno_cpu_init_avx2_layers (StenoCpuKernels *kernels);
void steno_cpu_init_avx_vnni (StenoCpuKernels *kernels);
void steno_cpu_init_avx512 (StenoCpuKernels *kernels);
void steno_cpu_init_avx512_layers (StenoCpuKernels *kernels);
void steno_cpu_init_avx512_vnni (StenoCpuKernels *kernels);
void steno_cpu_init_neon (StenoCpuKernels *kernels);
void steno_cpu_init_neon_layers (StenoCpuKernels *kernels);
void steno_cpu_init_neon_dot (StenoCpuKernels *kernels);

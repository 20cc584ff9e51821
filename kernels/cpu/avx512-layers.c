/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The part of avx512.c that compiles on its own.
 */
#include "vector-512.h"

#include "layer-kernels.h"

void
steno_cpu_init_avx512_layers (StenoCpuKernels *kernels)
{
  use_layer_kernels (kernels);
}

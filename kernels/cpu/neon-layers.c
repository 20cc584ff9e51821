/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The part of neon.c that compiles on its own.
 */
#include "vector-neon.h"

#include "layer-kernels.h"

void
steno_cpu_init_neon_layers (StenoCpuKernels *kernels)
{
  use_layer_kernels (kernels);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The CUDA back end's table.
 */
#include "plan.h"
#include "pool.h"

G_STATIC_ASSERT (STENO_CUDA_HEAD == STENO_HEAD_SIZE);
G_STATIC_ASSERT ((int) STENO_CUDA_PICK_RAW == (int) STENO_PICK_RAW);
G_STATIC_ASSERT ((int) STENO_CUDA_GELU == (int) STENO_ACTIVATION_GELU);
G_STATIC_ASSERT ((int) STENO_CUDA_SILU == (int) STENO_ACTIVATION_SILU);
G_STATIC_ASSERT ((int) STENO_CUDA_RELU == (int) STENO_ACTIVATION_RELU);

static StenoPrecision
resolve_precision (gpointer opened, StenoPrecision wanted)
{
  return wanted == STENO_PRECISION_F32 ? STENO_PRECISION_F32 : STENO_PRECISION_F16;
}

const StenoBackend *
steno_backend_get_table (void)
{
  static const StenoBackend table = {
    .abi = STENO_BACKEND_ABI,
    .enumerate = steno_cuda_enumerate,
    .open = steno_cuda_open,
    .close = steno_cuda_close,
    .get_free_bytes = steno_cuda_get_free_bytes,
    .resolve_precision = resolve_precision,
    .load_weights = steno_cuda_load_weights,
    .free_weights = steno_cuda_free_weights,
    .new_state = steno_cuda_new_state,
    .free_state = steno_cuda_free_state,
    .read_cache = steno_cuda_read_cache,
    .write_cache = steno_cuda_write_cache,
    .compile = steno_cuda_compile,
    .free_plan = steno_cuda_free_plan,
    .run = steno_cuda_run,
  };

  return &table;
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The CUDA back end's table.
 */
#include "plan.h"
#include "pool.h"

G_STATIC_ASSERT (STENO_CUDA_HEAD == STENO_HEAD_SIZE);
G_STATIC_ASSERT ((int) STENO_CUDA_PICK_RAW == (int) STENO_PICK_RAW);

static StenoPrecision
resolve_precision (gpointer opened, StenoPrecision wanted)
{
  return wanted == STENO_PRECISION_F32 ? STENO_PRECISION_F32 : STENO_PRECISION_F16;
}

static gboolean
supports (const StenoGraph *graph, GError **error)
{
  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);

    if (op->code > STENO_OP_PICK || op->activation > STENO_ACTIVATION_GELU)
      return steno_backend_refuse_op (op, error);
  }
  return TRUE;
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
    .supports = supports,
  };

  return &table;
}

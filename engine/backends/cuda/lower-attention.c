/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lowers the ops on caches of keys and values.
 */
#include "lowering.h"

#include <math.h>

/* In a run of at most this many rows, attention gives each row its own blocks. */
#define MAX_UNTILED_ROWS 16

static StenoCudaCache
locate_cache (const Lowering *self, const StenoOp *op)
{
  return steno_cuda_locate_cache (
      self->graph->caches, (guint) op->cache, self->plan->profile.precision);
}

/* Whether op @index is a STORE that the causal attention after it does on the side. */
static gboolean
is_stored_by_attention (const Lowering *self, gint index)
{
  const StenoOp *store, *next;

  if (!self->plan->profile.fusion || index < 0 || (guint) index + 1 >= self->graph->ops->len)
    return FALSE;
  store = steno_graph_op (self->graph, (guint) index);
  next = steno_graph_op (self->graph, (guint) index + 1);
  return store->code == STENO_OP_STORE && next->code == STENO_OP_ATTENTION && next->keys.causal &&
      next->in[0] == store->in[0] && next->cache == store->cache;
}

void
steno_cuda_lower_store (Lowering *self, const StenoOp *op)
{
  StenoCudaCache cache = locate_cache (self, op);
  StenoCudaBiased x = steno_cuda_read_biased (self, op);

  if (!is_stored_by_attention (self, self->index))
    emit (self,
        STENO_CUDA_LAUNCH (store, self->graph->n_rows,
            steno_cuda_column_blocks (2 * cache.n_heads * STENO_HEAD_SIZE), STENO_CUDA_THREADS, 0,
            { .source = x,
                .cache = cache,
                .rows = row_table (self),
                .n_valid = n_valid (self, op->in[0]),
                .column = op->column }));
}

static StenoCudaQueries
read_queries (Lowering *self, const StenoOp *op)
{
  const StenoKeys *keys = &op->keys;
  StenoCudaQueries queries = {
    .source = steno_cuda_read_biased (self, op),
    .cache = locate_cache (self, op),
    .rows = row_table (self),
    .causal = keys->causal,
    .scale = keys->scale,
  };

  if (!keys->causal && keys->n_spare > 0) {
    queries.spare_row = keys->spare_row;
    queries.n_spare = keys->n_spare;
    queries.spare_stride = keys->spare_stride;
    queries.spare_bonus = logf ((float) keys->spare_stride);
  }
  if (is_stored_by_attention (self, self->index - 1)) {
    queries.stores = TRUE;
    queries.column = steno_graph_op (self->graph, (guint) self->index - 1)->column;
  }
  queries.max_slots = queries.cache.n_rows + queries.n_spare;
  return queries;
}

static gsize
attention_floats (gsize n_queries, guint max_slots)
{
  return STENO_CUDA_REDUCE_FLOATS + n_queries * STENO_HEAD_SIZE +
      MAX (n_queries * max_slots, STENO_CUDA_PARTIAL_FLOATS);
}

void
steno_cuda_lower_attention (Lowering *self, const StenoOp *op)
{
  StenoCudaAttend args = { .queries = read_queries (self, op), .out = matrix (self, op->out) };
  guint n_rows = self->graph->n_rows, n_heads = args.queries.cache.n_heads;
  gsize tile_floats = attention_floats (STENO_CUDA_TILE, args.queries.max_slots);

  if (n_rows > MAX_UNTILED_ROWS && tile_floats * sizeof (float) <= STENO_CUDA_MAX_SHARED_BYTES) {
    args.tiles = self->memory + self->layout->tiles;
    args.n_tiles = self->memory + offsetof (StenoCudaCounts, n_tiles);
    emit (self,
        STENO_CUDA_LAUNCH (attend_tile, (n_rows - 1) / STENO_CUDA_TILE + 1, n_heads,
            STENO_CUDA_WIDE_THREADS, tile_floats, args));
  } else {
    args.n_tiles = n_valid (self, op->out);
    emit (self,
        STENO_CUDA_LAUNCH (attend_row, n_rows, n_heads, STENO_CUDA_WIDE_THREADS,
            attention_floats (1, args.queries.max_slots), args));
  }
}

void
steno_cuda_lower_align (Lowering *self, const StenoOp *op)
{
  StenoCudaQueries queries = read_queries (self, op);
  StenoCudaMatrix out = matrix (self, op->out);

  emit (self,
      STENO_CUDA_LAUNCH (align, self->graph->n_picks, 1, STENO_CUDA_WIDE_THREADS,
          (gsize) STENO_CUDA_REDUCE_FLOATS + STENO_HEAD_SIZE + queries.max_slots + out.n_cols,
          { .queries = queries,
              .out = out,
              .so_far = value_or_none (self, op->in[1]),
              .picks = self->memory + self->layout->picks,
              .n_valid = n_valid (self, op->out),
              .heads = op->heads,
              .share = op->share }));
}

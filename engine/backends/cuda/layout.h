/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where a plan's data lies. The exchange, which the host writes and reads, is the run's table, the
 * inputs and the outputs; it exists in pinned memory and at the start of the plan's memory on the
 * card. The rest is on the card alone.
 */
#pragma once

#include "device.h"

/* The table's start. */
typedef struct {
  guint32 n_valid[STENO_ROWS_FIXED]; /* rows, for each other StenoRowKind */
  guint32 n_tiles;
} StenoCudaCounts;

typedef struct {
  gsize offset_bytes;
  gboolean is_half;
  gint last_reader; /* an op's index; G_MAXINT for an output, STENO_NONE if nothing reads it */
} StenoCudaPlace;

/* Offsets in bytes, in this order. */
typedef struct {
  gsize rows; /* StenoCudaRow */
  gsize tiles;
  gsize picks;
  gsize inputs;
  gsize outputs;
  gsize values;      /* the end of the exchange */
  gsize product;     /* the latest product, before its bias */
  gsize operands[2]; /* for one op's own use */
  gsize end;
  StenoCudaPlace *places; /* one a value; values are dense */
} StenoCudaLayout;

static inline gboolean
steno_cuda_is_port (const StenoValue *value)
{
  return value->input != STENO_NONE || value->output != STENO_NONE;
}

/* A port may lie across the bus, so such an op reads a copy of it. */
static inline gboolean
steno_cuda_reads_x_often (const StenoOp *op)
{
  return op->code == STENO_OP_CONV2D || op->code == STENO_OP_DEPTHWISE ||
      op->code == STENO_OP_RELATIVE_ATTENTION;
}

void steno_cuda_layout_init (
    StenoCudaLayout *layout, const StenoGraph *graph, StenoPrecision precision);
void steno_cuda_layout_clear (StenoCudaLayout *layout);

/* These return the number of bytes that are valid. */
gsize steno_cuda_layout_write (
    const StenoCudaLayout *layout, const StenoGraph *graph, const StenoRun *run, guint8 *exchange);
gsize steno_cuda_layout_read (const StenoCudaLayout *layout, const StenoGraph *graph,
    const StenoRun *run, const guint8 *exchange);

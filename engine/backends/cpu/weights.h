/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A model's weights in the forms that the kernels read, all in one mapped block.
 */
#pragma once

#include "backends/cpu/strips.h"
#include "graph/graph.h"

typedef enum {
  STENO_CPU_FORM_ROWS,    /* floats as the model has them, then zeros to a whole block */
  STENO_CPU_FORM_COLUMNS, /* floats, transposed */
  STENO_CPU_FORM_BYTES,   /* panels: each of the model's rows is a column, with a scale */
  /* The same in two planes, so that half the bytes give an estimate. The rows' mean is taken out
   * first: a vocabulary's is larger than what tells its tokens apart. */
  STENO_CPU_FORM_NIBBLES,
  /* The last row first, so that a query's distances lie in the order of their keys. */
  STENO_CPU_FORM_STRIPS,
} StenoCpuForm;

typedef struct {
  StenoCpuForm form;
  guint n_rows; /* as in StenoWeight */
  guint n_cols;
  gsize stride;      /* floats from row to row as stored, or the panels' depth */
  float *floats;     /* or the panels' scales */
  guint8 *panels[2]; /* by StenoCpuPlane; bytes use the first */
  float *mean;       /* of nibbles; from stride on follows the same rotated */
  StenoCpuStrips strips;
} StenoCpuTensor;

typedef struct {
  GBytes *bytes;
  StenoCpuTensor tensors[];
} StenoCpuWeights;

StenoCpuWeights *steno_cpu_weights_load (const StenoCpuKernels *kernels, const StenoWeights *source,
    StenoPrecision precision, GCancellable *cancellable, GError **error);
void steno_cpu_weights_free (StenoCpuWeights *weights);
/* One of the model's rows; @out has room for whole blocks. */
void steno_cpu_tensor_read_row (
    const StenoCpuKernels *kernels, const StenoCpuTensor *tensor, guint row, float *out);

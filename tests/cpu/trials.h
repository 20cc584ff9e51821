/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One trial a kernel: how to make operands of a random shape, and how to call it on them.
 */
#pragma once

#include "kernels/cpu/kernels.h"

#include <stdalign.h>

#define OUT_FLOATS 9216
#define IN_FLOATS 40960
/* Gives a shape from the base model's encoder in place of an odd one. */
#define BENCH_SEED 0

typedef struct {
  unsigned seed;
  uint32_t random;
  size_t n_rows;
  size_t n_cols;
  size_t depth;
  size_t panel_cols;
  int limit;
  alignas (64) float x[IN_FLOATS];
  float y[IN_FLOATS];
  float z[IN_FLOATS];
  int8_t rows[2 * IN_FLOATS];
  uint8_t panels[4 * IN_FLOATS];
  float out[OUT_FLOATS]; /* every result, whatever its type */
} Operands;

typedef struct {
  const char *name;
  void (*prepare) (const StenoCpuKernels *kernels, Operands *operands);
  void (*call) (const StenoCpuKernels *kernels, Operands *operands);
  float absolute; /* tolerances */
  float relative;
} Trial;

/* Ends with a NULL name. */
extern const Trial trials[];

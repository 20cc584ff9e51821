/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Rings and tables of distances: plain rows, kept as strips of 64 columns, so that one head's part
 * of many rows is one stream of memory.
 */
#pragma once

#include "kernels/cpu/kernels.h"

#include <glib.h>

/* [n_cols / 64][n_rows][64], with the last strip filled up. Row p lives at p % n_rows. */
typedef struct {
  guint8 *data;
  gsize n_rows;
  gsize n_cols;
  gboolean is_half;
} StenoCpuStrips;

/* A strip of consecutive positions: the past in a ring, then a segment's rows, then zeros. */
typedef struct {
  StenoCpuStrips ring;
  gsize column;   /* the strip's first, in the ring */
  gsize position; /* of x's first row */
  gsize n_past;   /* before those come zeros too */
  const float *x; /* at the strip's first column */
  gsize x_stride;
  gsize n_rows;
} StenoCpuWindow;

gsize steno_cpu_strips_count_bytes (const StenoCpuStrips *strips);
/* Writes the strip at @column of @n_rows rows. @x is at that column too. */
void steno_cpu_strips_write (const StenoCpuKernels *kernels, const StenoCpuStrips *strips,
    gsize column, gsize first_row, gsize n_rows, const float *x, gsize x_stride);
/* Reads it into @out [n_rows, 64]. */
void steno_cpu_strips_read (const StenoCpuKernels *kernels, const StenoCpuStrips *strips,
    gsize column, gsize first_row, gsize n_rows, float *out);
/* Whole rows. */
void steno_cpu_strips_write_row (
    const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize row, const float *x);
void steno_cpu_strips_read_row (
    const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize row, float *out);

/* Reads into @out [n_rows, 64]. @first counts from x's first row. */
void steno_cpu_window_read (const StenoCpuKernels *kernels, const StenoCpuWindow *window,
    gssize first, gsize n_rows, float *out);

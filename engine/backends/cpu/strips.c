/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Moves rows in and out of strips.
 */
#include "backends/cpu/strips.h"

#include <string.h>

#define BLOCK ((gsize) STENO_CPU_BLOCK)

static gsize
element_bytes (const StenoCpuStrips *strips)
{
  return strips->is_half ? sizeof (guint16) : sizeof (float);
}

gsize
steno_cpu_strips_count_bytes (const StenoCpuStrips *strips)
{
  return strips->n_rows * steno_cpu_whole_blocks (strips->n_cols) * element_bytes (strips);
}

static gpointer
locate (const StenoCpuStrips *strips, gsize column, gsize row)
{
  return strips->data + (column * strips->n_rows + row * BLOCK) * element_bytes (strips);
}

/* Of the strip at @column. */
static gsize
count_cols (const StenoCpuStrips *strips, gsize column)
{
  return MIN (BLOCK, strips->n_cols - column);
}

static void
copy_block (const float *x, gsize n_cols, float *out)
{
  if (n_cols == BLOCK)
    memcpy (out, x, BLOCK * sizeof (float));
  else
    memset (mempcpy (out, x, n_cols * sizeof (float)), 0, (BLOCK - n_cols) * sizeof (float));
}

void
steno_cpu_strips_write (const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize column,
    gsize first_row, gsize n_rows, const float *x, gsize x_stride)
{
  const gsize n_cols = count_cols (strips, column);
  float padded[BLOCK];

  for (gsize r = 0, row = first_row % strips->n_rows; r < n_rows; r++, row++) {
    row = row < strips->n_rows ? row : 0;

    gpointer to = locate (strips, column, row);
    const float *from = x + r * x_stride;

    if (!strips->is_half) {
      copy_block (from, n_cols, to);
      continue;
    }
    if (n_cols < BLOCK)
      copy_block (from, n_cols, padded);
    kernels->to_halves (n_cols < BLOCK ? padded : from, BLOCK, to);
  }
}

void
steno_cpu_strips_read (const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize column,
    gsize first_row, gsize n_rows, float *out)
{
  for (gsize done = 0, row = first_row % strips->n_rows, n; done < n_rows; done += n, row = 0) {
    gconstpointer from = locate (strips, column, row);

    n = MIN (n_rows - done, strips->n_rows - row);
    if (strips->is_half)
      kernels->from_halves (from, n * BLOCK, out + done * BLOCK);
    else
      memcpy (out + done * BLOCK, from, n * BLOCK * sizeof (float));
  }
}

void
steno_cpu_strips_write_row (
    const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize row, const float *x)
{
  for (gsize column = 0; column < strips->n_cols; column += BLOCK)
    steno_cpu_strips_write (kernels, strips, column, row, 1, x + column, 0);
}

void
steno_cpu_strips_read_row (
    const StenoCpuKernels *kernels, const StenoCpuStrips *strips, gsize row, float *out)
{
  float block[BLOCK];

  for (gsize column = 0; column < strips->n_cols; column += BLOCK) {
    steno_cpu_strips_read (kernels, strips, column, row, 1, block);
    memcpy (out + column, block, count_cols (strips, column) * sizeof (float));
  }
}

void
steno_cpu_window_read (const StenoCpuKernels *kernels, const StenoCpuWindow *window, gssize first,
    gsize n_rows, float *out)
{
  const gssize end = first + (gssize) n_rows;

  for (gssize row = first, n; row < end; row += n, out += n * (gssize) BLOCK) {
    n = 1;
    if (row < -(gssize) window->n_past || row >= (gssize) window->n_rows) {
      memset (out, 0, BLOCK * sizeof (float));
    } else if (row >= 0) {
      copy_block (window->x + (gsize) row * window->x_stride,
          count_cols (&window->ring, window->column), out);
    } else {
      n = MIN (end, 0) - row;
      steno_cpu_strips_read (
          kernels, &window->ring, window->column, window->position - (gsize) -row, (gsize) n, out);
    }
  }
}

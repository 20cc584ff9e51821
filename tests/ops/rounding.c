/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Attention's operands as the CPU holds them at int8. A softmax magnifies their rounding until it
 * would hide a wrong result, so the reference starts from the rounded ones.
 */
#include "backends/cpu/cpu.h"
#include "harness.h"

#include <math.h>

#define HEAD STENO_HEAD_SIZE
#define MAX_PANEL_COLS 64
/* Of a head's Euclidean norm. */
#define MAX_ERROR 0.03

static const StenoCpuKernels *
get_kernels (void)
{
  static StenoCpuKernels kernels;

  if (!kernels.rotate)
    steno_cpu_kernels_init (&kernels, steno_cpu_backend_get_level ());
  return &kernels;
}

static void
round_query (const float *x, float *out)
{
  _Alignas(StenoCpuRowInfo) gint8 row[2 * HEAD];

  g_assert_cmpuint (steno_cpu_row_bytes (HEAD), <=, sizeof row);
  steno_cpu_quantise_row (get_kernels (), x, HEAD, 1, out, row);
  for (gsize i = 0; i < HEAD; i++)
    out[i] = (float) row[i] * steno_cpu_row_info (row, HEAD)->scale;
  get_kernels ()->rotate (out, HEAD, TRUE, out);
}

void
round_head (Operand operand, const float *x, float *out)
{
  const StenoCpuKernels *kernels = get_kernels ();
  guint8 bytes[MAX_PANEL_COLS * HEAD] = { 0 };
  double squares = 0, error_squares = 0;

  if (operand == OPERAND_QUERY) {
    round_query (x, out);
  } else if (operand == OPERAND_KEY) {
    steno_cpu_unpack_column (
        kernels, bytes, 0, steno_cpu_pack_column (kernels, x, HEAD, out, bytes, 0), HEAD, out);
  } else {
    steno_cpu_unpack_value (
        kernels, (gint8 *) bytes, 0, steno_cpu_pack_value (kernels, x, (gint8 *) bytes, 0), out);
  }

  /* So that a fault of the quantiser cannot hide in both results. */
  for (gsize i = 0; i < HEAD; i++) {
    squares += x[i] * x[i];
    error_squares += (out[i] - x[i]) * (out[i] - x[i]);
  }
  g_assert_cmpfloat (sqrt (error_squares), <=, MAX_ERROR * sqrt (squares));
}

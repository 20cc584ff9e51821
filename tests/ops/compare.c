/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How far a result is from the reference, and how far it may be.
 */
#include "harness.h"

#include <math.h>

/* For the worst element. The root mean square must stay under RMS_SHARE of it, which catches a
 * small error in every element. At int8, attention is compared on rounded operands. */
static const double tolerances[][STENO_PRECISION_INT8 + 1] = {
  /* auto, f32, f16, int8 */
  [LOSS_NONE] = { 0, 2e-5, 2e-5, 2e-5 },
  [LOSS_STORAGE] = { 0, 2e-5, 3e-3, 3e-3 },
  [LOSS_CACHE] = { 0, 1e-3, 6e-3, 4e-2 },
  [LOSS_ATTENTION] = { 0, 1e-3, 6e-3, 9e-2 },
  [LOSS_STEEP] = { 0, 1e-3, 6e-2, 9e-2 },
  [LOSS_RELATIVE] = { 0, 1e-4, 6e-3, 6e-3 },
  [LOSS_QUANTISED] = { 0, 2e-5, 3e-3, 9e-2 },
  [LOSS_CHAIN] = { 0, 3e-3, 1.2e-2, 1.3e-1 },
};
#define RMS_SHARE 0.3

static double
root_mean_square (const double *values, gsize length)
{
  double sum = 0;

  for (gsize i = 0; i < length; i++)
    sum += values[i] * values[i];
  return sqrt (sum / (double) MAX (length, 1));
}

static void
add (Deviation *deviation, double got, double want, double typical, gsize row, gsize column)
{
  double error = isfinite (got) ? fabs (got - want) / (fabs (want) + typical + 1e-30) : INFINITY;

  deviation->squares += error * error;
  deviation->count++;
  if (error > deviation->worst) {
    deviation->worst = error;
    g_snprintf (deviation->where, sizeof deviation->where, "row %zu, column %zu is %.7g, not %.7g",
        row, column, got, want);
  }
}

void
deviation_add_rows (Deviation *deviation, const float *got, const double *want, gsize first_row,
    gsize n_rows, gsize n_cols)
{
  for (gsize r = 0; r < n_rows; r++, got += n_cols, want += n_cols) {
    double typical = root_mean_square (want, n_cols);

    for (gsize c = 0; c < n_cols; c++)
      add (deviation, got[c], want[c], typical, first_row + r, c);
  }
}

/* Another token than the reference's is as wrong as its logit is lower. One that is out of range,
 * banned or the later of equals is plainly wrong. */
static void
add_token (Deviation *deviation, double token, const double *want, const double *logits,
    const StenoWeight *banned, double typical, gsize row)
{
  if (token == want[STENO_PICK_TOKEN])
    return;
  if (token >= 0 && token < banned->n_cols && token == floor (token) &&
      ((const float *) banned->source)[(gsize) token] == 0 &&
      logits[(gsize) token] != want[STENO_PICK_LOGIT]) {
    add (deviation, logits[(gsize) token], want[STENO_PICK_LOGIT], typical, row, STENO_PICK_TOKEN);
  } else {
    deviation->worst = INFINITY;
    g_snprintf (deviation->where, sizeof deviation->where, "row %zu has token %g, not %g", row,
        token, want[STENO_PICK_TOKEN]);
  }
}

void
deviation_add_value (Deviation *deviation, const StenoGraph *graph, GPtrArray *values, gint index,
    const float *got, gsize n_rows)
{
  gsize n_cols = steno_graph_value (graph, index)->n_cols;
  const double *want = values->pdata[index];
  const StenoOp *op = steno_graph_op (graph, 0);

  while (op->out != index)
    op++;
  if (op->code != STENO_OP_PICK) {
    deviation_add_rows (deviation, got, want, 0, n_rows, n_cols);
    return;
  }

  const StenoWeight *banned = &graph->weights->items[op->weight];
  for (gsize r = 0; r < n_rows; r++, got += n_cols, want += n_cols) {
    const double *logits = (double *) values->pdata[op->in[0]] + r * banned->n_cols;
    double typical = root_mean_square (logits, banned->n_cols);

    add_token (deviation, got[STENO_PICK_TOKEN], want, logits, banned, typical, r);
    for (gsize c = STENO_PICK_LOGIT; c < n_cols; c++)
      add (deviation, got[c], want[c], typical, r, c);
  }
}

double
deviation_grade (const Deviation *deviation, Loss loss, StenoPrecision precision)
{
  double rms = sqrt (deviation->squares / (double) MAX (deviation->count, 1));

  return MAX (deviation->worst, rms / RMS_SHARE) / tolerances[loss][precision];
}

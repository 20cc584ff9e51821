/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Sums up rows of logits.
 */
#include "backends/cpu/plan.h"

#include <math.h>
#include <string.h>

static float
log_sum_exp (const StenoCpuKernels *kernels, const float *x, gsize n, float peak, float *work)
{
  return peak + logf (kernels->exponentiate (x, n, peak, work));
}

static void
pick (gconstpointer data, guint row, guint thread)
{
  const StenoCpuJob *job = data;
  const StenoCpuKernels *kernels = job->kernels;
  StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);
  StenoCpuMatrix picks = steno_cpu_job_get_value (job, job->op->out);
  const float *logits = x.data + row * x.n_cols;
  const float *banned = steno_cpu_job_get_vector (job, job->op->weight);
  float *out = picks.data + row * picks.n_cols, *allowed = steno_cpu_job_get_work (job, thread);
  gsize best = 0;

  for (gsize i = 0; i < x.n_cols; i++)
    allowed[i] = banned[i] != 0 ? -INFINITY : logits[i];
  float peak = kernels->peak (allowed, x.n_cols);
  while (best + 1 < x.n_cols && allowed[best] < peak)
    best++;

  out[STENO_PICK_TOKEN] = (float) best;
  out[STENO_PICK_LOGIT] = peak;
  out[STENO_PICK_LOG_ALLOWED] = log_sum_exp (kernels, allowed, x.n_cols, peak, allowed);
  out[STENO_PICK_LOG_ALL] =
      log_sum_exp (kernels, logits, x.n_cols, kernels->peak (logits, x.n_cols), allowed);
  memcpy (out + STENO_PICK_RAW, logits + job->op->column,
      (picks.n_cols - STENO_PICK_RAW) * sizeof (float));
}

void
steno_cpu_run_pick (const StenoCpuJob *job)
{
  StenoCpuMatrix x = steno_cpu_job_get_value (job, job->op->in[0]);

  steno_cpu_job_spread (job, pick, job, x.n_rows, x.n_rows * x.n_cols * 2);
}

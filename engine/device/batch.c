/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Gathering and scattering the rows of a batch.
 */
#include "device/batch.h"

#include <string.h>

void
steno_batch_empty (StenoBatch *batch)
{
  batch->n_jobs = batch->n_rows = batch->n_picks = 0;
}

void
steno_batch_add (StenoBatch *batch, const StenoJob *job, gpointer state)
{
  batch->jobs[batch->n_jobs] = job;
  batch->segments[batch->n_jobs++] = (StenoSegment){
    .state = state,
    .first_row = batch->n_rows,
    .n_rows = job->n_rows,
    .position = job->position,
    .n_keys = job->n_keys,
  };
  batch->n_rows += job->n_rows;
  batch->n_picks += job->n_picks;
}

void
steno_batch_clear (StenoBatch *batch)
{
  g_free (batch->picks.data);
  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    g_free (batch->inputs[port].data);
    g_free (batch->outputs[port].data);
  }
}

static gboolean
reserve (StenoStaging *staging, gsize size_bytes, GError **error)
{
  if (size_bytes <= staging->size_bytes)
    return TRUE;
  g_free (staging->data);
  staging->data = g_try_malloc (size_bytes);
  staging->size_bytes = staging->data ? size_bytes : 0;
  if (!staging->data)
    g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
        "No memory for a batch of %" G_GSIZE_FORMAT " bytes", size_bytes);
  return staging->data != NULL;
}

static gsize
capacity_bytes (const StenoValue *port)
{
  return port ? sizeof (float) * port->n_rows * port->n_cols : 0;
}

static gsize
job_bytes (const StenoJob *job, const StenoValue *port)
{
  const StenoRun alone = { .n_segments = 1, .n_rows = job->n_rows, .n_picks = job->n_picks };

  return port ? sizeof (float) * steno_run_valid_rows (&alone, port) * port->n_cols : 0;
}

static gboolean
reserve_all (StenoBatch *batch, const StenoPlan *plan, GError **error)
{
  for (guint port = 0; port < STENO_MAX_PORTS; port++)
    if (!reserve (&batch->inputs[port], capacity_bytes (plan->inputs[port]), error) ||
        !reserve (&batch->outputs[port], capacity_bytes (plan->outputs[port]), error))
      return FALSE;
  return reserve (&batch->picks, sizeof (guint32) * plan->graph->n_picks, error);
}

static void
gather (StenoBatch *batch, const StenoPlan *plan, StenoRun *run)
{
  guint32 *pick = batch->picks.data;

  run->picks = pick;
  for (guint i = 0; i < batch->n_jobs; i++)
    for (guint p = 0; p < batch->jobs[i]->n_picks; p++)
      *pick++ = batch->segments[i].first_row + batch->jobs[i]->picks[p];

  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    guint8 *to = batch->inputs[port].data;

    run->inputs[port] = to;
    run->outputs[port] = batch->outputs[port].data;
    for (guint i = 0; i < batch->n_jobs; i++) {
      gsize size_bytes = job_bytes (batch->jobs[i], plan->inputs[port]);

      if (size_bytes > 0)
        to = mempcpy (to, batch->jobs[i]->inputs[port], size_bytes);
    }
  }
}

static void
scatter (const StenoBatch *batch, const StenoPlan *plan)
{
  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    const guint8 *from = batch->outputs[port].data;

    for (guint i = 0; i < batch->n_jobs; i++) {
      gsize size_bytes = job_bytes (batch->jobs[i], plan->outputs[port]);

      if (size_bytes > 0) {
        memcpy (batch->jobs[i]->outputs[port], from, size_bytes);
        from += size_bytes;
      }
    }
  }
}

gboolean
steno_batch_run (StenoBatch *batch, StenoPlan *plan, StenoRun *run, GError **error)
{
  run->segments = batch->segments;
  run->n_segments = batch->n_jobs;
  run->n_rows = batch->n_rows;
  run->n_picks = batch->n_picks;
  if (batch->n_jobs == 1) {
    run->picks = batch->jobs[0]->picks;
    for (guint port = 0; port < STENO_MAX_PORTS; port++) {
      run->inputs[port] = batch->jobs[0]->inputs[port];
      run->outputs[port] = batch->jobs[0]->outputs[port];
    }
    return steno_plan_run (plan, run, error);
  }

  if (!reserve_all (batch, plan, error))
    return FALSE;
  gather (batch, plan, run);
  if (!steno_plan_run (plan, run, error))
    return FALSE;
  scatter (batch, plan);
  return TRUE;
}

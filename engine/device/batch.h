/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Jobs of one stage as a single run: inputs laid end to end, and outputs handed back.
 */
#pragma once

#include "device/plan.h"
#include "device/seat.h"

typedef struct {
  gpointer data;
  gsize size_bytes;
} StenoStaging;

/* Start from zeros. Its memory only grows, to the capacity of the plans that it has run. */
typedef struct {
  const StenoJob *jobs[STENO_MAX_SEGMENTS];
  StenoSegment segments[STENO_MAX_SEGMENTS];
  guint n_jobs;
  guint n_rows;
  guint n_picks;

  StenoStaging picks;
  StenoStaging inputs[STENO_MAX_PORTS];
  StenoStaging outputs[STENO_MAX_PORTS];
} StenoBatch;

void steno_batch_empty (StenoBatch *batch);
void steno_batch_add (StenoBatch *batch, const StenoJob *job, gpointer state);
/* The caller sets @run's lane, cancellable, counters and warning. A lone job is not copied. */
gboolean steno_batch_run (StenoBatch *batch, StenoPlan *plan, StenoRun *run, GError **error);
void steno_batch_clear (StenoBatch *batch);

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Counts the reads of weights, so that no back end has to.
 */
#include "graph/progress.h"

#define MAX_REPORTS 200
#define FILE_NAME "weights"

struct StenoWatchedWeights {
  StenoProgress progress;
  const StenoWeight *originals;
  guint64 total_bytes;
  guint64 read_bytes;
  guint64 due_bytes; /* of the next report */
  StenoWeight items[];
};

static gboolean
read_and_report (const StenoWeight *item, guint first_row, guint n_rows, float *out, GError **error)
{
  StenoWatchedWeights *self = item->source;
  const StenoWeight *original = &self->originals[item - self->items];

  /* Some rows may be read twice, and the end is not reported until it has come. */
  if (self->progress.func && self->read_bytes >= self->due_bytes &&
      self->read_bytes < self->total_bytes) {
    self->progress.func (FILE_NAME, self->read_bytes, self->total_bytes, self->progress.user_data);
    self->due_bytes = self->read_bytes + self->total_bytes / MAX_REPORTS;
  }
  self->read_bytes += sizeof (float) * n_rows * item->n_cols;
  return original->read (original, first_row, n_rows, out, error);
}

StenoWatchedWeights *
steno_weights_watch (const StenoWeights *weights, StenoProgress progress, StenoWeights *watched)
{
  StenoWatchedWeights *self = g_malloc0 (sizeof *self + weights->n_items * sizeof (StenoWeight));

  self->progress = progress;
  self->originals = weights->items;
  for (guint i = 0; i < weights->n_items; i++) {
    self->items[i] = weights->items[i];
    self->items[i].read = read_and_report;
    self->items[i].source = self;
    self->total_bytes += sizeof (float) * weights->items[i].n_rows * weights->items[i].n_cols;
  }
  *watched = *weights;
  watched->items = self->items;
  return self;
}

void
steno_watched_weights_finish (StenoWatchedWeights *self, gboolean complete)
{
  if (complete && self->progress.func && self->read_bytes > 0)
    self->progress.func (FILE_NAME, self->total_bytes, self->total_bytes, self->progress.user_data);
  g_free (self);
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs a plan: writes its table and inputs, submits its command buffers, and reads the outputs.
 */
#include "plan.h"
#include "state.h"

/* Returns the number of attention tiles. */
static guint
write_entries (const StenoVkPlan *plan, const StenoRun *run, StenoVkEntry *entries)
{
  guint tile_rows = steno_vk_steps_tile_rows (plan->graph), n_tiles = 0;

  for (guint s = 0; s < run->n_segments; s++) {
    const StenoSegment *segment = &run->segments[s];
    const StenoVkState *state = segment->state;

    for (guint i = 0; i < segment->n_rows; i++) {
      StenoVkEntry *entry = &entries[segment->first_row + i];

      entry->state = state ? state->span.address : 0;
      entry->position = segment->position + i;
      entry->n_keys = segment->n_keys;
      entry->segment = s;
      entry->index = i;
      entry->segment_rows = segment->n_rows;
    }
    for (guint i = 0; i < segment->n_rows; i += tile_rows, n_tiles++) {
      entries[n_tiles].tile_first_row = segment->first_row + i;
      entries[n_tiles].tile_rows = MIN (tile_rows, segment->n_rows - i);
    }
  }
  for (guint i = 0; i < run->n_picks; i++)
    entries[i].picked_row = run->picks[i];
  return n_tiles;
}

/* The most keys that any row sees, as keys_of in cache.glsl counts them. */
static guint
count_keys (const StenoVkArgs *args, const StenoRun *run)
{
  guint most = 0;

  for (const StenoSegment *s = run->segments; s < run->segments + run->n_segments; s++) {
    guint n_covered = MIN (steno_vk_divide_up (s->n_keys, args->spare_stride), args->n_spare);

    most = MAX (most,
        args->flags & STENO_VK_FLAG_CAUSAL ? s->position + s->n_rows
                                           : s->n_keys + args->n_spare - n_covered);
  }
  return most;
}

static void
write_table (const StenoVkPlan *plan, const StenoRun *run)
{
  StenoVkTable *table = (StenoVkTable *) plan->table.host.data;
  VkDispatchIndirectCommand *grids =
      (VkDispatchIndirectCommand *) (plan->table.host.data + steno_vk_plan_grid_offset (plan, 0));
  guint n_tiles = write_entries (plan, run, table->entries);

  for (guint kind = 0; kind < STENO_VK_N_ROW_KINDS; kind++)
    table->n_valid[kind] =
        steno_run_valid_rows (run, &(StenoValue){ .row_kind = kind, .n_rows = G_MAXUINT32 });
  for (guint i = 0; i < plan->grids->len; i++) {
    const StenoVkArgs *args = &g_array_index (plan->grids, StenoVkArgs, i);

    grids[i] = (VkDispatchIndirectCommand){
      .x = steno_vk_divide_up (count_keys (args, run), args->split_keys),
      .y = args->n_heads,
      .z = n_tiles,
    };
  }
}

/* Copies the valid rows between a port and dense memory, whichever of @from and @to is not NULL.
 * Returns the bytes that shaders move for it, beyond the recorded copies. */
static gsize
copy_port (const StenoVkPort *port, const StenoRun *run, const guint8 *from, guint8 *to)
{
  if (!port->value)
    return 0;

  gsize n_rows = steno_run_valid_rows (run, port->value);
  gsize width = port->value->n_cols * sizeof (float),
        stride = steno_vk_value_bytes (port->value, 1);

  for (gsize row = 0; row < n_rows; row++) {
    if (from)
      memcpy (port->host.data + row * stride, from + row * width, width);
    if (to)
      memcpy (to + row * width, port->host.data + row * stride, width);
  }
  return port->staged.buffer ? 0 : n_rows * stride;
}

gboolean
steno_vk_plan_run (StenoVkPlan *plan, const StenoRun *run, GError **error)
{
  StenoVkGpu *gpu = plan->gpu;
  StenoRunCounters *counters = run->counters;

  if (g_cancellable_set_error_if_cancelled (run->cancellable, error))
    return FALSE;
  if (plan->pieces->len == 0) {
    if (!steno_vk_plan_record (plan, error))
      return FALSE;
    counters->captures++;
  }

  write_table (plan, run);
  for (guint i = 0; i < STENO_MAX_PORTS; i++)
    counters->bytes_moved += copy_port (&plan->inputs[i], run, run->inputs[i], NULL);
  for (guint i = 0; i < plan->pieces->len; i++) {
    if (g_cancellable_set_error_if_cancelled (run->cancellable, error) ||
        !steno_vk_gpu_execute (
            gpu, &g_array_index (plan->pieces, StenoVkCommands, i), gpu->run_fence, error))
      return FALSE;
  }
  for (guint i = 0; i < STENO_MAX_PORTS; i++)
    counters->bytes_moved += copy_port (&plan->outputs[i], run, NULL, run->outputs[i]);

  counters->replays++;
  counters->dispatches += plan->steps->len;
  counters->bytes_moved += plan->copied_bytes;
  return TRUE;
}

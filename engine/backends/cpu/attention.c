/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The steps that use a cache. Attention takes a few rows of one head through scores, softmax and
 * values without leaving the thread's work area.
 */
#include "backends/cpu/cache.h"
#include "backends/cpu/plan.h"

#include <math.h>
#include <string.h>

#define BLOCK ((gsize) STENO_CPU_BLOCK)
#define N_SPANS 2
#define STORE_ROWS 128
#define QUAD_ROWS 4

/* Cache rows first to end, and the whole blocks around them. */
typedef struct {
  gsize first;
  gsize end;
  gsize block_first;
  gsize n_blocks;
  gsize column; /* of block_first, in a row of scores */
  float bias;
} Span;

/* Neighbouring rows of a segment, at one head. */
typedef struct {
  const StenoCpuKernels *kernels;
  const StenoKeys *keys;
  StenoCpuHead head;
  gsize n_rows;
  Span spans[N_SPANS]; /* the last row's own keys, and the spare ones */
  gsize n_cols;        /* of scores */
  /* In the work area. */
  float *scores;
  float *mixed;
  gint8 *queries;
} Group;

/* Tasks are numbered by head, then by segment, then by group of rows. */
typedef struct {
  const StenoCpuJob *job;
  StenoCpuMatrix x;
  StenoCpuMatrix out;
  gsize group_rows;
  gsize n_groups;
} Heads;

typedef struct {
  guint head;
  const StenoSegment *segment;
  gsize index; /* of the first row, in the segment */
  gsize n_rows;
} Task;

/* The two spans may share a block. */
static gsize
max_score_cols (gsize n_cache_rows)
{
  return steno_cpu_whole_blocks (n_cache_rows) + BLOCK;
}

gsize
steno_cpu_attention_work_bytes (const StenoCacheShape *cache)
{
  gsize n_cols = max_score_cols (cache->n_rows);

  return STENO_CPU_TILE_ROWS * ((n_cols + BLOCK) * sizeof (float) + steno_cpu_row_bytes (BLOCK));
}

static Span
make_span (gsize first, gsize end, gsize column, float bias)
{
  gsize block_first = first / BLOCK * BLOCK;

  if (first >= end)
    return (Span){ .column = column };
  return (Span){ first, end, block_first, steno_cpu_count_chunks (end - block_first, BLOCK), column,
    bias };
}

static Group
make_group (const StenoCpuJob *job, const Task *task, guint thread)
{
  const StenoKeys *keys = &job->op->keys;
  const StenoSegment *segment = task->segment;
  Group group = { job->kernels, keys,
    steno_cpu_state_get_head (segment->state, (guint) job->op->cache, task->head), task->n_rows };
  gsize n_keys = keys->causal ? segment->position + task->index + task->n_rows : segment->n_keys;

  group.spans[0] = make_span (0, n_keys, 0, 0);
  if (!keys->causal && keys->n_spare > 0) {
    group.spans[1] =
        make_span (keys->spare_row + steno_cpu_count_chunks (n_keys, keys->spare_stride),
            keys->spare_row + keys->n_spare, group.spans[0].n_blocks * BLOCK,
            logf ((float) keys->spare_stride));
  }
  group.n_cols = (group.spans[0].n_blocks + group.spans[1].n_blocks) * BLOCK;
  group.scores = steno_cpu_job_get_work (job, thread);
  group.mixed = group.scores + group.n_rows * group.n_cols;
  group.queries = (gint8 *) (group.mixed + group.n_rows * BLOCK);
  return group;
}

/* The score of a span's first row, in the group's first row. */
static float *
first_score (const Group *group, const Span *span)
{
  return group->scores + span->column + span->first - span->block_first;
}

static void
fill (float *from, const float *to, float value)
{
  while (from < to)
    *from++ = value;
}

static void
score_span (const Group *group, const Span *span)
{
  const StenoCpuHead *head = &group->head;

  if (head->is_quantised) {
    group->kernels->multiply_bytes (&(StenoCpuByteProduct){ .rows = group->queries,
        .n_rows = group->n_rows,
        .depth = BLOCK,
        .n_cols = span->n_blocks * BLOCK,
        .panels = (const guint8 *) head->keys + span->block_first * BLOCK,
        .scales = head->key_scales + span->block_first,
        .out = group->scores + span->column,
        .out_stride = group->n_cols,
        .panel_cols = group->kernels->panel_cols });
  } else {
    group->kernels->multiply_floats (&(StenoCpuFloatProduct){ .x = group->mixed,
        .x_stride = BLOCK,
        .y = (const float *) head->keys + span->block_first,
        .y_stride = head->n_rows,
        .n_rows = group->n_rows,
        .depth = BLOCK,
        .n_cols = span->n_blocks * BLOCK,
        .out = group->scores + span->column,
        .out_stride = group->n_cols });
  }
  for (gsize r = 0; r < group->n_rows; r++) {
    float *blocks = group->scores + r * group->n_cols + span->column;
    gsize end = group->keys->causal ? span->end - (group->n_rows - 1 - r) : span->end;

    fill (blocks, blocks + (span->first - span->block_first), -INFINITY);
    fill (blocks + (end - span->block_first), blocks + span->n_blocks * BLOCK, -INFINITY);
  }
}

static void
prepare_queries (const Group *group, const float *queries, gsize stride)
{
  for (gsize r = 0; r < group->n_rows; r++) {
    const float *query = queries + r * stride;

    if (group->head.is_quantised) {
      steno_cpu_quantise_row (group->kernels, query, BLOCK, group->keys->scale,
          group->mixed + r * BLOCK, group->queries + r * steno_cpu_row_bytes (BLOCK));
    } else {
      for (gsize i = 0; i < BLOCK; i++)
        group->mixed[r * BLOCK + i] = query[i] * group->keys->scale;
    }
  }
}

/* Fills the scores, without the spans' biases. What a row does not see is minus infinity. */
static void
score (const Group *group)
{
  for (const Span *span = group->spans; span < group->spans + N_SPANS && span->n_blocks; span++)
    score_span (group, span);
}

/* Turns a row's scores into exponentials, and returns their sum. A bias is too small to overflow
 * them, so the peak ignores it. */
static float
exponentiate (const Group *group, gsize row)
{
  const StenoCpuKernels *kernels = group->kernels;
  float peak = kernels->peak (group->scores + row * group->n_cols, group->n_cols), sum = 0;

  for (const Span *span = group->spans; span < group->spans + N_SPANS && span->n_blocks; span++) {
    float *scores = group->scores + row * group->n_cols + span->column;

    sum += kernels->exponentiate (scores, span->n_blocks * BLOCK, peak - span->bias, scores);
  }
  return sum;
}

/* These two turn the prepared queries into the mixed values. */
static void
mix_floats (const Group *group)
{
  float sums[STENO_CPU_TILE_ROWS];

  score (group);
  for (gsize r = 0; r < group->n_rows; r++)
    sums[r] = exponentiate (group, r);
  memset (group->mixed, 0, group->n_rows * BLOCK * sizeof (float));
  for (const Span *span = group->spans; span < group->spans + N_SPANS && span->n_blocks; span++) {
    group->kernels->multiply_floats (&(StenoCpuFloatProduct){ .x = first_score (group, span),
        .x_stride = group->n_cols,
        .y = (const float *) group->head.values + span->first * BLOCK,
        .y_stride = BLOCK,
        .n_rows = group->n_rows,
        .depth = span->end - span->first,
        .n_cols = BLOCK,
        .accumulate = TRUE,
        .out = group->mixed,
        .out_stride = BLOCK });
  }
  for (gsize r = 0; r < group->n_rows; r++) {
    for (gsize i = 0; i < BLOCK; i++)
      group->mixed[r * BLOCK + i] *= 1 / sums[r];
  }
}

/* @next is the head of the thread's next task. */
static void
mix_bytes (const Group *group, const StenoCpuHead *next)
{
  const StenoCpuKernels *kernels = group->kernels;
  StenoCpuKeySpan spans[N_SPANS];
  gsize n_spans = 0;

  for (const Span *span = group->spans; span < group->spans + N_SPANS && span->n_blocks; span++)
    spans[n_spans++] = (StenoCpuKeySpan){ span->first, span->end, span->bias };
  kernels->attend (&(StenoCpuAttention){ .queries = group->queries,
      .n_rows = group->n_rows,
      .keys = group->head.keys,
      .key_scales = group->head.key_scales,
      .values = group->head.values,
      .value_scales = group->head.value_scales,
      .spans = spans,
      .n_spans = n_spans,
      .is_causal = group->keys->causal,
      .out = group->mixed,
      .next_keys = next->keys,
      .next_values = next->values,
      .panel_cols = kernels->panel_cols,
      .probability_limit = kernels->probability_limit });
  kernels->rotate (group->mixed, group->n_rows * BLOCK, TRUE, group->mixed);
}

static Task
find_task (const Heads *heads, guint index)
{
  const StenoSegment *segment = heads->job->run->segments;
  gsize group = index % heads->n_groups;

  for (; group * heads->group_rows >= segment->n_rows; segment++)
    group -= steno_cpu_count_chunks (segment->n_rows, heads->group_rows);

  gsize first = group * heads->group_rows;
  return (Task){ (guint) (index / heads->n_groups), segment, first,
    MIN (heads->group_rows, segment->n_rows - first) };
}

static float *
task_rows (const StenoCpuMatrix *matrix, const Task *task)
{
  return matrix->data + (task->segment->first_row + task->index) * matrix->n_cols +
      task->head * BLOCK;
}

static StenoCpuHead
get_head (const StenoCpuJob *job, const Task *task)
{
  return steno_cpu_state_get_head (task->segment->state, (guint) job->op->cache, task->head);
}

static void
prefetch_scales (const Group *group, const StenoCpuHead *head)
{
  for (const Span *span = group->spans; span < group->spans + N_SPANS; span++) {
    gsize n_bytes = span->n_blocks * BLOCK * sizeof (float);

    steno_cpu_prefetch (head->key_scales + span->block_first, n_bytes);
    steno_cpu_prefetch (head->value_scales + span->block_first, n_bytes);
  }
}

static void
attend (gconstpointer data, guint index, guint thread)
{
  const Heads *heads = data;
  const Task task = find_task (heads, index);
  const Group group = make_group (heads->job, &task, thread);
  const gint next_index = steno_cpu_pool_peek (heads->job->lane->pool, thread);
  const Task next = next_index >= 0 ? find_task (heads, (guint) next_index) : task;
  const StenoCpuHead next_head = get_head (heads->job, &next);
  float *out = task_rows (&heads->out, &task);

  if (task.index == 0)
    prefetch_scales (&group, &group.head);
  prepare_queries (&group, task_rows (&heads->x, &task), heads->x.n_cols);
  for (gsize r = 0; r < next.n_rows; r++)
    steno_cpu_prefetch (task_rows (&heads->x, &next) + r * heads->x.n_cols, BLOCK * sizeof (float));
  if (group.head.is_quantised)
    mix_bytes (&group, &next_head);
  else
    mix_floats (&group);
  for (gsize r = 0; r < group.n_rows; r++)
    memcpy (out + r * heads->out.n_cols, group.mixed + r * BLOCK, BLOCK * sizeof (float));
}

static guint
count_heads (const StenoCpuJob *job)
{
  return job->plan->graph->caches[job->op->cache].n_heads;
}

/* Writing a row's values rewrites those of its whole quad, so tasks must meet between quads. */
static Task
cut_between_quads (Task task)
{
  const gsize shift = task.segment->position % QUAD_ROWS, end = task.index + task.n_rows;

  G_STATIC_ASSERT (STORE_ROWS % QUAD_ROWS == 0);
  if (task.index > 0)
    task.index -= shift;
  task.n_rows = (end < task.segment->n_rows ? end - shift : end) - task.index;
  return task;
}

static void
store (gconstpointer data, guint index, guint thread)
{
  const Heads *heads = data;
  const StenoCpuJob *job = heads->job;
  const Task task = cut_between_quads (find_task (heads, index));
  const StenoCpuHead head = get_head (job, &task);
  const float *key = task_rows (&heads->x, &task) + job->op->column;

  steno_cpu_head_prefetch (&head, task.segment->position + task.index, task.n_rows);
  for (gsize r = 0; r < task.n_rows; r++, key += heads->x.n_cols) {
    if (r + 2 < task.n_rows) {
      steno_cpu_prefetch (key + 2 * heads->x.n_cols, BLOCK * sizeof (float));
      steno_cpu_prefetch (
          key + 2 * heads->x.n_cols + count_heads (job) * BLOCK, BLOCK * sizeof (float));
    }
    steno_cpu_head_write (job->kernels, &head, task.segment->position + task.index + r, key,
        key + count_heads (job) * BLOCK);
  }
}

static Heads
get_heads (const StenoCpuJob *job, gsize group_rows)
{
  Heads heads = { job, steno_cpu_job_get_value (job, job->op->in[0]),
    steno_cpu_job_get_value (job, job->op->out), group_rows };

  for (guint s = 0; s < job->run->n_segments; s++)
    heads.n_groups += steno_cpu_count_chunks (job->run->segments[s].n_rows, group_rows);
  return heads;
}

void
steno_cpu_run_store (const StenoCpuJob *job)
{
  const Heads heads = get_heads (job, STORE_ROWS);

  steno_cpu_job_spread (job, store, &heads, count_heads (job) * heads.n_groups,
      heads.x.n_rows * count_heads (job) * 4 * BLOCK);
}

void
steno_cpu_run_attention (const StenoCpuJob *job)
{
  const Heads heads = get_heads (job, STENO_CPU_TILE_ROWS);
  gsize n_cycles = 0;

  for (guint s = 0; s < job->run->n_segments; s++) {
    const StenoSegment *segment = &job->run->segments[s];
    gsize n_keys = job->op->keys.causal ? segment->position + segment->n_rows : segment->n_keys;

    n_cycles += 3 * (segment->n_rows + 6) * (n_keys + BLOCK);
  }
  steno_cpu_job_spread (
      job, attend, &heads, count_heads (job) * heads.n_groups, count_heads (job) * n_cycles);
}

static void
align (gconstpointer data, guint pick, guint thread)
{
  const Heads *heads = data;
  const StenoCpuJob *job = heads->job;
  gsize row = job->run->picks[pick], n_cols = heads->out.n_cols;
  const StenoSegment *segment = steno_cpu_job_find_segment (job, row);
  const float *so_far = steno_cpu_job_get_value (job, job->op->in[1]).data;
  float *out = heads->out.data + pick * n_cols;

  if (so_far)
    memcpy (out, so_far + pick * n_cols, n_cols * sizeof (float));
  else
    memset (out, 0, n_cols * sizeof (float));
  for (guint head = 0; head < count_heads (job); head++) {
    if (!(job->op->heads >> head & 1))
      continue;

    const Task task = { head, segment, row - segment->first_row, 1 };
    const Group group = make_group (job, &task, thread);

    prepare_queries (&group, task_rows (&heads->x, &task), 0);
    score (&group);
    float factor = job->op->share / exponentiate (&group, 0);
    for (gsize i = 0, n = MIN (n_cols, segment->n_keys); i < n; i++)
      out[i] += group.scores[i] * factor;
  }
}

void
steno_cpu_run_align (const StenoCpuJob *job)
{
  const Heads heads = get_heads (job, 1);
  gsize n_heads = (gsize) __builtin_popcountll (job->op->heads);

  steno_cpu_job_spread (
      job, align, &heads, heads.out.n_rows, 2 * n_heads * heads.out.n_rows * heads.out.n_cols);
}

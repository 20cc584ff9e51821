/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Compiles a case once, with and without fusion, and replays the plans over several segment tables.
 */
#include "graph/compiler.h"
#include "harness.h"

#include <math.h>

#define GUARD_LENGTH 16
#define GUARD_VALUE (-7777.0f)

typedef struct {
  const gchar *name;
  guint n_segments;   /* at most */
  guint rows_percent; /* of the capacity; always a row a segment */
  guint picks_percent;
  gboolean hostile;  /* NaN in scratch memory, and in every cache row that must not count */
  gboolean twice;    /* the run is repeated on the caches that it left, as the scheduler may */
  gboolean late;     /* rings are at positions up to 2^31 */
  Effort fused_from; /* the least effort at which each plan plays it */
  Effort unfused_from;
} Layout;

/* A short run comes first, so that what a back end records then has to serve a longer one. An
 * unfused plan plays few, since each op has a case of its own. */
static const Layout layouts[] = {
  {
      .name = "part",
      .n_segments = 1,
      .rows_percent = 60,
      .picks_percent = 50,
      .fused_from = EFFORT_USUAL,
      .unfused_from = EFFORT_THOROUGH,
  },
  {
      .name = "full",
      .n_segments = 1,
      .rows_percent = 100,
      .picks_percent = 100,
      .hostile = TRUE,
      .twice = TRUE,
      .fused_from = EFFORT_USUAL,
      .unfused_from = EFFORT_THOROUGH,
  },
  {
      .name = "several",
      .n_segments = 3,
      .rows_percent = 80,
      .picks_percent = 75,
      .hostile = TRUE,
      .late = TRUE,
  },
  {
      .name = "no picks",
      .n_segments = 2,
      .hostile = TRUE,
      .fused_from = EFFORT_USUAL,
      .unfused_from = EFFORT_THOROUGH,
  },
  { .name = "one row", .n_segments = 1, .picks_percent = 100, .unfused_from = EFFORT_THOROUGH },
  {
      .name = "many",
      .n_segments = STENO_MAX_SEGMENTS,
      .rows_percent = 100,
      .picks_percent = 100,
      .fused_from = EFFORT_USUAL,
      .unfused_from = EFFORT_THOROUGH,
  },
};
static const Layout flood = {
  .name = "flood",
  .n_segments = 1,
  .rows_percent = 100,
  .picks_percent = 100,
};

/* One run, in the reference's terms. */
typedef struct {
  const Subject *subject;
  StenoRun run;
  StenoSegment segments[STENO_MAX_SEGMENTS];
  ReferenceCache caches[STENO_MAX_SEGMENTS][MAX_CACHES];
  GPtrArray *blocks; /* owns all that the above point to */
} Trial;

typedef struct {
  const Target *target;
  const Subject *subject;
  StenoGraph *graph;
  gpointer plan;
  gboolean fusion;
  gpointer *states; /* STENO_MAX_SEGMENTS, made at first use */
  guint n_runs;
  double grade; /* the worst so far */
} Player;

/* Making trials */

/* Blocks have their exact size, so that ASan sees a read past the valid rows. */
static gpointer
trial_alloc (Trial *trial, gsize bytes)
{
  gpointer block = g_malloc0 (MAX (bytes, 1));

  g_ptr_array_add (trial->blocks, block);
  return block;
}

/* From @low to @high inclusive, favouring the ends and the edges of tiles. */
static guint
choose (GRand *rand, guint low, guint high)
{
  guint value = (guint) g_rand_int_range (rand, (gint32) low, (gint32) high + 1);
  const guint choices[] = { low, high, value / 16 * 16, value / 16 * 16 + 1, value, value };
  guint choice = choices[g_rand_int_range (rand, 0, G_N_ELEMENTS (choices))];

  return CLAMP (choice, low, high);
}

static void
make_segments (Trial *trial, const Layout *layout)
{
  const Subject *s = trial->subject;
  StenoRun *run = &trial->run;
  guint capacity = s->graph->n_rows, first_row = 0;
  /* Many segments cost a state each, so only narrow or cacheless cases get them all. */
  guint affordable = s->graph->n_caches && s->spec->width > STENO_HEAD_SIZE ? 5 : G_MAXUINT;

  run->segments = trial->segments;
  run->n_segments = MIN (MIN (layout->n_segments, affordable), capacity);
  run->n_rows = MAX (capacity * layout->rows_percent / 100, run->n_segments);
  for (guint i = 0; i < run->n_segments; i++) {
    guint n_later = run->n_segments - 1 - i, n_rows = run->n_rows - first_row - n_later;

    if (n_later)
      n_rows = choose (s->rand, 1, MIN (n_rows, 2 * n_rows / (n_later + 1) + 1));
    if (s->max_segment_rows)
      n_rows = MIN (n_rows, s->max_segment_rows);
    trial->segments[i] =
        (StenoSegment){ .state = trial->caches[i], .first_row = first_row, .n_rows = n_rows };
    trial->segments[i].position = i == 1 ? 0 : choose (s->rand, 0, s->n_positions - n_rows);
    trial->segments[i].n_keys = choose (s->rand, 1, s->n_positions);
    if (s->has_rings && layout->late && i == 0)
      trial->segments[i].position += (1u << 31) - s->n_positions;
    first_row += n_rows;
  }
  run->n_rows = first_row;
}

static void
make_picks (Trial *trial, const Layout *layout)
{
  StenoRun *run = &trial->run;
  guint wanted = MIN (trial->subject->graph->n_picks * layout->picks_percent / 100, run->n_rows);
  guint32 *picks = trial_alloc (trial, wanted * sizeof (guint32));

  for (guint row = 0; row < run->n_rows; row++)
    if (g_rand_int (trial->subject->rand) % (run->n_rows - row) < wanted - run->n_picks)
      picks[run->n_picks++] = row;
  run->picks = picks;
}

static void
fill (float *values, gsize length, float value)
{
  for (gsize i = 0; i < length; i++)
    values[i] = value;
}

static void
make_ports (Trial *trial, gboolean nan_inputs)
{
  const Subject *s = trial->subject;

  for (guint i = 0; i < s->graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (s->graph, (gint) i);
    gsize n_rows = steno_run_valid_rows (&trial->run, value), length = n_rows * value->n_cols;

    if (value->output != STENO_NONE)
      trial->run.outputs[value->output] =
          trial_alloc (trial, (length + GUARD_LENGTH) * sizeof (float));
    if (value->input == STENO_NONE)
      continue;
    gpointer input = trial_alloc (trial, length * sizeof (float));
    if (value->is_index)
      for (gsize r = 0; r < n_rows; r++)
        ((gint32 *) input)[r] = (gint32) choose (s->rand, 0, s->n_tokens - 1);
    else if (nan_inputs)
      fill (input, length, NAN);
    else
      data_fill (s->rand, s->spec->data, input, n_rows, value->n_cols);
    trial->run.inputs[value->input] = input;
  }
}

static void
make_caches (Trial *trial, gboolean rounded)
{
  const Subject *s = trial->subject;
  Data data = { .kind = s->spec->data.kind == DATA_TERNARY ? DATA_TERNARY : DATA_HALF };

  for (guint i = 0; i < trial->run.n_segments; i++) {
    for (guint c = 0; c < s->graph->n_caches; c++) {
      ReferenceCache *cache = &trial->caches[i][c];
      gsize n_rows = s->caches[c].n_rows, length = steno_cache_row_floats (&s->caches[c]);
      gsize bytes = n_rows * length * sizeof (float);

      cache->before = trial_alloc (trial, bytes);
      data_fill (s->rand, data, cache->before, n_rows, length);
      cache->after = memcpy (trial_alloc (trial, bytes), cache->before, bytes);
      cache->rounded = rounded ? trial_alloc (trial, bytes) : NULL;
      cache->use = trial_alloc (trial, n_rows);
    }
  }
}

/* Once the reference has shown which rows count. */
static void
spoil_unread_rows (Trial *trial)
{
  const StenoGraph *graph = trial->subject->graph;

  for (guint i = 0; i < trial->run.n_segments; i++) {
    for (guint c = 0; c < graph->n_caches; c++) {
      gsize length = steno_cache_row_floats (&graph->caches[c]);

      for (gsize row = 0; row < graph->caches[c].n_rows; row++)
        if (!(trial->caches[i][c].use[row] & ROW_READ))
          fill (trial->caches[i][c].before + row * length, length, NAN);
    }
  }
}

static Trial *
trial_new (const Subject *subject, const Layout *layout, StenoPrecision precision)
{
  Loss loss = subject->spec->loss;
  Trial *trial = g_new0 (Trial, 1);

  trial->subject = subject;
  trial->blocks = g_ptr_array_new_with_free_func (g_free);
  make_segments (trial, layout);
  make_picks (trial, layout);
  make_ports (trial, layout == &flood);
  if (layout != &flood)
    make_caches (
        trial, precision == STENO_PRECISION_INT8 && (loss == LOSS_ATTENTION || loss == LOSS_STEEP));
  return trial;
}

static void
trial_free (Trial *trial)
{
  g_ptr_array_unref (trial->blocks);
  g_free (trial);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Trial, trial_free)

/* Playing them on the back end */

static void
player_init (Player *player, gpointer weights)
{
  const StenoGraph *built = player->subject->graph;
  const Target *target = player->target;
  StenoProfile profile = { .precision = target->precision, .fusion = player->fusion };
  g_autoptr (GError) error = NULL;

  player->graph = steno_graph_new (
      built->weights, built->caches, built->n_caches, built->n_rows, built->n_picks);
  g_array_append_vals (player->graph->values, built->values->data, built->values->len);
  g_array_append_vals (player->graph->ops, built->ops->data, built->ops->len);
  steno_graph_optimize (player->graph, player->fusion);
  player->plan =
      target->backend->compile (target->device, player->graph, weights, &profile, &error);
  g_assert_no_error (error);
}

static gpointer
player_get_state (Player *player, guint index)
{
  const Target *target = player->target;
  g_autoptr (GError) error = NULL;

  if (!player->states[index] && player->graph->n_caches)
    player->states[index] = target->backend->new_state (
        target->device, player->graph->caches, player->graph->n_caches, target->precision, &error);
  g_assert_no_error (error);
  return player->states[index];
}

static void
player_run (Player *player, const Trial *trial, guint n_times)
{
  const Target *target = player->target;
  const StenoGraph *graph = trial->subject->graph;
  StenoSegment segments[STENO_MAX_SEGMENTS];
  StenoRunCounters counters = { 0 };
  StenoRun run = trial->run;
  g_autoptr (GError) error = NULL;
  g_autoptr (GError) warning = NULL;

  for (guint i = 0; i < run.n_segments; i++) {
    segments[i] = trial->segments[i];
    segments[i].state = player_get_state (player, i);
    for (guint c = 0; c < graph->n_caches && trial->caches[i][c].before; c++) {
      target->backend->write_cache (target->device, segments[i].state, c, 0,
          graph->caches[c].n_rows, trial->caches[i][c].before, &error);
      g_assert_no_error (error);
    }
  }
  for (guint i = 0; i < graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, (gint) i);

    if (value->output != STENO_NONE)
      fill (run.outputs[value->output],
          (gsize) steno_run_valid_rows (&run, value) * value->n_cols + GUARD_LENGTH, GUARD_VALUE);
  }
  run.segments = segments;
  run.lane = player->n_runs % 3 == 1 ? target->n_lanes - 1 : 0;
  run.counters = &counters;
  run.warning = &warning;
  for (guint i = 0; i < n_times; i++) {
    gboolean ran = target->backend->run (target->device, player->plan, &run, &error);

    g_assert_no_error (error);
    g_assert_no_error (warning);
    g_assert_true (ran);
  }
}

static void
judge (Player *player, const Trial *trial, const Layout *layout, const Deviation *deviation,
    const gchar *what, guint index)
{
  const StenoRun *run = &trial->run;
  double grade = deviation_grade (deviation, trial->subject->spec->loss, player->target->precision);

  if (grade > 1 && player->grade <= 1) {
    g_test_message ("Run '%s', fusion %s, %u picks: %s %u is at %.3g times its tolerance; %s",
        layout->name, player->fusion ? "on" : "off", run->n_picks, what, index, grade,
        deviation->where);
    for (guint i = 0; i < MIN (run->n_segments, 5); i++)
      g_test_message ("  segment %u of %u: %u rows, position %u, %u keys", i, run->n_segments,
          run->segments[i].n_rows, run->segments[i].position, run->segments[i].n_keys);
    g_test_fail ();
  }
  player->grade = MAX (player->grade, grade);
}

static void
check_outputs (Player *player, const Trial *trial, const Layout *layout, GPtrArray *values)
{
  const StenoGraph *graph = trial->subject->graph;

  for (gint i = 0; i < (gint) graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (graph, i);
    gsize n_rows = steno_run_valid_rows (&trial->run, value);
    Deviation deviation = { 0 };

    if (value->output == STENO_NONE)
      continue;
    const float *got = trial->run.outputs[value->output];
    deviation_add_value (&deviation, graph, values, i, got, n_rows);
    for (gsize j = 0; j < GUARD_LENGTH; j++)
      if (got[n_rows * value->n_cols + j] != GUARD_VALUE)
        deviation = (Deviation){ .worst = INFINITY, .where = "it was written past its valid rows" };
    judge (player, trial, layout, &deviation, "output", (guint) value->output);
  }
}

static void
compare_cache_row (Deviation *deviation, const float *got, const float *want, gsize row, gsize n)
{
  g_autofree double *wide = g_new (double, n);

  for (gsize i = 0; i < n; i++)
    wide[i] = want[i];
  deviation_add_rows (deviation, got, wide, row, 1, n);
}

/* Written rows hold the new keys and values, and no other row has changed. */
static void
check_cache (Player *player, const Trial *trial, const Layout *layout, guint segment, guint index)
{
  const Target *target = player->target;
  const StenoCacheShape *shape = &player->graph->caches[index];
  const ReferenceCache *cache = &trial->caches[segment][index];
  gsize length = steno_cache_row_floats (shape);
  g_autofree float *got = g_malloc_n (shape->n_rows * length, sizeof (float));
  g_autoptr (GError) error = NULL;
  Deviation deviation = { 0 };

  target->backend->read_cache (
      target->device, player->states[segment], index, 0, shape->n_rows, got, &error);
  g_assert_no_error (error);
  for (gsize row = 0, at = 0; row < shape->n_rows; row++, at += length)
    if (cache->use[row] != ROW_UNUSED || !layout->hostile)
      if (memcmp ((gconstpointer) (got + at), cache->after + at, length * sizeof (float)) != 0)
        compare_cache_row (&deviation, got + at, cache->after + at, row, length);
  judge (player, trial, layout, &deviation, "cache", index);
}

static void
play_layout (Player *players, guint n_players, const Trial *nan_trial, const Layout *layout)
{
  const Subject *subject = players->subject;
  const Effort effort = players->target->effort;
  /* Made in any case, so that a layout's data is the same at every effort. */
  g_autoptr (Trial) trial = trial_new (subject, layout, players->target->precision);
  g_autoptr (GPtrArray) values = NULL;

  /* A graph of fixed rows has few layouts, and plays them all. */
  if (subject->spec->n_rows > 0 && effort < layout->fused_from)
    return;
  if (subject->spec->n_rows > 0 && effort < layout->unfused_from)
    n_players = 1;
  values = reference_run (subject->graph, &trial->run);
  if (layout->hostile)
    spoil_unread_rows (trial);
  for (Player *player = players; player < players + n_players; player++) {
    if (layout->hostile)
      player_run (player, nan_trial, 1);
    player_run (player, trial, layout->twice ? 2 : 1);
    player->n_runs++;
    for (guint i = 0; i < trial->run.n_segments; i++)
      for (guint c = 0; c < subject->graph->n_caches; c++)
        check_cache (player, trial, layout, i, c);
    check_outputs (player, trial, layout, values);
  }
}

static gboolean
skip_unsupported (const Target *target, const StenoGraph *graph)
{
  g_autoptr (GError) error = NULL;

  if (!target->backend->supports || target->backend->supports (graph, &error))
    return FALSE;
  g_test_skip (error->message);
  return TRUE;
}

void
check_case (const Target *target, const Case *spec)
{
  const StenoBackend *backend = target->backend;
  g_autoptr (Subject) subject = subject_new (spec);
  g_autoptr (Trial) nan_trial = trial_new (subject, &flood, target->precision);
  g_autoptr (GError) error = NULL;
  gpointer weights = NULL, states[STENO_MAX_SEGMENTS] = { NULL };
  Player players[2];
  guint n_players = subject->graph->ops->len > 1 ? 2 : 1;
  guint n_layouts = spec->n_rows ? G_N_ELEMENTS (layouts) : 2;
  double grade = 0;

  if (skip_unsupported (target, subject->graph))
    return;
  if (subject->weights.n_items)
    weights =
        backend->load_weights (target->device, &subject->weights, target->precision, NULL, &error);
  g_assert_no_error (error);
  for (guint i = 0; i < n_players; i++) {
    players[i] =
        (Player){ .target = target, .subject = subject, .fusion = i == 0, .states = states };
    player_init (&players[i], weights);
  }
  for (guint i = 0; i < n_layouts; i++)
    play_layout (players, n_players, nan_trial, &layouts[i]);

  for (guint i = 0; i < n_players; i++) {
    g_assert_cmpuint (players[i].n_runs, >, 0);
    grade = MAX (grade, players[i].grade);
    backend->free_plan (target->device, players[i].plan);
    steno_graph_free (players[i].graph);
  }
  for (guint i = 0; i < STENO_MAX_SEGMENTS && states[i]; i++)
    backend->free_state (target->device, states[i]);
  if (weights)
    backend->free_weights (target->device, weights);
  g_test_message ("%s: %.2f of its tolerance", spec->name, grade);
}

/* Overlapping writes and reads at any row, over caches of different shapes. */
static void
check_round_trip (const Target *target, const StenoCacheShape *shapes, guint n_shapes)
{
  const StenoBackend *backend = target->backend;
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_autoptr (GError) error = NULL;
  gpointer state = backend->new_state (target->device, shapes, n_shapes, target->precision, &error);

  g_assert_no_error (error);
  for (guint c = 0; c < n_shapes; c++) {
    gsize length = steno_cache_row_floats (&shapes[c]);
    g_autofree float *want = g_malloc_n (shapes[c].n_rows * length, sizeof (float));
    Deviation deviation = { 0 };

    for (guint round = 0; round < 6; round++) {
      guint first = round ? choose (rand, 0, shapes[c].n_rows - 1) : 0;
      guint n_rows = round ? choose (rand, 1, shapes[c].n_rows - first) : shapes[c].n_rows;

      data_fill (rand, (Data){ .kind = DATA_DENSE }, want + first * length, n_rows, length);
      backend->write_cache (target->device, state, c, first, n_rows, want + first * length, &error);
      g_assert_no_error (error);

      first = choose (rand, 0, shapes[c].n_rows - 1);
      n_rows = choose (rand, 1, shapes[c].n_rows - first);
      g_autofree float *got = g_malloc_n (n_rows * length, sizeof (float));
      backend->read_cache (target->device, state, c, first, n_rows, got, &error);
      g_assert_no_error (error);
      for (gsize row = first; row < first + n_rows; row++)
        compare_cache_row (
            &deviation, got + (row - first) * length, want + row * length, row, length);
    }
    if (deviation_grade (
            &deviation, shapes[c].n_cols ? LOSS_STORAGE : LOSS_CACHE, target->precision) > 1)
      g_test_fail_printf ("Cache %u: %s", c, deviation.where);
  }
  backend->free_state (target->device, state);
}

void
check_cache_round_trip (const Target *target)
{
  static const StenoCacheShape shapes[] = {
    { .n_rows = 1, .n_heads = 1 },
    { .n_rows = 67, .n_heads = 3 },
    { .n_rows = 200, .n_heads = 2 },
  };

  check_round_trip (target, shapes, G_N_ELEMENTS (shapes));
}

void
check_ring_round_trip (const Target *target)
{
  static const StenoCacheShape shapes[] = {
    { .n_rows = 13, .n_cols = 77 },
    { .n_rows = 5, .n_heads = 1 },
    { .n_rows = 1, .n_cols = 1 },
    { .n_rows = 192, .n_cols = 256 },
  };
  g_autoptr (StenoGraph) graph = steno_graph_new (NULL, shapes, G_N_ELEMENTS (shapes), 1, 0);

  steno_graph_store_rows (
      graph, steno_graph_input (graph, STENO_ROWS_RUN, 0, shapes[0].n_cols), 0, 0, 0);
  if (!skip_unsupported (target, graph))
    check_round_trip (target, shapes, G_N_ELEMENTS (shapes));
}

/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The known-answer check.
 */
#include "device/known-answers.h"

#include "device/trial.h"

#include <math.h>

#define WEIGHT(index, kind, rows, cols)                                                            \
  [index] = { .name = #index,                                                                      \
    .role = STENO_WEIGHT_##kind,                                                                   \
    .n_rows = (rows),                                                                              \
    .n_cols = (cols),                                                                              \
    .read = steno_trial_read_noise }

enum {
  WIDTH = 2 * STENO_HEAD_SIZE,
  N_EMBEDDED = 200,
  N_PICKS = 3,
  /* Of the first segment. The second starts at 0. */
  POSITION = 530,
};

/* A layer with Whisper's ops. */

enum {
  N_BANDS = 16,
  TAP_COLS = 64,
  SPARE_ROW = 640,
  N_SPARE = 40,
  NARROW = 16,
  N_HIDDEN = 2048, /* with 80 rows, enough tiles for any card */
  N_TOKENS = 8201, /* wide enough to be treated as a vocabulary */
  N_RAW = 60,
};

enum {
  CONV1,
  CONV2,
  BIAS,
  GAIN,
  POSITIONS,
  EMBEDDING,
  QKV,
  MIX,
  TO_HEAD,
  UP,
  DOWN,
  TO_NARROW,
  VOCABULARY,
  BANNED,
};

static const StenoWeight transformer_weights[] = {
  WEIGHT (CONV1, PRECISE, WIDTH, TAP_COLS),
  WEIGHT (CONV2, PRECISE, WIDTH, 3 * WIDTH),
  WEIGHT (BIAS, VECTOR, 1, WIDTH),
  WEIGHT (GAIN, VECTOR, 1, WIDTH),
  WEIGHT (POSITIONS, TABLE, SPARE_ROW, WIDTH),
  WEIGHT (EMBEDDING, VOCABULARY, N_EMBEDDED, WIDTH),
  WEIGHT (QKV, MATRIX, 3 * WIDTH, WIDTH),
  WEIGHT (MIX, MATRIX, WIDTH, WIDTH),
  WEIGHT (TO_HEAD, MATRIX, STENO_HEAD_SIZE, WIDTH),
  WEIGHT (UP, MATRIX, N_HIDDEN, STENO_HEAD_SIZE),
  WEIGHT (DOWN, MATRIX, WIDTH, N_HIDDEN),
  WEIGHT (TO_NARROW, PRECISE, NARROW, WIDTH),
  WEIGHT (VOCABULARY, PRECISE, N_TOKENS, NARROW),
  [BANNED] = { .name = "BANNED", .role = STENO_WEIGHT_VECTOR, .n_rows = 1, .n_cols = N_TOKENS, .read = steno_trial_read_bans, },
};
static const StenoCacheShape transformer_caches[] = {
  { .n_rows = SPARE_ROW + N_SPARE, .n_heads = 2 },
  { .n_rows = SPARE_ROW, .n_heads = 1 },
};

static StenoGraph *
new_graph (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  return steno_graph_new (&network->weights, network->caches, network->n_caches, n_rows, n_picks);
}

/* The scores are steep, so that a few keys decide and a lost share of them shows. */
static StenoGraph *
build_transformer (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  static const StenoKeys causal = { .causal = TRUE, .scale = 0.5f };
  static const StenoKeys all = {
    .scale = 0.5f,
    .spare_row = SPARE_ROW,
    .n_spare = N_SPARE,
    .spare_stride = 16,
  };
  StenoGraph *g = new_graph (network, n_rows, n_picks);
  gint x = steno_graph_unfold (g, steno_graph_input (g, STENO_ROWS_FRAMES, 0, N_BANDS), TAP_COLS);
  gint y = steno_graph_embed (g, steno_graph_index_input (g), EMBEDDING), qkv;

  x = steno_graph_gelu (g, steno_graph_matmul (g, x, CONV1));
  x = steno_graph_gelu (g, steno_graph_bias (g, steno_graph_matmul (g, x, CONV2), BIAS));
  x = steno_graph_add (g, steno_graph_positions (g, x, POSITIONS), y);
  qkv = steno_graph_matmul (g, steno_graph_norm (g, x, GAIN, BIAS), QKV);
  steno_graph_store (g, qkv, WIDTH, 0);
  y = steno_graph_attention (g, qkv, 0, &causal);
  x = steno_graph_add (g, x, steno_graph_matmul (g, y, MIX));
  y = steno_graph_attention (g, qkv, 0, &all);
  steno_graph_output (g, y);
  x = steno_graph_add (g, x, y);
  steno_graph_store (g, x, 0, 1);
  y = steno_graph_gelu (g, steno_graph_matmul (g, steno_graph_matmul (g, x, TO_HEAD), UP));
  x = steno_graph_add (g, x, steno_graph_matmul (g, y, DOWN));
  steno_graph_output (g, x);
  steno_graph_output (g, steno_graph_align (g, qkv, STENO_NONE, 0, &all, 0x3, 4, SPARE_ROW));
  x = steno_graph_norm (g, steno_graph_select (g, x), GAIN, BIAS);
  x = steno_graph_matmul (g, steno_graph_matmul (g, x, TO_NARROW), VOCABULARY);
  steno_graph_output (g, steno_graph_pick (g, x, BANNED, N_TOKENS - N_RAW, N_RAW));
  return g;
}

/* A layer with Parakeet's other ops. */

enum {
  N_CHANNELS = 16,
  N_PAST = 100,
  N_TAPS = 9,
  CONFORMER_ROWS = 24,
};

enum {
  FILTER,
  FILTER_BIAS,
  POINTWISE,
  TO_WIDTH,
  TABLE,
  RELATIVE_QKV,
  DISTANCES,
  QUERY_BIASES,
  TO_GLU,
  TAPS,
  TAP_BIAS,
  TO_GATES,
};

static const StenoWeight conformer_weights[] = {
  WEIGHT (FILTER, VECTOR, 1, 9 * N_CHANNELS),
  WEIGHT (FILTER_BIAS, VECTOR, 1, N_CHANNELS),
  WEIGHT (POINTWISE, PRECISE, N_CHANNELS, N_CHANNELS),
  WEIGHT (TO_WIDTH, PRECISE, WIDTH, 2 * N_CHANNELS),
  WEIGHT (TABLE, TABLE, N_EMBEDDED, WIDTH),
  WEIGHT (RELATIVE_QKV, MATRIX, 3 * WIDTH, WIDTH),
  WEIGHT (DISTANCES, DISTANCES, 2 * CONFORMER_ROWS + N_PAST, WIDTH),
  WEIGHT (QUERY_BIASES, VECTOR, 1, 2 * WIDTH),
  WEIGHT (TO_GLU, MATRIX, 2 * WIDTH, WIDTH),
  WEIGHT (TAPS, VECTOR, 1, WIDTH *N_TAPS),
  WEIGHT (TAP_BIAS, VECTOR, 1, WIDTH),
  WEIGHT (TO_GATES, MATRIX, 4 * WIDTH, WIDTH),
};
static const StenoCacheShape conformer_caches[] = {
  { .n_rows = N_PAST + 8, .n_cols = 2 * WIDTH },
  { .n_rows = N_TAPS / 2 + 8, .n_cols = WIDTH },
};

static gint
convolve (StenoGraph *g, gint x, guint height, guint n_channels, StenoActivation activation)
{
  const StenoImage image = {
    .height = height,
    .width = height + 1,
    .n_channels = n_channels,
    .n_padding_lines = height / 2,
  };

  return steno_graph_conv2d (g, x, FILTER, FILTER_BIAS, &image, activation);
}

static StenoGraph *
build_conformer (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  const StenoRelative relative = {
    .head_size = WIDTH,
    .n_past = N_PAST,
    .zero_row = n_rows - 1,
    .scale = 0.2f,
  };
  StenoGraph *g = new_graph (network, n_rows, n_picks);
  gint x = steno_graph_input (g, STENO_ROWS_RUN, 0, 15 * 16), y;

  x = convolve (
      g, convolve (g, x, 15, 1, STENO_ACTIVATION_RELU), 7, N_CHANNELS, STENO_ACTIVATION_NONE);
  x = steno_graph_activation (g, steno_graph_matmul (g, x, POINTWISE), STENO_ACTIVATION_RELU);
  x = steno_graph_matmul (g, convolve (g, x, 3, N_CHANNELS, STENO_ACTIVATION_NONE), TO_WIDTH);
  steno_graph_output (g, x);

  y = steno_graph_matmul (
      g, steno_graph_embed (g, steno_graph_index_input (g), TABLE), RELATIVE_QKV);
  steno_graph_store_rows (g, y, WIDTH, 0, N_PAST);
  x = steno_graph_relative_attention (g, y, 0, DISTANCES, QUERY_BIASES, &relative);
  steno_graph_output (g, x);

  y = steno_graph_glu (g, steno_graph_matmul (g, x, TO_GLU));
  steno_graph_store_rows (g, y, 0, 1, N_TAPS / 2);
  x = steno_graph_depthwise (g, y, 1, TAPS, TAP_BIAS, STENO_ACTIVATION_SILU);
  steno_graph_output (g, x);

  y = steno_graph_activation (g, steno_graph_matmul (g, x, TO_GATES), STENO_ACTIVATION_SILU);
  y = steno_graph_lstm (g, y, steno_graph_input (g, STENO_ROWS_RUN, 0, 2 * WIDTH), WIDTH);
  steno_graph_output (g, steno_graph_slice (g, y, 0, 2 * WIDTH - 1));
  return g;
}

/* Each suite has one stage, which is run at every bucket. Those are sized like a decoder's and an
 * encoder's, for which back ends have different kernels. */

static const guint transformer_buckets[] = { 8, 80 }, conformer_buckets[] = { CONFORMER_ROWS };
static const StenoStage transformer_stage = {
  .buckets = transformer_buckets,
  .n_buckets = G_N_ELEMENTS (transformer_buckets),
  .max_picks = 16,
  .build = build_transformer,
};
static const StenoStage conformer_stage = {
  .buckets = conformer_buckets,
  .n_buckets = G_N_ELEMENTS (conformer_buckets),
  .build = build_conformer,
};
static const StenoNetwork suites[STENO_N_SUITES] = {
  [STENO_SUITE_TRANSFORMER] = { .weights = { .items = transformer_weights, .n_items = G_N_ELEMENTS (transformer_weights) },
    .caches = transformer_caches, .n_caches = G_N_ELEMENTS (transformer_caches), .stages = &transformer_stage, .n_stages = 1, },
  [STENO_SUITE_CONFORMER] = { .weights = { .items = conformer_weights, .n_items = G_N_ELEMENTS (conformer_weights) },
    .caches = conformer_caches, .n_caches = G_N_ELEMENTS (conformer_caches), .stages = &conformer_stage, .n_stages = 1, },
};

static StenoGraph *
build_bucket (const StenoNetwork *network, const StenoStage *stage, guint bucket)
{
  guint n_rows = stage->buckets[bucket];

  return stage->build (network, n_rows, MIN (n_rows, stage->max_picks));
}

/* A bit for each op's code. */
static guint64
list_ops (const StenoNetwork *network)
{
  guint64 codes = 0;

  for (guint s = 0; s < network->n_stages; s++) {
    g_autoptr (StenoGraph) graph = build_bucket (network, &network->stages[s], 0);

    for (guint i = 0; i < graph->ops->len; i++)
      codes |= (guint64) 1 << steno_graph_op (graph, i)->code;
  }
  return codes;
}

gboolean
steno_suite_is_needed (StenoSuite suite, const StenoNetwork *network)
{
  return suite == 0 || (list_ops (network) & list_ops (&suites[suite]) & ~list_ops (&suites[0]));
}

/* Answers are all outputs, and then the cache rows around those that were written. */

static gboolean
append_cache_rows (GArray *answers, const StenoDeviceState *state, const StenoCacheShape *caches,
    guint index, GError **error)
{
  StenoDevice *device = state->device;
  guint first_row = caches[index].n_heads ? POSITION - 1 : 0;
  guint n_rows = caches[index].n_rows - first_row, start = answers->len;
  GError *cause = NULL;

  g_array_set_size (answers, start + n_rows * steno_cache_row_floats (&caches[index]));
  return device->backend->read_cache (device->handle, state->handle, index, first_row, n_rows,
             &g_array_index (answers, float, start), &cause) ||
      steno_device_report (device, cause, error);
}

static gboolean
append_pass (GArray *answers, StenoTrial *trial, StenoGraph *graph, GCancellable *cancellable,
    GError **error)
{
  const guint n_first = graph->n_rows * 3 / 4 - 1, n_second = graph->n_rows / 8 + 1;
  const StenoSegment segments[] = {
    { .n_rows = n_first, .position = POSITION, .n_keys = POSITION + n_first },
    { .n_rows = n_second, .n_keys = n_second },
  };

  if (!steno_trial_prepare (trial, graph, segments, G_N_ELEMENTS (segments),
          MIN (graph->n_picks, N_PICKS), N_EMBEDDED, cancellable, error) ||
      !steno_plan_run (trial->plan, &trial->run, error))
    return FALSE;
  for (guint port = 0; port < STENO_MAX_PORTS && trial->plan->outputs[port]; port++) {
    const StenoValue *value = trial->plan->outputs[port];

    g_array_append_vals (answers, trial->run.outputs[port],
        steno_run_valid_rows (&trial->run, value) * value->n_cols);
  }
  return TRUE;
}

static GArray *
answer (const StenoNetwork *suite, StenoDevice *device, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (GArray) answers = g_array_new (FALSE, FALSE, sizeof (float));
  g_auto (StenoTrial) trial = { 0 };

  if (!steno_trial_init (&trial, device, precision, &suite->weights, suite->caches, suite->n_caches,
          STENO_TRIAL_MAX_SEGMENTS, cancellable, error))
    return NULL;
  for (guint bucket = 0; bucket < suite->stages->n_buckets; bucket++)
    if (!append_pass (
            answers, &trial, build_bucket (suite, suite->stages, bucket), cancellable, error))
      return NULL;
  for (guint i = 0; i < suite->n_caches; i++)
    if (!append_cache_rows (answers, trial.states[0], suite->caches, i, error))
      return NULL;
  return g_steal_pointer (&answers);
}

/* Worked out once a process. Only int8 is compared with int8, whose rounding is much coarser. */
static const GArray *
get_expected (StenoSuite suite, StenoPrecision precision, GCancellable *cancellable, GError **error)
{
  static GArray *known[STENO_N_SUITES][2];
  const gboolean is_int8 = precision == STENO_PRECISION_INT8;
  GArray **expected = &known[suite][is_int8];
  g_autoptr (StenoDevice) cpu = NULL;
  StenoDeviceOptions options;

  if (*expected)
    return *expected;
  steno_device_options_init (&options);
  options.n_threads = 1;
  cpu = steno_device_open_card (steno_registry_get_cpu (), &options, cancellable, error);
  if (cpu)
    *expected =
        answer (&suites[suite], cpu, is_int8 ? precision : STENO_PRECISION_F32, cancellable, error);
  return *expected;
}

gboolean
steno_suite_check (StenoSuite suite, StenoDevice *device, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  const StenoPrecision resolved = steno_device_resolve_precision (device, precision);
  const GArray *expected = get_expected (suite, resolved, cancellable, error);
  g_autoptr (GArray) got =
      expected ? answer (&suites[suite], device, resolved, cancellable, error) : NULL;
  float worst = 0;

  if (!got)
    return FALSE;
  /* As a share of what rounding may explain. A wrong kernel, or token, is off by 1 or more. NaN
   * stays. */
  for (guint i = 0; i < got->len && !isnan (worst); i++) {
    float wanted = g_array_index (expected, float, i);
    float share =
        fabsf (g_array_index (got, float, i) - wanted) / (0.1f + 0.02f * MIN (fabsf (wanted), 20));

    worst = share <= worst ? worst : share;
  }
  g_debug ("%s is off by %.3f of the tolerance in suite %d of the known answers, at %s",
      steno_device_get_name (device), worst, suite, steno_precision_get_name (resolved));
  return worst <= 1 ||
      steno_device_report (device,
          g_error_new_literal (STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
              "it failed the known-answer check against the CPU; update its driver, or mask it "
              "out"),
          error);
}

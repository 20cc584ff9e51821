/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The known-answer check and the speed measurement.
 */
#include "device/probe.h"

#include "base/wait.h"
#include "device/plan.h"

#include <math.h>

/* Repeatable values in [-1, 1). */
static float
noise (guint32 seed, guint32 index)
{
  guint32 bits = (index + 1) * 0x9E3779B1u + seed * 0x85EBCA77u;

  bits = (bits ^ (bits >> 15)) * 0x2C1B3C6Du;
  bits = (bits ^ (bits >> 13)) * 0x297A2D39u;
  return (float) (bits >> 8) / (float) (1 << 23) - 1;
}

/* Scaled so that a product's result is about as large as its input. */
static gboolean
read_noise (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  gboolean added = weight->role == STENO_WEIGHT_VECTOR || weight->role == STENO_WEIGHT_TABLE;
  float scale = added ? 1 : sqrtf (3 / (float) weight->n_cols);

  for (guint i = 0; i < n_rows * weight->n_cols; i++)
    out[i] = scale * noise (g_str_hash (weight->name), first_row * weight->n_cols + i);
  return TRUE;
}

static gboolean
read_banned (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint i = 0; i < weight->n_cols; i++)
    out[i] = (float) (i % 4 == 0);
  return TRUE;
}

#define WEIGHT(label, kind, rows, cols)                                                            \
  {                                                                                                \
    .name = (label), .role = STENO_WEIGHT_##kind, .n_rows = (rows), .n_cols = (cols),              \
    .read = read_noise                                                                             \
  }

/* The known answers: one layer with every op that a model uses. */

enum {
  N_ROWS = 16,
  N_PICKS = 3,
  N_BANDS = 80,
  TAP_COLS = 256,
  N_HEADS = 2,
  WIDTH = N_HEADS * STENO_HEAD_SIZE,
  N_CACHED = 64,
  N_TOKENS = 200,
  N_RAW = 60,
  PICK_COLS = STENO_PICK_RAW + N_RAW,
};

enum {
  CONV1,
  CONV2,
  BIAS,
  GAIN,
  POSITIONS,
  QKV,
  MIX,
  VOCABULARY,
  BANNED
};

static const StenoWeight layer_items[] = {
  [CONV1] = WEIGHT ("conv1", PRECISE, WIDTH, TAP_COLS),
  [CONV2] = WEIGHT ("conv2", PRECISE, WIDTH, 3 * WIDTH),
  [BIAS] = WEIGHT ("bias", VECTOR, 1, WIDTH),
  [GAIN] = WEIGHT ("gain", VECTOR, 1, WIDTH),
  [POSITIONS] = WEIGHT ("positions", TABLE, N_CACHED, WIDTH),
  [QKV] = WEIGHT ("qkv", MATRIX, 3 * WIDTH, WIDTH),
  [MIX] = WEIGHT ("mix", MATRIX, WIDTH, WIDTH),
  [VOCABULARY] = WEIGHT ("vocabulary", VOCABULARY, N_TOKENS, WIDTH),
  [BANNED] = { .name = "banned",
      .role = STENO_WEIGHT_VECTOR,
      .n_rows = 1,
      .n_cols = N_TOKENS,
      .read = read_banned },
};
static const StenoWeights layer_weights = { .items = layer_items,
  .n_items = G_N_ELEMENTS (layer_items) };
static const StenoCacheShape layer_cache = { .n_rows = N_CACHED, .n_heads = N_HEADS };

typedef struct {
  float picks[N_PICKS * PICK_COLS];
  float alignment[N_PICKS * N_ROWS];
} Answers;

static StenoGraph *
build_layer (void)
{
  static const StenoKeys causal = { .causal = TRUE, .scale = 0.125f, .spare_stride = 16 };
  static const StenoKeys all = { .scale = 0.125f, .spare_stride = 16 };
  StenoGraph *g = steno_graph_new (&layer_weights, &layer_cache, 1, N_ROWS, N_PICKS);
  gint x = steno_graph_unfold (g, steno_graph_input (g, STENO_ROWS_FRAMES, 0, N_BANDS), TAP_COLS);
  gint tokens = steno_graph_embed (g, steno_graph_index_input (g), VOCABULARY), qkv, alignment;

  x = steno_graph_gelu (g, steno_graph_matmul (g, x, CONV1));
  x = steno_graph_gelu (g, steno_graph_bias (g, steno_graph_matmul (g, x, CONV2), BIAS));
  x = steno_graph_add (g, steno_graph_positions (g, x, POSITIONS), tokens);
  qkv = steno_graph_matmul (g, steno_graph_norm (g, x, GAIN, BIAS), QKV);
  steno_graph_store (g, qkv, WIDTH, 0);
  x = steno_graph_add (
      g, x, steno_graph_matmul (g, steno_graph_attention (g, qkv, 0, &causal), MIX));
  x = steno_graph_add (g, x, steno_graph_matmul (g, steno_graph_attention (g, qkv, 0, &all), MIX));
  alignment = steno_graph_align (g, qkv, STENO_NONE, 0, &all, 0x3, N_ROWS, N_ROWS);
  x = steno_graph_matmul (
      g, steno_graph_norm (g, steno_graph_select (g, x), GAIN, BIAS), VOCABULARY);
  steno_graph_output (g, steno_graph_pick (g, x, BANNED, N_TOKENS - N_RAW, N_RAW));
  steno_graph_output (g, alignment);
  return g;
}

static gboolean
answer (StenoDevice *device, StenoPrecision precision, Answers *answers, GCancellable *cancellable,
    GError **error)
{
  static const guint32 picks[N_PICKS] = { 1, 8, N_ROWS - 1 };
  const StenoProfile profile = { .precision = precision, .fusion = TRUE };
  g_autoptr (StenoDeviceWeights) weights = NULL;
  g_autoptr (StenoDeviceState) state = NULL;
  g_autoptr (StenoPlan) plan = NULL;
  float frames[(2 * N_ROWS + 3) * N_BANDS];
  gint32 tokens[N_ROWS];
  StenoSegment segment = { .n_rows = N_ROWS, .n_keys = N_ROWS };
  StenoRun run = {
    .segments = &segment,
    .n_segments = 1,
    .n_rows = N_ROWS,
    .picks = picks,
    .n_picks = N_PICKS,
    .inputs = { frames, tokens },
    .outputs = { answers->picks, answers->alignment },
    .cancellable = cancellable,
  };

  for (guint i = 0; i < G_N_ELEMENTS (frames); i++)
    frames[i] = noise (0, i);
  for (gint i = 0; i < N_ROWS; i++)
    tokens[i] = i * 37 % N_TOKENS;

  weights = steno_device_weights_load (device, &layer_weights, precision, cancellable, error);
  if (!weights)
    return FALSE;
  state = steno_device_state_new (device, &layer_cache, 1, precision, error);
  if (!state)
    return FALSE;
  segment.state = state->handle;
  plan = steno_plan_compile (build_layer (), device, weights, &profile, cancellable, error);
  return plan && steno_plan_run (plan, &run, error);
}

/* Loose enough for rounding at any precision; a wrong kernel is off by about 1. NaN fails. */
static gboolean
agree (const float *got, const float *expected, gsize n)
{
  for (gsize i = 0; i < n; i++)
    if (!(fabsf (got[i] - expected[i]) <= 0.1f + 0.02f * fabsf (expected[i])))
      return FALSE;
  return TRUE;
}

static gboolean
compare_with_cpu (
    StenoDevice *device, StenoPrecision precision, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoDevice) cpu = NULL;
  Answers expected = { 0 }, got = { 0 };
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.n_threads = 1;
  cpu = steno_device_open_card (steno_registry_get_cpu (), &options, cancellable, error);
  if (!cpu || !answer (cpu, STENO_PRECISION_F16, &expected, cancellable, error) ||
      !answer (device, precision, &got, cancellable, error))
    return FALSE;
  if (agree (got.picks, expected.picks, G_N_ELEMENTS (got.picks)) &&
      agree (got.alignment, expected.alignment, G_N_ELEMENTS (got.alignment)))
    return TRUE;
  return steno_device_report (device,
      g_error_new_literal (STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
          "it failed the known-answer check against the CPU; update its driver, or mask it out"),
      error);
}

/* The speed: a chain of products, small first so that a slow device is not held up for long. */

#define N_PRODUCTS 4
#define N_TIMED_RUNS 4
#define LONG_ENOUGH_US 1000

static StenoGraph *
build_chain (const StenoWeights *weights, guint n_rows)
{
  StenoGraph *graph = steno_graph_new (weights, NULL, 0, n_rows, 1);
  gint x = steno_graph_input (graph, STENO_ROWS_RUN, 0, weights->items[0].n_cols);

  for (guint i = 0; i < N_PRODUCTS; i++)
    x = steno_graph_matmul (graph, x, 0);
  steno_graph_output (graph, steno_graph_select (graph, x));
  return graph;
}

/* Returns the best time, or 0 on failure. */
static gint64
time_chain_us (StenoDevice *device, StenoPrecision precision, guint n_rows, guint width,
    GCancellable *cancellable, GError **error)
{
  static const guint32 pick = 0;
  const StenoWeight matrix = WEIGHT ("chain", MATRIX, width, width);
  const StenoWeights source = { .items = &matrix, .n_items = 1 };
  const StenoProfile profile = { .precision = precision, .fusion = TRUE };
  const StenoSegment segment = { .n_rows = n_rows };
  g_autofree float *input = g_new0 (float, (gsize) n_rows *width);
  g_autofree float *output = g_new (float, width);
  const StenoRun run = {
    .segments = &segment,
    .n_segments = 1,
    .n_rows = n_rows,
    .picks = &pick,
    .n_picks = 1,
    .inputs = { input },
    .outputs = { output },
    .cancellable = cancellable,
  };
  g_autoptr (StenoDeviceWeights) weights =
      steno_device_weights_load (device, &source, precision, cancellable, error);
  g_autoptr (StenoPlan) plan = NULL;
  gint64 best_us = G_MAXINT64;

  if (!weights)
    return 0;
  plan = steno_plan_compile (
      build_chain (&source, n_rows), device, weights, &profile, cancellable, error);
  if (!plan)
    return 0;
  for (guint i = 0; i < N_TIMED_RUNS; i++) {
    gint64 start_us = g_get_monotonic_time (), took_us;

    if (!steno_plan_run (plan, &run, error))
      return 0;
    took_us = g_get_monotonic_time () - start_us + 1;
    best_us = MIN (best_us, took_us);
  }
  return best_us;
}

static gdouble
measure_speed (
    StenoDevice *device, StenoPrecision precision, GCancellable *cancellable, GError **error)
{
  static const struct {
    guint n_rows;
    guint width;
  } sizes[] = { { 32, 128 }, { 128, 512 }, { 512, 1024 } };
  gdouble speed = 0;
  gint64 took_us = 0;

  for (guint i = 0; i < G_N_ELEMENTS (sizes) && took_us < LONG_ENOUGH_US; i++) {
    took_us =
        time_chain_us (device, precision, sizes[i].n_rows, sizes[i].width, cancellable, error);
    if (took_us == 0)
      return 0;
    speed =
        1e6 * N_PRODUCTS * sizes[i].n_rows * sizes[i].width * sizes[i].width / (gdouble) took_us;
  }
  return speed;
}

/* One probe at a time, so that streams that start together share its result and no timing
 * disturbs another. Under steno_cards_lock. */
static gboolean probing;
static GCond probe_ended;

gboolean
steno_probe (StenoDevice *device, StenoPrecision precision, gboolean timed,
    GCancellable *cancellable, GError **error)
{
  guint bit = 1u << steno_device_resolve_precision (device, precision);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoCard *card = device->card;
  gboolean ok;
  gdouble speed;

  for (;;) {
    ok = card->kind == STENO_BACKEND_CPU || (card->trusted & bit) != 0;
    speed = card->speed;
    if (ok && (speed > 0 || !timed))
      return TRUE;
    if (!probing)
      break;
    if (!steno_wait (&probe_ended, &steno_cards_lock, cancellable, error))
      return FALSE;
  }

  probing = TRUE;
  g_mutex_unlock (&steno_cards_lock);
  ok = ok || compare_with_cpu (device, precision, cancellable, error);
  if (ok && timed && speed == 0) {
    speed = measure_speed (device, precision, cancellable, error);
    ok = speed > 0;
  }
  g_debug ("%s %s at %s; its speed is %.3g GMAC/s (0 if not timed)", card->name,
      ok ? "gives the known answers" : "failed its probe", steno_precision_get_name (precision),
      speed * 1e-9);
  g_mutex_lock (&steno_cards_lock);
  probing = FALSE;
  g_cond_broadcast (&probe_ended);
  card->trusted |= ok ? bit : 0;
  card->speed = speed;
  return ok;
}

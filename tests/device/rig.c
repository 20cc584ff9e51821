/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The device tests' shared rig.
 */
#include "rig.h"

#include "device/search.h"
#include "device/speed.h"

#include <gmodule.h>
#include <math.h>
#include <string.h>

void
rig_init (int *argc, char ***argv)
{
  g_setenv ("STENO_BACKEND_PATH", MOCK_FOLDER, TRUE);
  g_unsetenv ("TRANSCRIBE_BACKENDS");
  /* A mock is no faster than the CPU that it computes with. */
  g_setenv ("STENO_AUTO_PREFER_GPU", "1", TRUE);
  g_test_init (argc, argv, NULL);
}

Mock *
rig_get_mock (StenoBackendKind kind)
{
  g_autofree gchar *path =
      g_strdup_printf (MOCK_FOLDER "/libsteno-%s-mock.so", steno_backend_kind_get_name (kind));
  GModule *module = g_module_open (path, G_MODULE_BIND_LOCAL);
  gpointer mock = NULL;

  if (!module || !g_module_symbol (module, "mock", &mock))
    g_error ("%s", g_module_error ());
  return mock;
}

MockCard *
rig_reset_cards (void)
{
  Mock *mock = rig_get_mock (STENO_BACKEND_OTHER);
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  mock->n_cards = MOCK_MAX_CARDS;
  for (guint i = 0; i < MOCK_MAX_CARDS; i++) {
    g_assert_cmpint (mock->cards[i].n_open, ==, 0);
    mock->cards[i] = (MockCard){ .n_lanes = 1, .free_bytes = G_MAXUINT64 };
  }
  steno_registry_find_cards (STENO_BACKEND_OTHER, STENO_BACKEND_MASK_ALL, FALSE, cards, NULL);
  g_assert_cmpuint (cards->len, ==, MOCK_MAX_CARDS);
  for (guint i = 0; i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];

    card->trusted = 0;
    card->speed = 0;
    card->has_free_bytes = FALSE;
    card->last_turn = 0;
    card->back_off_us = card->retry_at_us = 0;
  }
  steno_speed_forget_all ();
  steno_search_forget_faults ();
  return mock->cards;
}

StenoCard *
rig_get_card (guint number)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  steno_registry_find_cards (STENO_BACKEND_OTHER, STENO_BACKEND_MASK_ALL, FALSE, cards, NULL);
  return cards->pdata[number];
}

void
rig_keep_only_first_card (void)
{
  for (guint i = 1; i < MOCK_MAX_CARDS; i++) {
    steno_card_back_off (rig_get_card (i), "not wanted");
    rig_get_card (i)->retry_at_us = G_MAXINT64;
  }
}

guint
rig_card_number (const gchar *name)
{
  return (guint) g_ascii_strtoull (strchr (name, ':') + 1, NULL, 10);
}

gboolean
rig_in_fresh_process (void)
{
  if (g_test_subprocess ())
    return TRUE;
  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
  return FALSE;
}

void
rig_assert_error (const GError *error, StenoError code, const gchar *pattern)
{
  g_assert_error (error, STENO_ERROR, (gint) code);
  if (!g_pattern_match_simple (pattern, error->message))
    g_error ("'%s' does not match '%s'", error->message, pattern);
}

static gint clock_us;

/* Later than any real time that a scheduler has seen. */
gint64
rig_read_clock (void)
{
  return G_MAXINT64 / 2 + g_atomic_int_get (&clock_us);
}

void
rig_advance_clock (gint us)
{
  g_atomic_int_add (&clock_us, us);
}

static void
count_warning (const GError *warning, gpointer user_data)
{
  RigWarnings *warnings = user_data;

  if (!warnings)
    g_error ("Unexpected warning: %s", warning->message);
  warnings->count++;
  g_strlcpy (warnings->last, warning->message, sizeof warnings->last);
}

void
rig_options_init (StenoStreamOptions *options, StenoBackendKind kind, RigWarnings *warnings)
{
  *options = (StenoStreamOptions){
    .language = "en",
    .latency_ms = STENO_DEFAULT_LATENCY_MS,
    .warning = count_warning,
    .user_data = warnings,
  };
  steno_profile_init (&options->profile);
  steno_device_options_init (&options->device);
  options->device.backend = kind;
  options->device.mask =
      steno_backend_mask_for_backend (kind == STENO_BACKEND_AUTO ? STENO_BACKEND_OTHER : kind);
}

#define TAP_COLS 32
#define N_TOKENS 50

enum {
  CONV,
  ENCODER_QKV,
  DECODER_QKV,
  TOKENS
};

static float
wobble (guint seed, guint index)
{
  return sinf ((float) ((index * index * 31 + seed * 977 + index) % 10007));
}

static gboolean
read_weight (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  for (guint i = 0; i < n_rows * weight->n_cols; i++)
    out[i] = 0.2f * wobble (g_str_hash (weight->name), first_row * weight->n_cols + i);
  return TRUE;
}

static const StenoWeight toy_weights[] = {
  [CONV] = { .name = "conv",
      .role = STENO_WEIGHT_PRECISE,
      .n_rows = TOY_WIDTH,
      .n_cols = TAP_COLS,
      .read = read_weight },
  [ENCODER_QKV] = { .name = "encoder",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = 3 * TOY_WIDTH,
      .n_cols = 3 * TOY_WIDTH,
      .read = read_weight },
  [DECODER_QKV] = { .name = "decoder",
      .role = STENO_WEIGHT_MATRIX,
      .n_rows = 3 * TOY_WIDTH,
      .n_cols = TOY_WIDTH,
      .read = read_weight },
  [TOKENS] = { .name = "tokens",
      .role = STENO_WEIGHT_TABLE,
      .n_rows = N_TOKENS,
      .n_cols = TOY_WIDTH,
      .read = read_weight },
};
static const StenoCacheShape toy_caches[] = { { .n_rows = TOY_MAX_ROWS, .n_heads = 1 },
  { .n_rows = TOY_MAX_ROWS, .n_heads = 1 } };
static const StenoKeys all_keys = { .scale = 0.125f, .spare_stride = 16 };
static const StenoKeys causal_keys = { .causal = TRUE, .scale = 0.125f, .spare_stride = 16 };

static StenoGraph *
build_encoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  StenoGraph *g = steno_graph_new (&network->weights, toy_caches, 2, n_rows, n_picks);
  gint x = steno_graph_input (g, STENO_ROWS_FRAMES, 0, TOY_N_BANDS);

  x = steno_graph_matmul (g, steno_graph_unfold (g, x, TAP_COLS), CONV);
  x = steno_graph_matmul (g, x, ENCODER_QKV);
  steno_graph_store (g, x, TOY_WIDTH, TOY_ENCODER);
  steno_graph_output (g, steno_graph_attention (g, x, TOY_ENCODER, &all_keys));
  return g;
}

static StenoGraph *
build_decoder (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  StenoGraph *g = steno_graph_new (&network->weights, toy_caches, 2, n_rows, n_picks);
  gint x = steno_graph_embed (g, steno_graph_index_input (g), TOKENS);

  x = steno_graph_matmul (g, x, DECODER_QKV);
  steno_graph_store (g, x, TOY_WIDTH, TOY_DECODER);
  x = steno_graph_attention (g, x, TOY_DECODER, &causal_keys);
  x = steno_graph_add (g, x, steno_graph_attention (g, x, TOY_ENCODER, &all_keys));
  steno_graph_output (g, steno_graph_select (g, x));
  return g;
}

static const guint toy_buckets[] = { 16, TOY_MAX_ROWS };
static const StenoStage toy_stages[] = {
  [TOY_ENCODER] = { .buckets = toy_buckets, .n_buckets = 2, .build = build_encoder },
  [TOY_DECODER] = { .buckets = toy_buckets,
      .n_buckets = 2,
      .max_picks = TOY_MAX_PICKS,
      .build = build_decoder },
};
const StenoNetwork toy_network = {
  .weights = { .items = toy_weights, .n_items = G_N_ELEMENTS (toy_weights) },
  .caches = toy_caches,
  .n_caches = 2,
  .stages = toy_stages,
  .n_stages = 2,
};

void
toy_job_init (ToyJob *toy, guint stage, guint n_rows, guint n_picks, guint seed)
{
  gboolean encodes = stage == TOY_ENCODER;

  *toy = (ToyJob){
    .job = { .stage = stage,
        .n_rows = n_rows,
        .n_keys = encodes ? n_rows : 1,
        .picks = toy->picks,
        .n_picks = n_picks,
        .inputs = { encodes ? (gpointer) toy->frames : toy->tokens },
        .outputs = { toy->output } },
  };
  for (guint i = 0; i < (2 * n_rows + 3) * TOY_N_BANDS; i++)
    toy->frames[i] = wobble (seed, i);
  for (guint i = 0; i < n_rows; i++)
    toy->tokens[i] = (gint32) ((seed + 7 * i) % N_TOKENS);
  for (guint i = 0; i < n_picks; i++)
    toy->picks[i] = n_rows - n_picks + i;
}

StenoSeat *
toy_seat_new (StenoContext *context, const StenoStreamOptions *options)
{
  g_autoptr (GError) error = NULL;
  StenoSeat *seat = steno_seat_new (context, &toy_network, options, NULL, &error);

  g_assert_no_error (error);
  return seat;
}

StenoStats
toy_seat_get_stats (StenoSeat *seat)
{
  StenoStats stats = { 0 };

  steno_seat_get_stats (seat, &stats);
  return stats;
}

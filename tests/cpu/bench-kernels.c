/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * bench-kernels: where a streaming update's time goes on the CPU, against the machine's limits. It
 * runs a real model's plans a step at a time, in a stream's order, so that the caches are as cold
 * as in use. The table goes to standard error, and lines of "name value unit" to standard output.
 */
#include "backends/cpu/cpu.h"
#include "base/context.h"
#include "graph/compiler.h"
#include "machine.h"
#include "models/family.h"
#include "models/parakeet/model.h"
#include "models/parakeet/policy.h"
#include "models/whisper/model.h"

#include <stdlib.h>

#define MAX_PASSES 5
#define MAX_PARTS 24
/* A model that has read one token many times is sure of the next, as it is in speech. */
#define REPEATED_TOKEN 1002
#define N_TOKENS 56

static gchar *model_name;
static gint n_threads = 2;
static gint n_frames;
static gint n_keys = 850;
static gint n_rounds;

static const GOptionEntry entries[] = {
  { "model", 'm', 0, G_OPTION_ARG_STRING, &model_name, "The model (default base)", "NAME" },
  { "threads", 't', 0, G_OPTION_ARG_INT, &n_threads, "Threads (default 2)", "N" },
  { "frames", 0, 0, G_OPTION_ARG_INT, &n_frames, "Encoder rows (80; Parakeet 20)", "N" },
  { "keys", 0, 0, G_OPTION_ARG_INT, &n_keys, "Frames in Whisper's window (default 850)", "N" },
  { "rounds", 0, 0, G_OPTION_ARG_INT, &n_rounds, "Updates to time (300; Parakeet 40)", "N" },
  { NULL },
};

/* Steps of one kind, added up. */
typedef struct {
  const gchar *name;
  double seconds;
  double byte_macs;
  double float_macs;
  double bytes; /* that must come from memory */
} Part;

typedef struct {
  const gchar *title;
  guint stage;
  StenoSegment segment;
  guint n_picks;
  StenoGraph *graph;
  StenoCpuPlan *plan;
  StenoRun run;
  double *seconds; /* [step][round] */
  Part parts[MAX_PARTS];
  Part total;
} Pass;

static const StenoBackend *backend;
/* The encoder's comes first, and a decoder's of one row last. */
static Pass passes[MAX_PASSES];
static guint n_passes;

static gpointer
make_port (const StenoValue *value, GRand *rand)
{
  gsize n = (gsize) value->n_rows * value->n_cols;
  float *data = g_new (float, n);

  for (gsize i = 0; i < n; i++) {
    if (value->is_index)
      ((gint32 *) data)[i] = REPEATED_TOKEN;
    else
      data[i] = (float) g_rand_double_range (rand, -0.6, 1);
  }
  return data;
}

static gboolean
prepare_pass (Pass *pass, StenoCpuDevice *device, const StenoNetwork *network, gpointer weights,
    GError **error)
{
  static const guint32 picks[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
  const StenoProfile profile = { STENO_PRECISION_INT8, TRUE };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);

  pass->graph = network->stages[pass->stage].build (network, pass->segment.n_rows, pass->n_picks);
  steno_graph_optimize (pass->graph, TRUE);
  pass->run = (StenoRun){ 0, &pass->segment, 1, pass->segment.n_rows, picks, pass->n_picks };
  for (guint i = 0; i < pass->graph->values->len; i++) {
    const StenoValue *value = steno_graph_value (pass->graph, (gint) i);

    if (value->input != STENO_NONE)
      pass->run.inputs[value->input] = make_port (value, rand);
    if (value->output != STENO_NONE)
      pass->run.outputs[value->output] = make_port (value, rand);
  }
  pass->plan = backend->compile (device, pass->graph, weights, &profile, error);
  if (!pass->plan)
    return FALSE;
  pass->seconds = g_new (double, (gsize) pass->plan->steps->len *n_rounds);
  return TRUE;
}

static void
time_pass (Pass *pass, const StenoCpuDevice *device, gint round)
{
  double began = read_seconds ();

  for (guint step = 0; step < pass->plan->steps->len; step++) {
    steno_cpu_plan_run_step (device, pass->plan, &pass->run, step);

    double now = read_seconds ();
    pass->seconds[step * n_rounds + round] = now - began;
    began = now;
  }
  steno_cpu_pool_rest (device->lanes[0].pool);
}

/* What a step cannot do without. */
static Part
count_work (const Pass *pass, const StenoCpuStep *step)
{
  const StenoOp *op = step->op;
  Part part = { step->name };

  if (step->run == steno_cpu_run_matmul || step->run == steno_cpu_run_estimate) {
    const StenoCpuTensor *weight = &pass->plan->weights->tensors[op->weight];
    const StenoValue *out = steno_graph_value (pass->graph, op->out);
    double macs = (double) steno_run_valid_rows (&pass->run, out) * out->n_cols * weight->n_cols;
    double size = (double) weight->n_rows * weight->n_cols;

    if (weight->form == STENO_CPU_FORM_COLUMNS)
      return (Part){ "f32 matmul", .float_macs = macs, .bytes = size * sizeof (float) };
    part.byte_macs = macs;
    part.bytes = step->run == steno_cpu_run_estimate ? size / 2 : size;
  } else if (op->code == STENO_OP_ATTENTION) {
    guint n_seen = op->keys.causal ? pass->segment.position + pass->segment.n_rows
                                   : n_keys + op->keys.n_spare - n_keys / op->keys.spare_stride;
    double n_vectors = 2.0 * n_seen * pass->graph->caches[op->cache].n_heads;

    part.bytes = n_vectors * (STENO_HEAD_SIZE + sizeof (float));
    part.byte_macs = n_vectors * STENO_HEAD_SIZE * pass->segment.n_rows;
  } else if (op->code == STENO_OP_RELATIVE_ATTENTION) {
    double n_seen = op->n_past + pass->segment.n_rows;
    double width = steno_graph_value (pass->graph, op->out)->n_cols;

    /* Keys, values and distances. */
    part.bytes = 3 * n_seen * width * sizeof (guint16);
    part.float_macs = 3 * n_seen * width * pass->segment.n_rows;
  }
  return part;
}

static void
add_part (Part *sum, const Part *part)
{
  sum->seconds += part->seconds;
  sum->byte_macs += part->byte_macs;
  sum->float_macs += part->float_macs;
  sum->bytes += part->bytes;
}

static Part *
find_part (Pass *pass, const gchar *name)
{
  Part *part = pass->parts;

  while (part->name && !g_str_equal (part->name, name))
    part++;
  part->name = name;
  return part;
}

static void
sum_pass (Pass *pass)
{
  pass->total.name = "all";
  for (guint i = 0; i < pass->plan->steps->len; i++) {
    Part part = count_work (pass, &g_array_index (pass->plan->steps, StenoCpuStep, i));

    part.seconds = find_lower_quartile (pass->seconds + (gsize) i * n_rounds, n_rounds);
    add_part (find_part (pass, part.name), &part);
    add_part (&pass->total, &part);
  }
}

static void
print_part (const Part *part, const Limits *limits)
{
  double reading_s = part->bytes / limits->read_bytes, computing_s = 0;

  if (limits->byte_macs > 0)
    computing_s = part->byte_macs / limits->byte_macs + part->float_macs / limits->float_macs;
  g_printerr ("  %-18s %8.3f", part->name, part->seconds * 1e3);
  if (reading_s > 0) {
    double floor_s = MAX (reading_s, computing_s);

    g_printerr (" %8.3f %4.0f%%  %s", floor_s * 1e3, 100 * floor_s / part->seconds,
        reading_s > computing_s ? "reading" : "arithmetic");
  }
  g_printerr ("\n");
}

static void
report (const Limits *limits)
{
  const Part *one_row = &passes[n_passes - 1].total;

  for (Pass *pass = passes; pass < passes + n_passes; pass++) {
    sum_pass (pass);
    g_printerr (
        "%s, %u rows: ms, floor in ms, floor's share, bound by\n", pass->title, pass->run.n_rows);
    for (const Part *part = pass->parts; part->name; part++)
      print_part (part, limits);
    print_part (&pass->total, limits);
  }

  const Part *products = find_part (&passes[0], "matmul");
  const Part *attention = find_part (&passes[0], "attention");
  g_print ("int8_peak %.1f GMAC/s\n", limits->byte_macs / 1e9);
  g_print ("f32_peak %.1f GMAC/s\n", limits->float_macs / 1e9);
  g_print ("read_bandwidth %.1f GB/s\n", limits->read_bytes / 1e9);
  g_print ("encoder_product %.1f GMAC/s\n", products->byte_macs / products->seconds / 1e9);
  if (limits->byte_macs > 0)
    g_print ("encoder_product_of_peak %.1f %%\n",
        100 * products->byte_macs / products->seconds / limits->byte_macs);
  if (limits->byte_macs > 0 && attention->byte_macs > 0)
    g_print ("encoder_attention_over_floor %.2f x\n",
        attention->seconds * limits->byte_macs / attention->byte_macs);
  g_print ("decoder_pass %.3f ms\n", one_row->seconds * 1e3);
  g_print ("decoder_pass_of_bandwidth %.1f %%\n",
      100 * one_row->bytes / one_row->seconds / limits->read_bytes);
}

static void
add_pass (const gchar *title, guint stage, gint n_rows, gint position, guint n_picks)
{
  passes[n_passes++] = (Pass){
    .title = title,
    .stage = stage,
    .segment = { .n_rows = (guint) n_rows, .position = (guint) position, .n_keys = (guint) n_keys },
    .n_picks = n_picks,
  };
}

static gboolean
choose_passes (const StenoModel *model, GError **error)
{
  const gboolean is_whisper = model->network->caches[0].n_heads > 0;
  const gint max_frames = is_whisper ? n_keys : STENO_PARAKEET_MAX_ROWS;

  n_frames = n_frames ? n_frames : is_whisper ? 80 : 20;
  n_rounds = n_rounds ? n_rounds : is_whisper ? 300 : 40;
  if (n_threads < 1 || n_rounds < 1 || n_frames < 1 || n_frames > max_frames ||
      n_keys > STENO_WHISPER_N_POSITIONS) {
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
        "Counts must be positive, with frames <= %d and keys <= %d", max_frames,
        STENO_WHISPER_N_POSITIONS);
    return FALSE;
  }
  if (is_whisper) {
    add_pass ("encoder", STENO_WHISPER_ENCODER, n_frames, n_keys - n_frames, 0);
    add_pass ("decoder", STENO_WHISPER_DECODER, 6, N_TOKENS - 6, 4);
    add_pass ("decoder", STENO_WHISPER_DECODER, 1, N_TOKENS, 1);
  } else {
    const StenoParakeetPolicy policy = steno_parakeet_policy_for_latency (STENO_DEFAULT_LATENCY_MS);
    const gint n_settled = (gint) ((policy.redo - policy.lower_redo) / STENO_PARAKEET_ROW_FRAMES);
    const gint n_lower = MAX (n_frames - n_settled, 1);

    add_pass ("upper encoder", STENO_PARAKEET_UPPER_ENCODER, n_frames, STENO_PARAKEET_N_PAST, 0);
    add_pass ("lower encoder", STENO_PARAKEET_LOWER_ENCODER, n_lower, STENO_PARAKEET_N_PAST, 0);
    add_pass (
        "subsampler", STENO_PARAKEET_SUBSAMPLER, MIN (n_lower, STENO_PARAKEET_MAX_PATCHES), 1, 0);
    add_pass ("joint", STENO_PARAKEET_JOINT, 1, 0, 0);
    add_pass ("predictor", STENO_PARAKEET_PREDICTOR, 1, 0, 0);
  }
  return TRUE;
}

static gboolean
benchmark (StenoCpuDevice *device, const StenoNetwork *network, GError **error)
{
  gpointer weights =
      backend->load_weights (device, &network->weights, STENO_PRECISION_INT8, NULL, error);
  gpointer state = weights
      ? backend->new_state (device, network->caches, network->n_caches, STENO_PRECISION_INT8, error)
      : NULL;
  Pass *one_row = &passes[n_passes - 1];

  for (guint i = 0; i < n_passes; i++) {
    passes[i].segment.state = state;
    if (!state || !prepare_pass (&passes[i], device, network, weights, error))
      return FALSE;
  }
  /* Rows that were never written would all be read from one page of zeros. */
  for (guint i = 0; i < network->n_caches; i++) {
    const StenoCacheShape *shape = &network->caches[i];
    const StenoValue rows = { .n_rows = shape->n_rows,
      .n_cols = (guint) steno_cache_row_floats (shape) };
    g_autoptr (GRand) rand = g_rand_new_with_seed (i);
    g_autofree float *data = make_port (&rows, rand);

    backend->write_cache (device, state, i, 0, shape->n_rows, data, NULL);
  }
  for (guint position = 0; position <= N_TOKENS; position++) {
    one_row->segment.position = position;
    time_pass (one_row, device, 0);
  }

  Gauge *gauge = gauge_new (device, n_rounds);
  for (gint round = 0; round < n_rounds; round++) {
    gauge_add_trial (gauge);
    for (guint i = 0; i < n_passes; i++)
      time_pass (&passes[i], device, round);
  }

  const Limits limits = gauge_finish (gauge);
  g_printerr (
      "%s, %u threads\n", steno_cpu_level_get_name (device->kernels.level), device->n_threads);
  report (&limits);
  return TRUE;
}

static gboolean
run (int argc, char **argv, GError **error)
{
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autofree gchar *folder = NULL;
  const StenoFamily *family = NULL;
  StenoModel model;
  guint n_lanes;

  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, error))
    return FALSE;
  folder = steno_model_fetch (model_name ? model_name : "base", NULL, NULL, NULL, error);
  if (folder)
    family = steno_family_find (folder, error);
  if (!family || !family->obtain (context, folder, &model, NULL, error) ||
      !choose_passes (&model, error))
    return FALSE;

  backend = steno_cpu_backend_get_table ();
  return benchmark (
      backend->open (0, &(StenoDeviceOptions){ .n_threads = n_threads }, NULL, &n_lanes, error),
      model.network, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  if (run (argc, argv, &error))
    return EXIT_SUCCESS;
  g_printerr ("%s\n", error->message);
  return EXIT_FAILURE;
}
